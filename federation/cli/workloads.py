"""`federation logs`, `federation suspend` and `federation resume`."""

import sys
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import click

from federation.api.errors import FederationError
from federation.api.objects import Obj, Ref
from federation.api.resources import Resource
from federation.cli.options import output_option
from federation.cli.output import print_data
from federation.cli.targets import Hub, complete_targets, hub_options, on_hub, target_of, targets_of
from federation.cli.terminal import printable
from federation.interpret.interpreter import Interpreter, Lifecycle
from federation.interpret.registry import Interpreters
from federation.kube.access import Kubeconfig
from federation.overview.logs import Logs
from federation.overview.lookup import find_object, find_workload, short_name


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="KIND/NAME", shell_complete=complete_targets)
@hub_options
@click.option("-f", "--follow", is_flag=True, help="Go on until the pods end.")
@click.option("--tail", type=int, default=-1, metavar="N", help="Only each pod's last N lines.")
@click.option("--member", default="", metavar="NAME", help="Only this member's pods.")
@click.option("--component", default="", metavar="NAME", help="Such as executor. By default the first: the driver.")
@click.option("--pod", default="", metavar="NAME", help="Only this pod.")
@click.option("-c", "--container", default="", metavar="NAME", help="Instead of the pod's first container.")
@click.option("--raw", is_flag=True, help="Pass control characters through, instead of spelling them out.")
@click.option("--member-kubeconfig", metavar="FILE", help="Your own kubeconfig for the member.")
@click.option("--member-context", metavar="NAME", help="Your own context for the member.")
def logs(
    words: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    raw: bool,
    member_kubeconfig: str | None,
    member_context: str | None,
    **wishes: Any,
) -> None:
    """Print a workload's logs, from whichever members run it."""
    target = target_of(words)
    own = Kubeconfig(member_kubeconfig or kubeconfig, member_context) if member_kubeconfig or member_context else None

    def write(source: str, line: bytes) -> None:
        if not raw:
            line = printable(line.removesuffix(b"\r").decode(errors="backslashreplace"), keep="\t").encode()
        sys.stdout.buffer.write((f"[{source}] ".encode() if source else b"") + line + b"\n")
        if wishes["follow"]:
            sys.stdout.buffer.flush()

    async def work(hub: Hub) -> None:
        resource, obj = await find_object(hub.client, hub.kinds, hub.namespace, target)
        if (workload := await find_workload(hub.client, obj)) is None:
            raise FederationError(f"{Ref.of(obj)} is not propagated; `federation explain` says why")
        try:
            await Logs(hub.client, workload, _interpreter(resource), own, **wishes).read(write)
        finally:
            sys.stdout.buffer.flush()

    on_hub(work, kubeconfig, context, namespace)


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="KIND/NAME...", shell_complete=complete_targets)
@hub_options
@output_option
def suspend(words: tuple[str, ...], output: str | None, **connection: Any) -> None:
    """Stop a workload's pods in every member. A Spark application starts from the beginning when it is resumed."""
    _set_suspended(words, True, output, connection)


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="KIND/NAME...", shell_complete=complete_targets)
@hub_options
@output_option
def resume(words: tuple[str, ...], output: str | None, **connection: Any) -> None:
    """Let a suspended workload run again, as soon as there is room."""
    _set_suspended(words, False, output, connection)


def _set_suspended(words: Sequence[str], suspended: bool, output: str | None, connection: Obj) -> None:
    targets, done = targets_of(words), list[tuple[Ref, str]]()
    verb = "suspended" if suspended else "resumed"

    async def work(hub: Hub) -> None:
        # Everything is found and checked before anything is changed.
        steps = [await _prepare(hub, target, suspended) for target in targets]
        for resource, ref, patch, result in steps:
            if patch:
                await hub.client.patch(resource, *ref.key, patch)
            done.append((ref, result or verb))

    try:
        on_hub(work, **connection)
    finally:  # Only now, since printing ends the command if nothing reads the output.
        if done and output:
            items = [{"type": str(r.kind), "namespace": r.namespace, "name": r.name, "result": how} for r, how in done]
            print_data({"items": items}, output)
        elif done:
            click.echo("\n".join(printable(f"{short_name(ref)} {how}") for ref, how in done))


async def _prepare(hub: Hub, target: str, suspended: bool) -> tuple[Resource, Ref, Obj | None, str]:
    """The patch to send, or else why none is needed."""
    resource, found = await find_object(hub.client, hub.kinds, hub.namespace, target)
    ref, interpreter = Ref.of(found), _interpreter(resource)
    if (patch := interpreter.suspension_patch(suspended)) is None:
        raise FederationError(f"{ref} cannot be suspended or resumed: {ref.kind} has no field for that")
    obj = await hub.client.get(resource, *ref.key)
    if interpreter.lifecycle is Lifecycle.BATCH and interpreter.outcome(obj):
        return resource, ref, None, "has already ended"
    if interpreter.suspended(obj) == suspended:
        return resource, ref, None, "is already suspended" if suspended else "is not suspended"
    return resource, ref, patch | {"metadata": {"uid": obj["metadata"]["uid"]}}, ""


def _interpreter(resource: Resource) -> Interpreter:
    with closing(Interpreters()) as interpreters:
        return interpreters[resource.kind]
