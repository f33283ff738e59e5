"""Karmada's Lua visits a table's keys in the order in which they were added, and its scripts build lists that way.

Real Lua keeps no such order, so each table that a script constructs is handed to the sandbox, which then tracks it.
"""

import re

INERT = r"""
      (?:--)?\[(?P<level>=*)\[.*?\](?P=level)\]
    | --[^\n]*
    | (?P<text>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')
"""
"""A comment or a string, as alternatives of a verbose pattern."""
_TOKEN = re.compile(
    INERT
    + r"""(?P<text_is_key>\s*\]\s*=(?!=))?
    | (?P<name>\w+)(?P<name_is_key>\s*=(?!=))?
    | [{}]
    """,
    re.VERBOSE | re.DOTALL,
)


def with_ordered_tables(source: str) -> str:
    """Valid source, with each `{a = 1}` turned into `(__ordered({a = 1}, {"a"}))`. Every line keeps its number."""
    keys: list[list[str]] = []

    def rewrite(token: re.Match[str]) -> str:
        if token[0] == "{":
            keys.append([])
            return "(__ordered({"
        if token[0] == "}":
            return f"}}, {{{','.join(keys.pop())}}}))"
        if keys and token["name_is_key"]:
            keys[-1].append(f'"{token["name"]}"')
        elif keys and token["text_is_key"] and "\n" not in token["text"]:
            keys[-1].append(token["text"])
        return token[0]

    return _TOKEN.sub(rewrite, source)
