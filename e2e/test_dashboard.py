"""The dashboard in a browser, over a real hub."""

import aiohttp
import pytest
import yaml
from selenium.webdriver import Keys

from e2e import workloads
from e2e.accounts import account
from e2e.browser import headless
from e2e.placing import placed, shares, waits
from e2e.support import create, end_pod, eventually, pods, policy, spark_application
from e2e.workloads import bound, deployment, manifest, override
from federation.api import marks
from federation.api.resources import BINDING, KUBEFLOW_APPLICATION, POD
from federation.sandbox.fleet import Controller, together

NAMES = "tbody a.name"
MARKUP = '<img id="injected" src="/static/icon.svg" onload="window.injected = 1"><b>bold</b>'


@pytest.fixture(scope="module")
async def guarded(fleet):
    """A second dashboard, which asks for tokens. The sandbox's own is started beside it."""
    second = Controller(fleet.folder, "guarded-dashboard", fleet.hub, "dashboard", "--require-token")
    await together(fleet.dashboard.start(), second.start())
    yield second
    await together(fleet.dashboard.stop(), second.stop())
    assert "Traceback" not in fleet.dashboard.log.read_text() + second.log.read_text()


@pytest.fixture(scope="module")
def url(fleet, guarded):
    return fleet.dashboard.url


@pytest.fixture(scope="module")
async def page():
    async with headless() as page:
        yield page


async def test_the_page_follows_a_workload_without_a_reload(page, url, hub, member1, namespace):
    await page.open(f"{url}/workloads?namespace={namespace}")
    await page.shows("main", "No workload matches")
    await page.script("window.sameDocument = true")
    app = spark_application(namespace, run_seconds="forever")
    await create(hub, policy(app, "member1"), app)
    await page.shows("tbody .badge", "Running")
    await page.shows("tbody .chip", "member1")

    await page.type(NAMES, Keys.ENTER)
    await page.shows("main", "does not match clusterAffinity")
    await end_pod(member1, *await eventually(lambda: pods(member1, namespace, "driver", "Running")))
    await page.shows("h1 + .badge", "Succeeded")
    assert await page.script("return window.sameDocument")

    await page.open(await page.script("return location.href"))
    await page.click("dd a")
    await page.shows("main", "a full copy in each of member1")
    await page.lists(NAMES, ["app"])


async def test_filters_and_order_live_in_the_address(page, url, hub, namespace):
    alpha, beta = deployment(namespace, "alpha"), deployment(namespace, "beta")
    huge = spark_application(namespace, "huge", executor={"cores": 80})
    await create(hub, policy(alpha, "member1"), policy(beta, "member2"), policy(huge), alpha, beta, huge)
    await page.open(f"{url}/workloads?namespace={namespace}&sort=name")
    await page.lists(NAMES, ["alpha", "beta", "huge"])
    await page.click("th a")
    await page.lists(NAMES, ["huge", "beta", "alpha"])

    await page.press("/", "deploy")
    await page.lists(NAMES, ["beta", "alpha"])
    await workloads.delete(hub, beta)
    await page.lists(NAMES, ["alpha"])
    await page.press("ment")  # The update has left the cursor where it was.
    assert await page.script("return new URLSearchParams(location.search).get('search')") == "deployment"

    await page.open(f"{url}/workloads?namespace={namespace}")
    await page.shows("option", "NoClusterFit")
    await page.type("[name=state]", "NoC")
    await page.lists(NAMES, ["huge"])
    await page.open(await page.script("return location.href"))
    await page.lists(NAMES, ["huge"])
    await page.click(NAMES)
    await page.shows("#why", await waits(hub, huge, "NoClusterFit"))


async def test_markup_in_a_status_stays_text(page, url, hub, member1, namespace):
    app = spark_application(namespace, run_seconds="forever")
    await create(hub, policy(app, "member1"), app)
    [driver] = await eventually(lambda: pods(member1, namespace, "driver", "Running"))
    ended = {"ready": False, "state": {"terminated": {"exitCode": 1, "reason": MARKUP}}}
    status = {"phase": "Failed", "containerStatuses": [driver["status"]["containerStatuses"][0] | ended]}
    await member1.patch(POD, namespace, "app-driver", {"status": status}, "status")

    for path in (f"/workloads?namespace={namespace}", f"/workloads/{KUBEFLOW_APPLICATION.kind}/{namespace}/app"):
        await page.open(url + path)
        await page.shows("main p", MARKUP)
        assert await page.script("return [window.injected, document.querySelector('main img, main b')]") == [None] * 2


