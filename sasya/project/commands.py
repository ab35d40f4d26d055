"""Run Git and DVC."""

import shlex
import subprocess
import sys
from pathlib import Path

from sasya.core.errors import SasyaError

DVC = (sys.executable, "-m", "dvc")


def capture_output(*command: str, directory: Path | None = None) -> bytes:
    """Return the standard output of `command`; a failure is an error that quotes its message."""
    process = subprocess.run(command, cwd=directory, capture_output=True)
    if process.returncode:
        shown = ("dvc", *command[len(DVC) :]) if command[: len(DVC)] == DVC else command
        message = process.stderr.decode(errors="replace").strip()
        raise SasyaError(f"`{shlex.join(shown)}` failed: {message}")
    return process.stdout


def run_dvc(*arguments: str) -> None:
    """Run DVC with its output on the terminal."""
    if subprocess.run([*DVC, *arguments]).returncode:
        raise SasyaError(f"`dvc {arguments[0]}` failed, for the reason above.")


def require_project() -> None:
    if not all(Path(name).exists() for name in ("dvc.yaml", "params.yaml", "stages")):
        raise SasyaError("Run this in the top directory of a Sasya project.")
