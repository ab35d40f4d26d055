"""The color property of a HEIF or AVIF file, which Pillow does not expose for AVIF."""

import struct
from collections.abc import Iterator


def read_nclx(data: bytes) -> tuple[int, int] | None:
    """Return the H.273 (primaries, transfer) codes of the primary item, or of its first tile."""
    meta = dict(_iterate_boxes(_find_box(memoryview(data), b"meta")[4:]))
    if b"pitm" not in meta or b"iprp" not in meta:
        return None
    properties = list(_iterate_boxes(_find_box(meta[b"iprp"], b"ipco")))
    associations = dict(_iterate_associations(_find_box(meta[b"iprp"], b"ipma")))
    primary_item = int.from_bytes(meta[b"pitm"][4:])
    for item in (primary_item, _find_first_tile(meta.get(b"iref"), primary_item)):
        for index in associations.get(item, ()):
            box_type, payload = properties[index - 1]
            if box_type == b"colr" and bytes(payload[:4]) == b"nclx":
                primaries, transfer = struct.unpack_from(">HH", payload, 4)
                return primaries, transfer
    return None


def _iterate_boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    offset = 0
    while offset + 8 <= len(data):
        size, box_type = struct.unpack_from(">I4s", data, offset)
        header_size = 8
        if size == 1:
            size, header_size = int.from_bytes(data[offset + 8 : offset + 16]), 16
        end = offset + size if size >= header_size else len(data)
        yield box_type, data[offset + header_size : end]
        offset = end


def _find_box(data: memoryview, box_type: bytes) -> memoryview:
    return next(
        (payload for candidate_type, payload in _iterate_boxes(data) if candidate_type == box_type),
        data[:0],
    )


def _iterate_associations(ipma: memoryview) -> Iterator[tuple[int, list[int]]]:
    """Yield each item id with the one-based indices of its properties."""
    id_size, index_size = 4 if ipma[0] else 2, 2 if ipma[3] & 1 else 1
    index_mask = (1 << (8 * index_size - 1)) - 1  # The top bit is the `essential` flag.
    offset = 8
    while offset + id_size < len(ipma):
        start = offset + id_size + 1
        end = start + ipma[start - 1] * index_size
        fields = (
            int.from_bytes(ipma[field_offset : field_offset + index_size])
            for field_offset in range(start, end, index_size)
        )
        indices = [field & index_mask for field in fields if field & index_mask]
        yield int.from_bytes(ipma[offset : offset + id_size]), indices
        offset = end


def _find_first_tile(iref: memoryview | None, item: int) -> int:
    """Return the id of the first item that `item` is derived from, or `item` itself."""
    if iref:
        id_size = 4 if iref[0] else 2
        for box_type, payload in _iterate_boxes(iref[4:]):
            if box_type == b"dimg" and int.from_bytes(payload[:id_size]) == item:
                return int.from_bytes(payload[id_size + 2 : 2 * id_size + 2])
    return item
