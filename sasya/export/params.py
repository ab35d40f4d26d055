from typing import Annotated, Literal

from pydantic import Field

from sasya.core.params import Params


class PackParams(Params):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+$", max_length=96)] = "balanced-photos"
    license: str | None = None
    format: Literal["folders", "shards"] = "folders"
    short_side: Annotated[int, Field(ge=16, le=8192)] = 256
    quality: Annotated[int, Field(ge=10, le=100)] = 85
    coordinates: bool = False
