from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from sasya.core.names import make_name_key
from sasya.core.params import Count, Params, check_keys


class TraitsParams(Params):
    services: list[Literal["gbif", "wikidata", "inaturalist"]] = []
    contact: str | None = None
    urls: dict[str, str | None] = {}
    refresh: Annotated[int, Field(ge=0, lt=2**31)] = 0
    min_observations: Count = 2
    table: str
    color_words: dict[str, list[str]] = {}

    @field_validator("table", mode="before")
    @classmethod
    def _require_table_path(cls, table: Any) -> Any:
        if not table:
            raise ValueError(
                "must name a file, as DVC tracks it. To use no table, write traits.csv here and "
                "leave only the header 'species,colors' in that file."
            )
        return table

    @field_validator("contact")
    @classmethod
    def _validate_contact(cls, contact: str | None) -> str | None:
        if contact and not (contact.isascii() and contact.isprintable() and len(contact) <= 200):
            raise ValueError(f"must be one short line of ASCII, such as an email, got {contact!r}")
        return contact.strip() if contact else None

    @field_validator("urls")
    @classmethod
    def _validate_urls(cls, urls: dict[str, str | None]) -> dict[str, str | None]:
        check_keys(urls, ["gbif", "wikidata", "inaturalist", "inaturalist_photos"])
        for key, url in urls.items():
            parts = urlsplit(url or "")
            is_base_url = parts.scheme in ("http", "https") and parts.hostname
            if url and (not is_base_url or parts.query or parts.fragment):
                raise ValueError(
                    f"{key} must be null or an http(s) base URL without a query, got {url!r}"
                )
            if key == "wikidata" and parts.path.rstrip("/").endswith("/sparql"):
                raise ValueError(f"wikidata must omit '/sparql', which is appended, got {url!r}")
        return urls

    @model_validator(mode="after")
    def _validate_services_and_words(self) -> Self:
        if self.services and "gbif" not in self.services:
            raise ValueError("services must include gbif, which resolves the names for the others")
        if "wikidata" in self.services and not self.contact:
            raise ValueError("Wikidata requires a contact: set traits.contact to an email or URL")
        color_by_word: dict[str, str] = {}
        for color, words in self.color_words.items():
            for word in (color, *words):
                if (other := color_by_word.setdefault(make_name_key(word), color)) != color:
                    raise ValueError(f"color_words has '{word}' under both {other} and {color}")
        return self
