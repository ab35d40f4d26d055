"""`sasya collect`, with the real model, against the loopback services."""

import csv
import io
import shutil

import pytest
from click.testing import CliRunner
from PIL import Image

from sasya.cli import main
from sasya.core.axes import Axis
from sasya.core.errors import SasyaError
from sasya.gaps.collect.collector import is_classifiable
from sasya.gaps.collect.directory import prepare_directory
from sasya.gaps.collect.metadata import strip_metadata
from sasya.project.sample.plants import PLANTS, draw_image
from sasya.project.settings import load_params
from sasya.sources.images.decode import decode_photo
from tests.gaps.test_metadata import PRIVATE_TEXT, build_private_exif
from tests.helpers import Project, encode_image, hash_files, list_stages_run, run_command
from tests.loopback import ALL_SERVICES, CC_BY_URL, Observation

ZINNIA = "Zinnia elegans"


def draw_jpeg(subject, seed):
    return encode_image(draw_image(PLANTS[ZINNIA], subject, seed), quality=90)


def downscale_jpeg(data):
    return encode_image(Image.open(io.BytesIO(data)).resize((200, 200)), quality=70)


def create_flower_observation(*photos, license="cc-by", **details):
    return Observation(organ="flower", photos=[(data, license) for data in photos], **details)


@pytest.fixture
def project_as_cwd(project, monkeypatch):
    """Lets the command run in this process, so that the model loads once."""
    monkeypatch.chdir(project.root)
    load_params.cache_clear()
    yield
    load_params.cache_clear()


