"""What all stages share: the guards before a stage, and how its result or error is printed."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

import click

from sasya.core.errors import USER_ERRORS, format_error
from sasya.core.terminal import make_printable
from sasya.project.last_build import LastBuild
from sasya.project.outputs import get_stage_outputs, load_dvc_file, require_generated_files_only

_RECOVERY = "\nDVC has removed this stage's outputs; `dvc checkout` brings earlier ones back."


def define_stage(name: str) -> Callable[[Callable[..., str]], click.Command]:
    """Make a command of a function that returns its one-line summary."""

    def decorate(work: Callable[..., str]) -> click.Command:
        @click.command(name)
        @functools.wraps(work)
        def command(**arguments: str) -> None:
            declaration = load_dvc_file(Path("dvc.yaml"))[name]
            outputs = get_stage_outputs(declaration)
            try:
                for output in outputs:
                    require_generated_files_only(
                        output.replace("*", arguments.get("objective", ""))
                    )
                if "DVC_STAGE" in os.environ:  # Only DVC keeps dvc.lock current.
                    LastBuild().require_current(declaration.get("do", declaration).get("deps", []))
                click.echo(make_printable(f"{name}: {work(**arguments)}"))
            except USER_ERRORS as error:
                has_removed = not all(options.get("persist") for options in outputs.values())
                raise click.ClickException(format_error(error) + _RECOVERY * has_removed) from error

        return command

    return decorate
