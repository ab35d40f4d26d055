"""Parse lists of words, such as "mauve, pale yellow", into the values of an axis."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from sasya.core.names import make_name_key
from sasya.gaps.plant_axes import COLOR, ORGAN

_STOP_WORDS = {"and", "or", "to", "light", "dark", "pale", "deep", "bright", "sometimes", "rarely"}
_STOP_WORDS |= {"flower", "flowers", "unknown", "n", "a"}
_ORGAN_PLURALS = {"flower": ["flowers"], "leaf": ["leaves"], "fruit": ["fruits"]}


class Vocabulary:
    """`meanings` maps each word to its value; `unknown` counts unrecognized words."""

    def __init__(self, values: Iterable[str], aliases: Mapping[str, Sequence[str]]) -> None:
        self.meanings = {_normalize_phrase(value): value for value in values}
        for value, names in aliases.items():
            self.meanings |= {_normalize_phrase(word): value for word in (value, *names)}
        self.unknown: Counter[str] = Counter()
        phrases = sorted(filter(None, self.meanings), key=len, reverse=True)
        self._word_pattern = re.compile(
            "|".join([*(rf"{re.escape(phrase)}\b" for phrase in phrases), r"[^\W\d]\w*"])
        )

    @classmethod
    def from_organs(cls, organs: Iterable[str]) -> Vocabulary:
        return cls(organs, _ORGAN_PLURALS)

    def parse_values(self, text: str) -> set[str]:
        values = set()
        for phrase in re.split(r"[,;/|\n]", text):
            words = self._word_pattern.findall(_normalize_phrase(phrase))
            for word, next_word in zip(words, [*words[1:], ""], strict=False):
                if word not in self.meanings:
                    self.unknown.update([word] * (word not in _STOP_WORDS))
                elif not (word.endswith("ish") and next_word in self.meanings):
                    values.add(self.meanings[word])  # "Yellowish green" is green.
        return values


def create_vocabularies(
    axis_values: Mapping[str, Sequence[str]], color_words: Mapping[str, Sequence[str]]
) -> dict[str, Vocabulary]:
    """Return a vocabulary for each plant axis that `axis_values` has."""
    aliases = {COLOR: color_words, ORGAN: _ORGAN_PLURALS}
    return {
        axis: Vocabulary(axis_values[axis], aliases[axis])
        for axis in aliases
        if axis in axis_values
    }


def _normalize_phrase(text: str) -> str:
    return make_name_key(text.replace("-", " "))
