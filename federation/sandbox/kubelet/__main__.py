"""The kubelet stand-in's process. Its one argument is the settings file that the sandbox wrote."""

import asyncio
import ipaddress
import secrets
import ssl
import sys
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import orjson

from federation.api.objects import Obj, annotations_of, labels_of
from federation.kube.service import listening, run_service
from federation.sandbox.kubelet.images import ControlPlaneLauncher, FederationLauncher
from federation.sandbox.kubelet.local import Launcher, run_locally
from federation.sandbox.kubelet.member import Kubelet
from federation.sandbox.kubelet.pod import Runner
from federation.sandbox.kubelet.pretend import SIMULATE, pretend
from federation.sandbox.kubelet.pretend_spark import pretend_driver, pretend_executor
from federation.sandbox.kubelet.spark import SparkLauncher
from federation.sandbox.planes import connect
from federation.spark.application import ROLE_LABEL

_PRETENDERS: dict[str, Runner] = {"driver": pretend_driver, "executor": pretend_executor}


async def main(settings: Obj) -> None:
    sandbox = Path(settings["folder"])
    launchers: list[Launcher] = [FederationLauncher(), ControlPlaneLauncher()]
    launchers += [SparkLauncher(Path(settings["java"]))] if settings["java"] else []

    def runner_for(pod: Obj) -> Runner:
        for launcher in launchers:
            if launcher.containers(pod) and annotations_of(pod).get(SIMULATE) != "true":
                return partial(run_locally, launcher, sandbox)
        return _PRETENDERS.get(labels_of(pod).get(ROLE_LABEL, ""), pretend)

    # Only the API servers, which have certificates from the sandbox's authority, may read logs.
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=settings["authority"])
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_cert_chain(settings["certificate"], settings["key"])
    authority = Path(settings["authority"]).read_text()
    # Each pod has a loopback address of its own, from a block that another sandbox is unlikely to have.
    addresses = ipaddress.IPv4Network(f"127.{4 * (1 + secrets.randbelow(63))}.0.0/14").hosts()

    async with AsyncExitStack() as stack, asyncio.TaskGroup() as tasks:
        for member in settings["members"]:
            client = connect(member["name"], member["server"], authority, member["token"])
            kubelet = Kubelet(await stack.enter_async_context(client), sandbox / "pods", iter(addresses), runner_for)
            await stack.enter_async_context(listening(kubelet.app, "127.0.0.1", member["port"], ssl_context=tls))
            tasks.create_task(kubelet.run())


if __name__ == "__main__":
    run_service(main(orjson.loads(Path(sys.argv[1]).read_bytes())))
