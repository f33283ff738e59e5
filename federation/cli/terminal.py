"""Text for people. Whatever came from a cluster is shown, and never obeyed by the terminal."""

import time
from collections.abc import Iterable, Sequence

import click

from federation.api.objects import seconds_of

_COLOURS = {"bad": "red", "warn": "yellow", "wait": "cyan", "good": "green"}
_GAP = 3


def printable(text: str, keep: str = "") -> str:
    """With control and direction characters spelt out, except those in `keep`."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char in keep else ascii(char)[1:-1] for char in text)


def warn(message: str) -> None:
    click.echo(f"Warning: {printable(message)}", err=True)


def indented(items: Sequence[object], most: int | None = None) -> str:
    """One item a line. Those past `most` are only counted."""
    lines = [printable(f"  {each}") for each in items[:most]]
    return "\n".join(lines + ([f"  and {len(items) - len(lines)} more"] if len(items) > len(lines) else []))


class Toned(str):
    """A table's cell that is coloured on a terminal."""

    colour: str | None

    def __new__(cls, text: str, tone: str) -> "Toned":
        cell = super().__new__(cls, text)
        cell.colour = _COLOURS.get(tone)
        return cell


class Table:
    """Columns as kubectl lays them out. They keep their width from one `lines` to the next, as a watch needs."""

    def __init__(self, indent: int = 0) -> None:
        self._indent, self._widths = " " * indent, dict[int, int]()

    def lines(self, rows: Iterable[Sequence[str]]) -> list[str]:
        cells = [[(printable(cell), getattr(cell, "colour", None)) for cell in row] for row in rows]
        for row in cells:
            for column, (text, _) in enumerate(row):
                self._widths[column] = max(self._widths.get(column, 0), len(text))
        return [(self._indent + "".join(self._cell(n, *cell) for n, cell in enumerate(row))).rstrip() for row in cells]

    def _cell(self, column: int, text: str, colour: str | None) -> str:
        return (click.style(text, fg=colour) if colour else text) + " " * (self._widths[column] + _GAP - len(text))


def age(stamp: str | None) -> str:
    if not stamp:
        return "-"
    seconds = max(int(time.time() - seconds_of(stamp)), 0)
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"
