"""Finding the interpreter of a kind."""

from collections.abc import Iterator
from importlib.metadata import entry_points

from federation.api.customization import Customization
from federation.api.objects import Kind
from federation.interpret.interpreter import Interpreter, InterpreterError
from federation.interpret.lua.ration import Ration
from federation.interpret.lua.runner import Runner
from federation.interpret.lua.scripted import scripted
from federation.interpret.lua.scripts import Scripts, scripts_of

ENTRY_POINTS = "federation.interpreters"
_BUNDLED = "federation_interpreters."


class Interpreters:
    """The installed plug-ins, each loaded when its kind is first asked for, under any scripts for that kind."""

    def __init__(self, *, rationed: bool = False) -> None:
        """If `rationed`, any method of an interpreter may raise Resting, so that a slow script holds up no others."""
        # Another package's plug-in replaces a bundled one.
        points = sorted(entry_points(group=ENTRY_POINTS), key=lambda point: not point.value.startswith(_BUNDLED))
        self._installed = {point.name: point for point in points}
        self._loaded: dict[Kind, Interpreter] = {}
        self._customizations: dict[str, Customization] = {}
        self._runner = Runner(Ration() if rationed else None)

    def __getitem__(self, kind: Kind) -> Interpreter:
        if kind not in self._loaded:
            plugin, scripts = self._plugin(kind), self.scripts(kind)
            self._loaded[kind] = scripted(plugin, scripts) if scripts else plugin()
        return self._loaded[kind]

    def kinds(self) -> list[Kind]:
        """The kinds that have a plug-in."""
        return [Kind(group, name) for name, _, group in (point.partition(".") for point in self._installed)]

    def customize(self, name: str, customization: Customization | None) -> set[Kind]:
        """Adds, replaces or, with None, removes a customization. Returns the kinds whose meaning that changes."""
        old = self._customizations.pop(name, None)
        if customization:
            self._customizations[name] = customization
        if old and customization and old.spec == customization.spec:
            return set()
        kinds = {each.interprets for each in (old, customization) if each}
        for kind in kinds:
            self._loaded.pop(kind, None)
        return kinds

    def faults(self, customization: Customization) -> Iterator[str]:
        """Why scripts do not load, or do not define their functions."""
        for _, script in scripts_of(customization):
            try:
                self._runner.call(script, None)
            except InterpreterError as error:
                yield str(error)

    def scripts(self, kind: Kind) -> Scripts:
        return Scripts(self._runner, (each for each in self._customizations.values() if each.interprets == kind))

    def close(self) -> None:
        """Ends the process that runs scripts, if one was started."""
        self._runner.close()

    def _plugin(self, kind: Kind) -> type[Interpreter]:
        if (point := self._installed.get(str(kind))) is None:
            return Interpreter
        try:
            plugin: type[Interpreter] = point.load()
        except (ImportError, AttributeError) as error:
            raise InterpreterError(f"the plug-in for {kind}, {point.value}, cannot be loaded: {error}") from None
        return plugin
