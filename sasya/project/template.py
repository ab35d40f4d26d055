"""What a release of Sasya puts into a project, and the project's record of it.

The record lets `sasya upgrade` tell Sasya's files and defaults from the user's edits.
"""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml.comments import CommentedMap

from sasya.core.errors import SasyaError
from sasya.core.files import check_version, write_atomically, write_json
from sasya.core.version import VERSION
from sasya.curate.allocation.params import FLOOR_SUFFIX
from sasya.project.axis_settings import add_floors, remove_unused_floors
from sasya.project.yaml_files import diff_documents, read_yaml, write_yaml

FORMAT_VERSION = 1
LIBRARY = Path(__file__).parents[1]
# A wheel carries the pipeline inside the package; a checkout has it beside the package.
PIPELINE = LIBRARY / "_pipeline" if (LIBRARY / "_pipeline").is_dir() else LIBRARY.parent
RECORD = Path(".sasya")
# Sasya adds its lines to these, and keeps the user's.
PATTERN_FILES = (".dvcignore", ".gitignore", ".gitattributes", "data/.gitignore")
# Projects of this release have no record, so the library holds theirs.
_UNRECORDED_RELEASE = Path(__file__).with_name("release-0.2.0")


@dataclass(frozen=True)
class Template:
    """`digests` has each code file's hash, by project path. `params` has the preset applied."""

    version: str
    preset: str | None
    digests: dict[str, str]
    params: CommentedMap
    pipeline: CommentedMap
    pipeline_digest: str


def list_code_files() -> dict[str, Path]:
    """Map the project path of each file that an upgrade replaces to the installed original."""
    files = {"constraints.txt": PIPELINE / "constraints.txt"}
    for name, root in (("sasya", LIBRARY), ("stages", PIPELINE / "stages")):
        for directory, subdirectories, file_names in root.walk():
            subdirectories[:] = set(subdirectories) - {"__pycache__", "_pipeline"}
            paths = (directory / each for each in file_names if not each.startswith("."))
            files |= {f"{name}/{path.relative_to(root).as_posix()}": path for path in paths}
    return dict(sorted(files.items()))


def hash_text_file(path: Path) -> str:
    """The same for a checkout with CRLF line ends."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def load_installed_template(preset: str | None) -> Template:
    return Template(
        VERSION,
        preset,
        {name: hash_text_file(path) for name, path in list_code_files().items()},
        _apply_preset(PIPELINE / "params.yaml", Path(__file__).with_name("presets"), preset),
        read_yaml(PIPELINE / "dvc.yaml"),
        hash_text_file(PIPELINE / "dvc.yaml"),
    )


def read_record(project: Path) -> Template:
    """The template that `project` was created from, or last upgraded to."""
    if (project / RECORD).exists():
        return _read_template(project / RECORD)
    params = read_yaml(project / "params.yaml")
    candidates = [_read_template(_UNRECORDED_RELEASE, preset) for preset in (None, "vehicles")]
    return min(candidates, key=lambda each: len(list(diff_documents(each.params, params))))


def write_record(project: Path, preset: str | None) -> None:
    """Record that `project` is at the installed release."""
    template = load_installed_template(preset)
    with write_atomically(project / RECORD) as directory:
        directory.mkdir()
        release = {"version": template.version, "preset": template.preset}
        content = {"format_version": FORMAT_VERSION} | release | {"files": template.digests}
        write_json(directory / "release.json", content)
        write_yaml(directory / "params.yaml", template.params)
        copy_file(PIPELINE / "dvc.yaml", directory / "pipeline.yaml")  # DVC runs any dvc.yaml.


def copy_file(original: Path, target: Path) -> None:
    with write_atomically(target) as temporary:
        temporary.write_bytes(original.read_bytes())


def add_missing_patterns(project: Path) -> None:
    for name in PATTERN_FILES:
        add_missing_lines(project / name, (PIPELINE / name).read_bytes().splitlines())


def add_missing_lines(path: Path, lines: list[bytes]) -> None:
    present = path.read_bytes().splitlines() if path.exists() else []
    if missing := [line for line in lines if line not in present]:
        with write_atomically(path) as temporary:
            temporary.write_bytes(b"\n".join([*present, *missing, b""]))


def _read_template(directory: Path, preset: str | None = None) -> Template:
    path = directory / "release.json"
    try:
        release = json.loads(path.read_bytes())
        check_version(path, release["format_version"], FORMAT_VERSION)
        return Template(
            release["version"],
            preset or release["preset"],
            release["files"],
            _apply_preset(directory / "params.yaml", directory, preset),
            read_yaml(directory / "pipeline.yaml"),
            hash_text_file(directory / "pipeline.yaml"),
        )
    except (OSError, ValueError, KeyError) as error:
        raise SasyaError(
            f"Cannot read {path} ({error}). Restore it with `git checkout {RECORD}`."
        ) from error


def _apply_preset(params_path: Path, preset_directory: Path, preset: str | None) -> CommentedMap:
    params = read_yaml(params_path)
    if preset:
        for section, values in read_yaml(preset_directory / f"{preset}.yaml").items():
            floors = {
                k.removesuffix(FLOOR_SUFFIX): v
                for k, v in values.items()
                if k.endswith(FLOOR_SUFFIX)
            }
            add_floors(params, floors)
            params[section].update(values)
        remove_unused_floors(params)
    return params
