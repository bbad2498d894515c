"""JSON-RPC 2.0 with a child process."""

from collections.abc import Mapping
from typing import Any

from cockpit_server.host.agents.wire.process import Json, JsonLinesProcess

METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602

RequestId = int | str


class Rpc:
    def __init__(self, process: JsonLinesProcess) -> None:
        self._process = process

    async def call(self, method: str, /, **params: Any) -> Json:
        return await self._process.call(method, lambda call_id: _message(id=call_id, method=method, params=params))

    def begin(self, call_id: str, method: str, /, **params: Any) -> None:
        """Send a call that has no time limit. The caller watches for the response."""
        self._process.write(_message(id=call_id, method=method, params=params))

    def notify(self, method: str, /, **params: Any) -> None:
        self._process.write(_message(method=method, params=params) if params else _message(method=method))

    def reply(self, request_id: RequestId, result: Mapping[str, object]) -> None:
        self._process.write(_message(id=request_id, result=result))

    def reply_with_error(self, request_id: RequestId, message: str, code: int = METHOD_NOT_FOUND) -> None:
        self._process.write(_message(id=request_id, error={"code": code, "message": message}))

    def on_response(self, message: Json) -> None:
        if error := message.get("error"):
            self._process.refuse(message["id"], error["message"], error)
        else:
            self._process.resolve(message["id"], message.get("result") or {})


def _message(**fields: Any) -> Json:
    return {"jsonrpc": "2.0", **fields}
