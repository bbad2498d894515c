"""Shakes hands like Claude Code or Codex, then runs each prompt as Python, to do what the real ones will not.

A prompt can use the methods of `Claude` or `Codex` below through the name `agent`.
"""

import json
import sys


class Agent:
    def write(self, message):
        self.write_bytes(json.dumps(message).encode() + b"\n")

    def write_bytes(self, data):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()

    def read(self):
        return json.loads(sys.stdin.buffer.readline())

    def perform(self, source):
        exec(source, {"agent": self, "sys": sys})


class Claude(Agent):
    def handle(self, message):
        if message["type"] == "control_request":
            reply = {"subtype": "success", "request_id": message["request_id"], "response": {"models": []}}
            self.write({"type": "control_response", "response": reply})
        elif message["type"] == "user":
            self.write({**message, "isReplay": True, "session_id": "fake"})
            self.perform(message["message"]["content"])

    def assistant(self, *blocks):
        self.write({"type": "assistant", "message": {"content": blocks}})

    def say(self, text):
        self.assistant({"type": "text", "text": text})

    def say_nonsense(self):
        self.write({"type": "assistant", "message": 7})

    def start_tool(self):
        self.assistant({"type": "tool_use", "id": "tool", "name": "Bash", "input": {"command": "ls"}})

    def finish_tool(self):
        self.write({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "tool"}]}})

    def ask_unknown(self):
        self.write({"type": "control_request", "request_id": "r", "request": {"subtype": "new_thing"}})
        return self.read()["response"]["error"]

    def finish(self):
        self.write({"type": "result", "is_error": False})


class Codex(Agent):
    runs = tool_run = 0

    def handle(self, message):
        result = {"config": {}, "data": [], "thread": {"id": "t"}, "model": "m"}
        result |= {"approvalPolicy": "untrusted", "approvalsReviewer": "user", "userAgent": "fake/1.0.0", "layers": []}
        if message["method"] == "hooks/list":
            hook = {"source": "sessionFlags", "eventName": "preToolUse", "handlerType": "mcpTool", "key": "gate"}
            result = {"data": [{"hooks": [hook | {"currentHash": "", "enabled": True, "trustStatus": "trusted"}]}]}
        if message["method"] == "turn/start":
            self.runs += 1
            self.write({"id": message["id"], "result": {"turn": {"id": str(self.runs)}}})
            self.notify("turn/started", turn={"id": str(self.runs)})
            self.perform(message["params"]["input"][0]["text"])
        elif "id" in message:
            self.write({"id": message["id"], "result": result})

    def notify(self, method, run=None, **params):
        self.write({"method": method, "params": {"threadId": "t", "turnId": str(run or self.runs), **params}})

    def say(self, text):
        self.notify("item/completed", item={"type": "agentMessage", "id": text, "text": text})

    def say_nonsense(self):
        self.notify("item/completed", item=7)

    def start_tool(self):
        self.tool_run = self.runs
        self.notify("item/started", item={"type": "commandExecution", "id": "tool", "command": "ls"})

    def finish_tool(self):
        self.notify("item/completed", self.tool_run, item={"type": "commandExecution", "id": "tool", "command": "ls"})

    def ask_unknown(self):
        self.write({"id": 0, "method": "new/thing", "params": {}})
        return self.read()["error"]["message"]

    def finish(self, run=None):
        self.notify("turn/completed", turn={"id": str(run or self.runs), "status": "completed"})


if __name__ == "__main__":
    agent = {"claude": Claude, "codex": Codex}[sys.argv[1]]()
    while line := sys.stdin.buffer.readline():
        agent.handle(json.loads(line))
