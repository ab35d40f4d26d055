"""The two axes that plant traits and services describe. A project need not have either."""

from collections.abc import Iterable

import pyarrow as pa

from sasya.core.axes import Axis

COLOR, ORGAN = "color", "organ"


def select_plant_axes(axes: Iterable[Axis]) -> dict[str, Axis]:
    return {axis.name: axis for axis in axes if axis.name in (COLOR, ORGAN)}


def list_plant_axis_values(photos: pa.Table, axes: Iterable[Axis]) -> dict[str, list[str]]:
    """By plant axis: its values with prompts, then any others that `photos` are labeled with."""
    return {
        name: list(dict.fromkeys([*axis.values, *axis.encode_labels(photos)[1]]))
        for name, axis in select_plant_axes(axes).items()
    }
