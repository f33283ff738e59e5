"""Users of the hub who have few rights."""

from pathlib import Path
from typing import NamedTuple

from e2e.support import eventually
from federation.api.resources import ROLE, ROLE_BINDING, SERVICE_ACCOUNT
from federation.sandbox.planes import connect


class Account(NamedTuple):
    token: str
    kubeconfig: Path


async def account(fleet, namespace, *readable):
    """One that may read these resources in its own namespace, and nothing else."""
    plane, hub, metadata = fleet.hub, fleet.hub.client, {"namespace": namespace, "name": "reader"}
    verbs = ["get", "list", "watch"]
    rules = [{"apiGroups": [each.kind.group], "resources": [each.plural], "verbs": verbs} for each in readable]
    grant = {"roleRef": {"kind": "Role", "name": "reader"}, "subjects": [{"kind": "ServiceAccount", **metadata}]}
    for resource, body in ((SERVICE_ACCOUNT, {}), (ROLE, {"rules": rules}), (ROLE_BINDING, grant)):
        await hub.create(resource, {"metadata": metadata, **body})
    token = (await hub.request("POST", SERVICE_ACCOUNT.path(namespace, "reader", "token"), {}))["status"]["token"]
    async with connect("hub", plane.server, plane.authority, token) as client:
        await eventually(lambda: client.request("GET", readable[0].path(namespace)))
    kubeconfig = fleet.folder / "pki" / f"{namespace}.kubeconfig"
    kubeconfig.write_text(plane.kubeconfig.read_text().replace(plane.token, token))
    return Account(token, kubeconfig)
