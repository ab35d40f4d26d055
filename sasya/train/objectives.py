"""Self-supervised objectives, from lightly. To add one, register its class in `OBJECTIVES`."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from lightly.loss import DINOLoss, NTXentLoss
from lightly.models.modules import DINOProjectionHead, SimCLRProjectionHead
from lightly.models.utils import update_momentum
from lightly.transforms.dino_transform import DINOTransform
from lightly.transforms.simclr_transform import SimCLRTransform
from lightly.utils.scheduler import cosine_schedule
from PIL import Image
from torch import Tensor, nn

from sasya.train.backbones import Backbone


class Objective(nn.Module):
    """`transform` turns an image into its augmented views; `forward` turns those into a loss."""

    transform: Callable[[Image.Image], Any]

    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone

    def forward(self, views: list[Tensor], progress: float) -> Any:
        """`views` has one batch per view, and `progress` goes from 0 to 1 over the training."""
        raise NotImplementedError


def _scale_blur_sigmas(side: int) -> tuple[float, float]:
    """Both papers' range is for 224 px."""
    return 0.1 * side / 224, 2 * side / 224


class SimCLR(Objective):
    def __init__(self, backbone: Backbone) -> None:
        super().__init__(backbone)
        self.transform = SimCLRTransform(backbone.side, sigmas=_scale_blur_sigmas(backbone.side))
        self.head = SimCLRProjectionHead(backbone.width, backbone.width)
        self.loss = NTXentLoss(temperature=0.2)

    def forward(self, views: list[Tensor], progress: float) -> Any:
        return self.loss(*self.head(self.backbone(torch.cat(views))).chunk(2))


class DINO(Objective):
    def __init__(self, backbone: Backbone) -> None:
        super().__init__(backbone)
        self.transform = DINOTransform(
            backbone.side,
            local_crop_size=backbone.get_supported_side(backbone.side * 3 // 7),
            sigmas=_scale_blur_sigmas(backbone.side),
        )
        # The paper's 2,048 hidden units and 65,536 prototypes, in proportion for a small backbone.
        hidden_size = min(2048, 8 * backbone.width)
        sizes = backbone.width, hidden_size, hidden_size // 8, hidden_size**2 // 64
        self.head = DINOProjectionHead(*sizes)
        self.teacher = nn.Sequential(copy.deepcopy(backbone), DINOProjectionHead(*sizes))
        self.teacher[1].load_state_dict(self.head.state_dict())
        self.teacher.requires_grad_(False)
        self.loss = DINOLoss(sizes[-1])

    def forward(self, views: list[Tensor], progress: float) -> Any:
        momentum = cosine_schedule(round(1000 * progress), 1001, 0.996, 1)
        update_momentum(nn.Sequential(self.backbone, self.head), self.teacher, momentum)
        global_views, local_views = torch.cat(views[:2]), torch.cat(views[2:])
        student = self.head(torch.cat([self.backbone(global_views), self.backbone(local_views)]))
        return self.loss(self.teacher(global_views).chunk(2), student.chunk(len(views)))


OBJECTIVES: dict[str, type[Objective]] = {"simclr": SimCLR, "dino": DINO}
