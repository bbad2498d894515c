import pytest

from cockpit_server.host.agents.terminal.menus import is_answer, read_menu


def test_a_menu_is_the_lowest_marked_line_and_its_neighbours():
    lines = [
        "❯ an earlier prompt",
        "",
        "  Which?",
        "    1. A",
        "       about A",
        "  ❯ 2. B",
        "    3. C",
        "",
        "    hint",
    ]
    menu = read_menu(lines)
    assert (menu.options, menu.selected) == (["1. A", "2. B", "3. C"], 1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("", True), ("2", True), ("Yes\n", True), ("n", True), ("12", False), ("no way", False), ("\x1b", False)],
)
def test_only_a_digit_yes_no_or_nothing_answers_a_menu(text, expected):
    assert is_answer(text) is expected
