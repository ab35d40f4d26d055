"""The paper's loop: pretrain, score, acquire, add images, and repeat. It reads no labels."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from sasya.bridge.acquisition import select_anchors
from sasya.bridge.params import BridgeParams
from sasya.bridge.scoring import compute_sparsity
from sasya.core.names import derive_seed
from sasya.core.tables import Array
from sasya.train.images import ImageStore
from sasya.train.trainer import Trainer

Row = dict[str, Any]
# Given the anchors' ids and the cycle, it adds images to the `ImageStore`. It returns one row per
# image, with at least its `photo_id`.
VariantSupplier = Callable[[list[str], int], list[Row]]


class Loop:
    def __init__(
        self,
        trainer: Trainer,
        image_store: ImageStore,
        real_ids: Sequence[str],
        params: BridgeParams,
    ) -> None:
        self.trainer, self._image_store = trainer, image_store
        self._real_ids, self._params = real_ids, params
        self.added: list[Row] = []
        self.cycles: list[Row] = []

    def run(self, supply_variants: VariantSupplier) -> Iterator[None]:
        """Continue from the current state, yielding wherever that state can be saved."""
        params = self._params
        cycle_count = params.cycles if params.when == "every" else min(1, params.cycles)
        for cycle in range(len(self.cycles), cycle_count):
            end_step = params.steps * (cycle + 1) // (params.cycles + 1)
            yield from self.trainer.train(self._image_store, self._list_image_ids(), end_step)
            self._run_cycle(cycle, params.anchors * params.cycles // cycle_count, supply_variants)
            yield
        yield from self.trainer.train(self._image_store, self._list_image_ids(), params.steps)

    def get_state(self) -> Row:
        return {"trainer": self.trainer.get_state(), "added": self.added, "cycles": self.cycles}

    def restore(self, state: Row) -> None:
        self.trainer.restore(state["trainer"])
        self.added, self.cycles = list(state["added"]), list(state["cycles"])

    def _list_image_ids(self) -> list[str]:
        return [*self._real_ids, *(row["photo_id"] for row in self.added)]

    def _run_cycle(self, cycle: int, anchor_count: int, supply_variants: VariantSupplier) -> None:
        params, backbone = self._params, self.trainer.backbone
        points = backbone.embed(self._image_store, self._list_image_ids())
        scores = compute_sparsity(points, params.neighbors)
        # A variant of a variant would drift ever farther from any real photo.
        is_real = np.arange(len(points)) < len(self._real_ids)
        anchors = select_anchors(
            points, scores, is_real, anchor_count, params, derive_seed(params.seed, cycle)
        )
        added = (
            supply_variants([self._real_ids[row] for row in anchors], cycle) if len(anchors) else []
        )
        added_points = backbone.embed(self._image_store, [row["photo_id"] for row in added])
        all_points = np.concatenate([points, added_points])
        self.added += [row | {"cycle": cycle} for row in added]
        self.cycles.append(
            {
                "cycle": cycle,
                "step": self.trainer.step,
                "anchors": len(anchors),
                "added": len(added),
            }
            | measure_shrinkage(all_points, scores[is_real], anchors, params.neighbors)
        )


def measure_shrinkage(all_points: Array, initial_scores: Array, anchors: Array, k: int) -> Row:
    """The share by which scores fell, for anchors and for unselected images with similar scores.

    `initial_scores` are those of the first rows of `all_points`, before the others were added.
    """
    unselected = np.setdiff1d(np.arange(len(initial_scores)), anchors)
    if not len(anchors) or not len(unselected) or not initial_scores[anchors].any():
        return {"anchor_shrinkage": None, "matched_shrinkage": None}
    unselected = unselected[np.argsort(initial_scores[unselected], kind="stable")]
    positions = np.searchsorted(initial_scores[unselected], initial_scores[anchors])
    matched = unselected[positions.clip(max=len(unselected) - 1)]
    return {
        f"{name}_shrinkage": float(
            1 - compute_sparsity(all_points, k, rows).sum() / initial_scores[rows].sum()
        )
        for name, rows in (("anchor", anchors), ("matched", matched))
    }
