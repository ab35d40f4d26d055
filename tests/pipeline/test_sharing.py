"""Experiments, remotes and pinned pulls, through real DVC."""

import hashlib
import json
import re
import shutil
import sys
from contextlib import chdir
from pathlib import Path

import boto3
import fsspec
import pytest
from click.testing import CliRunner
from dvc.config import Config
from moto.server import ThreadedMotoServer

from sasya.cli import main
from sasya.project.remotes.config import enable_remote_verification
from tests.helpers import ROOT, Project, hash_files, list_stages_run, run_command


@pytest.fixture
def no_model(empty_cache, tmp_path, monkeypatch):
    """A machine on which to embed a photo, or even a prompt, would fail."""
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "no-models"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # Each new directory would compile for seconds.


@pytest.fixture
def s3(monkeypatch, tmp_path):
    """The endpoint of an S3 server on loopback, with the bucket `photos`."""
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "no-such-file"))
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "dummy")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        boto3.client("s3", endpoint_url=endpoint).create_bucket(Bucket="photos")
        yield endpoint
    finally:
        server.stop()


def publish_project(project, remote, endpoint=None):
    config = f"[core]\nremote = store\n['remote \"store\"']\nurl = {remote}\n"
    (project.root / ".dvc/config").write_text(
        config + f"endpointurl = {endpoint}\n" * bool(endpoint)
    )
    project.commit()
    run_command("git", "tag", "v1", cwd=project.root)
    project.run_dvc("push")


def clone_project(project, directory):
    run_command("git", "clone", project.root, directory)
    return Project(directory)


@pytest.mark.parametrize(
    "locations",
    [
        {"queue": "inside", "temp": "outside", "workspace": "inside"},
        {"queue": "outside", "temp": "inside", "workspace": "outside"},
    ],
)
def test_each_experiment_runs_its_own_code_and_params_and_embeds_nothing(
    project, no_model, locations
):
    code = project.root / "stages/evaluate.py"
    outside = shutil.copytree(project.root / "photos", project.root.parent / "outside")
    sources = {"inside": "--allow-missing", "outside": f"--set-param=source.path={outside}"}
    expected = {mode: number for number, mode in enumerate(locations, 2)}
    for mode, number in expected.items():
        # The stage writes this number into its metrics, which so show whose code ran.
        code.write_text(re.sub(r'(?<="format_version": )\w+', str(number), code.read_text()))
        options = [f"--{mode}"] * (mode != "workspace") + [sources[locations[mode]]]
        cap = f"--set-param=++allocate.species.zinnia_elegans.cap={number}"
        output = project.run_dvc("exp", "run", "--name", mode, *options, cap, "evaluate")
        assert "pack" not in list_stages_run(output)
        if locations[mode] == "outside" and mode != "queue":
            assert "0 photos embedded, 36 reused" in output
    project.run_dvc("exp", "run", "--run-all")

    shown = json.loads(project.run_dvc("exp", "show", "--json"))[1]["experiments"]
    results = {each["name"]: each["revs"][0]["data"]["metrics"] for each in shown}
    metrics = {name: found["metrics/summary.json"]["data"] for name, found in results.items()}
    assert {name: each["format_version"] for name, each in metrics.items()} == expected
    assert len({metrics[name]["train_files"] - cap for name, cap in expected.items()}) == 1


def test_a_teammate_without_photos_or_model_compares_floors(project, s3, no_model, tmp_path):
    publish_project(project, "s3://photos/store", s3)
    teammate = clone_project(project, tmp_path / "teammate")
    sasya = sys.executable, "-m", "sasya", "compare"
    output = run_command(*sasya, "allocate.color_floor=0.4", cwd=teammate.root)
    assert list_stages_run(output) == {"allocate", "evaluate"}
    header, _, _, before, after = (
        [cell.strip() for cell in line.split("|")] for line in re.findall(r"^\|.*", output, re.M)
    )
    before, after = (dict(zip(header, row, strict=True)) for row in (before, after))
    assert (before["allocate.color_floor"], after["allocate.color_floor"]) == ("0.08", "0.4")
    assert float(after["color_entropy"]) > float(before["color_entropy"])
    assert run_command("git", "status", "--porcelain", cwd=teammate.root) == ""
    assert not (teammate.root / "data/dataset").exists()
    assert "needs the photos" in run_command(
        *sasya, "embed.quality=exact", cwd=teammate.root, fails=True
    )


