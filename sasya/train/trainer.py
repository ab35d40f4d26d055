"""Training steps that are seeded by their index, so that resuming does not change the result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lightly.utils.scheduler import cosine_warmup_schedule
from timm.optim import create_optimizer_v2  # type: ignore[attr-defined]
from timm.utils.random import random_seed
from torch.utils.data import DataLoader, Dataset, default_collate

from sasya.core.errors import SasyaError
from sasya.core.names import derive_seed
from sasya.core.parallel import get_cpu_count, show_progress
from sasya.embed.models.devices import select_device
from sasya.train.backbones import Backbone
from sasya.train.images import ImageStore
from sasya.train.objectives import OBJECTIVES
from sasya.train.params import PretrainParams


@dataclass
class _BatchDataset(Dataset[Any]):
    """Maps a step to one batch per view."""

    image_store: ImageStore
    ids: Sequence[str]
    transform: Any
    params: PretrainParams

    def __getitem__(self, step: int) -> Any:
        random_seed(seed := derive_seed(self.params.seed, "views", step))
        batch_size = min(self.params.batch, len(self.ids))
        rows = np.random.default_rng(seed).choice(len(self.ids), batch_size, replace=False)
        batch = self.image_store.open_images([self.ids[row] for row in rows])
        return default_collate(list(map(self.transform, batch)))


class Trainer:
    def __init__(self, objective: str, params: PretrainParams) -> None:
        if objective not in OBJECTIVES:
            raise SasyaError(
                f"bridge.objectives: '{objective}' is unknown. Allowed: {', '.join(OBJECTIVES)}."
            )
        self._params, self._device = params, select_device()
        torch.set_num_threads(get_cpu_count())
        random_seed(derive_seed(params.seed, "weights"))
        self.backbone = Backbone(params)
        self._objective = OBJECTIVES[objective](self.backbone).to(self._device)
        self.backbone.to(memory_format=torch.channels_last)
        # AdamW suits both convolutions and transformers, at any batch size.
        self._optimizer = create_optimizer_v2(self._objective, "adamw", weight_decay=0.05)
        self.step, self.losses = 0, list[float]()

    def train(self, image_store: ImageStore, ids: Sequence[str], end_step: int) -> Iterator[None]:
        """Train up to step `end_step`, yielding after each step."""
        params, steps, uses_gpu = self._params, range(self.step, end_step), self._device != "cpu"
        loader = DataLoader(
            _BatchDataset(image_store, ids, self._objective.transform, params),
            batch_size=None,
            sampler=steps,
            num_workers=get_cpu_count() if uses_gpu else 0,
            pin_memory=self._device == "cuda",
        )
        self._objective.train()
        for views in show_progress(loader, len(steps), "pretrain", "step"):
            torch.manual_seed(derive_seed(params.seed, "dropout", self.step))
            rate_factor = cosine_warmup_schedule(
                self.step, params.steps, 1, 0, params.steps // 20, 0
            )
            for group in self._optimizer.param_groups:
                group["lr"] = params.learning_rate * float(rate_factor)
            try:
                self._run_optimizer_step(
                    [view.to(self._device, non_blocking=True) for view in views]
                )
            except torch.OutOfMemoryError as error:
                raise SasyaError("The GPU's memory is full. Lower bridge.batch.") from error
            self.step += 1
            yield

    def _run_optimizer_step(self, views: list[torch.Tensor]) -> None:
        uses_bfloat16 = self._device == "cuda" and torch.cuda.is_bf16_supported(
            including_emulation=False
        )
        with torch.autocast("cuda", torch.bfloat16, enabled=uses_bfloat16):
            loss = self._objective(views, self.step / self._params.steps)
        if not loss.isfinite():
            raise SasyaError(
                f"The loss overflowed at step {self.step}. Lower bridge.learning_rate."
            )
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()
        self.losses.append(loss.item())

    def get_state(self) -> dict[str, Any]:
        return {
            "objective": self._objective.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "losses": self.losses,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._objective.load_state_dict(state["objective"])
        self._optimizer.load_state_dict(state["optimizer"])
        self.losses = list(state["losses"])
        self.step = len(self.losses)
