"""An agent that makes its databases at its first start in a folder fails if another is doing the same."""

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext
from pathlib import Path
from weakref import WeakValueDictionary

_BEING_SET_UP: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()


def one_at_a_time_while_new(folder: Path, databases: str) -> AbstractAsyncContextManager[None]:
    """`databases` is a glob."""
    if folder in _BEING_SET_UP or not any(folder.glob(databases)):
        return _BEING_SET_UP.setdefault(folder, asyncio.Lock())
    return nullcontext()
