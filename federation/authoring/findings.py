"""What is wrong with a file, or probably not what its author meant."""

from collections.abc import Iterable
from itertools import islice
from typing import Literal, NamedTuple

from federation.api.manifests import FileError, Manifest
from federation.api.objects import Obj, dig

Severity = Literal["error", "warning"]
MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)
"""What plug-ins raise for a workload that no API server has checked."""
_CANDIDATES = 500


class Finding(NamedTuple):
    severity: Severity
    file: str
    line: int | None
    object: str
    field: str
    message: str

    @classmethod
    def at(cls, manifest: Manifest, field: str, message: str, severity: Severity = "error") -> "Finding":
        named = f"{manifest.obj['kind']} {dig(manifest.obj, 'metadata', 'name', default='')}".strip()
        return cls(severity, manifest.file, manifest.line(field), named, field, message)

    @classmethod
    def of(cls, error: FileError) -> "Finding":
        return cls("error", error.file, error.line, "", error.field, error.cause)

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return ": ".join(filter(None, (place, self.severity, self.object, self.field, self.message)))


def records(findings: Iterable[Finding]) -> list[Obj]:
    """As JSON data, once each and in the order of the files' lines."""
    return [each._asdict() for each in sorted(dict.fromkeys(findings), key=lambda each: (each.file, each.line or 0))]


def nearest(word: object, known: Iterable[str], cutoff: float = 0.7) -> str:
    """What a word is probably a misspelling of, or ""."""
    from difflib import get_close_matches  # Only faulty files pay for the import.

    spellings = {each.lower(): each for each in islice(known, _CANDIDATES) if each != word}
    return next((spellings[each] for each in get_close_matches(str(word)[:253].lower(), spellings, 1, cutoff)), "")


def hint(word: object, known: Iterable[str], cutoff: float = 0.7) -> str:
    """A suggestion to end a message with, or ""."""
    return f"; did you mean {meant}?" if (meant := nearest(word, known, cutoff)) else ""
