from cockpit_tui.state.cursor import ListCursor


def cursor_on(letters, selected):
    cursor = ListCursor(key=str.lower)
    cursor.update(list(letters))
    assert cursor.select(selected)
    return cursor


def test_it_stops_at_the_ends_and_selects_nothing_in_an_empty_list():
    cursor = cursor_on("abc", "b")
    cursor.move(9)
    assert cursor.selected == "c"
    cursor.move(-9)
    assert not cursor.select("z")
    assert cursor.selected == "a"
    assert not cursor.update([])
    cursor.move(1)
    assert (cursor.selected, cursor.visible(3), cursor.centred(3)) == (None, range(0), range(0))


def test_it_follows_its_item_through_updates_or_else_keeps_its_index():
    cursor = cursor_on("abc", "b")
    assert cursor.update(list("xaBc"))
    assert cursor.selected == "B"
    assert not cursor.update(list("xac"))
    assert cursor.selected == "c"
    assert not cursor.update(list("x"))
    assert cursor.selected == "x"


def test_the_view_scrolls_no_further_than_it_must():
    cursor = cursor_on("abcdefg", "e")
    assert cursor.visible(3) == range(2, 5)
    assert cursor.centred(3) == range(3, 6)
    cursor.move(-2)
    assert cursor.visible(3) == range(2, 5)
    cursor.move(-1)
    assert cursor.visible(3) == range(1, 4)