async def test_an_event_is_shown_as_text(page, url, hub, namespace):
    app = spark_application(namespace, annotations={marks.SPLIT: "<b>bold</b>"})
    await create(hub, policy(app), app)
    await page.open(f"{url}/workloads/{KUBEFLOW_APPLICATION.kind}/{namespace}/app")
    await page.shows("[data-key=Events] td", "<b>bold</b>")


async def test_the_preview_shows_a_plan_and_changes_nothing(page, url, hub, namespace):
    web = deployment(namespace)
    await create(hub, policy(web, "member1"), web)
    await placed(hub, web)
    edited = yaml.safe_dump(policy(web, "member2"), default_flow_style=True, width=1000)

    await page.open(f"{url}/preview")
    await page.type("textarea", edited.replace("placement", "placemnt"))
    await page.click("button.primary")
    await page.shows("#plan .bad", "placemnt")
    await page.retype("textarea", edited)
    await page.type("textarea", Keys.CONTROL, Keys.ENTER)
    await page.shows("#plan .badge", "move")
    assert (await page.texts("#plan .shares dt"))[0] == "✓member2"
    assert shares(await bound(hub, web)) == {"member1": 1}


async def test_a_secrets_data_is_in_no_reply(url, hub, namespace):
    secret = manifest("v1", "Secret", namespace, "key", data={"password": "aHVudGVyMg=="})
    secret["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": "aHVudGVyMg=="}
    await create(hub, policy(secret), secret)
    await placed(hub, secret)
    moved = override(secret, plaintext=[{"path": "/data/password", "operator": "remove"}])
    async with aiohttp.ClientSession(url) as http:
        path = f"/api/workloads/Secret/{namespace}/key"
        replies = [await eventually(lambda: http.get(path), lambda reply: reply.ok), await http.get("/api/workloads")]
        replies.append(await http.post("/api/preview", json={"apiVersion": "v1", "kind": "List", "items": [moved]}))
        texts = [await reply.text() for reply in replies]
    assert all('"key"' in text for text in texts)
    assert not any("aHVudGVyMg" in text or "hunter2" in text for text in texts)


async def test_a_token_shows_only_what_its_user_may_list(page, fleet, guarded, hub, namespace):
    await fleet.hub.create_namespace(other := f"{namespace}-other")
    mine, theirs = deployment(namespace, "mine"), deployment(other, "theirs")
    await create(hub, policy(mine, "absent"), policy(theirs, "absent"), mine, theirs)
    user = await account(fleet, namespace, BINDING)

    async def read(path, token=user.token):
        async with aiohttp.request("GET", guarded.url + path, headers={"Authorization": f"Bearer {token}"}) as reply:
            return reply.status, await reply.text()

    await eventually(
        lambda: read(f"/api/workloads/Deployment.apps/{other}/theirs", fleet.hub.token), lambda r: r[0] == 200
    )
    assert (await read(f"/api/workloads/Deployment.apps/{other}/theirs"))[0] == 404
    assert (await read("/api/clusters"))[0] == 403
    for path in ("/api/workloads", "/api/summary", "/api/policies"):
        status, text = await read(path)
        assert (status, other in text) == (200, False)

    await page.open(f"{guarded.url}/workloads")
    await page.type("[name=token]", "wrong", Keys.ENTER)
    await page.shows("main", "does not accept this token")
    await page.retype("[name=token]", user.token, Keys.ENTER)
    await page.lists(NAMES, ["mine"])
    await page.click("header nav a")
    await page.shows("main", "You may not list clusters")
    await workloads.delete(hub, theirs)


async def test_the_page_says_when_it_is_stale_and_recovers(page, url, fleet):
    await page.open(url)
    await page.shows(".member", "member2")
    await page.shows("#pulse", "Live")
    await fleet.dashboard.kill()
    await page.shows("#stale", "cannot be reached")
    await page.shows(".member", "member2")
    await fleet.dashboard.start()
    await page.lists("#stale", [""])
