"""Run the fault suite on a sandbox of its own."""

import asyncio
import secrets
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import click

from e2e import support
from e2e.chaos.trial import Trial
from federation.sandbox.fleet import Sandbox, together


@click.command()
@click.option("--applications", default=1000, show_default=True)
@click.option("--faults", default=100, show_default=True)
@click.option("--members", type=click.IntRange(min=2), default=3, show_default=True)
@click.option("--seed", type=int, default=lambda: secrets.randbelow(10**6), help="By default, a new one.")
def main(applications, faults, members, seed):
    """Exits 1 after a double run, a lost result, an orphan or a traceback, and then keeps the logs."""
    folder = Path(tempfile.mkdtemp(prefix="federation-chaos-"))
    print(f"seed {seed}, logs in {folder / 'logs'}", flush=True)

    async def run():
        async with Sandbox(folder, members, simulate=True) as fleet:
            await fleet.start()
            await together(*(plane.create_namespace("chaos") for plane in fleet.planes.values()))
            report = await Trial(fleet, "chaos", seed, leisure=3, say=partial(print, flush=True)).run(
                applications, faults
            )
            return report, support.tracebacks(fleet)

    report, tracebacks = asyncio.run(run())
    print(f"{report.applications} applications, {report.moved} runs moved, {report.faults.total()} faults")
    for counts in (report.faults, report.meddling):
        print("  " + ", ".join(f"{name} {count}" for name, count in sorted(counts.items())))
    findings = {"double runs": report.double_runs, "lost results": report.lost_results, "orphans": report.orphans}
    for name, found in (findings | {"tracebacks": tracebacks}).items():
        print(f"{len(found)} {name}", *found[:20], sep="\n  ")
    if tracebacks or any(findings.values()):
        sys.exit(1)
    shutil.rmtree(folder)


main()
