from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sasya.core.params import Count, Fraction, Params
from sasya.train.params import PretrainParams

# Unlike Stable Diffusion 3, it needs no sign-in, and fits a 12 GB GPU.
DEFAULT_GENERATOR = "stabilityai/stable-diffusion-xl-base-1.0"


class VariationParams(Params):
    """Which photos get variants, and how those are made. The defaults are the paper's."""

    acquire: Literal["band", "uniform", "tail"] = "band"
    neighbors: Annotated[int, Field(ge=1, le=2000)] = 100
    band_low: Fraction = 0.75
    band_high: Fraction = 0.99
    variants: Annotated[int, Field(ge=1, le=100)] = 5
    model: str = DEFAULT_GENERATOR
    prompt: str = ""
    strength: Fraction = 0.6
    diffusion_steps: Annotated[int, Field(ge=1, le=1000)] = 20
    guidance: Annotated[float, Field(ge=0)] = 5.0
    seed: int = 0

    @model_validator(mode="after")
    def _validate_ranges(self) -> Self:
        if self.band_low >= self.band_high:
            raise ValueError(f"band_low must be under band_high, got {self.band_low:g}")
        if self.strength * self.diffusion_steps < 1:
            raise ValueError(
                "strength x diffusion_steps is the number of steps that run, so it must be at "
                f"least 1, got {self.strength * self.diffusion_steps:g}"
            )
        return self


class BridgeParams(PretrainParams, VariationParams):
    objectives: list[Annotated[str, Field(pattern=r"^\w+$")]] = []
    cycles: Annotated[int, Field(ge=0, le=1000)] = 5
    anchors: Count = 500
    when: Literal["every", "once"] = "every"

    @model_validator(mode="after")
    def _require_steps_between_cycles(self) -> Self:
        if self.steps <= self.cycles:
            raise ValueError(f"steps must be more than cycles ({self.cycles}), got {self.steps}")
        return self


class RepairParams(VariationParams):
    budget: Annotated[int, Field(ge=0)] = 0
    prompt: str = "a photo of {species}"
    strength: Fraction = 0.4
    max_share: Fraction = 0.25
    min_cosine: Fraction = 0.8
    max_cosine: Fraction = 0.975

    @model_validator(mode="after")
    def _validate_cosine_range(self) -> Self:
        if self.min_cosine >= self.max_cosine:
            raise ValueError(f"min_cosine must be under max_cosine, got {self.min_cosine:g}")
        return self