@pytest.fixture
def run_collect(project, services, clock, project_as_cwd):
    """Runs the command on a sourcing list that requires 3 photos per gap."""

    def invoke_command(*options, gaps=("purple",), axis="color", fails=False):
        rows = "".join(f"{ZINNIA},{axis},{value},2\n" for value in gaps)
        (project.root / "data/sourcing.csv").unlink()
        (project.root / "data/sourcing.csv").write_text(f"species,axis,value,need\n{rows}")
        result = CliRunner().invoke(main, ["collect", *options], catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.output

    return invoke_command


def read_collected_rows(project):
    """The table's rows, by their files' bytes."""
    with (project.root / "collected/photos.csv").open(encoding="utf-8") as file:
        return {
            (project.root / "collected" / r["path"]).read_bytes(): r for r in csv.DictReader(file)
        }


def test_only_licensed_distinct_photos_of_the_required_color_are_kept(
    project, services, run_collect
):
    first, second, third, unlicensed, sibling = (draw_jpeg("purple", seed) for seed in range(5))
    source_photo = (project.root / "photos" / ZINNIA / "yellow-0.jpg").read_bytes()
    observations = [
        Observation(
            organ="flower", photos=[(unlicensed, None), (first, "cc-by"), (sibling, "cc-by")]
        ),
        create_flower_observation(unlicensed, license="cc-by-nc"),
        *map(
            create_flower_observation,
            (
                downscale_jpeg(first),
                first,
                source_photo,
                downscale_jpeg(source_photo),
                draw_jpeg("red", 0),
            ),
        ),
        *map(create_flower_observation, (b"<html>", second[:2000])),
        create_flower_observation(second, license="cc0", captive=True),
    ]
    gbif_photos = [
        (unlicensed, CC_BY_URL.replace("by", "by-nd")),
        (unlicensed, None),
        (third, CC_BY_URL),
    ]
    services.add_plant(ZINNIA, observations=observations, gbif_photos=gbif_photos)
    hashes_before = hash_files(project.root / "photos")

    output = run_collect(gaps=("yellow", "purple"))

    rows = read_collected_rows(project)
    assert {data: row["license"] for data, row in rows.items()} == {
        first: "cc-by", second: "cc0", third: "cc-by"
    }  # fmt: skip
    assert all("PERSON" in row["credit"] and "https://" in row["credit"] for row in rows.values())
    assert all(row["path"].endswith(".jpg") and len(row["path"]) == 53 for row in rows.values())
    assert "purple: 3 of 3" in output
    assert "yellow: 0 of 3" in output
    assert "2 unusable" in output
    assert hash_files(project.root / "photos") == hashes_before
    assert services.find_requests("publisher") == []


def test_max_downloads_bounds_a_run_and_the_next_run_resumes(project, services, run_collect):
    purple = [draw_jpeg("purple", seed) for seed in range(5)]
    services.add_plant(
        ZINNIA, observations=list(map(create_flower_observation, (draw_jpeg("red", 0), *purple)))
    )
    services.page_limit = 2
    assert "2 downloads" in run_collect("--max-downloads", "2")
    assert (list(read_collected_rows(project)), len(services.find_requests("/photos/"))) == (
        purple[:1],
        2,
    )
    assert "2 downloads" in run_collect()
    assert "0 downloads" in run_collect()
    assert list(read_collected_rows(project)) == purple[:3]

    (project.root / "collected" / read_collected_rows(project)[purple[0]]["path"]).unlink()
    assert "1 downloads" in run_collect()
    files = {path.read_bytes() for path in (project.root / "collected").rglob("*.jpg")}
    assert files == set(purple[1:4])


def test_an_unfillable_gap_does_not_starve_other_gaps(project, services, run_collect):
    tagged_photos = [
        (draw_jpeg("red", 0), "blue"),
        (draw_jpeg("red", 1), "blue"),
        (draw_jpeg("purple", 0), "purple"),
    ]
    services.add_plant(
        ZINNIA,
        observations=[
            create_flower_observation(p, fields={"Flower Color": c}) for p, c in tagged_photos
        ],
    )
    for _ in range(2):
        run_collect("--max-downloads", "1", gaps=("blue", "purple"))
    assert list(read_collected_rows(project)) == [tagged_photos[2][0]]


def test_a_failed_service_is_an_error_and_the_other_service_is_still_used(
    project, services, run_collect
):
    photo = draw_jpeg("purple", 0)
    services.add_plant(
        ZINNIA,
        observations=[create_flower_observation(draw_jpeg("purple", 1))],
        gbif_photos=[(photo, CC_BY_URL)],
    )
    services.inject_faults("/inaturalist/v1/observations", 503, forever=True)
    services.inject_faults("image/cache", "cut")
    assert "iNaturalist: HTTP 503" in run_collect(fails=True)
    assert list(read_collected_rows(project)) == [photo]


@pytest.mark.parametrize("fault", [404, 403, 502, (200, {}, b"<html>")])
def test_it_is_an_error_if_every_download_fails(project, services, run_collect, fault):
    services.add_plant(
        ZINNIA,
        observations=[create_flower_observation(draw_jpeg("purple", seed)) for seed in range(2)],
    )
    services.inject_faults("/photos/", fault, forever=True)
    output = run_collect(fails=True)
    assert "Every download failed: 2 " in output and "Next:" not in output


def test_broken_image_links_do_not_cause_a_gbif_outage(project, services, run_collect):
    photos = [draw_jpeg("purple", seed) for seed in range(3)]
    services.add_plant(ZINNIA, gbif_photos=[(data, CC_BY_URL) for data in [b""] * 8 + photos])
    services.page_limit = 4
    services.inject_faults("image/cache", *[403] * 4, *[502] * 8)
    run_collect()
    assert list(read_collected_rows(project)) == photos


def test_a_photo_is_staged_without_metadata_and_embedded_once(project, services, run_collect):
    original = encode_image(draw_image(PLANTS[ZINNIA], "purple", 0), exif=build_private_exif())
    services.add_plant(ZINNIA, observations=[create_flower_observation(original)])
    run_collect()
    [(saved, row)] = read_collected_rows(project).items()
    assert PRIVATE_TEXT.encode() not in saved and decode_photo(saved) == decode_photo(original)
    path = f"collected/{row['path']}"
    assert run_command("git", "rev-parse", f":./{path}", cwd=project.root) == run_command(
        "git", "hash-object", path, cwd=project.root
    )
    project.run_stage("scan")
    assert "embed: 0 photos embedded" in project.run_stage("embed")


def test_unresolved_and_unlisted_species_are_reported(project, services, run_collect):
    assert f"{ZINNIA}: skipped: GBIF has no such name" in run_collect()
    command = "python", "-m", "sasya", "collect", "--species", "Rosa"
    assert "asks for no photo of 'Rosa'" in run_command(*command, cwd=project.root, fails=True)


def test_gaps_on_an_axis_without_prompts_are_skipped_without_a_request(
    project, services, run_collect
):
    project.set_params({"zero_shot.axes.site": {"column": "site"}})
    assert "site: skipped 2 gaps" in run_collect(gaps=("north", "south"), axis="site")
    assert services.log == []


def test_a_value_is_classifiable_only_if_it_and_its_conditions_have_prompts():
    pose, site = Axis("pose", ("flying", "perched")), Axis("site")
    wing = Axis("wing", ("up", "down"), only={"pose": "flying"})
    tide = Axis("tide", ("high", "low"), only={"site": "coast"})
    axes = {axis.name: axis for axis in (pose, site, wing, tide)}
    assert is_classifiable(axes, "pose", "flying") and is_classifiable(axes, "wing", "up")
    for gap in [("pose", "diving"), ("site", "coast"), ("tide", "high"), ("removed", "up")]:
        assert not is_classifiable(axes, *gap)


def test_collect_fails_outside_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["collect"])
    assert result.exit_code == 1 and "top directory of a Sasya project" in result.output
    assert list(tmp_path.iterdir()) == []