def test_a_teammate_with_the_photos_elsewhere_embeds_none(project, no_model, tmp_path):
    publish_project(project, tmp_path / "remote")
    teammate = clone_project(project, tmp_path / "teammate")
    moved = shutil.move(project.root / "photos", tmp_path / "disk")
    teammate.set_params({"source.path": str(moved)})
    teammate.run_dvc("pull", "embed")
    teammate.run_stage("scan")
    assert "0 photos embedded, 36 reused" in teammate.run_stage("embed")
    assert hash_files(teammate.root / "data/embeddings") == hash_files(
        project.root / "data/embeddings"
    )


@pytest.mark.parametrize(("layout", "fetch"), [("folders", "get"), ("shards", "import")])
def test_a_consumer_fetches_a_tag_and_trains(project, s3, tmp_path, layout, fetch):
    consumer = tmp_path / "consumer"
    consumer.mkdir()
    if layout == "shards":
        project.set_params({"pack.format": layout})
        project.run_dvc("repro", "--single-item", "pack")
        run_command("dvc", "init", "--no-scm", cwd=consumer)
        publish_project(project, tmp_path / "remote")
    else:
        publish_project(project, "s3://photos/store", s3)
    manifest = project.read_table("dataset/manifest.parquet")
    splits = manifest.split.value_counts()
    packed = hash_files(project.root / "data/dataset")
    # Now only the tag knows the dataset, and only the remote holds it.
    for directory in ("data", ".dvc/cache", "photos"):
        shutil.rmtree(project.root / directory)
    (project.root / "dvc.lock").unlink()
    project.commit()

    run_command("dvc", fetch, project.root, "data/dataset", "--rev", "v1", cwd=consumer)
    assert hash_files(consumer / "dataset") == packed
    output = run_command(
        sys.executable, ROOT / f"examples/train_{layout}.py", "dataset", cwd=consumer
    )
    losses = re.findall(rf"loss (\S+) on {splits['train']} files", output)
    assert float(losses[-1]) < float(losses[0]) / 2
    right = int(re.search(rf"(\d+) of {splits['val']} right", output)[1])
    # Two species' drawn leaves are nearly the same; flowers and fruit must all be told apart.
    assert right >= len(manifest.query("split == 'val' and organ != 'leaf'")) > 0


@pytest.fixture
def small_project(tmp_path):
    """A DVC project with one directory output, and no remote yet."""
    project = Project(tmp_path / "small")
    project.root.mkdir()
    command = "mkdir out && echo first > out/a && echo second > out/b && echo third > out/c"
    (project.root / "dvc.yaml").write_text(f"stages: {{make: {{cmd: '{command}', outs: [out]}}}}")
    run_command("git", "init", cwd=project.root)
    project.run_dvc("init")
    enable_remote_verification(project.root)
    project.run_dvc("repro")
    return project


