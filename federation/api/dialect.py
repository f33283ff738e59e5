"""JSON and YAML as kubectl reads them, which is not how PyYAML does: `y` is true, `1e3` a number, `1:30` a string."""

import base64
import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import yaml

from federation.api.errors import FederationError
from federation.api.objects import Obj

MAX_DEPTH = 100
MAX_ALIASED = 4 << 20
"""How much a text's aliases may add to it, counting one for each value and each character."""

_TAG = "tag:yaml.org,2002:"
_WORDS = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null "))
    for word in words.split(" ")
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|0[oO]?[0-7]{1,22}|[1-9][0-9]{0,19}|0)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_BLANK = re.compile(r"\s*")
_TOO_DEEP = f"it nests more than {MAX_DEPTH} levels deep"


class Malformed(FederationError):
    """Text that kubectl would not read, or that is past a limit."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line = line
        self.cause = cause


class Document(NamedTuple):
    value: Any
    line: int
    text: str
    """The document's own text, from the start of `line`."""


def load_documents(text: str) -> list[Document]:
    """The documents, other than empty ones, of a YAML stream or of a series of JSON objects."""
    if text.lstrip().startswith("{"):
        try:
            return list(_json_documents(text))
        except json.JSONDecodeError:
            pass  # YAML's flow style starts with a brace too.
    try:
        return [document for document in _YamlReader(text).documents() if document.value is not None]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = " ".join(filter(None, (error.problem, error.context)))
        raise Malformed(line, cause + _unseen_cause(text, line)) from None
    except yaml.reader.ReaderError as error:
        raise Malformed(text.encode().count(b"\n", 0, error.position) + 1, error.reason) from None


def _unseen_cause(text: str, line: int) -> str:
    """What pasting brings along. The parser may notice it only on the next line."""
    nearby = "\n".join(text.split("\n", line)[max(line - 2, 0) : line])
    if re.search(r"^ *```", nearby, re.MULTILINE):
        return "; remove the Markdown fence"
    if "\u00a0" in nearby:
        return "; there is a no-break space on this line or the one above, so type it again as a plain space"
    return "; indent with spaces, not tabs" if re.search(r"^ *\t", nearby, re.MULTILINE) else ""


def dump_yaml(value: Any) -> str:
    """YAML that kubectl and PyYAML both read back as `value`."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=-1)


def _json_documents(text: str) -> Iterator[Document]:
    def mapping(pairs: list[tuple[str, Any]]) -> Obj:
        if len(found := dict(pairs)) < len(pairs):
            # Reading the same text as YAML names the key and its line.
            raise json.JSONDecodeError("a key appears twice", "", 0)
        return found

    def number(spelling: str) -> int | float:
        if isinstance(value := _plain(spelling), str):
            raise Malformed(line, f"{spelling[:40]} is not a number that JSON can hold")
        return value  # type: ignore[no-any-return]

    decoder = json.JSONDecoder(object_pairs_hook=mapping, parse_int=number, parse_float=number, parse_constant=number)
    line, start, end = 1, 0, 0
    while (blank := _BLANK.match(text, end)) and blank.end() < len(text):
        line += text.count("\n", start, blank.end())
        start = blank.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise Malformed(line, _TOO_DEEP) from None
        if depth_of(value) > MAX_DEPTH:
            raise Malformed(line, _TOO_DEEP)
        yield Document(value, line, text[start:end])


def depth_of(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if isinstance(each, dict | list)]:
        depth += 1
        level = [child for each in level for child in (each.values() if isinstance(each, dict) else each)]
    return depth


@dataclass(slots=True)
class _Anchor:
    value: Any
    size: int
    depth: int


class _YamlReader:
    """Builds values from libyaml's events, so that a limit stops the parser as soon as it is passed."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._next: Callable[[], Any] = yaml.CSafeLoader(text).get_event
        self._anchors: dict[str, _Anchor] = {}
        self._size = self._aliased = self._deepest = 0

    def documents(self) -> Iterator[Document]:
        while (event := self._next()) is not None:
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors.clear()
                first = self._next()
                value = self._value(first, 0)
                start, end = first.start_mark, self._next().start_mark
                yield Document(value, start.line + 1, " " * start.column + self._text[start.index : end.index])

    def _value(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.anchor is None:
            return self._node(event, depth)
        size, deepest, self._deepest = self._size, self._deepest, depth
        value = self._node(event, depth)
        self._anchors[event.anchor] = _Anchor(value, self._size - size, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _node(self, event: Any, depth: int) -> Any:
        if type(event) is yaml.ScalarEvent:
            self._size += 1 + len(event.value)
            return _scalar(event)
        self._size += 1
        self._reach(event, depth + 1)
        if type(event) is yaml.MappingStartEvent:
            return self._mapping(depth + 1)
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth + 1))
        return items

    def _mapping(self, depth: int) -> Obj:
        found: Obj = {}
        written: set[str] = set()
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key, value = self._value(event, depth), self._value(self._next(), depth)
            if key == "<<" and not getattr(event, "style", ""):
                # As in kubectl, a merge overrides the keys above it, and the first of several sources wins.
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _malformed(event, "<< needs a mapping, or a list of mappings")
                    found.update(source)
                continue
            if key is None or isinstance(key, dict | list):
                raise _malformed(event, "a key must be a string; put it in quotes")
            if not isinstance(key, str):
                key = json.dumps(key)
            if key in written:
                raise _malformed(event, f"the key {key!r} appears twice")
            written.add(key)
            found[key] = value
        return found

    def _alias(self, event: Any, depth: int) -> Any:
        if (anchor := self._anchors.get(event.anchor)) is None:
            raise _malformed(event, f"*{event.anchor} names no anchor that ends above it")
        self._size += anchor.size
        self._aliased += anchor.size
        if self._aliased > MAX_ALIASED:
            raise _malformed(event, f"its aliases expand to more than {MAX_ALIASED >> 20} MiB")
        self._reach(event, depth + anchor.depth)
        return anchor.value

    def _reach(self, event: Any, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise _malformed(event, _TOO_DEEP)
        self._deepest = max(depth, self._deepest)


def _malformed(event: Any, cause: str) -> Malformed:
    return Malformed(event.start_mark.line + 1, cause)


def _scalar(event: Any) -> Any:
    try:
        if event.tag is None:
            return event.value if event.style else _plain(event.value)
        tag = event.tag.removeprefix(_TAG)
        if tag == "binary":
            return base64.b64decode(event.value).decode(errors="replace")
        return _plain(event.value) if tag in ("int", "float", "bool", "null") else event.value
    except ValueError as error:
        raise _malformed(event, str(error)) from None


def _plain(text: str) -> Any:
    """The value of a scalar that has no quotes."""
    if text in _WORDS:
        return _WORDS[text]
    return _numeric(text) if text[0] in "0123456789+-." and len(text) < 400 else text


@lru_cache(maxsize=1024)
def _numeric(text: str) -> int | float | str:
    digits = text if text[0] == "." else text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        octal = digits.lstrip("+-")[0] == "0" and digits.lstrip("+-").isdecimal()
        if -(2**63) <= (whole := int(digits, 8 if octal else 0)) < 2**64:
            return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} is not a number that JSON can hold; put it in quotes")
    return text


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        ambiguous = _NOT_FINITE.fullmatch(text) or not isinstance(_plain(text), str)
        return self.represent_scalar(f"{_TAG}str", text, '"' if ambiguous else "|" if "\n" in text else None)


_Dumper.add_representer(str, _Dumper.represent_text)
