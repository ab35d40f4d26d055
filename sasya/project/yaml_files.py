"""Edit YAML files without losing their comments or layout."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError

from sasya.core.errors import SasyaError
from sasya.core.files import write_atomically

# The user names the keys of these mappings, so a new default joins only an unedited one.
_OPEN_MAPPINGS = ("axes", "values", "unwanted", "color_words")
_YAML_SPELLINGS = {"None": "null", "True": "true", "False": "false"}
# Where ruamel.yaml keeps the comment that follows a key's value.
_TRAILING_COMMENT = 2

type KeyPath = tuple[Any, ...]
MISSING: Any = object()


class Change(NamedTuple):
    """A value at a key path, before and after. Either can be `MISSING`."""

    keys: KeyPath
    old: Any
    new: Any

    @property
    def name(self) -> str:
        return ".".join(map(str, self.keys))

    def describe(self) -> str:
        if self.new is MISSING:
            return f"{self.name}: removed"
        if isinstance(self.new, dict | list) or isinstance(self.old, dict | list):
            return f"{self.name}: {'added' if self.old is MISSING else 'updated'}"
        old, new = (_YAML_SPELLINGS.get(str(value), value) for value in (self.old, self.new))
        return f"{self.name}: added, {new}" if old is MISSING else f"{self.name}: {old} -> {new}"


def _create_round_trip_yaml() -> YAML:
    yaml = YAML()
    yaml.indent(sequence=4, offset=2)
    yaml.width, yaml.preserve_quotes = 4096, True
    yaml.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def parse_yaml(content: bytes, name: object) -> CommentedMap:
    try:
        document = _create_round_trip_yaml().load(content.replace(b"\r\n", b"\n"))
    except YAMLError as error:
        raise SasyaError(f"{name} is not valid YAML in UTF-8: {error}") from None
    if not isinstance(document, CommentedMap):
        raise SasyaError(f"{name} has no settings. Restore it with `git checkout {name}`.")
    return document


def read_yaml(path: Path) -> CommentedMap:
    return parse_yaml(path.read_bytes(), path)


def write_yaml(path: Path, document: CommentedMap) -> None:
    with write_atomically(path) as temporary, temporary.open("wb") as file:
        _create_round_trip_yaml().dump(document, file)


def diff_documents(old: Any, new: Any, keys: KeyPath = ()) -> Iterator[Change]:
    """Yield the innermost differences between two nested mappings."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in dict.fromkeys([*old, *new]):
            yield from diff_documents(old.get(key, MISSING), new.get(key, MISSING), (*keys, key))
    elif old != new:
        yield Change(keys, old, new)


def get_value(document: Any, keys: KeyPath) -> Any:
    for key in keys:
        document = document.get(key, MISSING) if isinstance(document, dict) else MISSING
    return document


def set_value(document: Any, keys: KeyPath, value: Any) -> None:
    """Set the value at `keys`, or delete it if `value` is `MISSING`."""
    for key in keys[:-1]:
        document = document.setdefault(key, {})
    if value is MISSING:
        document.pop(keys[-1], None)
    else:
        document[keys[-1]] = value


def merge_defaults(
    document: CommentedMap,
    old_defaults: CommentedMap,
    new_defaults: CommentedMap,
    resolve_conflict: Callable[[Change, Any], Any],
    keys: KeyPath = (),
) -> None:
    """Three-way merge: bring what the user did not edit in `document` up to `new_defaults`.

    Where both changed a value, `resolve_conflict(default_change, user_value)` gives the result.
    """
    accepts_new_keys = not keys or keys[-1] not in _OPEN_MAPPINGS or document == old_defaults
    for key in dict.fromkeys([*new_defaults, *old_defaults]):
        versions = document, old_defaults, new_defaults
        value, old, new = values = [version.get(key, MISSING) for version in versions]
        if all(isinstance(each, CommentedMap) for each in values):
            merge_defaults(value, old, new, resolve_conflict, (*keys, key))
        elif value is MISSING:
            # An absent param that is not new was deleted by the user.
            if old is MISSING and accepts_new_keys:
                _insert_in_default_order(document, new_defaults, key)
        elif value == old:
            if new != old:
                set_value(document, (key,), new)
        elif new not in (old, value):
            set_value(document, (key,), resolve_conflict(Change((*keys, key), old, new), value))
        if key in document and key in new_defaults:
            _update_comment(document, old_defaults, new_defaults, key)


def _insert_in_default_order(document: CommentedMap, defaults: CommentedMap, key: Any) -> None:
    default_keys, present_keys = list(defaults), list(document)
    predecessors = [each for each in default_keys[: default_keys.index(key)] if each in document]
    index = present_keys.index(predecessors[-1]) + 1 if predecessors else 0
    document.insert(index, key, defaults[key])


def _update_comment(document: CommentedMap, old: CommentedMap, new: CommentedMap, key: Any) -> None:
    def get_comment_text(mapping: CommentedMap) -> str:
        token = mapping.ca.items.get(key, [None] * 4)[_TRAILING_COMMENT]
        return token.value if token else ""

    if get_comment_text(document) == get_comment_text(old) != get_comment_text(new):
        token = new.ca.items.get(key, [None] * 4)[_TRAILING_COMMENT]
        document.ca.items.setdefault(key, [None] * 4)[_TRAILING_COMMENT] = token
