"""An ACP agent that writes down each prompt as it reads it, and all that it says and does before it does so.

The word after a mark says what to do: `approval`, `ask`, `detach`, `exit`, `linger`, `stall`, `stream`, or anything
else to answer at once.
"""

import json
import os
import queue
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

from ledger import MARK, Ledger

LEDGER = Ledger(Path(sys.argv[1]))
TASK = os.environ.get("AGI_COCKPIT_TASK_ID")
OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
replies = queue.Queue()


def send(**message):
    os.write(1, json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": TASK, "update": {"sessionUpdate": kind, **fields}})


def say(mark, number):
    LEDGER.write("said", task=TASK, mark=mark, pieces=[f"chunk-{number}"])
    update("agent_message_chunk", content={"type": "text", "text": f"chunk-{number} "})


def finish_tool(mark, call):
    LEDGER.write("said", task=TASK, mark=mark, pieces=["line-1"])
    update("tool_call_update", **call, status="completed", rawOutput={"output": "line-1"})


def obey(mark, order):
    call = {"toolCallId": mark, "kind": "execute", "title": mark, "rawInput": {"command": mark}}
    match order:
        case "approval":
            params = {"sessionId": TASK, "toolCall": call, "options": OPTIONS}
            send(id=mark, method="session/request_permission", params=params)
            if replies.get()["result"]["outcome"].get("optionId") == "allow_once":
                LEDGER.write("acted", mark=mark)
                finish_tool(mark, call)
        case "stream":
            update("tool_call", **call, status="in_progress")
            LEDGER.wait("tool", 3)
            finish_tool(mark, call)
            for number in LEDGER.beats("text", 8):
                say(mark, number)
        case "exit":  # so the text is never finished with a whole copy
            for number in LEDGER.beats("text", 8):
                say(mark, number)
            LEDGER.write("exiting", task=TASK, mark=mark, status=7)
            os._exit(7)
        case "stall":  # it has not confirmed the prompt yet
            LEDGER.wait("delivery", 3)
        case "ask":
            asked = subprocess.run(["cockpit", "ask", "--summary", "Which?"], input=b"", capture_output=True)
            if asked.returncode == 0:
                LEDGER.write("acknowledged", kind="ask", mark=mark, id=json.loads(asked.stdout)["data"]["askId"])
        case "detach":
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            subprocess.Popen(["sleep", "86400"], start_new_session=True, **quiet)
        case "linger":
            time.sleep(0.3)
    say(mark, 0)


def take_turn(call_id, text):
    for mark, order in re.findall(rf"({MARK.pattern}) (\w+)", text):
        obey(mark, order)
    update("agent_message_chunk", content={"type": "text", "text": "Done."})
    send(id=call_id, result={"stopReason": "end_turn"})


def receive(message):
    match message:
        case {"id": call_id, "method": "initialize"}:
            send(id=call_id, result={"protocolVersion": 1, "agentCapabilities": {"loadSession": True}})
        case {"id": call_id, "method": "session/prompt", "params": {"prompt": blocks}}:
            text = "\n".join(block.get("text", "") for block in blocks)
            marks = set(MARK.findall(text))
            if marks and LEDGER.springs_trap():
                LEDGER.write("dropped", task=TASK, marks=list(marks), pid=os.getpid())
                threading.Event().wait()  # and confirms nothing, until the killer comes
            for mark in marks:
                LEDGER.write("delivered", task=TASK, mark=mark)
            threading.Thread(target=take_turn, args=(call_id, text), daemon=True).start()
        case {"id": call_id, "method": _}:
            send(id=call_id, result={"sessionId": TASK or "probe"})
        case {"id": _}:
            replies.put(message)


if __name__ == "__main__":
    for line in sys.stdin:
        receive(json.loads(line))
