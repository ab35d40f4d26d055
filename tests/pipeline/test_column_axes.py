"""An axis from a column of the source, through every stage."""

import json
import shutil

import pytest

from sasya.core.errors import SasyaError
from sasya.project.create import create_project
from tests.helpers import Project, run_command


@pytest.fixture
def source_table(built, tmp_path):
    """The 22 zinnias: 14 red, 4 yellow and 4 leaves. Three red ones are from the coast."""
    shutil.copytree(built.root / "photos/Zinnia elegans", tmp_path / "photos")
    rows = ["path,species,Site,Date,Latitude"]
    for photo in sorted((tmp_path / "photos").iterdir()):
        site = "coast" if photo.stem in ("red-0", "red-1", "red-2") else "valley"
        rows.append(f"photos/{photo.name},Zinnia elegans,{site},2026-07-14,48.1372")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    return tmp_path / "labels.csv"


def test_the_floors_of_organ_color_and_site_hold_together(source_table, tmp_path):
    options = "--source", source_table, "--axis", "site", "--axis", "date:season"
    run_command("sasya", "init", tmp_path / "project", *options)
    project = Project(tmp_path / "project")
    floors = {"organ_floor": 0.25, "color_floor": 0.25, "site_floor": 0.4, "cap": 16}
    project.set_params({f"allocate.{key}": value for key, value in floors.items()})
    project.set_params({"split.val": 0.0})
    project.append_text("decisions.csv", "site,photos/red-3.jpg,,coast,\n")
    project.run_all_stages()

    manifest = project.read_table("dataset/manifest.parquet")
    assert len(manifest) == 16
    assert (manifest.organ == "leaf").sum() >= 4 and (manifest.color == "yellow").sum() >= 4
    assert (manifest.site == "coast").sum() >= 7 and set(manifest.season) == {"Jun-Aug"}
    assert set(manifest.site_origin) == {"column", "decision"}
    assert set(manifest.Date) == {"2026-07-14"} and "Latitude" not in manifest
    gaps = project.read_table("sourcing.csv").query("axis == 'site'")
    assert gaps[["value", "have", "need"]].values.tolist() == [["coast", 4, 3]]
    summary = json.loads((project.root / "metrics/summary.json").read_text())
    assert summary["floors_met"] == 1 and summary["site_entropy"] > 0.98


@pytest.mark.parametrize("options", [{"axes": ["country"]}, {"group_by": ["country"]}])
def test_init_refuses_a_column_that_the_source_lacks(source_table, tmp_path, options):
    with pytest.raises(SasyaError, match=r"country.*Site"):
        list(create_project(tmp_path / "project", source_table, **options))
    assert not (tmp_path / "project").exists()
