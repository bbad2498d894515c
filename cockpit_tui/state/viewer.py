"""Open a file that a terminal cannot show in the system's viewer."""

import asyncio
import shutil
import subprocess
import sys
from collections.abc import Mapping

from cockpit_server.protocol.errors import CockpitError, Code

OPENER = "open" if sys.platform == "darwin" else "xdg-open"
FAILS_WITHIN_SECONDS = 2  # an opener that runs for longer is taken to be showing the file


async def open_in_viewer(path: str, environment: Mapping[str, str]) -> None:
    if not (opener := shutil.which(OPENER, path=environment.get("PATH"))):
        raise CockpitError(Code.INVALID_REQUEST, f"There is no {OPENER} here to open it. The file is {path}")
    if await asyncio.to_thread(_fails, [opener, path], environment):
        raise CockpitError(Code.INVALID_REQUEST, f"{OPENER} found no viewer for it. The file is {path}")


def _fails(argv: list[str], environment: Mapping[str, str]) -> bool:
    """This avoids asyncio's subprocess, because the viewer would be killed when the app exits."""
    quiet = subprocess.DEVNULL
    try:
        process = subprocess.Popen(
            argv, stdin=quiet, stdout=quiet, stderr=quiet, env=environment, start_new_session=True
        )
        return process.wait(FAILS_WITHIN_SECONDS) != 0
    except subprocess.TimeoutExpired:
        return False
    except OSError:
        return True
