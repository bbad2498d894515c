"""The program that Codex starts as the hook's MCP server. It only copies bytes to and from `hook.HookServer`."""

import os
import select
import socket

PORT, KEY = "GATE_PORT", "GATE_KEY"


def main() -> None:
    with socket.create_connection(("127.0.0.1", int(os.environ[PORT]))) as link, open(1, "wb") as output:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link.sendall(os.environ[KEY].encode())
        while True:
            is_from_codex = 0 in select.select([0, link.fileno()], [], [])[0]
            if not (data := os.read(0, 65536) if is_from_codex else link.recv(65536)):
                return
            if is_from_codex:
                link.sendall(data)
            else:
                output.write(data)
                output.flush()


if __name__ == "__main__":
    main()
