"""A seeded, imbalanced collection of synthetic plant images. File names state the true labels."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from sasya.core.names import derive_seed
from sasya.project.sample.canvas import (
    BLACK,
    CANVAS_SIZE,
    Canvas,
    Color,
    Point,
    mix_colors,
    offset_point,
)

_PETAL_COLORS = {
    "red": (214, 22, 30),
    "pink": (255, 148, 190),
    "orange": (255, 132, 14),
    "yellow": (255, 218, 24),
    "white": (250, 250, 246),
    "purple": (136, 58, 200),
}
_GOLD = (250, 200, 40)
_BACKGROUND_COLORS = [
    (30, 58, 28),
    (58, 88, 44),
    (70, 58, 42),
    (22, 40, 34),
    (104, 128, 84),
    (88, 92, 74),
]


def _draw_whorl(
    canvas: Canvas,
    origin: Point,
    count: int,
    length: float,
    aspect_ratio: float,
    color: Color,
    bluntness: float,
) -> None:
    rotation = canvas.rng.uniform(0, math.tau)
    for petal in canvas.rng.sample(range(count), count):
        angle = rotation + math.tau * (petal + canvas.rng.uniform(-0.1, 0.1)) / count
        petal_length = length * canvas.rng.uniform(0.92, 1.05)
        canvas.draw_blade(
            origin,
            angle,
            petal_length,
            length * aspect_ratio,
            canvas.jitter_color(color, 0.08),
            bluntness,
        )


def _sample_disc(canvas: Canvas, origin: Point, radius: float, count: int) -> list[Point]:
    """Return `count` evenly spaced points in a disc, from the outermost to `origin`."""
    rotation = canvas.rng.uniform(0, math.tau)
    return [
        offset_point(origin, rotation + 2.4 * index, radius * math.sqrt(index / count))
        for index in range(count)
    ][::-1]


def _draw_kalanchoe(canvas: Canvas, origin: Point, radius: float, color: Color) -> None:
    count = canvas.rng.randint(9, 26)
    size = radius * 1.3 / math.sqrt(count)
    for floret in _sample_disc(canvas, origin, radius * 0.9, count):
        _draw_whorl(canvas, floret, 4, size, 0.72, canvas.jitter_color(color), 0.25)
        canvas.draw_sphere(floret, size * 0.1, _GOLD)


def _draw_zinnia(canvas: Canvas, origin: Point, radius: float, color: Color) -> None:
    for ring in range(canvas.rng.randint(2, 4)):
        _draw_whorl(canvas, origin, 19 - 2 * ring, radius * (1 - 0.19 * ring), 0.33, color, 0.9)
    canvas.draw_sphere(origin, radius * 0.2, (110, 48, 22))
    for floret in range(13):
        center = offset_point(origin, math.tau * floret / 13, radius * 0.19)
        _draw_whorl(canvas, center, 5, radius * 0.05, 0.6, _GOLD, 0.2)


def _draw_portulaca(canvas: Canvas, origin: Point, radius: float, color: Color) -> None:
    for ring in range(canvas.rng.randint(1, 2)):
        _draw_whorl(canvas, origin, 5, radius * (0.9 - 0.2 * ring), 0.95, color, 1)
    for anther in _sample_disc(canvas, origin, radius * 0.22, 36):
        canvas.draw_sphere(anther, radius * 0.025, _GOLD)


def _draw_tomato_flower(canvas: Canvas, origin: Point, radius: float, color: Color) -> None:
    _draw_whorl(canvas, origin, 6, radius * 0.9, 0.42, color, 0.1)
    canvas.draw_sphere(origin, radius * 0.14, (236, 170, 20))


def _draw_tomatoes(canvas: Canvas, origin: Point, radius: float, leaf_color: Color) -> None:
    for center in _sample_disc(canvas, origin, radius * 0.9, canvas.rng.randint(2, 4)):
        top = offset_point(center, -math.pi / 2, radius * 0.38)
        canvas.draw_stem(
            offset_point(origin, -math.pi / 2, radius * 1.3), top, radius * 0.05, leaf_color
        )
        canvas.draw_sphere(
            center, radius * 0.46, canvas.jitter_color((226, 44, 24)), highlight=0.75
        )
        _draw_whorl(canvas, top, 5, radius * 0.2, 0.25, leaf_color, 0)


@dataclass(frozen=True)
class Plant:
    draw_flower: Callable[[Canvas, Point, float, Color], None]
    leaf_color: Color
    leaf_width: float
    leaf_bluntness: float
    # The image count of each subject: a flower color, 'leaf' or 'fruit'.
    counts: dict[str, int]


PLANTS = {
    "Kalanchoe blossfeldiana": Plant(
        _draw_kalanchoe,
        (44, 112, 52),
        0.72,
        0.75,
        dict(red=46, orange=5, yellow=4, pink=4, leaf=10),
    ),
    "Zinnia elegans": Plant(
        _draw_zinnia, (86, 146, 52), 0.44, 0, dict(pink=20, red=14, orange=12, purple=9, leaf=5)
    ),
    "Portulaca grandiflora": Plant(
        _draw_portulaca,
        (104, 160, 84),
        0.2,
        0.6,
        dict(pink=42, yellow=4, white=4, orange=4, red=4, leaf=2),
    ),
    "Solanum lycopersicum": Plant(
        _draw_tomato_flower, (62, 128, 44), 0.5, 0.1, dict(fruit=6, leaf=5, yellow=3)
    ),
}


def _draw_sprig(canvas: Canvas, plant: Plant, tip: Point, size: float, brightness: float) -> None:
    """Draw a stem with pairs of leaves that ends at `tip`."""
    rng = canvas.rng
    angle, leaf_color = (
        math.pi / 2 + rng.uniform(-0.6, 0.6),
        mix_colors(BLACK, plant.leaf_color, brightness),
    )
    canvas.draw_stem(offset_point(tip, angle, 2 * CANVAS_SIZE), tip, size * 0.06, leaf_color)
    node_spacing = size * (0.2 + plant.leaf_width * 0.7)
    for node in range(int(CANVAS_SIZE * 0.6 / node_spacing), -1, -1):
        for side in (-1, 1):
            length = size * rng.uniform(0.8, 1.1) * min(1, 0.7 + 0.15 * node)
            rotation = (
                angle + math.pi + side * (min(1.15, 0.5 + 0.3 * node) + rng.uniform(-0.2, 0.2))
            )
            shape = (
                length,
                length * plant.leaf_width,
                canvas.jitter_color(leaf_color),
                plant.leaf_bluntness,
            )
            canvas.draw_leaf(offset_point(tip, angle, node * node_spacing), rotation, *shape)


def draw_image(plant: Plant, subject: str, seed: int) -> Image.Image:
    rng = random.Random(seed)
    canvas = Canvas(rng, rng.choice(_BACKGROUND_COLORS))

    def sample_point(margin: float) -> Point:
        return rng.uniform(margin, CANVAS_SIZE - margin), rng.uniform(margin, CANVAS_SIZE - margin)

    for _ in range(14):
        spot_color = mix_colors(
            rng.choice(_BACKGROUND_COLORS), (214, 226, 150), rng.uniform(0, 0.5)
        )
        canvas.draw.circle(sample_point(0), rng.uniform(30, 130), spot_color)
    canvas.blur_image(28)
    for _ in range(3):
        _draw_sprig(canvas, plant, sample_point(0), rng.uniform(130, 220), brightness=0.75)
    canvas.blur_image(7)

    count = rng.choice([1, 1, 1, 2, 3])
    radius = rng.uniform(200, 290) / count**0.55
    group_center = sample_point(CANVAS_SIZE * 0.4)
    rotation, spread = rng.uniform(0, math.tau), radius * 1.15 * (count > 1)
    centers = [
        offset_point(group_center, rotation + math.tau * index / count, spread)
        for index in range(count)
    ]
    for center in centers:
        _draw_sprig(
            canvas, plant, center, radius * (1.15 if subject == "leaf" else 0.85), brightness=1
        )
    for center in centers:
        if subject == "fruit":
            _draw_tomatoes(canvas, center, radius, plant.leaf_color)
        elif subject != "leaf":
            plant.draw_flower(
                canvas, center, radius, canvas.jitter_color(_PETAL_COLORS[subject], 0.06)
            )
    return canvas.image.reduce(2)


def draw_collection(output_directory: Path) -> int:
    """Write `SPECIES/SUBJECT-NN.jpg` under `output_directory`. Return the image count."""
    for species, plant in PLANTS.items():
        (output_directory / species).mkdir(parents=True, exist_ok=True)
        for subject, count in plant.counts.items():
            for index in range(count):
                image = draw_image(plant, subject, derive_seed(species, subject, index))
                image.save(output_directory / species / f"{subject}-{index:02d}.jpg", quality=90)
    return sum(sum(plant.counts.values()) for plant in PLANTS.values())
