"""Cockpit installed from a wheel into an environment of its own, which borrows the checkout's libraries."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).parents[2]


def copy_of_source(folder):
    for name in ("cockpit_cli", "cockpit_server", "cockpit_tui"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


class Install:
    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.bin = folder / "bin"
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
        (packages / "borrowed.pth").write_text("\n".join(path for path in sys.path if path.endswith("site-packages")))

    def install(self, source):
        """Build a wheel of that source, and put it in the place of any earlier one."""
        shutil.rmtree(source / "dist", ignore_errors=True)
        run = {"check": True, "capture_output": True}
        subprocess.run([sys.executable, "-m", "hatchling", "build", "--target", "wheel"], cwd=source, **run)
        [wheel] = (source / "dist").iterdir()
        options = ["--no-deps", "--no-index", "--no-compile", "--force-reinstall"]
        subprocess.run([self.bin / "python", "-m", "pip", "install", *options, wheel], **run)
