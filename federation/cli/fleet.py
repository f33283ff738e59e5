"""`federation get` and `federation explain`."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import click

from federation.api.errors import FederationError
from federation.api.objects import Obj
from federation.cli import tables
from federation.cli.options import output_option
from federation.cli.output import print_data
from federation.cli.targets import Hub, complete_targets, hub_options, on_hub, target_of, targets_of
from federation.cli.terminal import Table, printable, warn
from federation.overview.inquiry import controller_trouble, inquire
from federation.overview.listing import Listing
from federation.overview.workloads import ORDERS, Query

_VIEWS = {
    "workloads": ("workloads", "workload", "all"),
    "queue": ("queue",),
    "clusters": ("clusters", "cluster", "members", "member"),
    "policies": ("policies", "policy", "propagationpolicies", "propagationpolicy", "pp"),
}
_VIEW_OF = {word: view for view, words in _VIEWS.items() for word in words}
_PAUSE_SECONDS = 0.1


def _complete(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return [view for view in _VIEWS if view.startswith(typed)] or complete_targets(ctx, parameter, typed)


@click.command()
@click.argument(
    "words", nargs=-1, metavar="[workloads|queue|clusters|policies|KIND] [NAME]...", shell_complete=_complete
)
@hub_options
@click.option("-A", "--all-namespaces", is_flag=True, help="Every namespace, and what has none.")
@click.option("-l", "--selector", default="", metavar="LABELS", help="Only what has these labels, such as team=ads.")
@click.option("--state", "states", multiple=True, metavar="STATE", help="Only workloads in this state. Repeatable.")
@click.option("--member", default="", metavar="NAME", help="Only workloads that have a copy in this member.")
@click.option("--sort-by", type=click.Choice(list(ORDERS)), help="The order of workloads.")
@click.option("-w", "--watch", is_flag=True, help="Then print each change, until interrupted.")
@click.option("-o", "--output", type=click.Choice(["json", "yaml", "wide", "name"]), help="The form of the output.")
@click.option("--no-headers", is_flag=True, help="Leave out the table's first line.")
def get(
    words: tuple[str, ...],
    all_namespaces: bool,
    selector: str,
    states: tuple[str, ...],
    member: str,
    sort_by: str | None,
    watch: bool,
    output: str | None,
    no_headers: bool,
    **connection: Any,
) -> None:
    """List workloads, the queue, members or policies across the fleet."""
    word, names = _split(words)
    view = _VIEW_OF.get(word.lower(), "workloads")
    if view in ("clusters", "policies") and (states or member or sort_by):
        raise click.UsageError("--state, --member and --sort-by are for workloads")
    order = sort_by or ("queue" if view == "queue" else "namespace")
    wanted = [state for each in states for state in each.split(",")]
    query = Query(names=names, states=wanted, member=member, queued=view == "queue", sort=order)
    columns = {"clusters": tables.CLUSTERS, "policies": tables.POLICIES}.get(view, tables.WORKLOADS)
    hidden = (set() if output == "wide" else tables.WIDE_ONLY) | (set() if all_namespaces else {"NAMESPACE"})
    hidden -= {"PRIORITY"} if view == "queue" else set()
    printer = _Printer({title: cell for title, cell in columns.items() if title not in hidden}, output, not no_headers)

    async def work(hub: Hub) -> None:
        kinds = [] if word.lower() in _VIEW_OF else [each for part in word.split(",") for each in hub.kinds.named(part)]
        cluster_scoped = any(not each.namespaced for each in kinds)
        if cluster_scoped and any(each.namespaced for each in kinds) and not all_namespaces:
            raise FederationError("kinds with and without namespaces can be listed together only with -A")
        namespace = "" if all_namespaces else hub.namespace
        where = f" in {namespace}" if namespace and view != "clusters" and not cluster_scoped else ""

        async def read() -> list[Obj]:
            if view in ("workloads", "queue"):
                return await listing.workloads(replace(query, kinds={str(each.kind) for each in kinds}), cluster_scoped)
            found = await (listing.clusters() if view == "clusters" else listing.policies())
            return [each for each in found if not names or each["name"] in names]

        async with asyncio.TaskGroup() as tasks:
            with closing(listing := Listing(hub.client, hub.kinds, tasks, namespace, selector)):
                records = await read()
                if trouble := await controller_trouble(hub.client):
                    warn(trouble)
                if watch:
                    await _watch(listing, read, printer)
        missing = [name for name in names if all(each["name"] != name for each in records)]
        if records or (output in ("json", "yaml") and not missing):
            printer.print_all(records)
        elif not missing:
            click.echo(printable(f"No {'queued workloads' if view == 'queue' else word} found{where}."), err=True)
        if missing:
            hint = "; `federation explain` says why one is not propagated" if kinds else ""
            raise FederationError(f"no {word} named {', '.join(missing)}{where}{hint}")

    on_hub(work, **connection)


def _split(words: Sequence[str]) -> tuple[str, list[str]]:
    """What to list, and the names that are asked for."""
    if not words or (len(words) == 1 and "/" not in words[0]):
        return next(iter(words), "workloads"), []
    pairs = [target.partition("/") for target in targets_of(words)]
    if len({word for word, _, _ in pairs}) > 1:
        raise click.UsageError("names must all be of one kind; `get workloads NAME...` takes any kind")
    return pairs[0][0], [name for _, _, name in pairs]


class _Printer:
    def __init__(self, columns: tables.Columns, output: str | None, headers: bool) -> None:
        self._columns, self._output, self._headers, self._table = columns, output, headers, Table()

    def print_all(self, records: list[Obj]) -> None:
        if self._output in ("json", "yaml"):
            print_data({"items": records}, self._output)
        else:
            self.print_each(records)

    def print_each(self, records: list[Obj]) -> None:
        if self._output in ("json", "yaml"):
            for record in records:
                click.echo("---\n" if self._output == "yaml" else "", nl=False)
                print_data(record, self._output)
        elif records and self._output == "name":
            kinds = (each.get("type") or each.get("kind", "Cluster") for each in records)
            click.echo("\n".join(printable(f"{k.lower()}/{r['name']}") for k, r in zip(kinds, records, strict=True)))
        elif records:
            rows = [[cell(record) for cell in self._columns.values()] for record in records]
            click.echo("\n".join(self._table.lines([list(self._columns), *rows] if self._headers else rows)))
            self._headers = False


async def _watch(listing: Listing, read: Callable[[], Awaitable[list[Obj]]], printer: _Printer) -> None:
    shown: dict[Any, Obj] = {}
    error = ""
    listing.changed.set()
    while True:
        with suppress(TimeoutError):
            await asyncio.wait_for(listing.changed.wait(), 1)
            listing.changed.clear()
            now = {(each.get("type"), each.get("namespace"), each["name"]): each for each in await read()}
            gone = [record | {"state": "Gone", "tone": "idle"} for key, record in shown.items() if key not in now]
            printer.print_each([record for key, record in now.items() if shown.get(key) != record] + gone)
            shown = now
            await asyncio.sleep(_PAUSE_SECONDS)
        if listing.error != error:
            error = listing.error
            click.echo(printable(f"Warning: {error}; trying again") if error else "Watching again.", err=True)


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="KIND/NAME", shell_complete=complete_targets)
@hub_options
@output_option
def explain(words: tuple[str, ...], output: str | None, **connection: Any) -> None:
    """Say why a workload is where it is, or what it waits for."""
    target = target_of(words)

    async def work(hub: Hub) -> Obj:
        if trouble := await controller_trouble(hub.client):
            warn(trouble)
        return await inquire(hub.client, hub.kinds, hub.namespace, target)

    record = on_hub(work, **connection)
    if output:
        print_data(record, output)
    else:
        click.echo("\n".join(tables.explained(record)))
