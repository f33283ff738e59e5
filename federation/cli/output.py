"""Printing data for programs to read, and other people's text for a terminal."""

from typing import Any

import click
import orjson

from federation.api.dialect import dump_yaml
from federation.api.objects import clone


def print_data(value: Any, output: str | None) -> None:
    """Prints JSON data as `json` or, by default, as YAML that kubectl reads back the same."""
    if output == "json":
        click.echo(orjson.dumps(value, option=orjson.OPT_INDENT_2).decode())
    else:
        click.echo(dump_yaml(clone(value)), nl=False)


def printable(text: str) -> str:
    """One line, with whatever a terminal would act on spelt out as an escape."""
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
