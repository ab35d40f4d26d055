"""The pipeline follows the source, and never loses a photo of the last build in silence."""

import shutil

import pytest

from tests.helpers import Project, draw_photos, hash_files, run_command

RED = "Zinnia elegans/red-0.jpg"


def scan_paths(project):
    project.run_dvc("repro", "scan")
    files = project.read_table("scan.parquet")
    return files[files.reason.isna()].set_index("source_path").photo_id


def test_photos_that_a_table_lists_are_watched(project):
    photos, spare = project.root / "photos", project.root / "spare.jpg"
    rows = [f"{path.relative_to(photos)},{path.parent.name}\n" for path in photos.glob("*/*")]
    (photos / "labels.csv").write_text("path,species\n" + "".join(rows))
    project.set_params({"source.path": "photos/labels.csv"})
    original = scan_paths(project)

    shutil.move(photos / RED, spare)
    output = project.run_dvc("repro", "scan", fails=True)
    assert "lacks 1 photos of the last build (1 of Zinnia elegans)" in output
    project.run_sasya("accept-removals")
    assert set(scan_paths(project).index) == set(original.index) - {RED}

    (photos / RED).write_bytes(spare.read_bytes() + b"edited")
    restored = scan_paths(project)
    assert restored[RED] != original[RED] and restored.drop(RED).equals(original.drop(RED))


def test_linked_directories_are_watched_and_a_dangling_link_is_listed(project, tmp_path):
    draw_photos(tmp_path, "Kalanchoe blossfeldiana", red=1)
    (project.root / "photos/Kalanchoe").symlink_to(tmp_path / "Kalanchoe blossfeldiana")
    (project.root / "photos/Zinnia elegans/gone.jpg").symlink_to(tmp_path / "nowhere")
    assert len(scan_paths(project)) == 37
    draw_photos(tmp_path, "Kalanchoe blossfeldiana", pink=1)
    assert len(scan_paths(project)) == 38
    assert project.read_table("scan.parquet").reason.str.contains("broken link").sum() == 1


def test_a_temporary_experiment_sees_new_photos_inside_the_project(project):
    draw_photos(project.root / "photos", "Zinnia elegans", first=500, red=1)
    assert "scan: 37 photos" in project.run_dvc("exp", "run", "--temp", "--allow-missing", "scan")


def test_an_excluded_photo_may_be_deleted(project):
    project.append_text("decisions.csv", f"exclude,{RED},,,\n")
    (project.root / "photos" / RED).unlink()
    assert "35 photos" in project.run_stage("scan")


@pytest.mark.parametrize("has_run_before_rename", [True, False])
def test_an_exclusion_by_path_follows_its_photo(project, has_run_before_rename):
    photos = project.root / "photos"
    project.append_text("decisions.csv", f"exclude,{RED},Zinnia elegans,,\n")
    if has_run_before_rename:
        project.run_dvc("repro", "scan")
    (photos / RED).rename(photos / "Zinnia elegans/renamed.jpg")
    (photos / "Zinnia elegans").rename(photos / "Zinnia")
    for stage in ("scan", "embed", "zero_shot", "cluster", "off_topic", "audit"):
        project.run_stage(stage)
    excluded = project.read_table("audit.parquet").excluded.str.contains("decision", na=False)
    assert project.read_table("photos.parquet").source_path[excluded].tolist() == [
        "Zinnia/renamed.jpg"
    ]

    draw_photos(photos, "Zinnia elegans", pink=1)
    (photos / "Zinnia elegans/pink-0.jpg").rename(photos / RED)
    assert "that photo is now 'Zinnia/renamed.jpg'" in project.run_stage("scan", fails=True)


def test_a_teammates_new_species_is_never_dropped_after_git_pull(project, built, tmp_path):
    project.run_dvc("remote", "add", "--default", "store", tmp_path / "remote")
    project.commit()
    project.run_dvc("push")
    run_command("git", "clone", project.root, tmp_path / "teammate")
    teammate = Project(tmp_path / "teammate")
    teammate.run_dvc("pull", "--with-deps", "evaluate")
    draw_photos(project.root / "photos", "Kalanchoe blossfeldiana", red=3)
    project.run_dvc("repro", "evaluate")
    project.commit()
    project.run_dvc("push")
    run_command("git", "pull", cwd=teammate.root)

    with_photos = Project(shutil.copytree(teammate.root, tmp_path / "with-photos"))
    shutil.copytree(built.root / "photos", with_photos.root / "photos")
    before = hash_files(with_photos.root / "data")
    assert "(3 of Kalanchoe blossfeldiana)" in with_photos.run_dvc("repro", fails=True)
    assert hash_files(with_photos.root / "data") == before
    shutil.copytree(project.root / "photos", with_photos.root / "photos", dirs_exist_ok=True)
    output = with_photos.run_dvc("repro", "--allow-missing", "evaluate", fails=True)
    assert "is not the version that dvc.lock records" in output

    teammate.run_sasya("compare", "allocate.color_floor=0.2")
    teammate.set_params({"allocate.color_floor": 0.3})
    teammate.run_dvc("repro", "--pull", "--allow-missing", "evaluate")
    assert "Kalanchoe blossfeldiana" in set(teammate.read_table("allocation.parquet").species)
