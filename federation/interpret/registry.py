"""Finding the interpreter of a kind."""

from importlib.metadata import entry_points

from federation.api.objects import Kind
from federation.interpret.interpreter import Interpreter

ENTRY_POINTS = "federation.interpreters"


class Interpreters:
    """The installed plug-ins, each loaded when its kind is first asked for."""

    def __init__(self) -> None:
        self._installed = {point.name: point for point in entry_points(group=ENTRY_POINTS)}
        self._loaded: dict[Kind, Interpreter] = {}

    def __getitem__(self, kind: Kind) -> Interpreter:
        if kind not in self._loaded:
            point = self._installed.get(str(kind))
            self._loaded[kind] = point.load()() if point else Interpreter()
        return self._loaded[kind]

    def kinds(self) -> list[Kind]:
        """The kinds that have a plug-in."""
        return [Kind(group, name) for name, _, group in (point.partition(".") for point in self._installed)]
