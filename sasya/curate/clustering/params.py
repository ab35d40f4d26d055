from typing import Annotated, Self

from pydantic import Field, model_validator

from sasya.core.params import Fraction, Params

ClusterCount = Annotated[int, Field(ge=2, le=100)]


class ClusterParams(Params):
    min_k: ClusterCount = 2
    max_k: ClusterCount = 8
    duplicate_tolerance: Annotated[float, Field(ge=0, le=20)] = 2.5
    scene_cosine: Fraction = 0.975
    seed: int = 0

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        if self.min_k > self.max_k:
            raise ValueError(f"min_k ({self.min_k}) must not be above max_k ({self.max_k})")
        return self
