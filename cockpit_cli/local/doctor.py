"""Try each way to the server, just as the launcher would, and ask it what in the user's files cannot work."""

import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator

from cockpit_cli.commands.invocation import Json
from cockpit_cli.thin_client import UnreachableError, new_envelope, over_loopback, over_pipes, read_input
from cockpit_server import __version__
from cockpit_server.core.store import damage
from cockpit_server.protocol.errors import CockpitError, not_responding, unreachable
from cockpit_server.protocol.home import Address, Home, task_identity
from cockpit_server.protocol.limits import OLDEST_GIT
from cockpit_server.protocol.outage import POLL_SECONDS, Outage

_Transport = Callable[[bytes], Iterator[Json]]
_TRANSPORTS: dict[str, _Transport] = {"loopback": over_loopback, "fileIpc": over_pipes}
_SILENT: Json = {"ok": False, "reason": "the server does not answer"}


def diagnose(home: Home) -> Json:
    identity, outage = task_identity(), Outage(home.path)
    while home.read_address() is None and outage.awaits_start():
        time.sleep(POLL_SECONDS)
    address, transports = home.read_address(), _probe_each()
    is_silent = outage.is_silent or _SILENT in transports.values()
    effective = next((name for name, result in transports.items() if result["ok"]), None)
    findings: Json = {
        "instance": {
            "home": str(home.path),
            "pid": address.pid if address else None,
            "port": address.port if address else None,
            "taskId": identity[0] if identity else None,
            "launcherVersion": __version__,
        },
        "pidVisibility": _visibility(address),
        "listenerState": "listening" if effective else "unreachable" if address or is_silent else "stopped",
        "transports": transports,
        "effectiveTransport": effective,
    }
    if effective is None:
        error = not_responding(address.pid if address else None) if is_silent else unreachable(outage.reason)
        raise CockpitError(error.code, error.message, **error.details, **findings)
    return {**findings, "problems": _problems(_TRANSPORTS[effective], home)}


def _probe_each() -> Json:
    """A server that is silent on one way is not waited for again on the next."""
    results: Json = {}
    for name, transport in _TRANSPORTS.items():
        results[name] = _SILENT if _SILENT in results.values() else _probe(transport)
    return results


def _probe(transport: _Transport) -> Json:
    answer = _ask(transport, "project", "list")  # any harmless command that needs the server
    return {"ok": answer["ok"], "reason": answer.get("error", "authenticated")}


def _problems(transport: _Transport, home: Home) -> list[str]:
    settings, profiles, rules = (_ask(transport, family, "list") for family in ("settings", "profiles", "rules"))
    faulty = (setting["problem"] for setting in settings.get("data", []) if setting.get("problem"))
    broken = profiles.get("data", {}).get("broken", [])
    return [
        *(answer["error"] for answer in (settings, profiles, rules) if not answer["ok"]),
        *(f"{home.settings}: {problem}" for problem in dict.fromkeys(faulty)),
        *(f"{each['path']}, line {each['line']}: {each['problem']}" for each in broken),
        *(f"{rule['id']}: {rule['problem']}" for rule in rules.get("data", {}).get("rules", []) if rule["problem"]),
        *(found.describe() for found in damage.recorded(home.database)),
        *_problems_of_git(),
    ]


def _problems_of_git() -> list[str]:
    needed = f"Diffs and merges need Git {OLDEST_GIT} or later"
    try:
        said = subprocess.run(["git", "version"], capture_output=True, errors="replace", check=False).stdout
    except OSError:
        said = ""
    if not (found := re.search(r"\d+(\.\d+)+", said)):
        return [f"{needed}, and none was found."]
    version, oldest = ([*map(int, each.split("."))] for each in (found[0], OLDEST_GIT))
    return [f"{needed}, and this is {found[0]}."] if version < oldest else []


def _ask(transport: _Transport, *argv: str) -> Json:
    envelope = new_envelope([*argv, "--json"])
    try:
        lines = list(transport(json.dumps(envelope).encode()))
        if lines and (need := lines[-1].get("need")):  # the environment, which says where profiles are
            envelope["inputs"][need["name"]] = read_input(need)
            lines = list(transport(json.dumps(envelope).encode()))
    except UnreachableError as error:
        return {"ok": False, "error": str(error)}
    except TimeoutError:
        return {"ok": False, "error": _SILENT["reason"]}
    answers = [json.loads(line["out"]) for line in lines if "out" in line]
    return answers[0] if answers else {"ok": False, "error": "the connection was cut"}


def _visibility(address: Address | None) -> str:
    """A sandbox may hide a server that is running."""
    if address is None:
        return "no_server"
    try:
        os.kill(address.pid, 0)
    except OSError:
        return "not_visible"
    return "visible"
