"""One run of a hook's command."""

import asyncio
import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from cockpit_server.features.hooks.firing import Firing, variables
from cockpit_server.host.processes.commands import run_to_end
from cockpit_server.protocol import limits
from cockpit_server.protocol.home import HOME_VARIABLE
from cockpit_server.protocol.hooks import Hook, HookRun, RunStatus
from cockpit_server.protocol.text import plain
from cockpit_server.settings import environment
from cockpit_server.tasks.interface import Tasks


async def execute(tasks: Tasks, hook: Hook, run: HookRun, firing: Firing) -> None:
    """Fills in how `run` went. When this returns, all that the command started has ended."""
    document, inherited = firing.document(run), environment.inheritable(None)
    own = {HOME_VARIABLE: str(tasks.home.path), "PATH": f"{tasks.home.bin}:{inherited.get('PATH', os.defpath)}"}
    # Not the task's folder, where an agent could have planted what the command then loads.
    process_group = tasks.spawner.process_group(Path.home(), inherited | own | variables(document))
    output = bytearray()

    async def listen(stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(limits.MIB):
            output[:] = (output + chunk)[-limits.HOOK_OUTPUT_BYTES :]

    try:
        with TemporaryDirectory(dir=tasks.home.scratch) as folder:
            script, event = Path(folder, "hook"), Path(folder, "event.json")
            script.write_text(hook.run if hook.run.startswith("#!") else f"#!/bin/sh\n{hook.run}", encoding="utf-8")
            script.chmod(0o700)
            event.write_text(json.dumps(document, ensure_ascii=False, separators=(",", ":")) + "\n", encoding="utf-8")
            run.exit_code = await run_to_end(process_group, [str(script)], listen, hook.timeout_seconds, stdin=event)
        run.status = RunStatus.FAILED if run.exit_code else RunStatus.SUCCEEDED
    except TimeoutError:
        run.status = RunStatus.TIMED_OUT
    except OSError as error:
        run.status, run.reason = RunStatus.FAILED, f"It could not be started: {error}."
    finally:
        run.output = plain(output.decode(errors="replace"))
