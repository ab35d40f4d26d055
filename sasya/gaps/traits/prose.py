"""Which color words in an English plant description are about the flower.

Floras name a part, then describe it: "Petals 5, white, with red spots; anthers yellow". So a color
belongs to the noun right after it, or else to the part that was named last, unless a word such as
"with" or "tinged" has started a qualifying phrase.
"""

import html
import re
from collections.abc import Iterator, Mapping


def _make_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _make_noun_set(text: str) -> frozenset[str]:
    return frozenset(word + ending for word in text.split() for ending in ("", "s", "es"))


_FLOWER_NOUNS = _make_noun_set(
    "flower floret petal corolla corollae tepal perianth bloom blossom ray ligule flowerhead "
    "inflorescence capitulum capitula"
)
_OTHER_PARTS = _make_noun_set(
    "leaf leaves leaflet foliage blade stem stalk branch branchlet twig bark trunk wood root bulb "
    "rhizome tuber petiole pedicel peduncle rachis axis axes stipule bract bracteole involucre "
    "phyllary phyllaries spathe sepal calyx calyces hypanthium receptacle stamen staminode anther "
    "filament pollen style stigma ovary ovaries ovule pistil carpel disc disk nectary nectaries "
    "corona crown pappus fruit berry berries drupe capsule pod achene cypsela cypselae nut nutlet "
    "seed aril cone hip pulp flesh hair indumentum pubescence tomentum bristle scale gland spine "
    "thorn prickle sap latex juice dye bud throat tube center centre eye spot dot blotch stripe "
    "streak band line vein nerve midrib marking mark patch tinge margin edge tip apex base claw "
    "connective gynostegium spur keel appendage column surface underside shoot plant tree shrub "
    "herb"
)
_CONNECTIVES = _make_word_set(
    ", or to and / through sometimes rarely often usually occasionally mostly also"
)
_COLOR_MODIFIERS = _make_word_set(
    "light dark pale deep bright dull pure rich vivid intense dirty very more less paler darker "
    "brilliant soft slightly nearly almost sky creamy rosy snow sulfur sulphur off seldom even"
)
_QUALIFIER_OPENERS = _make_word_set(
    "with without by in on at of near from toward towards among between under beneath like than "
    "not never as for into except"
)
_MARKINGS = _make_word_set(
    "tinged spotted striped streaked veined dotted marked mottled flushed tipped edged blotched "
    "suffused lined speckled flecked banded margined centered centred throated eyed hairy "
    "pubescent tomentose villous pilose woolly sericeous puberulent glandular scaly "
    "velutinous hirsute puberulous strigose appressed"
)
_QUALIFIER_VERBS = _make_word_set(
    "drying dried dry fading wilting attract attracts attracting called named"
)
_LINKING_WORDS = _make_word_set(
    "is are be being appear vary varies varying range ranges ranging color colour"
)
_POSSESSION_VERBS = _make_word_set("has have having bear bears bearing produce produces producing")
_COLOR_TERMINATORS = _make_word_set(
    ") ( when but outside inside within which that colored coloured the a"
)
_COLOR_PREDECESSORS = (
    _CONNECTIVES | _LINKING_WORDS | _make_word_set("( ) from in all but mm cm long wide across")
)
_COLOR_PREDECESSORS |= _make_noun_set("lobe limb lip segment head spike cluster standard banner")
_MINOR_REGIONS = _make_word_set(
    "base bases center centre throat tip tips apex margin margins edge edges"
)
_ADJECTIVE = re.compile(r"\d.*|.+(?:ed|ar|ant|ent|ous|ate|al|ile|ic|ing|like|form|y|le|ll|ge)")
# A full stop ends a sentence only before a capital, so "ca. 5 mm diam., white" stays whole.
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])|\s*\n\s*")
_MAX_SENTENCE_LENGTH = 2000


def extract_flower_sentences(heading: str, description: str) -> str:
    """The sentences that mention a flower, a line each, without HTML or footnote marks."""
    text = re.sub(r"<(?:/?p|br|/?li|/?div)\b[^<>]*>", "\n", " ".join(description.split()))
    text = html.unescape(re.sub(r"</?[a-zA-Z][^<>]*>|\[\d+\]", "", text))
    sentences = [sentence[:_MAX_SENTENCE_LENGTH] for sentence in _SENTENCE_END.split(text.strip())]
    if re.fullmatch(r"(flower|petal|corolla)s?([ _-]?colou?rs?)?", heading, re.I) and sentences[0]:
        sentences[0] = f"Flowers {sentences[0]}"
    return "\n".join(
        sentence for sentence in sentences if _FLOWER_NOUNS.intersection(_tokenize(sentence))
    )


def extract_flower_colors(sentence: str, meanings: Mapping[str, str]) -> set[str]:
    """The flower's colors. `meanings` maps a word, or two joined by a space, to its color."""
    colors: set[str] = set()
    is_flower_subject = False
    for clause in re.split(r"[;:]", sentence):
        words = list(_merge_compound_colors(_tokenize(clause), meanings))
        # "Flowers: white" and "corolla 2 cm; lobes white" keep the flower as their subject.
        first_word = next((word for word in words if word not in _COLOR_MODIFIERS), "")
        is_flower_subject &= first_word in meanings or first_word in _COLOR_PREDECESSORS
        in_qualifier, index = False, 0
        while index < len(words):
            word = words[index]
            if word in meanings:
                end = _find_color_list_end(words, index, meanings)
                describes_flower = (
                    is_flower_subject and not in_qualifier and _is_predicate(words, index)
                )
                colors |= _resolve_colors(
                    _select_flower_colors(words, index, end, describes_flower, meanings), meanings
                )
                index = end
                continue
            if word in _FLOWER_NOUNS and not _is_other_part(words, index):
                is_flower_subject = (
                    is_flower_subject
                    or not in_qualifier
                    or _introduces_flower_subject(words[:index])
                )
            elif word in _OTHER_PARTS and not in_qualifier:
                is_flower_subject = False
            elif word in _QUALIFIER_OPENERS | _MARKINGS | _QUALIFIER_VERBS:
                in_qualifier = in_qualifier or not _starts_color_range(words, index)
            elif word in _LINKING_WORDS or word in _POSSESSION_VERBS or word in (",", ")"):
                in_qualifier = in_qualifier and "not" in words[index - 1 : index]
                is_flower_subject &= word not in _POSSESSION_VERBS
            index += 1
    return colors