def test_the_output_directory_must_not_overlap_the_source(tmp_path):
    for photos in (tmp_path, tmp_path / "collected", tmp_path / "collected/mine"):
        with pytest.raises(SasyaError, match="overlaps your own photos"):
            prepare_directory(tmp_path / "collected", photos)
    assert list(tmp_path.iterdir()) == []


def test_a_withheld_color_of_real_tulips_is_listed_collected_closed_and_shared(
    shared_data, project, services, project_as_cwd, tmp_path
):
    with (shared_data / "garden-colors.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["path"].startswith("Tulipa/")]
    tulips = {
        color: [
            (shared_data / "garden" / r["path"]).read_bytes() for r in rows if r["color"] == color
        ]
        for color in ("red", "pink", "yellow")
    }
    species = "Tulipa gesneriana"
    (project.root / "photos" / species).mkdir()
    for number, data in enumerate(tulips["red"][1:] + tulips["pink"][1:]):
        (project.root / "photos" / species / f"{number}.jpg").write_bytes(data)
    offered = [tulips["red"][0], tulips["pink"][0], *tulips["yellow"]]
    description = "Tepals scarlet or yellow, with white hairs."
    services.add_plant(
        species,
        descriptions=[description],
        observations=list(map(create_flower_observation, offered)),
    )
    project.set_params({"traits.services": ALL_SERVICES, "traits.contact": "test"})
    photos = shutil.move(project.root / "photos", tmp_path / "photos")
    project.set_params({"source.path": str(photos)})
    shutil.rmtree(project.root / "collected")

    def read_color_gaps():
        gaps = project.read_table("sourcing.csv").query(
            f"species == {species!r} and axis == 'color'"
        )
        return dict(zip(gaps.value, gaps.status, strict=True))

    project.run_dvc("repro", "gap-analysis")
    assert read_color_gaps() == {"yellow": "missing"}
    assert CliRunner().invoke(main, ["collect", "--species", "tulipa_gesneriana"]).exit_code == 0
    assert set(read_collected_rows(project)) <= set(map(strip_metadata, tulips["yellow"]))
    count = len(project.read_table("photos.parquet")) + len(read_collected_rows(project))
    assert f"{count} photos" in project.run_dvc("exp", "run", "--temp", "--single-item", "scan")
    services.log.clear()
    (project.root / "collected/.gitattributes").unlink()  # Its stage must not delete the photos.
    assert f"embed: 0 photos embedded, {count} reused" in project.run_dvc("repro", "gap-analysis")
    assert (read_color_gaps(), services.log) == ({}, [])
    project.commit()

    shutil.rmtree(photos)  # A teammate has only what Git and DVC hold.
    run_command("git", "clone", "--config", "core.autocrlf=input", project.root, tmp_path / "clone")
    clone = Project(tmp_path / "clone")
    shutil.copytree(project.root / ".dvc/cache", clone.root / ".dvc/cache")
    clone.run_dvc("checkout", "--allow-missing")
    clone.set_params({"allocate.color_floor": 0.1})
    assert list_stages_run(clone.run_dvc("repro", "--allow-missing", "allocate")) == {"allocate"}
    credits_column = clone.read_table("allocation.parquet").query("source == 'collected'").credit
    assert (credits_column.count(), read_collected_rows(clone)) == (
        len(read_collected_rows(project)),
        read_collected_rows(project),
    )
