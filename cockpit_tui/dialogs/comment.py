"""The form for a comment on a diff."""

from cockpit_tui.dialogs.form import Form
from cockpit_tui.rendering.diffs import visible_path
from cockpit_tui.state.review import Comment, Review
from cockpit_tui.widgets.text_field import TextField


class CommentForm(Form[None]):
    """The review has the text as it is typed, so that a quit or a closed terminal loses none of it."""

    def __init__(self, review: Review, comment: Comment) -> None:
        self._review, self._comment, self._earlier = review, comment, comment.text
        self._field = TextField(comment.text)
        self._is_cancelled = False
        super().__init__(f"Comment on {visible_path(comment.location)}", {"": self._field}, self._keep, "keep")

    def press(self, key: str) -> bool:
        if key in ("escape", "ctrl+c"):
            self._is_cancelled = True
            self.on_text_area_changed()
        return super().press(key)

    def on_text_area_changed(self) -> None:
        self._review.write(self._comment, self._earlier if self._is_cancelled else self._field.text)

    async def _keep(self) -> None:
        self.on_text_area_changed()  # Textual may not have delivered the message about the last edit yet
