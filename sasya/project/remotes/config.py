"""Turn on DVC's `verify` option, which is off by default and exists only per remote."""

import shlex
import sys
from pathlib import Path

_HOOK_HEADER = "#!/bin/sh\n# Written by Sasya: commits each new DVC remote with `verify = true`.\n"
# It runs only if .dvc/config is staged in full, so `git add` stages no other change.
_HOOK_BODY = """\
if ! git diff --cached --quiet -- .dvc/config && git diff --quiet -- .dvc/config; then
    {python} -m sasya.project.remotes.config && git add .dvc/config
fi
exit 0
"""


def enable_remote_verification(project_directory: Path) -> None:
    """Make `dvc pull` check hashes, for the project's present remotes and those added later."""
    _set_verify_option(project_directory)
    _install_commit_hook(project_directory)


def _set_verify_option(project_directory: Path) -> None:
    """Set `verify` for each remote of the project that has no explicit value."""
    from dvc.config import Config  # Slow to import.

    config = Config(str(project_directory / ".dvc"), validate=False)
    for level in ("repo", "local"):
        remotes = config.load_config_to_level()["remote"]
        names = [
            name
            for name, options in config.load_one(level)["remote"].items()
            if "url" in options and "verify" not in remotes[name]
        ]
        if names:
            with config.edit(level, validate=False) as sections:
                for name in names:
                    sections["remote"][name]["verify"] = "true"


def _install_commit_hook(project_directory: Path) -> None:
    """A remote is usually added, committed and tagged with no `dvc repro` in between."""
    git_directory = project_directory / ".git"
    hook = git_directory / "hooks/pre-commit"
    is_custom_hook = hook.is_symlink() or (
        hook.exists() and not hook.read_bytes().startswith(_HOOK_HEADER.encode())
    )
    if git_directory.is_dir() and not is_custom_hook:
        python = shlex.quote(Path(sys.executable).as_posix())
        hook.parent.mkdir(exist_ok=True)
        hook.write_bytes((_HOOK_HEADER + _HOOK_BODY.format(python=python)).encode())
        hook.chmod(0o755)


if __name__ == "__main__":
    _set_verify_option(Path.cwd())
