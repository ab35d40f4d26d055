"""Withhold one color of real tulips, and check that `sasya collect` closes the resulting gap.

    python -m benchmarks.traits_loop NEW_DIRECTORY --color red

The services are the tests' loopback server. It offers the withheld photos mixed with a quarter of
the other tulips, which the project lacks too, and with smaller copies of some of them.
"""

import os
import random
import re
import shutil
import sys
from pathlib import Path

import click
from PIL import Image

from tests.helpers import SHARED, Project, encode_image, run_command
from tests.loopback import ALL_SERVICES, CC_BY_URL, Loopback, Observation

SPECIES = "Tulipa gesneriana"


def create_tulip_project(directory: Path, photos: list[Path], params: dict[str, object]) -> Project:
    (directory / "photos" / SPECIES).mkdir(parents=True)
    for photo in photos:
        shutil.copyfile(photo, directory / "photos" / SPECIES / photo.name)
    run_command(
        sys.executable,
        "-m",
        "sasya",
        "init",
        directory / "project",
        "--source",
        directory / "photos",
    )
    project = Project(directory / "project")
    project.set_params(params)
    return project


def print_color_gaps(project: Project, target: str, color: str) -> None:
    output = project.run_dvc("repro", target)
    print(*re.findall(r"^(?:traits|embed|gap-analysis): .*", output, re.M), sep="\n")
    gaps = project.read_table("sourcing.csv").query("value == @color")
    print(gaps.drop(columns="link").to_csv(index=False) if len(gaps) else f"no {color} gap\n")


@click.command(help=__doc__)
@click.argument("directory", type=click.Path(path_type=Path))
@click.option("--color", default="red")
@click.option("--quality", default="exact")
def main(directory: Path, color: str, quality: str) -> None:
    server = Loopback()
    os.environ.update(server.env)
    tulips = sorted((SHARED / "data/garden/Tulipa").iterdir())
    full_project = create_tulip_project(directory / "all", tulips, {"embed.quality": quality})
    full_project.run_dvc("repro", "zero-shot")
    names = full_project.read_table("photos.parquet")["source_path"]
    withheld = {
        Path(name).name for name in names[full_project.read_table("labels.parquet").color == color]
    }
    rng = random.Random(0)
    offered = [photo for photo in tulips if photo.name in withheld or rng.random() < 0.25]
    files = [photo.read_bytes() for photo in offered]
    for photo in rng.sample([photo for photo in offered if photo.name in withheld], 20):
        with Image.open(photo) as image:
            files.append(encode_image(image.reduce(2), quality=70))
    rng.shuffle(files)
    server.add_plant(
        SPECIES,
        descriptions=["Stem with white hairs. Tepals scarlet, orange, yellow, white or purple."],
        wikidata=["yellow", "red", "pink"],
        observations=[Observation(organ="flower", photos=[(f, "cc-by")]) for f in files[::2]],
        gbif_photos=[(data, CC_BY_URL) for data in files[1::2]],
    )
    print(f"{len(withheld)} {color} tulips withheld, among {len(files)} candidates\n")

    params = {"embed.quality": quality, "traits.services": ALL_SERVICES}
    params["traits.contact"] = "benchmark@example.invalid"
    project = create_tulip_project(
        directory / "withheld", sorted(set(tulips) - set(offered)), params
    )
    print_color_gaps(project, "gap-analysis", color)
    output = run_command(sys.executable, "-m", "sasya", "collect", cwd=project.root)
    print(*re.findall(r"^(?:collect: .*|.* of \d+ photos)$", output, re.M), "", sep="\n")
    print_color_gaps(project, "gap-analysis", color)
    server.close()


if __name__ == "__main__":
    main()
