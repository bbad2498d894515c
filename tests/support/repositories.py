"""Git repositories for tests, made and changed by shell scripts."""

import shutil
import subprocess
from pathlib import Path

import pytest

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


def sh(folder, script):
    """`folder` may be a task."""
    done = subprocess.run(
        ["/bin/sh", "-ec", script], cwd=getattr(folder, "directory", folder), capture_output=True, errors="replace"
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def make_repository(machine, script="seq 30 > app.py; seq 101 130 > lib.py; echo .env > .gitignore"):
    (machine.home / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n")
    sh(machine.workspace, f"git init -q -b main\n{script}\ngit add .; git commit -qm Begin")
    return machine.workspace


def hook(folder, name, script):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def set_line(folder, name, number, text):
    file = Path(getattr(folder, "directory", folder), name)
    lines = file.read_text().split("\n")
    lines[number - 1] = text
    file.write_text("\n".join(lines))


def every_file(*folders):
    """With git's own, so refs and indexes too; but without its objects, which only ever grow."""
    paths = (path for folder in folders for path in Path(getattr(folder, "directory", folder)).rglob("*"))
    return {path: path.read_bytes() for path in paths if path.is_file() and "objects" not in path.parts}
