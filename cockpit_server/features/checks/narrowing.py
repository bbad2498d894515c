"""Finds the smallest groups of tasks whose work fails a check, in few runs of it.

Each member of a group costs one binary search. So one pair among 16 takes at most 12 runs: one of everything, four for
each member, one of the pair alone, and one without each member, which shows that nothing else is wrong.

A check may fail by chance, so no verdict rests on one failed run. Unless other runs bear it out, that run is repeated.
"""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress

Group = tuple[str, ...]
Fails = Callable[[frozenset[str]], Awaitable[bool]]


class _FlukeError(Exception):
    """A run that had failed has passed, so what was concluded from it is void."""


class _Runs:
    def __init__(self, run: Fails) -> None:
        self._run = run
        self._failed: dict[frozenset[str], bool] = {}
        self._repeated: set[frozenset[str]] = set()

    async def fails(self, members: Iterable[str]) -> bool:
        if (key := frozenset(members)) not in self._failed:
            self._failed[key] = await self._run(key)
        return self._failed[key]

    async def repeat(self, members: Iterable[str]) -> None:
        if (key := frozenset(members)) not in self._repeated:
            self._repeated.add(key)
            if not await self._run(key):
                self._failed[key] = False
                raise _FlukeError

    def bear_out(self, group: Group, everyone: frozenset[str]) -> bool:
        """Everyone's work has failed too, and has passed without any one of the group."""
        return 0 < len(group) < len(everyone) and all(self._failed.get(everyone - {each}) is False for each in group)


async def find_guilty(everyone: Sequence[str], run: Fails) -> list[Group]:
    """Each group has been seen to fail on its own. The empty group means that the check fails without anybody.

    `run` is called a second time with the same members only to repeat a failure.
    """
    runs = _Runs(run)
    while True:
        with suppress(_FlukeError):
            found = await _search(everyone, runs)
            for group in found:
                if not runs.bear_out(group, frozenset(everyone)):
                    await runs.repeat(group)
            return found


async def _search(everyone: Sequence[str], runs: _Runs) -> list[Group]:
    found: list[Group] = []
    innocent = list(everyone)
    while innocent and await runs.fails(innocent):
        if not (group := await _narrow(innocent, runs)):
            return [()]
        found.append(group)
        innocent.remove(group[-1])

    # One change, such as a rename, may break several others.
    for *partners, removed in [group for group in found if len(group) > 1]:
        others = [member for member in innocent if member not in partners]
        while others and await runs.fails([*others, removed]):
            *partners, _ = group = await _narrow(others, runs, (removed,))
            if not partners:
                break
            found.append(group)
            others.remove(partners[-1])
    return found


async def _narrow(suspects: Sequence[str], runs: _Runs, guilty: Group = ()) -> Group:
    """The suspects and the guilty fail together. The last of the fewest first suspects that still do is guilty too."""
    while True:
        fewest, most = 0, len(suspects)
        while fewest < most:
            middle = (fewest + most) // 2
            if await runs.fails([*suspects[:middle], *guilty]):
                most = middle
            else:
                fewest = middle + 1
        if most == 0:
            return guilty
        suspects, guilty = suspects[: most - 1], (suspects[most - 1], *guilty)
        if len(guilty) > 1:
            if await runs.fails(guilty):
                return guilty
            await runs.repeat([*suspects, *guilty])  # a fluke is likelier than three that only fail together
