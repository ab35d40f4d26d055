"""Drawing primitives for the sample's plants: shaded spheres, petals, leaves and stems."""

import math
import random

from PIL import Image, ImageDraw, ImageFilter

Color = tuple[int, int, int]
Point = tuple[float, float]
CANVAS_SIZE = 768
WHITE, BLACK = (255, 255, 255), (8, 14, 6)


def mix_colors(first: Color, second: Color, fraction: float) -> Color:
    red, green, blue = (
        round(start + (end - start) * fraction) for start, end in zip(first, second, strict=True)
    )
    return red, green, blue


def offset_point(start: Point, angle: float, along: float, across: float = 0) -> Point:
    """Move `start` by `along` in the direction `angle`, and by `across` perpendicular to it."""
    cos, sin = math.cos(angle), math.sin(angle)
    return start[0] + along * cos - across * sin, start[1] + along * sin + across * cos


class Canvas:
    def __init__(self, rng: random.Random, background: Color) -> None:
        self.rng = rng
        self.image = Image.new("RGB", (CANVAS_SIZE, CANVAS_SIZE), background)
        self.draw = ImageDraw.Draw(self.image)

    def blur_image(self, radius: float) -> None:
        """Apply a Gaussian blur of `radius` pixels to the current image."""
        downscaled = self.image.reduce(4).filter(ImageFilter.GaussianBlur(radius / 4))
        self.image.paste(downscaled.resize(self.image.size, Image.Resampling.BILINEAR))

    def jitter_color(self, color: Color, amount: float = 0.12) -> Color:
        return mix_colors(color, self.rng.choice([WHITE, BLACK]), self.rng.uniform(0, amount))

    def draw_sphere(
        self, center: Point, radius: float, color: Color, highlight: float = 0.25
    ) -> None:
        """Draw a sphere, lit from the upper left."""
        ring_count = min(24, 2 + int(radius / 2))
        for ring in range(ring_count):
            depth = ring / ring_count
            shade = mix_colors(
                mix_colors(color, BLACK, 0.4 * (1 - depth) ** 3), WHITE, highlight * depth**4
            )
            self.draw.circle(
                offset_point(center, -2.2, radius * 0.45 * depth), radius * (1 - depth), shade
            )

    def draw_blade(
        self, base: Point, angle: float, length: float, width: float, color: Color, bluntness: float
    ) -> None:
        """Draw a petal or leaf, dark at its base and edge. `bluntness`, 0 to 1, rounds its tip."""
        positions = [(1 - math.cos(math.pi * index / 16)) / 2 for index in range(17)]
        width_profile = [
            abs(math.sin(math.pi * position ** (0.8 + bluntness))) ** (1 - bluntness / 2)
            for position in positions
        ]
        for layer in range(8):
            depth = layer / 7
            shade = mix_colors(
                mix_colors(color, BLACK, 0.3 * (1 - depth) ** 2), WHITE, 0.1 * depth**2
            )
            start, layer_length = length * 0.3 * depth, length * (1 - 0.4 * depth)
            half_width = width / 2 * (1 - 0.75 * depth)
            edge = [
                (start + layer_length * position, half_width * relative_width)
                for position, relative_width in zip(positions, width_profile, strict=True)
            ]
            outline = edge + [(along, -across) for along, across in reversed(edge)]
            self.draw.polygon([offset_point(base, angle, *point) for point in outline], shade)

    def draw_leaf(
        self, base: Point, angle: float, length: float, width: float, color: Color, bluntness: float
    ) -> None:
        self.draw_blade(base, angle, length, width, color, bluntness)
        vein_color = mix_colors(color, (225, 240, 170), 0.45)
        self.draw.line(
            [base, offset_point(base, angle, length * 0.93)], vein_color, max(1, int(width / 36))
        )
        for along in (0.2, 0.35, 0.5, 0.65) if width > 50 else ():
            for side in (-0.27, 0.27):
                end = offset_point(base, angle, length * (along + 0.15), width * side)
                self.draw.line([offset_point(base, angle, length * along), end], vein_color, 2)

    def draw_stem(self, start: Point, end: Point, width: float, color: Color) -> None:
        self.draw.line([start, end], mix_colors(color, BLACK, 0.3), max(2, round(width)))
        self.draw.line([start, end], color, max(1, round(width / 2)))
