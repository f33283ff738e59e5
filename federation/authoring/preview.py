"""A plan for pasted text, with no more than the right to list on the hub."""

import asyncio

from federation.api.objects import Obj
from federation.api.resources import CUSTOMIZATION
from federation.authoring.draft import Draft
from federation.authoring.live import discover, plan_on_hub
from federation.kube.client import Client


async def preview(text: str, client: Client, namespace: str = "default") -> Obj:
    """It reads no Secret's data, contacts no member and writes nothing. Faults in the text are among its findings."""
    discovery = await discover(client)
    draft = Draft(namespace, discovery.preferred)
    await asyncio.to_thread(draft.paste, text)
    for ref, entry in draft.entries.items():
        if ref.kind == CUSTOMIZATION.kind:  # The right to list is no right to run code on the server.
            draft.findings.append(entry.finding("kind", "a preview runs no pasted scripts; use `federation plan`"))
    return await plan_on_hub(draft, client, discovery, thorough=False)
