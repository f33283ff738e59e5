"""The fault suite's short run: one fault of every sort. `make chaos` is the long one."""

from e2e.chaos.trial import Trial


async def test_faults_run_nothing_twice_lose_no_result_and_leave_no_orphan(fleet, namespace):
    report = await Trial(fleet, namespace, seed=1).run(200, faults=12)
    assert (report.double_runs, report.lost_results, report.orphans) == ([], [], [])
    assert (report.applications >= 200, report.faults.total(), report.moved > 0) == (True, 12, True)
