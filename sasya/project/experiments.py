"""Try params as DVC experiments that start from the embeddings, and adopt the best."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from sasya.core.errors import SasyaError
from sasya.project.commands import capture_output, require_project, run_dvc
from sasya.project.yaml_files import (
    Change,
    diff_documents,
    get_value,
    parse_yaml,
    read_yaml,
    set_value,
    write_yaml,
)

MAX_EXPERIMENTS = 200
_SHOWN_COLUMNS = "Experiment|.*(accuracy|gain|gain_low|_distance|_entropy|_met|_species|_files)"
# `dvc repro` writes these for Git, and an experiment sees them only once committed or copied.
_UNCOMMITTED_INPUTS = ("dvc.lock", "data/decided-paths.csv")
# An experiment's commit also holds edits that were uncommitted, so its message names the settings.
_MESSAGE_PREFIX = "sasya compare "


def compare_settings(settings: Sequence[str]) -> None:
    """Run each combination of `NAME=A,B` settings up to `evaluate`, then show the table."""
    if not all(Path(name).is_file() for name in ("dvc.lock", "stages/evaluate.py")):
        raise SasyaError("Run this in a Sasya project, after its first `dvc repro`.")
    names = [setting.partition("=")[0].lstrip("+~") for setting in settings]
    for name in names:
        if name.split(".")[0] in ("source", "embed"):
            raise SasyaError(f"{name} needs the photos. Use `dvc exp run -S {name}=... evaluate`.")
    combinations, (stages, is_cached) = _expand_settings(settings), _inspect_pipeline()
    if not is_cached:
        run_dvc("fetch", "--with-deps", "evaluate")
    # Naming the stages spares each experiment a scan of the source.
    options = ["--temp", "--single-item", f"--message={_MESSAGE_PREFIX}{json.dumps(names)}"]
    options += [f"--copy-paths={path}" for path in _UNCOMMITTED_INPUTS if Path(path).exists()]
    for number, combination in enumerate(combinations, 1):
        print(f"Experiment {number} of {len(combinations)}: {' '.join(combination)}", flush=True)
        run_dvc("exp", "run", *options, *(f"--set-param={each}" for each in combination), *stages)
    columns = "|".join([_SHOWN_COLUMNS, *map(re.escape, names)])
    run_dvc("exp", "show", "--no-pager", "--md", "--drop=.*", f"--keep=^({columns})$")
    print("To keep one: `sasya adopt NAME`. Unlike `dvc exp apply`, it leaves decisions.csv alone.")


def adopt_experiment(name: str) -> list[Change]:
    """Write an experiment's settings into params.yaml, and return what that changed.

    For a plain `dvc exp run`, those are the params in which it differs from its baseline commit.
    """
    require_project()
    revision, baseline = _resolve_experiment(name)
    tried, committed = (
        parse_yaml(capture_output("git", "show", f"{commit}:./params.yaml"), "params.yaml")
        for commit in (revision, baseline)
    )
    message = capture_output("git", "log", "-1", "--format=%s", revision).decode()
    if message.startswith(_MESSAGE_PREFIX):
        names = json.loads(message.removeprefix(_MESSAGE_PREFIX))
        key_paths = [tuple(each.split(".")) for each in names]
    else:
        key_paths = [change.keys for change in diff_documents(committed, tried)]

    params = read_yaml(Path("params.yaml"))
    candidates = (Change(k, get_value(params, k), get_value(tried, k)) for k in key_paths)
    changes = [change for change in candidates if change.old != change.new]
    for change in changes:
        set_value(params, change.keys, change.new)
    if changes:
        write_yaml(Path("params.yaml"), params)
    return changes


def _resolve_experiment(name: str) -> tuple[str, str]:
    """The commits of an experiment and of its baseline."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo
    from dvc.scm import resolve_rev

    try:
        with Repo() as repo:
            revision = resolve_rev(repo.scm, name)
            baseline = repo.experiments.get_baseline(revision)
    except DvcException as error:
        raise SasyaError(f"Cannot find the experiment ({error}). See `dvc exp list -A`.") from None
    if not baseline:
        raise SasyaError(f"'{name}' is a commit, not an experiment. See `dvc exp list -A`.")
    return revision, baseline


def _expand_settings(settings: Sequence[str]) -> list[list[str]]:
    from dvc.utils.hydra import get_hydra_sweeps
    from hydra.errors import HydraException

    try:
        sweeps = get_hydra_sweeps({"params.yaml": list(settings)})
    except HydraException as error:
        raise SasyaError(
            f"Write each setting as NAME=VALUE or NAME=A,B ({str(error).splitlines()[0]})."
        ) from None
    if len(sweeps) > MAX_EXPERIMENTS:
        raise SasyaError(f"That is {len(sweeps):,} experiments; the limit is {MAX_EXPERIMENTS}.")
    return [sweep["params.yaml"] for sweep in sweeps]


def _inspect_pipeline() -> tuple[list[str], bool]:
    """The stages between `embed` and `evaluate`, in order, and whether DVC's cache has their data.

    An experiment checks out what dvc.lock records, whatever the workspace holds.
    """
    import networkx as nx
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    try:
        with Repo() as repo:
            graph = nx.relabel_nodes(repo.index.graph, lambda stage: stage.addressing)
            finished, needed = (
                list(nx.dfs_postorder_nodes(graph, target)) for target in ("embed", "evaluate")
            )
            is_cached = not any(
                output.use_cache and output.hash_info and output.changed_cache()
                for output in repo.index.outs
                if output.stage.addressing in needed
            )
    except DvcException as error:
        raise SasyaError(f"DVC cannot read this project: {error}") from None
    return [stage for stage in needed if stage not in finished], is_cached
