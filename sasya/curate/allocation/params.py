from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator

from sasya.core.errors import SasyaError
from sasya.core.names import make_name_key
from sasya.core.params import Count, Fraction, Params, check_keys
from sasya.curate.split.params import SplitParams

DEFAULT_CAP = 300
# For an axis that is added by `sasya init --axis` or `sasya.balance(axes=...)`.
DEFAULT_FLOOR = 0.1
FLOOR_SUFFIX = "_floor"


class _FloorParams(Params):
    """Takes a key `AXIS_floor` for any axis."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Fraction | None] = Field(init=False)

    @classmethod
    def list_allowed_keys(cls, given: dict[Any, Any]) -> list[str]:
        return [*cls.model_fields, *(key for key in given if str(key).endswith(FLOOR_SUFFIX))]

    @property
    def floors(self) -> dict[str, float]:
        """The floors that are set, by axis name."""
        entries = self.__pydantic_extra__.items()
        return {
            key.removesuffix(FLOOR_SUFFIX): floor for key, floor in entries if floor is not None
        }


class SpeciesParams(_FloorParams):
    """One species' own cap and floors. None leaves the common value."""

    cap: Count | None = Field(default=None, description="the cap of this species")


class AllocateParams(_FloorParams):
    policy: Literal["balanced", "recipe", "kmeans", "random"] = "balanced"
    cap: Count = DEFAULT_CAP
    max_copies: Annotated[int, Field(ge=1, le=100)] = 3
    evidence_photos: Count = 2
    evidence_confidence: Fraction = 0.8
    seed: int = 0
    species: dict[str, SpeciesParams] = {}

    def resolve_for_species(self, name: str) -> Self:
        """These params, with that species' own cap and floors in place of the common ones."""
        own = self.species.get(make_name_key(name))
        return self.model_copy(update=own.model_dump(exclude_none=True)) if own else self

    def get_train_cap(self, species: str, split: SplitParams) -> int:
        """The species' cap, less what is reserved for its held-out photos."""
        return split.divide_cap(self.resolve_for_species(species).cap)["train"]

    def list_floored_axes(self) -> set[str]:
        """The names of the axes that have a floor for any species."""
        return {name for params in (self, *self.species.values()) for name in params.floors}

    def require_known_axes(self, axis_names: Collection[str], section: str = "allocate") -> None:
        keys = dict.fromkeys(name + FLOOR_SUFFIX for name in sorted(self.list_floored_axes()))
        try:
            check_keys(keys, [name + FLOOR_SUFFIX for name in axis_names])
        except ValueError as error:
            raise SasyaError(f"{section}: {error}. A floor needs an axis of its name.") from None

    @field_validator("species")
    @classmethod
    def _normalize_species_names(cls, given: dict[str, SpeciesParams]) -> dict[str, SpeciesParams]:
        spellings: dict[str, str] = {}
        for name in given:
            if (other := spellings.setdefault(make_name_key(name), name)) != name:
                raise ValueError(f"'{other}' and '{name}' are one species; keep one of them")
        return {key: given[name] for key, name in spellings.items()}

    @field_validator("cap", mode="before")
    @classmethod
    def _reject_text_cap(cls, cap: Any) -> Any:
        if isinstance(cap, str):
            raise ValueError(f"must be a whole number or 'auto', got '{cap}'")
        return cap
