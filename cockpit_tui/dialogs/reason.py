"""The form in which a person says why a request is denied, or what to change in a plan."""

from collections.abc import Awaitable, Callable

from cockpit_tui.dialogs.form import Form
from cockpit_tui.state.drafts import Draft
from cockpit_tui.state.session import Session
from cockpit_tui.state.tasks import PendingRequest
from cockpit_tui.widgets.prompt_field import PromptField, Recipient, recipient_of


class ReasonForm(Form[None]):
    """Its text is saved until it is sent, so a person can close it to read the plan again, or even quit."""

    def __init__(self, session: Session, pending: PendingRequest, deny: Callable[[str], Awaitable[None]]) -> None:
        task = pending.task
        self._saved, self._saved_as, self._deny = session.saved, (task.id, pending.id), deny
        recipient = Recipient(task.id, recipient_of(task).directory, why_no_images="A comment takes no images.")
        self._field = PromptField(session, recipient, self._saved.latest(*self._saved_as, Draft))
        self._is_sent = False
        heading, verb = ("what to change", "send back") if pending.is_plan else ("why not", "deny")
        super().__init__(f"Tell {task.name} {heading}", {"": self._field}, self._send, verb)

    def on_text_area_changed(self) -> None:
        self._saved.put(*self._saved_as, lambda: None if self._is_sent else self._field.draft or None)

    def press(self, key: str) -> bool:
        self.on_text_area_changed()  # Textual may not have delivered the message about the last edit yet
        return super().press(key)

    async def _send(self) -> None:
        await self._deny(self._field.draft.text)
        self._is_sent = True
        self.on_text_area_changed()
