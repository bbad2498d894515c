"""Text with `{{references}}` in it. A value is put in once, and never read as a template or as shell syntax."""

import re

from cockpit_server.features.fleets.language.document import as_text
from cockpit_server.features.fleets.language.expressions import REFERENCE, Lookup, Reference
from cockpit_server.protocol import limits
from cockpit_server.protocol.errors import CockpitError, Code

# Other braces, such as JSX's or those of a Go template, are ordinary text.
_PLACEHOLDER = re.compile(rf"(\\?)\{{\{{\s*({REFERENCE})\s*\}}\}}")
_SHELL_TOKEN = re.compile(r"""\\.|\$?\(\(|\$\(|[()'"`\n]|(?<![^\s;&|(])#""", re.DOTALL)
_CLOSERS = {"'": "'", '"': '"', "`": "`", "#": "\n", "(": ")", "$(": ")", "((": ")", "$((": ")"}
_EXPANSIONS = {'"': "${{{}}}", "'": "'\"${{{}}}\"'"}


class Template:
    def __init__(self, text: str) -> None:
        self.references: list[Reference] = []
        self._find_strings = [""]  # one before each reference, and one after the last
        parts = _PLACEHOLDER.split(text)
        for before, escape, name in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
            self._find_strings[-1] += before + ("{{" + name + "}}" if escape else "")
            if not escape:
                self.references.append(tuple(name.split(".")))
                self._find_strings.append("")
        self._find_strings[-1] += parts[-1]

    def value(self, lookup: Lookup) -> object:
        """A template that is one reference alone keeps that value's type."""
        is_alone = len(self.references) == 1 and not "".join(self._find_strings).strip()
        return lookup(self.references[0]) if is_alone else self.render(lookup)

    def render(self, lookup: Lookup) -> str:
        text = self._find_strings[0]
        for reference, after in zip(self.references, self._find_strings[1:], strict=True):
            text += as_text(lookup(reference)) + after
            if len(text) > limits.PROMPT_BYTES:
                raise CockpitError(Code.INPUT_TOO_LARGE, "With its values put in, the text is over the limit of 1 MiB.")
        return text

    def as_script(self) -> tuple[str, dict[str, Reference]]:
        """For a shell: each reference becomes a variable, quoted so that it is one word wherever it stands."""
        script, variables, opened = "", dict[str, Reference](), list[str]()
        for before, reference in zip(self._find_strings, self.references, strict=False):
            _track_quotes(script + before, len(script), opened)
            if any(token.endswith("((") for token in opened):
                raise ValueError("A template cannot stand in arithmetic, where some shells run what it holds.")
            name = f"FLEET_VALUE_{len(variables) + 1}"
            variables[name] = reference
            script += before + _EXPANSIONS.get(opened[-1] if opened else "", '"${{{}}}"').format(name)
        return script + self._find_strings[-1], variables


def _track_quotes(text: str, position: int, opened: list[str]) -> None:
    while found := _SHELL_TOKEN.search(text, position):
        token, inside = found[0], opened[-1] if opened else ""
        position = found.start() + 1 if inside in ("'", "#") else found.end()  # there, a backslash escapes nothing
        if token == _CLOSERS.get(inside):
            opened.pop()
        elif token in _CLOSERS and inside not in ("'", "#") and (inside != '"' or token[0] in "$`"):
            opened += [token] * (2 if token.endswith("((") else 1)
