"""Stands in for `muse serve`, as the schema and the transcripts in Muse Code's SDK describe it."""

import asyncio
import json
import os
import uuid
from pathlib import Path

from tests.server.agents.scripted_fake import RefusalError, ScriptedFake, run_shell, write

MODELS = [
    {"modelId": name, "isDefault": name == "scripted-contributor", "variants": ["low", "high"]}
    for name in ("scripted-contributor", "other", "scripted")
]
CHOICES = [
    {"choiceId": "saved", "decision": "approvedPolicyAmendment", "scope": "localPersistent"},
    {"choiceId": "allow", "decision": "approved", "scope": "once"},
    {"choiceId": "abort", "decision": "abort", "scope": "once", "acceptsFeedback": True},
]


class Muse(ScriptedFake):
    mode, decision = "allowAll", None

    def __init__(self):
        super().__init__()
        self.view = []  # the notifications that can be fetched again
        self.to_drop, self.gap = 0, None

    async def receive(self, message):
        if message.keys() >= {"id", "method"}:
            await self.answer(message)

    async def handle(self, method, params):
        if method not in ("initialize", "model/list", "view/page") and uuid.UUID(params["commandId"]).version != 7:
            raise RefusalError(-32602, "Invalid command id")
        match method:
            case "initialize":
                return {"schema": {"version": int(os.environ.get("FAKE_VERSION", "1"))}}
            case "view/page":  # a server may give fewer than were asked for
                page = self.view[int(params["cursor"]) :][:2]
                return {"events": page, "nextCursor": page[-1]["params"]["viewCursor"] if page else None}
            case "model/list":
                return {"models": MODELS}
            case "session/start" | "session/resume":
                self.session, self.model = str(uuid.uuid4()), MODELS[0]["modelId"]
                if method == "session/resume" and not self.load(params["sessionId"]):
                    raise RefusalError(-32020, "Session not found")
                return {"session": {"sessionId": self.session, "modelId": self.model}}
            case "session/setApprovalMode":
                self.mode = params["mode"]
            case "session/setModel":
                self.model = params["model"]["modelId"]
            case "session/compact" if not self.history:
                return {"status": "noop"}
            case "session/compact":
                self.remember("SCRIPTED SUMMARY")
                self.notify("item/completed", item={"itemId": "summary", "kind": "compaction", "outcome": "compacted"})
            case "turn/start":
                self.start_turn(params)
                return {"status": "accepted", "turnId": params["commandId"]}
            case "turn/interrupt":
                self.turn.cancel()
            case "approval/decide" if params["approvalId"] == "overtaken":
                kind = {"kind": "approvalAlreadyResolved"}
                self.decision.set_result(params)
                raise RefusalError(-32051, "Already resolved", kind)
            case "approval/decide" | "userInput/answer" | "userInput/cancel":
                self.decision.set_result(params)
        return {"status": "accepted"}

    def start_turn(self, params):
        def end(turn):
            ending = {"terminal": "cancelled" if turn.cancelled() else "completed"}
            if not turn.cancelled() and (error := turn.exception()):
                ending = {"terminal": "failed", "error": {"message": error.args[1]}}
            self.notify("session/tokenUsage", promptTokens=1000, usage={"inputTokens": 100, "outputTokens": 50})
            self.notify("turn/completed", turnId=params["commandId"], **ending)
            self.to_drop = 0
            self.notify("session/contextUsage", usedTokens=1050, windowTokens=200_000)

        text = "".join(part.get("text", "") for part in params["input"])
        self.effort = params.get("reasoningEffort")
        self.remember(text)
        self.notify("turn/started", turnId=params["commandId"])
        self.turn = asyncio.create_task(self.obey(text, sum(part["type"] == "image" for part in params["input"])))
        self.turn.add_done_callback(end)

    def notify(self, method, **params):
        notification = {"method": method, "params": {"sessionId": self.session, **params}}
        before = str(len(self.view))
        if method != "item/delta":
            self.view.append(notification)
            notification["params"]["viewCursor"] = str(len(self.view))
        if self.to_drop:
            self.to_drop, self.gap = self.to_drop - 1, self.gap or before
            return
        write(**notification)
        if self.gap:
            write(method="view/gap", params={"sessionId": self.session, "after": self.gap})
            self.gap = None

    async def drop(self, count):
        self.to_drop = int(count)

    async def tell(self, text):
        method, _, params = text.partition(" ")
        self.notify(method, **json.loads(params))

    async def approval(self, text):
        """Only as a request, as after a resume. Each further object is an update."""
        first, *updates = json.loads(text)
        same = {"sessionId": self.session, "availableChoices": CHOICES, "approvalId": first["approvalId"]}
        for stage, fields in enumerate([first, *updates]):
            self.decision = asyncio.get_running_loop().create_future()
            params = {**same, **fields, "currentRequirementId": {"sourceIndex": stage}}
            write(
                **({"method": "approval/updated"} if stage else {"id": 0, "method": "approval/request"}), params=params
            )
            await self.decision
        self.say("decided")

    def begin(self, kind, **fields):
        item = {"itemId": f"item-{next(self.numbers)}", "kind": kind, **fields}
        self.notify("item/started", item=item)
        return item

    def say(self, *chunks, thinking=False):
        item = self.begin("reasoning" if thinking else "agentMessage")
        for text in chunks:
            self.notify("item/delta", itemId=item["itemId"], delta=text)
        self.notify("item/completed", item=item | {"text": "".join(chunks)})

    async def ask(self, method, **params):
        self.decision = asyncio.get_running_loop().create_future()
        self.notify(method, **params)
        write(id=next(self.numbers), method=f"{method.split('/')[0]}/request", params=self.view[-1]["params"])
        return await self.decision

    async def permits(self, item, subject, stages):
        asked = {
            "approvalId": item["itemId"],
            "itemId": item["itemId"],
            "subject": subject,
            "availableChoices": CHOICES,
        }
        for stage in range(0 if self.mode == "allowAll" else stages):
            method = "approval/updated" if stage else "approval/requested"
            decided = await self.ask(method, **asked, currentRequirementId={"sourceIndex": stage})
            if decided["choiceId"] != "allow" or decided["requirementId"] != {"sourceIndex": stage}:
                self.finish(item, "rejected", decided.get("feedback", ""))
                return False
        return True

    def finish(self, item, status, output):
        self.notify("item/completed", item=item | {"status": status, "visibleOutput": output})
        self.say(f"RESULT: {output}")

    async def shell(self, command):
        item = self.begin("toolCall", tool="bash", args=json.dumps({"command": command}))
        if await self.permits(item, {"kind": "shell", "command": command}, stages=command.count(";") + 1):
            output, code = await run_shell(command)
            self.notify("item/delta", itemId=item["itemId"], field="output", delta=output)
            self.finish(item, "failed" if code else "completed", output)

    async def change(self, path, _, new):
        item = self.begin("toolCall", tool="write_file", args=json.dumps({"path": str(path)}))
        subject = {"kind": "fileAccess", "access": "write", "path": str(path)}
        if await self.permits(item, subject, stages=int(not path.is_relative_to(Path.cwd()))):
            path.write_text(new)
            self.finish(item, "completed", "written")

    async def question(self, parts):
        questions = [
            {"id": text, "question": text, "options": [{"label": label} for label in labels]} for text, *labels in parts
        ]
        answered = await self.ask(
            "userInput/requested", userInputId=f"asking-{next(self.numbers)}", questions=questions
        )
        self.say(f"RESULT: {answered.get('answers')}")


if __name__ == "__main__":
    asyncio.run(Muse().serve())