def run_verify(project, *options, exit_code=0):
    with chdir(project.root):
        result = CliRunner().invoke(main, ["verify", *options], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.output


def get_object_path(store, content):
    md5 = hashlib.md5(content).hexdigest()
    return f"{store}/files/md5/{md5[:2]}/{md5[2:]}"


def overwrite_file(path, content):
    """Keep the file's mode: DVC trusts a read-only object without hashing it."""
    mode = path.stat().st_mode
    path.unlink()
    path.write_bytes(content)
    path.chmod(mode)


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["file", "s3"])
def test_pull_refuses_damage_and_verify_repairs_the_remote(
    small_project, protocol, request, tmp_path
):
    endpoint = request.getfixturevalue("s3") if protocol == "s3" else None
    remote = "s3://photos/store" if endpoint else tmp_path / "remote"
    publish_project(small_project, remote, endpoint)
    assert "Files checked: 3; damaged: 0." in run_verify(small_project)
    damaged_path = get_object_path(remote, b"first\n")
    storage = fsspec.filesystem(protocol, **({"endpoint_url": endpoint} if endpoint else {}))
    if endpoint:
        storage.pipe_file(damaged_path, b"fir5t\n")
    else:
        overwrite_file(Path(damaged_path), b"fir5t\n")

    teammate = clone_project(small_project, tmp_path / "teammate")
    teammate.run_dvc("pull", fails=True)
    assert not (teammate.root / "out/a").exists()
    assert "--single-item make" in run_verify(teammate, "--repair", exit_code=1)

    storage.rm_file(get_object_path(remote, b"second\n"))
    output = run_verify(small_project, exit_code=1)
    assert "damaged: out/a (remote)" in output and "damaged: out/b (remote)" in output
    assert storage.cat_file(damaged_path) == b"fir5t\n"
    assert "damaged: 2. All were repaired." in run_verify(small_project, "--repair")
    teammate.run_dvc("pull")
    assert hash_files(teammate.root / "out") == hash_files(small_project.root / "out")


@pytest.mark.slow
def test_verify_repairs_local_copies_and_listings_and_keeps_edits(small_project, tmp_path):
    root, remote = small_project.root, tmp_path / "remote"
    publish_project(small_project, remote)
    expected = hash_files(root / "out")
    cached_first, cached_second = (
        Path(get_object_path(root / ".dvc/cache", content)) for content in (b"first\n", b"second\n")
    )
    for path in (cached_first, root / "out/a", cached_second, *remote.rglob("*.dir")):
        overwrite_file(path, b"damage")
    (root / "out/b").write_bytes(b"an edit")
    assert "repaired: out/a (cache, workspace)" in run_verify(small_project, "--repair")
    assert [(root / "out" / name).read_bytes() for name in "ab"] == [b"first\n", b"an edit"]
    assert "damaged: 0" in run_verify(small_project)

    # With no intact copy, the cure in the message must work.
    remote_first = Path(get_object_path(remote, b"first\n"))
    for path in (cached_first, root / "out/a", remote_first):
        overwrite_file(path, b"damage")
    assert "No intact copy of 1" in run_verify(small_project, "--repair", exit_code=1)
    assert [path.read_bytes() for path in root.glob(".dvc/tmp/damaged/*")] == [b"damage"]
    small_project.run_dvc("repro", "--force", "--single-item", "make")
    run_verify(small_project, "--repair")
    assert hash_files(root / "out") == expected and remote_first.read_bytes() == b"first\n"

    (root / "dvc.lock").unlink()  # Now only the tag references the objects.
    overwrite_file(remote_first, b"damage")
    assert "damaged: 0" in run_verify(small_project)
    assert "repaired: out/a (remote)" in run_verify(small_project, "--repair", "--all-tags")


def test_enabling_verification_keeps_explicit_options_and_a_users_hook(tmp_path):
    hook, config = tmp_path / ".git/hooks/pre-commit", tmp_path / ".dvc/config"
    hook.parent.mkdir(parents=True)
    hook.write_text("#!/bin/sh\nmake lint\n")
    config.parent.mkdir()
    config.write_text(
        "['remote \"new\"']\nurl = ../../a\n['remote \"off\"']\nurl = /b\nverify = false\n"
    )
    config.with_suffix(".local").write_text("['remote \"private\"']\nurl = /c\n")
    enable_remote_verification(tmp_path)
    remotes = Config(str(config.parent))["remote"]
    assert [remotes[name]["verify"] for name in ("new", "off", "private")] == [True, False, True]
    assert "url = ../../a" in config.read_text() and "private" not in config.read_text()
    assert hook.read_text() == "#!/bin/sh\nmake lint\n"
