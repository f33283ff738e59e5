"""Printing data for programs to read."""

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
