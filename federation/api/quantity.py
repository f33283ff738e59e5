"""Kubernetes quantities as whole thousandths, so that sums are exact: 1 CPU is 1000, and so is 1 byte."""

import math
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import TypeAlias

from federation.api.errors import Invalid

Amounts: TypeAlias = dict[str, int]
"""Thousandths by resource name."""

UNIT = 1000
MIB = UNIT << 20

_BINARY = {suffix: 1024**power for power, suffix in enumerate(("Ki", "Mi", "Gi", "Ti", "Pi", "Ei"), 1)}
_DECIMAL = {suffix: Fraction(1000) ** power for power, suffix in enumerate([*"num", "", *"kMGTPE"], -3)}
_SCALES = {**_BINARY, **_DECIMAL}
_QUANTITY = re.compile(r"([+-]?(?:\d{1,30}\.?\d{0,30}|\.\d{1,30}))(?:[eE]([+-]?\d{1,2})|([a-zA-Z]*))", re.ASCII)


def parse_quantity(value: object, field: str = "quantity") -> int:
    """Thousandths, rounded up as the API server rounds them."""
    amount = _parse(str(value))
    if amount is None:
        raise Invalid(field, f"{value!r} is not a Kubernetes quantity; write one like 500m, 2 or 4Gi")
    return amount


@lru_cache(maxsize=4096)
def _parse(text: str) -> int | None:
    if not (match := _QUANTITY.fullmatch(text)):
        return None
    number, exponent, suffix = match.groups()
    scale = Fraction(10) ** int(exponent) if exponent else _SCALES.get(suffix)
    return None if scale is None else math.ceil(Fraction(number) * scale * UNIT)


def format_quantity(resource: str, amount: int) -> str:
    """The shortest exact spelling, in binary units for resources that count bytes."""
    whole, thousandths = divmod(amount, UNIT)
    if thousandths:
        return f"{amount}m"
    if whole and counts_bytes(resource):
        for suffix, scale in reversed(_BINARY.items()):
            if whole % scale == 0:
                return f"{whole // scale}{suffix}"
    return str(whole)


def counts_bytes(resource: str) -> bool:
    return resource.endswith(("memory", "storage")) or "hugepages-" in resource


def parse_amounts(quantities: Mapping[str, object] | None, field: str = "resources") -> Amounts:
    return {name: parse_quantity(value, f"{field}.{name}") for name, value in (quantities or {}).items()}


def format_amounts(amounts: Amounts) -> dict[str, str]:
    return {name: format_quantity(name, amount) for name, amount in amounts.items()}


def add_amounts(terms: Iterable[Amounts]) -> Amounts:
    total: Amounts = {}
    for amounts in terms:
        for name, amount in amounts.items():
            total[name] = total.get(name, 0) + amount
    return total
