"""Parse a plant's name in its common spellings."""

import functools
import re
import unicodedata
from typing import NamedTuple

from sasya.core.names import normalize_whitespace

HYBRID = "\N{MULTIPLICATION SIGN}"
_RANKS = {"subsp": "subsp.", "ssp": "subsp.", "subspecies": "subsp.", "nothosubsp": "subsp."}
_RANKS |= {"var": "var.", "variety": "var.", "subvar": "subvar."}
_RANKS |= {"f": "f.", "fo": "f.", "forma": "f."}
_NON_EPITHETS = {"sp", "spp", "spec", "species", "cf", "aff", "cv", "hybrid", "hybrids", "cultivar"}
_NON_EPITHETS |= {"sect", "subg", "indet", "unknown", *_RANKS}
# These occur in author citations, and do not denote a variety.
_AUTHOR_PARTICLES = {
    "de",
    "del",
    "der",
    "den",
    "du",
    "la",
    "le",
    "van",
    "von",
    "ex",
    "et",
    "al",
    "and",
    "in",
}
_AUTHOR_PARTICLES |= {
    "auct",
    "hort",
    "non",
    "sensu",
    "lato",
    "agg",
    "fil",
    "f",
    "l",
    "linn",
    "linnaeus",
}
_QUOTES = "'\"`\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}“”"
_CULTIVAR = re.compile(rf"\s(?:(?i:cv)\b\.?\s*[{_QUOTES}]?|[{_QUOTES}](?!t\s))(.+?)[{_QUOTES}]?$")
_EPITHET = re.compile(r"[a-z][a-z-]+")
_MAX_NAME_LENGTH = 300


class Name(NamedTuple):
    """`infraspecific` is a rank marker and an epithet. `suffix` is the rest, usually authors."""

    genus: str
    epithet: str
    hybrid: str = ""
    infraspecific: tuple[str, ...] = ()
    cultivar: str = ""
    suffix: str = ""

    @property
    def species(self) -> str:
        words = [self.genus, self.epithet]
        if self.hybrid:
            words.insert(self.hybrid == "species", HYBRID)
        return " ".join(words)

    @property
    def full(self) -> str:
        return " ".join([self.species, *self.infraspecific])

    @property
    def canonical(self) -> str:
        """Without the marks that services write differently."""
        return " ".join([self.genus, self.epithet, *self.infraspecific[-1:]])

    def get_variety(self, authors: str = "") -> str:
        """The cultivar, or else the trailing words that are not the name's `authors`."""
        if self.cultivar:
            return self.cultivar
        if not authors and ("." in self.suffix or len(self.infraspecific) == 2):
            return ""
        author_words = set(re.findall(r"[^\W\d]+", _normalize_text(authors)))
        stems = tuple(word for word in author_words if len(word) > 2)
        # An abbreviation, or a word before one, is an author even where GBIF names another.
        words = re.findall(r"[^\W\d]+", _normalize_text(self.suffix).rpartition(".")[2])
        unknown = (
            word for word in words if word not in author_words and word not in _AUTHOR_PARTICLES
        )
        return " ".join(word for word in unknown if not word.startswith(stems))


@functools.lru_cache(maxsize=2**16)
def parse_name(raw_name: str) -> Name | None:
    """None, unless it can be one species: not a genus, a guess (cf.) or a cross of two."""
    text = normalize_whitespace(
        raw_name[:_MAX_NAME_LENGTH].replace("_", " ").replace(HYBRID, f" {HYBRID} ")
    )
    text = re.sub(r"^\d+[ .-]+", "", text)  # A class number.
    text = re.sub(rf"\([^()]* [x{HYBRID}] [^()]*\)", "", text).strip()  # A hybrid's parents.
    if " " not in text:
        text = re.sub(r"[-.]", " ", text, count=1)
    cultivar = _CULTIVAR.search(text)
    words = text[: cultivar.start() if cultivar else None].split()
    if len(words) == 7 and words[0] == "Plantae":  # The whole lineage, as in iNaturalist 2021.
        words = words[-2:]
    hybrid_indices = [index for index, word in enumerate(words) if word in ("x", "X", HYBRID)]
    if hybrid_indices not in ([], [0], [1]):
        return None
    words = [word for index, word in enumerate(words) if index not in hybrid_indices]
    if len(words) < 2:
        return None
    genus, epithet = _normalize_text(words[0]), _normalize_text(words[1]).rstrip(",")
    if not (_EPITHET.fullmatch(genus) and _EPITHET.fullmatch(epithet)) or epithet in _NON_EPITHETS:
        return None
    infraspecific, suffix = _split_infraspecific(words[2:], ignore_case=text.isupper())
    hybrid = ("genus", "species")[hybrid_indices[0]] if hybrid_indices else ""
    cultivar_name = _normalize_text(cultivar[1]).strip(_QUOTES) if cultivar else ""
    return Name(genus.capitalize(), epithet, hybrid, infraspecific, cultivar_name, " ".join(suffix))


def get_canonical_name(name: str) -> str:
    """Equal for two services' spellings of one name; empty if `name` is not a species."""
    return parsed.canonical if (parsed := parse_name(name)) else ""


def _split_infraspecific(words: list[str], ignore_case: bool) -> tuple[tuple[str, ...], list[str]]:
    def is_epithet(word: str) -> bool:
        normalized = _normalize_text(word)
        return (
            bool(_EPITHET.fullmatch(normalized))
            and normalized not in _AUTHOR_PARTICLES
            and normalized not in _RANKS
        )

    for index in reversed(range(len(words) - 1)):  # The lowest rank names the plant.
        rank = _RANKS.get(words[index].lower().rstrip("."))
        # "f." also means "the son", as in "Hook. f. Thomson".
        is_rank_marker = rank != "f." or ignore_case or words[index + 1].islower()
        if rank and is_rank_marker and is_epithet(words[index + 1]):
            return (rank, _normalize_text(words[index + 1])), words[index + 2 :]
    if words and (ignore_case or words[0].islower()) and is_epithet(words[0]):
        return (_normalize_text(words[0]),), words[1:]
    return (), words


def _normalize_text(text: str) -> str:
    """Lower case without accents: Kalanchoë is Kalanchoe."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
