import pytest

from federation.api.objects import seconds_of
from federation.spark.kubeflow.schedule import plan, timetable
from tests.spark.builders import scheduled

DUE = "2026-03-29T03:00:00Z"


def run(name, state="RUNNING"):
    return {"metadata": {"name": name}, "status": {"applicationState": {"state": state}}}


def when_due(runs=(), late=0, **spec):
    return plan(scheduled(**spec) | {"status": {"nextRun": DUE}}, runs, seconds_of(DUE) + late)


@pytest.mark.parametrize(
    ("spec", "following"),
    [
        ({}, "2026-03-29T03:00:00Z"),
        ({"timeZone": "Europe/Paris"}, "2026-03-29T01:00:00Z"),  # The night on which its clocks go forward.
        ({"schedule": "CRON_TZ=Asia/Tokyo 0 3 * * *"}, "2026-03-28T18:00:00Z"),
        ({"schedule": "@every 1h30m"}, "2026-03-28T13:30:00Z"),
        ({"schedule": "@daily"}, "2026-03-29T00:00:00Z"),
    ],
)
def test_the_next_run(spec, following):
    step = plan(scheduled(**spec), [], seconds_of("2026-03-28T12:00:00Z"))
    assert (step.status["nextRun"], step.start) == (following, None)


@pytest.mark.parametrize(
    "spec",
    [
        {"schedule": "often"},
        {"schedule": "0 0 31 2 *"},
        {"schedule": "R 3 * * *"},
        {"schedule": "@every 999999999h"},
        {"timeZone": "Mars"},
        {"concurrencyPolicy": "Queue"},
    ],
)
def test_a_bad_schedule_names_its_field(spec):
    status = when_due(**spec).status
    assert status["scheduleState"] == "FailedValidation"
    assert status["reason"].startswith(f"spec.{next(iter(spec))}: ")


def test_a_firing_has_one_name_however_late():
    assert when_due().start["metadata"]["name"] == when_due(late=10**6).start["metadata"]["name"]
    assert when_due(suspend=True).start is None


@pytest.mark.parametrize(
    ("policy", "starts", "stops"), [("Allow", True, 0), ("Forbid", False, 0), ("Replace", False, 1)]
)
def test_concurrency(policy, starts, stops):
    step = when_due([run("app-1")], concurrencyPolicy=policy)
    assert (bool(step.start), len(step.stop)) == (starts, stops)
    assert when_due([run("app-1", "FAILED")], concurrencyPolicy=policy).start


def test_history_keeps_the_newest():
    runs = [run(f"app-{n}", "COMPLETED" if n % 2 else "FAILED") for n in range(6)]
    step = when_due(runs, successfulRunHistoryLimit=2)
    assert (step.status["pastSuccessfulRunNames"], step.status["pastFailedRunNames"]) == (["app-5", "app-3"], ["app-4"])
    assert sorted(each["metadata"]["name"] for each in step.remove) == ["app-0", "app-1", "app-2"]


@pytest.mark.parametrize(("schedule", "hours"), [("30 2 * * *", 25), ("30 * * * *", 1)])
def test_a_time_of_day_fires_once_when_clocks_go_back(schedule, hours):
    following = timetable({"schedule": schedule, "timeZone": "Europe/Paris"})
    first = following(seconds_of("2026-10-25T00:00:00Z"))
    assert first == seconds_of("2026-10-25T00:30:00Z")
    assert following(first + 1) - first == hours * 3600
