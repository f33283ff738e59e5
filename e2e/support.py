"""Helpers for tests that run on a sandbox. e2e/conftest.py shows how they are used."""

import asyncio
import inspect
import os
import pprint
import subprocess
import time
from contextlib import suppress

import pytest
import yaml

from federation.api import resources
from federation.api.errors import FederationError
from federation.api.objects import dig, key_of
from federation.api.resources import KUBEFLOW_APPLICATION, POD, POLICY
from federation.sandbox import tools
from federation.sandbox.fleet import FEDERATION
from federation.sandbox.kubelet.pretend import EXIT_CODE, RUN_SECONDS, SIMULATE

watched = []
"""The sandboxes whose controllers' logs a timeout shows."""

_RESOURCES = {
    (each.api_version, each.kind_name): each
    for each in vars(resources).values()
    if isinstance(each, resources.Resource)
}


async def eventually(probe, condition=bool, timeout=30):
    """Call `probe`, plain or async, until `condition` holds for its value, and return that value.

    A failed assertion, a missing key or a failed request in either counts as "not yet".
    """
    __tracebackhide__ = True
    deadline, pause = time.monotonic() + timeout, 0.02
    while True:
        value = problem = None
        try:
            value = probe()
            if inspect.isawaitable(value):
                value = await value
            if condition(value):
                return value
        except (AssertionError, LookupError, FederationError) as error:
            problem = error
        if time.monotonic() > deadline:
            with suppress(KeyError, TypeError):
                del value["metadata"]["managedFields"]
            last = f"Last value: {pprint.pformat(value, width=120)}" + (f"\nLast error: {problem!r}" if problem else "")
            pytest.fail(f"Still not so after {timeout} s.\n{last}\n{await _bindings()}\n{_logs()}")
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, 0.25)


async def _bindings():
    """The newest bindings, which are most likely the failing test's."""
    found = []
    for sandbox in watched:
        with suppress(FederationError):
            found += await sandbox.hub.client.list(resources.BINDING)
    newest = sorted(found, key=lambda binding: int(binding["metadata"]["resourceVersion"]))[-2:]
    return "\n".join(f"--- binding {key_of(each)}\n{each['spec']}\n{each.get('status')}" for each in newest)


def _logs():
    processes = [process for sandbox in watched for process in (*sandbox.controllers, sandbox.kubelet)]
    return "\n".join(f"--- {process.log}\n{tail}" for process in processes if (tail := process.tail()))


def tracebacks(sandbox):
    """The lines around each traceback that a controller or the kubelet stand-in logged."""
    found = []
    for process in (*sandbox.controllers, sandbox.kubelet):
        text = process.log.read_text(errors="replace") if process.log.exists() else ""
        if (start := text.find("Traceback (most recent call last)")) >= 0:
            excerpt = text[text.rfind("\n", 0, start) + 1 :][:6000]
            found.append(f"--- {process.log}\n" + excerpt.replace("\\n", "\n"))
    return found


def pretending(run_seconds=None, exit_code=None):
    """Pod annotations that steer the kubelet stand-in. `run_seconds` is a number or "forever"."""
    given = {SIMULATE: "true", RUN_SECONDS: run_seconds, EXIT_CODE: exit_code}
    return {name: str(value) for name, value in given.items() if value is not None}


def spark_application(namespace, name="app", *, executors=1, run_seconds=0.2, exit_code=0, annotations=None, **spec):
    """A small simulated Kubeflow application. Other keywords go into its spec; `driver` and `executor` are merged."""
    size = {"cores": 1, "memory": "512m"}
    driver = size | {"serviceAccount": "spark", "annotations": pretending(run_seconds, exit_code)}
    return {
        "apiVersion": KUBEFLOW_APPLICATION.api_version,
        "kind": "SparkApplication",
        "metadata": {"namespace": namespace, "name": name, "annotations": annotations or {}},
        "spec": {
            "type": "Scala",
            "mode": "cluster",
            "image": "spark:4.0.0",
            "sparkVersion": "4.0.0",
            "mainClass": "org.example.Main",
            "mainApplicationFile": "local:///opt/app/main.jar",
            **spec,
            "driver": driver | spec.get("driver", {}),
            "executor": size | {"instances": executors} | spec.get("executor", {}),
        },
    }


def policy(workload, *members, placement=None, **spec):
    """A PropagationPolicy for one workload, to these members or to all. Other keywords go into its spec."""
    namespace, name = key_of(workload)
    affinity = {"clusterAffinity": {"clusterNames": list(members)}} if members else {}
    return {
        "apiVersion": POLICY.api_version,
        "kind": POLICY.kind_name,
        "metadata": {"namespace": namespace, "name": f"{name}-{workload['kind'].lower()}"},
        "spec": {
            "resourceSelectors": [{"apiVersion": workload["apiVersion"], "kind": workload["kind"], "name": name}],
            "placement": affinity | (placement or {}),
            **spec,
        },
    }


def resource_of(obj):
    """Of a kind that federation.api.resources lacks, the plural is guessed."""
    api_version, kind = obj["apiVersion"], obj["kind"]
    plural = kind.lower().replace("policy", "policie") + "s"
    guessed = resources.Resource(api_version, kind, plural, "namespace" in obj["metadata"])
    return _RESOURCES.get((api_version, kind), guessed)


async def create(client, *objects):
    """Create objects in order. Returns the last as it was stored."""
    return [await client.create(resource_of(obj), obj, fieldValidation="Strict") for obj in objects][-1]


async def find(client, obj):
    """The object of the same kind and name in this cluster, or None."""
    return await client.find(resource_of(obj), *key_of(obj))


async def reaches(client, application, state, timeout=30):
    """Wait until a Kubeflow application is in this state, and return it."""
    __tracebackhide__ = True

    def there(found):
        return dig(found, "status", "applicationState", "state") == state

    return await eventually(lambda: find(client, application), there, timeout)


async def pods(client, namespace, role=None, phase=None):
    """A namespace's pods, or those with this `spark-role` and in this phase."""
    selectors = {"labelSelector": role and f"spark-role={role}", "fieldSelector": phase and f"status.phase={phase}"}
    return await client.list(POD, namespace, **{name: value for name, value in selectors.items() if value})


async def end_pod(client, pod, exit_code=0):
    """End a pretended pod now, with this exit code."""
    await client.patch(POD, *key_of(pod), {"metadata": {"annotations": pretending(0, exit_code)}})


async def run(*command, stdin=None, check=True, env=None):
    """Run a program and capture its text. `stdin` is text, or a list of objects to send as YAML."""
    __tracebackhide__ = True
    text = stdin if isinstance(stdin, str) else yaml.safe_dump_all(stdin or [])
    options = {"input": text, "text": True, "capture_output": True, "env": os.environ | (env or {}), "timeout": 200}
    done = await asyncio.to_thread(subprocess.run, [str(word) for word in command], **options)
    if check and done.returncode:
        pytest.fail(f"{' '.join(done.args)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


async def kubectl(plane, *arguments, **options):
    program = await tools.fetch(*tools.KUBERNETES) / "kubectl"
    cache = plane.kubeconfig.with_name("pods") / "kubectl"
    return await run(program, f"--kubeconfig={plane.kubeconfig}", f"--cache-dir={cache}", *arguments, **options)


async def federation(*arguments, plane=None, **options):
    """Run this project's command, against `plane` if there is one."""
    return await run(*FEDERATION, *arguments, *([f"--kubeconfig={plane.kubeconfig}"] if plane else []), **options)
