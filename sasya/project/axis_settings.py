"""Add axes to a params.yaml document, and keep its floors in step with its axes."""

import re
from collections.abc import Mapping

from ruamel.yaml.comments import CommentedMap

from sasya.curate.allocation.params import DEFAULT_FLOOR, FLOOR_SUFFIX

PERIODS = ("month", "season")


def add_column_axis(params: CommentedMap, option: str) -> None:
    """Add the axis of `sasya init --axis HEADER[:PERIOD]`, with the default floor."""
    header, _, period = option.rpartition(":")
    if period in PERIODS:
        name, settings = period, {"column": header, "period": period}
    else:
        name, settings = re.sub(r"\W+", "_", option.strip().lower()), {"column": option}
    axes = params["zero_shot"]["axes"]
    if name in axes:
        axes[name].insert(0, "column", settings["column"])
    else:
        axes[name] = CommentedMap(settings)
        axes[name].fa.set_flow_style()
    add_floors(params, {name: DEFAULT_FLOOR})


def add_floors(params: CommentedMap, floors: Mapping[str, float]) -> None:
    """Give each of these axes its floor, unless it has one."""
    allocate = params["allocate"]
    for name, floor in floors.items():
        if name + FLOOR_SUFFIX not in allocate:
            keys = list(allocate)
            index = keys.index("max_copies") if "max_copies" in keys else len(keys)
            comment = f"minimum share of a species' training files for each {name} that it shows"
            allocate.insert(index, name + FLOOR_SUFFIX, floor, comment=comment)


def remove_unused_floors(params: CommentedMap) -> None:
    """Remove the floors, also a species' own, whose axis is not defined."""
    allocate, axes = params["allocate"], params["zero_shot"]["axes"]
    for section in (allocate, *allocate.get("species", {}).values()):
        for key in [key for key in section if key.endswith(FLOOR_SUFFIX)]:
            if key.removesuffix(FLOOR_SUFFIX) not in axes:
                del section[key]
