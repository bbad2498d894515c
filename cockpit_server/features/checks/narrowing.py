"""Finds the smallest groups of tasks whose work fails a check, in few runs of it.

Each member of a group costs one binary search. So one pair among 16 takes at most 12 runs: one of everything, four for
each member, one of the pair alone, and one without each member, which shows that nothing else is wrong.
"""

from collections.abc import Awaitable, Callable, Sequence

Group = tuple[str, ...]
Fails = Callable[[frozenset[str]], Awaitable[bool]]


async def find_guilty(everyone: Sequence[str], run: Fails) -> list[Group]:
    """Each group has been seen to fail on its own. The empty group means that the check fails without anybody."""
    known: dict[frozenset[str], bool] = {}

    async def fails(members: frozenset[str]) -> bool:
        if members not in known:
            known[members] = await run(members)
        return known[members]

    found: list[Group] = []
    innocent = list(everyone)
    while innocent and await fails(frozenset(innocent)):
        if not (group := await _narrow(innocent, fails)):
            return [()]
        found.append(group)
        innocent.remove(group[-1])

    # One change, such as a rename, may break several others.
    for *partners, removed in [group for group in found if len(group) > 1]:
        others = [member for member in innocent if member not in partners]
        while others and await fails(frozenset([*others, removed])):
            *partners, _ = group = await _narrow(others, fails, (removed,))
            if not partners:
                break
            found.append(group)
            others.remove(partners[-1])
    return found


async def _narrow(suspects: Sequence[str], fails: Fails, guilty: Group = ()) -> Group:
    """The suspects and the guilty fail together. The last of the fewest first suspects that still do is guilty too."""
    while True:
        fewest, most = 0, len(suspects)
        while fewest < most:
            middle = (fewest + most) // 2
            if await fails(frozenset([*suspects[:middle], *guilty])):
                most = middle
            else:
                fewest = middle + 1
        if most == 0:
            return guilty
        suspects, guilty = suspects[: most - 1], (suspects[most - 1], *guilty)
        if len(guilty) > 1 and await fails(frozenset(guilty)):
            return guilty
