"""Wording that several commands share."""


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 or noun.endswith('s') else 's'}"
