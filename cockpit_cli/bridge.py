"""`cockpit bridge`: the far end of an SSH link. It passes calls to this machine's server, whose token stays here.

Any number of calls share the link. Like the envelope, its lines only ever gain keys:

    in    {"id", "path", "headers", "body"}     a call
          {"id"}                                its caller has left
    out   cockpit ID TEXT                       its HTTP status, or 0 if no server runs; then each line of its answer
          cockpit ID                            its end
"""

import json
import socket
import sys
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from typing import Any

from cockpit_cli.thin_client import UnreachableError, find_server

_writing = threading.Lock()


def serve_link() -> int:
    _write(b"")  # ends whatever the login shell has printed
    calls: dict[int, socket.socket] = {}
    for line in sys.stdin.buffer:
        call = json.loads(line)
        if "path" in call:
            calls[call["id"]] = socket.socket()
            threading.Thread(target=_relay, args=(call, calls), daemon=True).start()
        else:
            with suppress(KeyError, OSError):
                calls[call["id"]].shutdown(socket.SHUT_RDWR)
    return 0


def _relay(call: dict[str, Any], calls: dict[int, socket.socket]) -> None:
    tag = b"cockpit %d" % call["id"]
    with suppress(OSError, HTTPException), closing(HTTPConnection("127.0.0.1")) as connection:
        connection.sock = calls[call["id"]]
        try:
            port, identity = find_server()
            connection.sock.connect(("127.0.0.1", port))
        except (UnreachableError, OSError):
            _write(tag + b" 0")
        else:
            connection.request("POST", call["path"], call["body"].encode(), {**call["headers"], **identity})
            with connection.getresponse() as response:
                _write(b"%b %d" % (tag, response.status))
                for line in response:
                    _write(b"%b %b" % (tag, line.rstrip(b"\n")))
    del calls[call["id"]]
    _write(tag)


def _write(line: bytes) -> None:
    # Not through sys.stdout, whose lock a thread must not hold when the interpreter ends.
    with _writing, suppress(BrokenPipeError), open(1, "wb", closefd=False) as output:
        output.write(line + b"\n")
