"""The records that service responses are parsed into."""

from typing import NamedTuple

# Each may be resized and used for training. The "no derivatives" licenses are left out.
LICENSES = ("cc0", "cc-by", "cc-by-sa", "cc-by-nc", "cc-by-nc-sa")


class Statement(NamedTuple):
    """One statement of a service about a taxon, with its original text."""

    kind: str
    text: str
    citation: str = ""
    link: str = ""
    observations: int = 0


class Candidate(NamedTuple):
    """A licensed photo. `origin` is equal for both services; `path` is built locally."""

    origin: str
    observation: str
    license: str
    credit: str
    host: str
    path: str
