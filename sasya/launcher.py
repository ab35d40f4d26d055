"""The entry point of the `sasya` command, which chooses the copy of the library that runs."""

import importlib
import sys
from pathlib import Path

# These two put the installed release into a project.
_INSTALLED_COMMANDS = {"init", "upgrade"}


def launch_command() -> None:
    """In a project, run its own copy, as its stages do: a Git tag then pins the commands too."""
    is_project = Path("sasya/cli.py").is_file() and Path("dvc.yaml").is_file()
    if is_project and _INSTALLED_COMMANDS.isdisjoint(sys.argv[1:2]):
        sys.path.insert(0, str(Path.cwd()))
        del sys.modules["sasya"]
    importlib.import_module("sasya.cli").main(prog_name="sasya")
