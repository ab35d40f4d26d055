from typing import Annotated

from pydantic import Field

from sasya.core.params import Count, Params


class PretrainParams(Params):
    backbone: str = "resnet50"
    backbone_options: dict[str, bool | int | float | str | list[int]] = {}
    side: Annotated[int, Field(ge=16, le=1024)] = 224
    steps: Count = 200_000
    batch: Annotated[int, Field(ge=2)] = 64
    learning_rate: Annotated[float, Field(gt=0)] = 0.001
    seed: int = 0
