"""The cursor of a list: which item is selected, and which part of the list is in view."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class ListCursor(Generic[Item]):
    def __init__(self, key: Callable[[Item], Hashable]) -> None:
        """`key` identifies an item from one version of the list to the next."""
        self.items: list[Item] = []
        self.index = 0
        self.top = 0  # the index of the first item in view
        self._key = key

    @property
    def selected(self) -> Item | None:
        return self.items[self.index] if self.items else None

    def move(self, step: int) -> None:
        self.move_to(self.index + step)

    def move_to(self, index: int) -> None:
        """The cursor stops at either end of the list."""
        self.index = max(0, min(index, len(self.items) - 1))

    def select(self, key: Hashable) -> bool:
        """Move to the item with this key. If there is none, stay in place and return False."""
        index = next((index for index, item in enumerate(self.items) if self._key(item) == key), None)
        self.move_to(self.index if index is None else index)
        return index is not None

    def update(self, items: list[Item]) -> bool:
        """Take a new version of the list, and return whether the same item is still selected.

        The cursor follows its item. If that is gone, it stays at the same index, or as near to it as it can.
        """
        before, self.items = self.selected, items
        self.move(0)
        return before is not None and self.select(self._key(before))

    def visible(self, height: int) -> range:
        """The indexes of the items to draw, after scrolling as little as it takes to show the selected one."""
        self.top = scrolled_to_show(self.top, range(self.index, self.index + 1), height, len(self.items))
        return range(self.top, min(self.top + height, len(self.items)))

    def centred(self, count: int) -> range:
        """The indexes of up to `count` items, with the selected one as near to their middle as it can be."""
        first = scrolled_to_show(self.index - count // 2, range(self.index, self.index + 1), count, len(self.items))
        return range(first, min(first + count, len(self.items)))


def scrolled_to_show(top: int, wanted: range, height: int, length: int) -> int:
    """The first line of a view that has scrolled from `top` as little as it takes to show `wanted`."""
    return max(0, min(max(top, wanted.stop - height), wanted.start, length - height))
