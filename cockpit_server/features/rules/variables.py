"""The variables that a command line expands."""

import re

from tree_sitter import Node

from cockpit_server.features.rules.shell import parse

_EXPANSION = re.compile(rb"\\.|\$\{?([A-Za-z_]\w*|[\d?$!#@*-])", re.DOTALL)


def variables_in(line: str) -> set[str]:
    """The parser overlooks some in here-documents, so it is trusted only to say which text is quoted."""
    if "$" not in line:
        return set()
    source = line.encode(errors="replace")
    unquoted, inside = bytearray(source), [parse(source)]
    while inside:
        if _is_quoted(node := inside.pop()):
            unquoted[node.start_byte : node.end_byte] = b" " * (node.end_byte - node.start_byte)
        else:
            inside += node.named_children
    return {name.decode() for name in _EXPANSION.findall(bytes(unquoted)) if name}


def _is_quoted(node: Node) -> bool:
    if node.type != "heredoc_body" or node.parent is None:
        return node.type == "raw_string"
    starts = (part.text or b"" for part in node.parent.children if part.type == "heredoc_start")
    return next(starts, b"").startswith((b"'", b'"'))
