"""What a multiplexer is asked for, and how its program is run."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from cockpit_server.host.processes.spawner import Spawner
from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_server.protocol.text import one_line

PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Split:
    directory: Path
    command: tuple[str, ...]  # only Cockpit's own words and ids. Without any: the user's shell, with the focus.
    direction: str  # horizontal (side by side), vertical or auto
    group: str | None = None


class Backend(ABC):
    name: ClassVar[Literal["tmux", "herdr"]]

    def __init__(self, spawner: Spawner, environment: Mapping[str, str]) -> None:
        self._spawner = spawner
        self.environment = environment

    @abstractmethod
    async def open(self, split: Split) -> tuple[str, bool]:
        """The pane's id, and whether it was open already."""

    async def _run(self, split: Split, *arguments: str) -> str:
        process_group = self._spawner.process_group(split.directory, self.environment)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                process = await process_group.spawn([self.name, *arguments])
                output, errors = await process.communicate(b"")
        except TimeoutError:
            raise self._failure(f"no answer in {PATIENCE_SECONDS} seconds") from None
        except OSError as error:
            raise self._failure(f"{error.filename}: {error.strerror}") from None
        finally:
            await process_group.end()
        if process.returncode:
            raise self._failure((errors or output).decode(errors="replace"))
        return output.decode(errors="replace")

    def _failure(self, reason: str) -> CockpitError:
        return CockpitError(Code.PANE_FAILED, f"{self.name} could not open a pane: {one_line(reason, 300)}.")
