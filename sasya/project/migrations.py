"""State in a project's params what an earlier release assumed in its code."""

from ruamel.yaml.comments import CommentedMap

from sasya.curate.allocation.recipe import COLOR, ORGAN, RECIPE_FLOORS
from sasya.project.axis_settings import add_floors


def migrate_axes_from_0_2_0(params: CommentedMap) -> None:
    """0.2.0 gave the axes named organ and color a floor, a label and a nesting of their own."""
    axes = params["zero_shot"]["axes"]
    add_floors(params, {name: floor for name, floor in RECIPE_FLOORS.items() if name in axes})
    if (organ := axes.get(ORGAN.name)) is None:
        return
    if "unclear_label" not in organ:
        organ.insert(0, "unclear_label", ORGAN.unclear_label)
    later_axes = list(axes)[list(axes).index(ORGAN.name) :]
    if COLOR.name in later_axes and not axes[COLOR.name].keys() & {"only", "within"}:
        axes[COLOR.name].insert(0, "within", ORGAN.name)
