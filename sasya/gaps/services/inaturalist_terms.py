"""iNaturalist's terms for colors and organs, which its API and its website share."""

from collections.abc import Mapping
from urllib.parse import quote, urlencode

from sasya.gaps.plant_axes import COLOR, ORGAN

# "Secondary flower color" is left out: it holds the color of a spot or a center.
COLOR_FIELDS = ("Primary flower color", "Flower Color", "Color of Flowers")
ANNOTATIONS = {
    "flower": ("Flowers", {"term_id": "12", "term_value_id": "13"}),
    "fruit": ("Fruits or Seeds", {"term_id": "12", "term_value_id": "14"}),
    "leaf": ("Green Leaves", {"term_id": "36", "term_value_id": "38"}),
}


def get_search_organ(axis: str, value: str) -> str:
    """Return the organ that a photo with this `value` of `axis` shows, or "" for any organ."""
    return {COLOR: "flower", ORGAN: value}.get(axis, "")


def build_search_link(taxon: int | str, organ: str, field: Mapping[str, str] | None = None) -> str:
    """The website's search for a taxon (by id or name), narrowed by a field or else an organ."""
    query = {"taxon_id" if isinstance(taxon, int) else "taxon_name": str(taxon)}
    query |= field or (ANNOTATIONS[organ][1] if organ in ANNOTATIONS else {})
    query |= {"photos": "true", "verifiable": "any"}  # The default hides garden plants.
    return f"https://www.inaturalist.org/observations?{urlencode(query, quote_via=quote, safe=':')}"
