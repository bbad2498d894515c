"""Why a call failed, where only the error's words tell. Never apply it to a reply or to a tool's output."""

import re

from cockpit_server.protocol.tasks import ErrorReason

_SIGNS = {
    ErrorReason.USAGE_LIMIT: (
        r"usage.?limit|insufficient.quota|exceeded your current quota|exhausted your|quota (is |was )?exhausted"
        r"|resource.exhausted.*quota|out of credits|credit balance|payment required"
    ),
    ErrorReason.CONTEXT_FULL: (
        r"context.?(length|window|overflow|is too large)|prompt is too long|maximum prompt length"
    ),
    ErrorReason.SIGNED_OUT: (
        r"(?<![\w:./-])401(?![\w./-])|unauthori[sz]ed|authentication.(required|error)|(invalid|incorrect).api.key"
        r"|not (signed|logged) in|please (sign|log) in|authentication failed|api.key.not.valid"
    ),
}


def reason_in(error: str) -> ErrorReason | None:
    return next((reason for reason, sign in _SIGNS.items() if re.search(sign, error, re.IGNORECASE)), None)
