"""Open a draft, a field or a file in the person's own editor."""

import asyncio
import os
import shlex
import tempfile
from pathlib import Path

from cockpit_server.protocol.errors import CockpitError, Code
from cockpit_tui.actions.context import Context
from cockpit_tui.dialogs.form import Form
from cockpit_tui.widgets.prompt_field import PromptField


async def edit_draft(context: Context) -> None:
    composer, target_id = context.screen.composer, context.session.navigation.current_id
    with composer.taking_draft(target_id) as draft:
        text = await _edited(context, draft.text)
    composer.restore_draft(target_id, draft.rewritten(text))


async def unfold(context: Context) -> None:
    if not context.screen.composer.unfold():
        await edit_draft(context)


async def edit_field(context: Context, wanted: Form.EditorWanted) -> None:
    field = wanted.field
    with wanted.form.showing_errors():
        if isinstance(field, PromptField):
            field.load(field.draft.rewritten(await _edited(context, field.draft.text)))
        else:
            text = await _edited(context, field.text)
            field.set_text(text if field.multiline else text.replace("\n", " "))


async def _edited(context: Context, text: str) -> str:
    handle, name = tempfile.mkstemp(prefix="cockpit-prompt-", suffix=".md")
    with os.fdopen(handle, "w", encoding="utf-8") as file:
        file.write(text)
    try:
        await run_editor(context, name)
    except CockpitError:
        await asyncio.to_thread(Path(name).unlink, missing_ok=True)
        raise
    edited = await asyncio.to_thread(_take_text, Path(name))
    return text if edited == text.rstrip("\n") else edited


async def run_editor(context: Context, path: str, line: int | None = None) -> None:
    environment = context.session.environment
    editor = environment.get("VISUAL", "").strip() or environment.get("EDITOR", "").strip() or "vi"
    try:
        with context.app.suspend():
            command = shlex.split(editor)
            process = await asyncio.create_subprocess_exec(*command, *_place(command[0], path, line), env=environment)
            status = await process.wait()
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise CockpitError(Code.INVALID_REQUEST, f"Cannot run {editor}: {cause}. Set $EDITOR.") from None
    if status:
        consequence = "" if line else ", so the draft is as it was"
        raise CockpitError(Code.INVALID_REQUEST, f"{editor} ended with status {status}{consequence}.")


def _place(program: str, path: str, line: int | None) -> list[str]:
    """The arguments that open a file at a line. Most editors follow vi."""
    if line is None:
        return [path]
    if (name := Path(program).name) in ("code", "code-insiders", "codium", "cursor", "windsurf"):
        return ["--goto", f"{path}:{line}"]
    return [f"{path}:{line}"] if name in ("subl", "zed", "hx", "helix") else [f"+{line}", path]


def _take_text(path: Path) -> str:
    """Read and delete the file. If it cannot be read, it is kept, so that the text is not lost."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError):
        raise CockpitError(
            Code.INVALID_REQUEST, f"{path} cannot be read as UTF-8, so the draft is as it was."
        ) from None
    path.unlink()
    return text.rstrip("\n")
