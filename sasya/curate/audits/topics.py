"""Apply the user's decisions on off-topic kinds to the TOPICS columns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sasya.core.errors import SasyaError
from sasya.core.names import make_name_key
from sasya.core.schemas import PREVALENT_PREFIX
from sasya.core.tables import Array, encode_column
from sasya.curate.decisions.file import Decision


@dataclass(frozen=True)
class Topics:
    """Each photo's likeliest unwanted kind, its score, and whether a decision rejects that kind.

    `undecided` has the photos' probabilities for each prevalent kind without a decision.
    """

    kinds: Array
    scores: Array
    is_rejected: Array
    undecided: dict[str, Array]


def require_known_kinds(decisions: Mapping[str, Decision], kinds: Collection[str]) -> None:
    for key, decision in decisions.items():
        if key not in map(make_name_key, kinds):
            raise SasyaError(
                f"Line {decision.line} of the decisions file: the kind {decision.value!r} is none "
                f"of {', '.join(kinds)}. Correct it, or add it under off_topic.unwanted in "
                "params.yaml."
            )


def decide_topics(photos: pa.Table, rows: Array, decisions: Mapping[str, Decision]) -> Topics:
    """Return the topics of `rows`. `decisions` is keyed by the `make_name_key` of a kind."""

    def get_action(kind: str) -> str:
        return decision.action if (decision := decisions.get(make_name_key(kind))) else ""

    codes, names = encode_column(photos["off_topic"])
    kinds = np.array([*names, None], object)[codes[rows]]
    actions = np.array([*map(get_action, names), ""])[codes[rows]]
    scores = np.asarray(photos["off_topic_score"])[rows].astype(float)
    scores[actions == "on-topic"] = 0
    is_rejected, undecided = actions == "off-topic", {}
    for column in photos.column_names:
        if not column.startswith(PREVALENT_PREFIX):
            continue
        kind = column.removeprefix(PREVALENT_PREFIX)
        probabilities = np.asarray(photos[column])[rows]
        if get_action(kind) == "off-topic":
            is_likeliest = probabilities > scores
            kinds[is_likeliest], is_rejected[is_likeliest] = kind, True
            scores += probabilities
        elif not get_action(kind):
            undecided[kind] = probabilities
    return Topics(kinds, scores.round(3).clip(0, 1), is_rejected, undecided)
