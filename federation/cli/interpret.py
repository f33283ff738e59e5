"""`federation interpret`: what the hub makes of an object, offline."""

from contextlib import closing

import click

from federation.api.customization import Customization
from federation.api.errors import FederationError, Invalid
from federation.api.manifests import Manifest, find_files, read_file, read_manifests
from federation.api.objects import Kind, Obj
from federation.api.resources import CUSTOMIZATION, POLICY
from federation.cli.options import output_option
from federation.cli.output import print_data
from federation.interpret.interpreter import InterpreterError
from federation.interpret.lua.runner import Runner
from federation.interpret.lua.scripts import Operation, scripts_of
from federation.interpret.operations import Inputs, perform
from federation.interpret.registry import Interpreters

_OPERATIONS = {operation.title: operation for operation in Operation}


@click.command()
@click.option(
    "--operation",
    type=click.Choice(list(_OPERATIONS), case_sensitive=False),
    metavar="NAME",
    help=f"One of {', '.join(_OPERATIONS)}.",
)
@click.option("-f", "--filename", "sources", multiple=True, metavar="FILE", help="ResourceInterpreterCustomizations.")
@click.option("-R", "--recursive", is_flag=True, help="Also read the subfolders of a folder given to -f.")
@click.option("--check", is_flag=True, help="Only check that each script loads and defines its function.")
@click.option("--observed-file", metavar="FILE", help="The object as a member has it.")
@click.option("--desired-file", metavar="FILE", help="The object as the hub has it. Only retain needs both.")
@click.option("--status-file", metavar="FILE", help="For aggregateStatus: items of a binding's aggregatedStatus.")
@click.option("--desired-replica", type=click.IntRange(0, 2**31 - 1), metavar="N", help="For reviseReplica.")
@output_option
def interpret(
    operation: str | None,
    sources: tuple[str, ...],
    recursive: bool,
    check: bool,
    observed_file: str | None,
    desired_file: str | None,
    status_file: str | None,
    desired_replica: int | None,
    output: str | None,
) -> None:
    """Run an interpreter operation on files, with no cluster.

    A script in -f does the operation if there is one for the object's kind, and the kind's plug-in otherwise.
    Any FILE may be - for standard input.
    """
    if check == bool(operation):
        raise click.UsageError("give either --operation or --check")
    customizations = _customizations(sources, recursive) if sources else []
    if operation is None:
        _check(customizations, output)
        return

    chosen = _OPERATIONS[operation]
    objects = [_one_object(file) for file in (desired_file, observed_file) if file]
    if chosen is Operation.RETAIN and len(objects) != 2:
        raise click.UsageError("retain needs both --desired-file and --observed-file")
    if chosen is not Operation.RETAIN and len(objects) != 1:
        raise click.UsageError(f"{operation} needs one object, as either --observed-file or --desired-file")
    if chosen is Operation.REVISE and desired_replica is None:
        raise click.UsageError("reviseReplica needs --desired-replica")
    subject, items = objects[0], _status_items(status_file) if status_file else None
    inputs = Inputs(subject.obj, objects[-1].obj, desired_replica or 0, items)
    target = subject.obj["apiVersion"], subject.obj["kind"]
    if customizations and all(
        (each.spec.target.api_version, each.spec.target.kind) != target for each in customizations
    ):
        raise subject.error("", f"no customization in {', '.join(sources)} targets {' '.join(target)}")

    with closing(Interpreters()) as interpreters:
        for index, customization in enumerate(customizations):
            interpreters.customize(str(index), customization)
        try:
            results = perform(chosen, inputs, interpreters)
        except Invalid as error:
            raise subject.error(error.field, error.cause) from None
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            # Plug-ins count on the API server's validation, which a file has not had.
            cause = f"{error} is missing" if isinstance(error, KeyError) else f"a field has the wrong type ({error})"
            raise subject.error("", f"not a valid {subject.obj['kind']}: {cause}") from None
    print_data(results, output)


def _customizations(sources: tuple[str, ...], recursive: bool) -> list[Customization]:
    found = []
    for manifest in read_manifests(sources, recursive):
        if Kind.of(manifest.obj) != CUSTOMIZATION.kind:
            raise manifest.error("kind", f"-f takes a {CUSTOMIZATION.kind_name}; give a workload as --observed-file")
        try:
            found.append(Customization.parse(manifest.obj))
        except Invalid as error:
            raise manifest.error(error.field, error.cause) from None
    if not found:
        raise FederationError(f"{', '.join(sources)}: there is no {CUSTOMIZATION.kind_name}")
    return found


def _one_object(source: str) -> Manifest:
    """A workload often shares its file with its policies."""
    manifests = [each for each in read_manifests([source]) if Kind.of(each.obj).group != POLICY.kind.group]
    if len(manifests) != 1:
        raise FederationError(f"{source}: expected one object, but found {len(manifests)}")
    manifests[0].obj.setdefault("metadata", {})
    return manifests[0]


def _status_items(source: str) -> list[Obj]:
    """Each document is an item, or a list of them."""
    items = []
    for document in (each for file in find_files([source]) for each in read_file(file)):
        for item in document.obj if isinstance(document.obj, list) else [document.obj]:
            if not isinstance(item, dict) or not {"clusterName", "status"} & item.keys() or "kind" in item:
                raise document.error("", "expected items with clusterName, status, applied and health")
            items.append({key: value for key, value in item.items() if value is not None})
    return items


def _check(customizations: list[Customization], output: str | None) -> None:
    if not customizations:
        raise click.UsageError("--check needs -f")
    reports: list[Obj] = []
    with closing(Runner()) as runner:
        for customization in customizations:
            rules = dict.fromkeys(_OPERATIONS, "UNSET")
            for operation, script in scripts_of(customization):
                try:
                    runner.call(script, None)
                    rules[operation.title] = "PASS"
                except InterpreterError as error:
                    rules[operation.title] = f"ERROR: {error}"
            reports.append({"name": customization.name, "target": customization.spec.target.dump(), "rules": rules})
    if output:
        print_data({"customizations": reports}, output)
    for report in () if output else reports:
        click.echo(f"{report['name']} ({report['target']['apiVersion']} {report['target']['kind']})")
        for title, verdict in report["rules"].items():
            click.echo(f"  {title + ':':21}{verdict}")
    verdicts = (verdict for report in reports for verdict in report["rules"].values())
    if failures := [verdict.removeprefix("ERROR: ") for verdict in verdicts if verdict.startswith("ERROR")]:
        raise FederationError("\n".join(failures))
