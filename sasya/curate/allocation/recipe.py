"""The published recipe's axes, for `policy: recipe` and the `organs` and `colors` of the API."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from sasya.core.axes import Axis
from sasya.core.tables import Array, get_columns
from sasya.curate.allocation.cells import Cells

ORGAN = Axis("organ", ("flower", "leaf"), unclear_label="ambiguous")
COLOR = Axis("color", within=ORGAN.name)
RECIPE_FLOORS = {ORGAN.name: 0.15, COLOR.name: 0.08}


def create_recipe_cells(
    photos: pa.Table, axes: Sequence[Axis], species: Array, is_training: Array
) -> Cells:
    """The recipe knows two organs, and one photo of any confidence makes a value present."""
    names, columns = {axis.name for axis in axes}, get_columns(photos)
    if ORGAN.name in names:
        is_known = pc.is_in(columns[ORGAN.name], pa.array(ORGAN.values))
        columns[ORGAN.name] = pc.if_else(is_known, columns[ORGAN.name], None)
    recipe_axes = [axis for axis in (ORGAN, COLOR) if axis.name in names]
    return Cells(pa.table(columns), recipe_axes, species, is_training, 0, 0)
