"""A made-up machine for the demo. It lacks the user's home, settings, keys and agents."""

import os
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cockpit_cli.demo.model import FILES
from cockpit_server.protocol.errors import CockpitError, Code

_KEPT_PREFIXES = ("TERM", "COLORTERM", "NO_COLOR", "LANG", "LC_", "TZ")
_REQUIRED_PROGRAMS = ("bash", "git", "rm")
_OPTIONAL_PROGRAMS = ("sh", "cat", "grep", "less", "ls")  # for a terminal task


@contextmanager
def sandbox(model_url: str) -> Iterator[Path]:
    """Gives the repository. For as long as it lasts, this process has the made-up environment."""
    real = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="cockpit-demo-", ignore_cleanup_errors=True) as folder:
        home = Path(folder).resolve()
        _link_programs(home / "bin")
        (home / "tmp").mkdir()
        tempfile.tempdir = str(home / "tmp")
        _replace_environment(
            {name: value for name, value in real.items() if name.startswith(_KEPT_PREFIXES)}
            | _variables(home, model_url)
        )
        try:
            yield _make_repository(home / "shop")
        finally:
            _replace_environment(real)
            tempfile.tempdir = None


def _variables(home: Path, model_url: str) -> dict[str, str]:
    return {
        "HOME": str(home),
        "TMPDIR": str(home / "tmp"),
        "PATH": str(home / "bin"),
        "SHELL": str(home / "bin/bash"),
        "GIT_CONFIG_NOSYSTEM": "1",
        **{f"GIT_{who}_NAME": "Demo" for who in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{who}_EMAIL": "demo@example.com" for who in ("AUTHOR", "COMMITTER")},
        "LMSTUDIO_BASE_URL": f"{model_url}/v1",
        "OLLAMA_BASE_URL": f"{model_url}/none",
        "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        "PYTHONUSERBASE": site.getuserbase(),  # where `pip install --user` has put Cockpit
    }


def _replace_environment(environment: dict[str, str]) -> None:
    os.environ.clear()
    os.environ.update(environment)


def _link_programs(folder: Path) -> None:
    """A PATH of its own, since an agent may be installed in any folder of the user's."""
    folder.mkdir()
    (folder / "python").symlink_to(sys.executable)
    for name in (*_REQUIRED_PROGRAMS, *_OPTIONAL_PROGRAMS):
        if found := shutil.which(name):
            (folder / name).symlink_to(Path(found).absolute())
        elif name in _REQUIRED_PROGRAMS:
            raise CockpitError(Code.SERVER_START_FAILED, f"The demo needs `{name}`. Install it first.")


def _make_repository(folder: Path) -> Path:
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    for arguments in (["init", "--initial-branch=main"], ["add", "."], ["commit", "--message=Add the cart"]):
        subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)
    return folder
