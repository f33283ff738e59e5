"""Spark's settings, read as Spark reads them, each with the field of the manifest that it came from."""

import math
import re

from federation.api.errors import Invalid
from federation.api.quantity import UNIT, parse_quantity

MIB = 1 << 20

_SIZE = re.compile(r"(\d{1,19})(b|[kmgtp]b?)?", re.ASCII | re.IGNORECASE)
_NEARLY_A_SIZE = re.compile(r"(\d{1,12}\.?\d{0,6}) ?([kmgtp])i?b?", re.ASCII | re.IGNORECASE)
_WHOLE = re.compile(r"[+-]?\d{1,10}", re.ASCII)
_DECIMAL = re.compile(r"([+-]?(?:\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:[eE][+-]?\d{1,2})?)[dDfF]?", re.ASCII)
_SCALES = {suffix: 1024**power for power, suffix in enumerate("bkmgtp")}
_ESCAPES = str.maketrans(
    {"\t": r"\t", "\n": r"\n", "\r": r"\r", "\f": r"\f"} | {char: f"\\{char}" for char in "\\=:#!"}
)
_NOT_PRINTABLE = re.compile("[^ -~]")


class Settings(dict[str, str]):
    def __init__(self, conf: dict[str, str], field: str) -> None:
        """`conf` is the map of settings at `field` of a manifest."""
        super().__init__(conf)
        self._conf_field = field
        self._fields: dict[str, str] = {}
        for key, value in conf.items():
            if not isinstance(value, str):
                raise self.invalid(key, "must be text; put it in quotes")

    def put(self, key: str, value: object, field: str) -> None:
        """Set a key from another field of the manifest, unless that field is unset."""
        if value is not None:
            self[key] = str(value).lower() if isinstance(value, bool) else str(value)
            self._fields[key] = field

    def field(self, key: str) -> str:
        return self._fields.get(key) or f"{self._conf_field}[{key}]"

    def invalid(self, key: str, cause: str) -> Invalid:
        return Invalid(self.field(key), cause)

    def first(self, *keys: str) -> str:
        """The first of these keys that is set, or else the last."""
        for key in keys:
            if key in self:
                return key
        return keys[-1]

    def under(self, prefix: str) -> dict[str, str]:
        """The settings whose keys start with the prefix, without it."""
        if prefix not in "\n".join(self):  # The usual case, and far quicker to find out in one search.
            return {}
        return {key[len(prefix) :]: value for key, value in self.items() if key.startswith(prefix)}

    def listed(self, key: str) -> list[str]:
        return [item for piece in self.get(key, "").split(",") if (item := piece.strip())]

    def flag(self, key: str, default: bool = False) -> bool:
        if key not in self:
            return default
        if (text := self[key].strip().lower()) not in ("true", "false"):
            raise self.invalid(key, f'{self[key]!r} is not a boolean; write "true" or "false"')
        return text == "true"

    def whole(self, key: str, default: int, least: int = 0) -> int:
        if key not in self:
            return default
        if not _WHOLE.fullmatch(text := self[key].strip()) or not least <= int(text) < 1 << 31:
            raise self.invalid(key, f"{text!r} is not a whole number from {least} up; write one like {max(least, 1)}")
        return int(text)

    def decimal(self, key: str, default: float) -> float:
        if key not in self:
            return default
        if not (match := _DECIMAL.fullmatch(self[key].strip())):
            raise self.invalid(key, f"{self[key]!r} is not a number; write one like 0.2")
        return float(match[1])

    def size(self, key: str, default: int = 0, unit: int = MIB) -> int:
        """Bytes. A number with no suffix counts in `unit`."""
        if key not in self:
            return default
        size = parse_size(self[key], unit)
        if size is None:
            cause = "is not a size that Spark reads, which is a whole number and k, m, g or t"
            raise self.invalid(key, f"{self[key]!r} {cause}; write {respell_size(self[key])}")
        return size

    def quantity(self, key: str) -> int:
        """Thousandths of a setting that Spark hands to Kubernetes."""
        amount = parse_quantity(self[key].strip(), self.field(key))
        if amount < 0:
            raise self.invalid(key, f"{self[key]!r} is negative; write a quantity like {UNIT // 2}m or 2")
        return amount


def parse_size(text: str, unit: int = MIB) -> int | None:
    if not (match := _SIZE.fullmatch(text.strip())):
        return None
    size = int(match[1]) * (_SCALES[match[2][0].lower()] if match[2] else unit)
    return size if size < 1 << 63 else None


def respell_size(text: str) -> str:
    """What was probably meant, in a spelling that both Spark and the JVM read."""
    if not (match := _NEARLY_A_SIZE.fullmatch(text.strip())):
        return f"{text.strip()}m" if text.strip().isdecimal() else "one like 2g"
    mib = math.ceil(float(match[1]) * _SCALES[match[2].lower()] / MIB)
    return f"{mib}m" if mib % 1024 else f"{mib // 1024}g"


def properties_file(settings: dict[str, str]) -> str:
    """The settings as a Java properties file, in ASCII so that no reader's charset matters."""
    lines = []
    for key, value in sorted(settings.items()):
        name, text = key.translate(_ESCAPES).replace(" ", "\\ "), value.translate(_ESCAPES)
        guard = "\\" if text.startswith(" ") else ""
        lines.append(_NOT_PRINTABLE.sub(_code_units, f"{name}={guard}{text}") + "\n")
    return "".join(lines)


def _code_units(char: re.Match[str]) -> str:
    return "\\u" + char[0].encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")