def _tokenize(text: str) -> list[str]:
    text = re.sub(r"[\u2010-\u2015]", "-", text.casefold())
    # "Tube-shaped" names no tube, and "in shades of red" starts no qualifying phrase.
    text = re.sub(r"\b\w+[- ]shaped\b|\b\w+-like\b", "shaped", text)
    text = re.sub(r"\bin (?:\w+ ){0,2}(?:shades|tones|hues) of\b", ",", text)
    return re.findall(r"[^\W\d_]+|\d+|[,()/-]", text)


def _merge_compound_colors(words: list[str], meanings: Mapping[str, str]) -> Iterator[str]:
    """Without hyphens, and with each color of two words as one."""
    words, index = [word for word in words if word != "-"], 0
    while index < len(words):
        width = 2 if " ".join(words[index : index + 2]) in meanings else 1
        yield " ".join(words[index : index + width])
        index += width


def _find_color_list_end(words: list[str], start: int, meanings: Mapping[str, str]) -> int:
    """Return the index after the last color of a list such as "white, pale pink or rarely red"."""
    end = start
    for index in range(start, len(words)):
        if words[index] in meanings:
            end = index + 1
        elif words[index] not in _CONNECTIVES | _COLOR_MODIFIERS:
            break
    return end


def _select_flower_colors(
    words: list[str], start: int, end: int, describes_flower: bool, meanings: Mapping[str, str]
) -> list[str]:
    """The part of the list of colors `words[start:end]` that describes the flower."""
    colors, following = words[start:end], [*words[end : end + 8], *[""] * 8]
    if {"not", "never", "no"}.intersection(words[max(0, start - 2) : start]):
        return []
    for index, word in enumerate(following[:7]):
        if word in _FLOWER_NOUNS or (word in ("flowered", "flowering") and not index):
            if not _is_other_part(words, end + index):
                return colors
            break
        is_adjective = _ADJECTIVE.fullmatch(word) or word in ("four", "five", "six")
        is_boundary = (
            word
            in _QUALIFIER_OPENERS | _LINKING_WORDS | _MARKINGS | _OTHER_PARTS | _POSSESSION_VERBS
        )
        if is_boundary or not (is_adjective or word == ","):
            break
    if not describes_flower:
        return []
    next_word = following[0]
    names_region = next_word in _QUALIFIER_OPENERS - {"with"} and _MINOR_REGIONS.intersection(
        following[1:3]
    )
    is_dry = following[:2] in (["in", "sicco"], ["when", "dry"], ["when", "dried"])
    # "Red-veined" is a marking, but in "white veined (with) red" the white is the flower's.
    marking_word = next(word for word in [*following[1:], ""] if word not in _COLOR_MODIFIERS)
    is_marking = next_word in _MARKINGS and marking_word != "with" and marking_word not in meanings
    is_list_end = (
        next_word
        in _CONNECTIVES
        | _QUALIFIER_OPENERS
        | _MARKINGS
        | _QUALIFIER_VERBS
        | _COLOR_TERMINATORS
        | {""}
    )
    continues_description = _ADJECTIVE.fullmatch(next_word) and not _OTHER_PARTS.intersection(
        following[:2]
    )
    if (is_list_end or continues_description) and not (names_region or is_dry or is_marking):
        return colors
    # In "flowers red, white hairs on the stem", only the last color goes with what follows.
    return colors[
        : max((index for index, word in enumerate(colors) if word in (",", "and")), default=0)
    ]


def _introduces_flower_subject(preceding: list[str]) -> bool:
    """A "shrub with small flowers" changes the subject;  "anthers in male flowers" does not."""
    opener = next((word for word in reversed(preceding) if word in _QUALIFIER_OPENERS), "")
    return opener in ("with", "of") and preceding[-1] != "the"


def _is_predicate(words: list[str], index: int) -> bool:
    """False if the color follows an unknown noun, as in "connective yellow"."""
    preceding = next(
        (word for word in reversed(words[:index]) if word not in _COLOR_MODIFIERS), ","
    )
    is_known = preceding in _FLOWER_NOUNS or preceding in _COLOR_PREDECESSORS
    return is_known or bool(_ADJECTIVE.fullmatch(preceding))


def _is_other_part(words: list[str], index: int) -> bool:
    """Whether `words[index]` is in a compound such as "disc florets" or "flower buds"."""
    following = words[index + 1] if index + 1 < len(words) else ""
    return words[index - 1 : index] in (["disc"], ["disk"]) or following in _OTHER_PARTS


def _starts_color_range(words: list[str], index: int) -> bool:
    """As in "vary from white to pink" or "come in red"."""
    preceding = words[index - 1] if index else ""
    return words[index] in ("from", "in") and preceding in _LINKING_WORDS | {"come"}


def _resolve_colors(words: list[str], meanings: Mapping[str, str]) -> set[str]:
    """Of "yellowish green" or "blue-violet", the last word is the color."""
    following = [*words[1:], ""]
    pairs = zip(words, following, strict=False)
    return {
        meanings[word]
        for word, next_word in pairs
        if word in meanings and next_word not in meanings
    }
