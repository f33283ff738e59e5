"""Show that the tests fail when a guard is removed. Only a temporary copy of the tree is changed."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

ROOT = Path(__file__).parents[2]
GUARDS = {
    "a successor waits": ("evictions", "if subject.exclusive:\n        for task", "if False:\n        for task"),
    "a copy is held": ("copies", 'metadata["finalizers"] = [marks.OUTCOME_FINALIZER]', "pass"),
    "a deletion waits": ("teardown", "seen.known and seen.settled and not seen.busy and", "not seen.known or"),
    "a success cancels a move": ("evictions", "_ended_meanwhile(subject, task, view) or ", ""),
    "old pods are awaited": ("evictions", "(view.cleared and not (view.busy or view.pods))", "not view.copy"),
    "an overlap needs consent": ("runs", "and (forced or", "and (True or"),
    "a finished part stays": ("departures", " or entry.ended:\n        return failed", ":\n        return failed"),
    "copies are adopted": ("advance", "adoption.adopt(subject)", "pass"),
    "overrides spare a run": ("delivery", "if subject.batch and (not idle or", "if False and (not idle or"),
    "a run keeps its policy": ("claims", "if policy and _keeps_terms(", "if False and _keeps_terms("),
    "time-to-live is withheld": ("reading", "if interpreter.ttl_path else template", "if False else template"),
    "a final status stays": ("advance", "runs.honour_status(subject)", "pass"),
    "a lost copy's pods are awaited": ("runs", 'if entry.phase != "Lost" or subject.finished:', "if True:"),
    "retries are bounded": ("departures", "len(used) < MAX_FAILOVERS", "True"),
}
"""Each is a module of federation/hub/steps, the guard's text there, and what replaces it."""
_PURE = "-m pytest -qx --tb=no tests/hub"
_FLEET = "-m e2e.chaos --applications 200 --faults 12 --members 2 --seed 1"


def without(guards, command):
    with tempfile.TemporaryDirectory() as folder:
        for name in ("federation", "tests", "e2e"):
            shutil.copytree(ROOT / name, Path(folder, name), ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", folder)
        for guard in guards:
            module, old, new = GUARDS[guard]
            path = Path(folder, f"federation/hub/steps/{module}.py")
            if (text := path.read_text()).count(old) != 1:
                raise click.ClickException(f"{module}.py no longer has the guard {guard!r} in the form listed here")
            path.write_text(text.replace(old, new))
        env = os.environ | {"PYTHONPATH": folder}
        return subprocess.run([sys.executable, *command.split()], cwd=folder, env=env, capture_output=True, text=True)


@click.command()
@click.option("--fleet", is_flag=True, help="Run the fault suite without the first three guards, instead.")
def main(fleet):
    if fleet:
        counts = re.findall(
            r"^[1-9]\d* (?:double runs|lost results|orphans)$", without([*GUARDS][:3], _FLEET).stdout, re.M
        )
        print(*counts, sep="\n")
        sys.exit(len(counts) != 3)
    if without([], _PURE).returncode:
        raise click.ClickException("tests/hub fails with every guard in place")
    noticed = {guard: without([guard], _PURE).returncode == 1 for guard in GUARDS}
    for guard, failed in noticed.items():
        print("noticed" if failed else "MISSED ", guard)
    sys.exit(not all(noticed.values()))


main()
