from typing import Self

from pydantic import model_validator

from sasya.core.params import Fraction, Params


class SplitParams(Params):
    val: Fraction = 0.1
    test: Fraction = 0.0
    group_by: list[str] = []
    seed: int = 0

    @model_validator(mode="after")
    def _validate_shares(self) -> Self:
        if self.val + self.test > 0.9:
            raise ValueError(f"val + test must be at most 0.9, got {self.val + self.test:g}")
        return self

    def divide_cap(self, cap: int) -> dict[str, int]:
        """Divide a species' `cap` between train, val and test."""
        shares = {"val": self.val, "test": self.test}
        bounds, remaining = {}, cap
        for part, share in shares.items():
            bounds[part] = min(max(1, round(cap * share)), remaining - 1) if share else 0
            remaining -= bounds[part]
        return bounds | {"train": remaining}
