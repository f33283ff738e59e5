import base64
from datetime import UTC, datetime, timedelta

from federation.member.certificate import renewed

NOW = datetime(2026, 1, 1, tzinfo=UTC)
HOST = "webhook.system.svc"


def test_it_is_renewed_in_time_and_its_predecessor_stays_trusted():
    first = renewed({}, HOST, NOW)
    assert renewed(first, HOST, NOW + timedelta(days=200)) is first
    second = renewed(first, HOST, NOW + timedelta(days=300))
    assert second["tls.key"] != first["tls.key"]
    assert base64.b64decode(second["ca.crt"]) == b"".join(base64.b64decode(each["tls.crt"]) for each in (second, first))


def test_replicas_with_different_hosts_agree_on_one():
    first = renewed({}, HOST, NOW)
    both = renewed(first, "127.0.0.1", NOW)
    assert both != first
    assert renewed(both, HOST, NOW) is renewed(both, "127.0.0.1", NOW) is both


def test_a_damaged_one_is_replaced():
    fresh = renewed({"tls.crt": "bm90IGEgY2VydGlmaWNhdGU="}, HOST, NOW)
    assert renewed(fresh, HOST, NOW) is fresh
