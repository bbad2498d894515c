import asyncio

import pytest

from cockpit_server.tasks import titles


@pytest.mark.parametrize(
    ("prompt", "title"),
    [
        ("Fix the login test", "Fix the login test"),
        ("The login test fails now and then. Find out why.", "The login test fails now and then"),
        ("Hi, could you please add a dark theme?\nUse the tokens.", "Add a dark theme"),
        ("# Upgrade to Django 5.1\r\n\r\nSteps: ...", "Upgrade to Django 5.1"),
        ("Bug: checkout hangs on Safari", "Bug checkout hangs on Safari"),
        ("Add tests for the parser in `src/shop/api/orders.py`", "Add tests for parser in orders.py"),
        ("Explain why the nightly build has become so much slower lately", "Explain why nightly build has…"),
        ("ログインのテストが十回に一回くらい失敗するので原因を調べて直してからテストを全部実行してください", None),
        ("[Image 1: /tmp/shot.png] Why is this red?", "Why is this red"),
        ("The login test is flaky on CI, can you find out why and fix it?", "The login test is flaky on CI"),
        ("Take a look at src/shop/auth.py and add rate limiting", "Take a look at auth.py and add rate…"),
        ("please", "please"),
        ("* * *", "* * *"),
    ],
)
def test_a_title_is_the_gist_of_the_first_sentence(prompt, title):
    assert titles.of_prompt(prompt) == (title or f"{prompt[:35]}…")


def test_a_last_word_that_says_nothing_gives_way_to_a_number():
    prompt = "Find out why the nightly build is so slow and then fix it"
    assert titles.of_prompt(prompt, [first := titles.of_prompt(prompt)]) == f"{first} 2"


async def test_open_tasks_get_distinct_titles_also_when_created_together(desk, puppets):
    prompt = "Remove every deprecated call from the module named {}"
    created = await asyncio.gather(*(desk.create(prompt.format(name)) for name in ("orders", "users", "users")))
    assert len({task.name for task in created}) == 3
    assert (await desk.create(prompt.format("carts"))).name == "Remove every deprecated call… carts"
    assert (await desk.create("Tidy up", name=created[0].name)).name == created[0].name
