"""A contact sheet: one row per anchor, with its variants beside it."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

from sasya.sources.images.decode import decode_photo

MAX_ROWS = 40
_CELL_SIZE, _CELL_SPACING = 128, 4


def write_sheet(path: Path, rows: Sequence[Sequence[tuple[bytes, str]]]) -> None:
    """Each cell is a photo's bytes and a caption, which may be empty."""
    pitch = _CELL_SIZE + _CELL_SPACING
    sheet = Image.new("RGB", (pitch * max(map(len, rows)), pitch * len(rows)), "white")
    draw = ImageDraw.Draw(sheet)
    for y, row in enumerate(rows):
        for x, (data, caption) in enumerate(row):
            sheet.paste(
                ImageOps.fit(decode_photo(data, _CELL_SIZE), (_CELL_SIZE, _CELL_SIZE)),
                (x * pitch, y * pitch),
            )
            draw.text((x * pitch + 2, y * pitch), caption, stroke_width=2, stroke_fill="black")
    sheet.save(path, quality=90)
