"""Make any agent seem to break its protocol, by writing into its output beside it."""

import asyncio
import os

# The two `cat`s outlive the agent and hold its pipes open, as its own helpers might.
# They open the pipes anew, since an agent may make its own ends non-blocking.
WRAPPER = 'cat <>"$1" >/dev/stdout & cat <>"$2" >/dev/stderr & shift 2; exec "$@"'


def tamper_with(run):
    """Call before the run starts. It gains `tampered`, the last process that it has started."""
    spawn = run.process_group.spawn_with_protocol

    async def spawn_wrapped(argv, *options):
        pipes = [run.launch.scratch / f"{name}-{os.urandom(4).hex()}" for name in ("stdout", "stderr")]
        for pipe in pipes:
            os.mkfifo(pipe)
        process = await spawn(["/bin/sh", "-c", WRAPPER, "sh", *map(str, pipes), *argv], *options)
        run.tampered = Tampered(process, *pipes)
        return process

    run.process_group.spawn_with_protocol = spawn_wrapped


class Tampered:
    def __init__(self, process, stdout, stderr):
        self.process, self._stdout, self._stderr = process, stdout, stderr

    async def print(self, data):
        await asyncio.to_thread(self._stdout.write_bytes, data)

    async def complain(self, data):
        await asyncio.to_thread(self._stderr.write_bytes, data)
