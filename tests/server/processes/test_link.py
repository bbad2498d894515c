import asyncio
import socket

from cockpit_server.host import link


async def test_packets_that_can_wait_go_out_in_order_with_the_next_that_cannot(monkeypatch):
    monkeypatch.setattr(link, "_GATHER_SECONDS", 3600)
    ours, theirs = [link.Link(*await asyncio.open_connection(sock=end)) for end in socket.socketpair()]
    ours.send(b"start")
    assert await theirs.receive() == b"start"

    ours.send(b"text", can_wait=True)
    theirs.send(b"ping")
    assert await ours.receive() == b"ping"
    assert ours._unsent
    ours.send(b"request")
    assert [await theirs.receive() for _ in range(2)] == [b"text", b"request"]

    ours.send(b"last words", can_wait=True)
    ours.close()
    assert [await theirs.receive() for _ in range(2)] == [b"last words", None]
    theirs.close()
