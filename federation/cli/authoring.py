"""`federation validate` and `federation plan`. Offline they import no client, which keeps them quick."""

from collections.abc import Sequence
from contextlib import closing

import click

from federation.api.errors import FederationError
from federation.api.objects import Obj
from federation.api.words import counted
from federation.authoring.draft import Draft
from federation.authoring.findings import Finding, records
from federation.authoring.review import Review
from federation.authoring.snapshot import Snapshot
from federation.cli.options import F, cluster_options, output_option
from federation.cli.output import print_data
from federation.cli.terminal import printable


def _file_options(command: F) -> F:
    for option in (
        output_option,
        click.option("--strict", is_flag=True, help="Fail on warnings too."),
        click.option("--clusters", multiple=True, metavar="FILE", help="The Clusters, and whatever else the hub has."),
        click.option("-n", "--namespace", help="The namespace of objects that name none."),
        click.option("-R", "--recursive", is_flag=True, help="Also read the subfolders of a folder."),
        click.option(
            "-f", "--filename", "sources", multiple=True, required=True, metavar="FILE", help="A file, a folder, or -."
        ),
    ):
        command = option(command)
    return command


@click.command()
@_file_options
def validate(
    sources: Sequence[str],
    recursive: bool,
    namespace: str | None,
    clusters: Sequence[str],
    strict: bool,
    output: str | None,
) -> None:
    """Check policies and workloads, with no cluster."""
    draft = _read(Draft(namespace or "default"), sources, recursive)
    with closing(_hub_in_files(draft, clusters, recursive, namespace)) as hub:
        for entry in draft.entries.values():
            hub.put(entry.obj)
        draft.findings += Review(draft, hub).findings()
    findings = records(draft.findings)
    if output:
        print_data({"valid": not draft.faulty, "findings": findings}, output)
    _report(findings, strict)
    if not output:
        click.echo(f"Valid: {counted(len(draft.entries), 'object')}, {counted(len(findings), 'warning')}.")


@click.command()
@_file_options
@cluster_options
def plan(
    sources: Sequence[str],
    recursive: bool,
    namespace: str | None,
    clusters: Sequence[str],
    strict: bool,
    output: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Show what the hub would do if these files were applied. Changes nothing.

    With --clusters it works offline, from files such as the output of `kubectl get clusters -o yaml`.
    """
    from federation.authoring.plan import make_plan
    from federation.authoring.text import lines_of

    if clusters and (kubeconfig or context):
        raise click.UsageError("--clusters plans offline; give either it or --kubeconfig and --context")
    if clusters:
        draft = _read(Draft(namespace or "default"), sources, recursive)
        with closing(_hub_in_files(draft, clusters, recursive, namespace)) as hub:
            if unknown := [name for name, each in hub.clusters.items() if not each.status.resource_summary]:
                hub.notes.append(f"any workload is taken to fit in {', '.join(unknown)}, for lack of a resourceSummary")
            if len(unknown) < len(hub.clusters):
                hub.notes.append("room is judged from totals, without single nodes, node labels or quotas")
            result = make_plan(draft, hub)
    else:
        result = _plan_live(sources, recursive, namespace, kubeconfig, context)
    if output:
        print_data(result, output)
    elif not any(each["severity"] == "error" for each in result["findings"]):
        click.echo("\n".join(click.style(printable(text), fg=colour) for text, colour in lines_of(result)))
    _report(result["findings"], strict)


def _plan_live(
    sources: Sequence[str], recursive: bool, namespace: str | None, kubeconfig: str | None, context: str | None
) -> Obj:
    from federation.authoring.live import discover, plan_on_hub
    from federation.cli.connection import with_hub
    from federation.kube.client import Client

    async def ask(hub: Client) -> Obj:
        discovery = await discover(hub)
        draft = Draft(namespace or (await hub.credentials.access()).namespace, discovery.preferred)
        return await plan_on_hub(_read(draft, sources, recursive), hub, discovery, thorough=True)

    return with_hub(ask, kubeconfig, context)


def _read(draft: Draft, sources: Sequence[str], recursive: bool) -> Draft:
    if not draft.read(sources, recursive).entries and not draft.findings:
        raise FederationError(f"there is no object in {', '.join(sources)}")
    return draft


def _hub_in_files(draft: Draft, sources: Sequence[str], recursive: bool, namespace: str | None) -> Snapshot:
    """Faults in these files join the draft's."""
    hub, found = Snapshot(), Draft(namespace or "default", sketches=True).read(sources, recursive)
    draft.findings += found.findings
    for entry in found.entries.values():
        hub.put(entry.obj)
    if sources and not hub.clusters and not found.faulty:
        raise FederationError(f"there is no Cluster in {', '.join(sources)}")
    return hub


def _report(findings: Sequence[Obj], strict: bool) -> None:
    for each in findings:
        click.secho(printable(str(Finding(**each))), err=True, fg="red" if each["severity"] == "error" else "yellow")
    errors = sum(each["severity"] == "error" for each in findings)
    if errors or (strict and findings):
        raise FederationError(f"{counted(errors, 'error')}, {counted(len(findings) - errors, 'warning')}")
