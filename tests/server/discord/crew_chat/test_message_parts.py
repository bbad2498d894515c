import random
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from cockpit_server.integrations.discord.crew_chat.outbound import split


def texts(text):
    return [part.text for part in split(text)]


def random_text(chance):
    def line():
        length = chance.choice([0, 5, 80, 80, 700, chance.randint(1850, 2050), chance.randint(2000, 5000)])
        return "".join(chance.choices("ab é🙂/", k=8)) * (length // 8) + "x" * (length % 8)

    lines = []
    for _ in range(chance.randint(1, 12)):
        body = [line() for _ in range(chance.randint(0, 5))]
        lines += [f"```{chance.choice(['', 'python'])}", *body, "```"] if chance.random() < 0.4 else body
    return "\n".join(lines)


def is_balanced(text):
    return len(re.findall("^```", text, re.MULTILINE)) % 2 == 0


def test_parts_fit_balance_their_fences_and_add_up_to_the_text():
    for seed in range(60):
        text = random_text(random.Random(seed))
        parts = list(split(text))
        assert not text[: parts[0].start if parts else None].strip(), seed
        for part, end in zip(parts, [*(part.start for part in parts[1:]), len(text)], strict=False):
            assert part.text.strip(), seed
            assert len(part.text) <= 2000, seed
            assert is_balanced(part.text), seed
            own, source = part.text.removeprefix(part.reopening), text[part.start : end]
            assert source.rstrip() in (own.rstrip(), own.removesuffix("\n```").rstrip()), seed
            unsent = part.remaining_text(text)
            assert unsent == part.reopening + text[part.start :], seed
            assert is_balanced(unsent), seed
            assert bool(part.reopening) != is_balanced(text[: part.start]), seed


PIECES = ["\n", "\r\n", "```", "\n```\n", "\n````py\n", f"\n{'`' * 10}{'l' * 90}\n", "`", " ", "x", "🙂", "x\n"]
runs = st.builds(str.__mul__, st.sampled_from(PIECES), st.sampled_from([1, 1, 2, 98, 900, 1890, 1995]))


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(text=st.lists(runs.map(lambda run: run[:2100]), max_size=10).map("".join))
def test_whatever_its_fences_a_text_fits_and_loses_only_white_space(text):
    parts = list(split(text))
    assert not text[: parts[0].start if parts else None].strip()
    for part, end in zip(parts, [*(part.start for part in parts[1:]), len(text)], strict=False):
        source = text[part.start : end].rstrip()
        assert source
        assert len(part.text) <= 2000
        assert re.fullmatch(r"\s*(\n`+)?", part.text.removeprefix(part.reopening + source))


def test_a_text_is_cut_at_line_breaks_and_a_long_line_only_where_a_message_ends():
    assert texts("a" * 2000) == ["a" * 2000]
    assert texts(f"{'a' * 1500}\n{'b' * 1500}") == ["a" * 1500, "b" * 1500]
    assert texts(f"See\n{'u' * 2500}\nend") == [f"See\n{'u' * 1996}", f"{'u' * 504}\nend"]
    assert texts(" \n" * 5000) == []


def test_a_block_is_opened_again_with_its_own_line():
    text = f"{'a' * 1990}\n````md\n```\n{'b' * 1500}\n{'c' * 1500}\n````\nafter"
    assert texts(text) == ["a" * 1990, f"````md\n```\n{'b' * 1500}\n````", f"````md\n{'c' * 1500}\n````\nafter"]
