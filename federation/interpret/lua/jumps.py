"""Karmada's Lua has `goto`, which 5.1 lacks. Its usual use, to skip to a loop's next turn, can be rewritten."""

import re
from dataclasses import dataclass, field

from federation.interpret.lua.ordering import INERT

_TOKEN = re.compile(rf"{INERT} | goto[ \t]+(?P<target>\w+) | ::[ \t]*(?P<label>\w+)[ \t]*::;? | \w+ | \S", re.X | re.S)


@dataclass(slots=True)
class _Block:
    opening: re.Match[str]
    loop: bool
    exits: list[re.Match[str]] = field(default_factory=list)
    """Each `break` and `goto` whose innermost loop or function this is."""


def without_jumps(source: str) -> str:
    """The body of a `for` or `while` that ends in a label becomes a loop of one turn, which a `goto` breaks out of.

    Any other `goto` is left for the compiler to refuse. Every line keeps its number.
    """
    blocks: list[_Block] = []
    edits: dict[int, str] = {}
    heads: list[int] = []  # How deep each `for` and `while` is that has not had its `do`.
    previous = None
    for token in _TOKEN.finditer(source):
        word = token[0]
        if word in ("for", "while"):
            heads.append(len(blocks))
        elif word in ("do", "if", "function", "repeat"):
            headed = word == "do" and heads[-1:] == [len(blocks)]
            blocks.append(_Block(token, headed or word == "repeat"))
            del heads[len(heads) - headed :]
        elif word == "break" or token["target"]:
            if left := next((each for each in blocks[::-1] if each.loop or each.opening[0] == "function"), None):
                left.exits.append(token)
        elif word in ("end", "until") and blocks:
            block = blocks.pop()
            if block.loop and word == "end" and previous and previous["label"]:
                edits |= _one_turn(block, previous)
        previous = previous if word.startswith("--") else token
    return _TOKEN.sub(lambda token: edits.get(token.start(), token[0]), source)


def _one_turn(loop: _Block, label: re.Match[str]) -> dict[int, str]:
    leaves = {None: "do __left = true break end", label["label"]: "do break end"}
    return {
        loop.opening.start(): "do local __left; repeat",
        **{each.start(): leaves[each["target"]] for each in loop.exits if each["target"] in leaves},
        label.start(): " until true if __left then break end ",
    }
