"""Keeping slow scripts from the hub's time. The hub does nothing else while it waits for a script."""

from collections.abc import Hashable
from dataclasses import dataclass

FREE = 0.002
"""The CPU seconds of a call that are not counted. An ordinary script takes a fraction of them."""
BURST = 0.2
SHARE = 0.1
"""Beyond a burst, one script gets this share of the time."""
_SPACING, _LONGEST_WAIT = 0.1, 60.0


class Resting(Exception):
    """A script has had its share for now. That is no fault of the workload's, so this is no FederationError.

    Answers are remembered, so work that is begun again after `seconds` gets further each time.
    """

    def __init__(self, seconds: float) -> None:
        super().__init__(f"a slow script rests for {seconds:.1f} s")
        self.seconds = seconds


@dataclass(slots=True)
class _Debt:
    repaid_at: float
    refused: int = 0


class Ration:
    def __init__(self) -> None:
        self._debts: dict[Hashable, _Debt] = {}

    def admit(self, script: Hashable, now: float) -> None:
        debt = self._debts.get(script)
        if debt and (rest := debt.repaid_at - BURST / SHARE - now) > 0:
            if not debt.refused:
                import structlog  # Only the hub rations, and offline commands start sooner without it.

                structlog.get_logger().warning("a slow script's workloads must wait", script=str(script))
            # Callers come back one by one, since turning a thousand away together would be a stall too.
            debt.refused += 1
            raise Resting(min(rest + (debt.refused - 1) * _SPACING, _LONGEST_WAIT))

    def charge(self, script: Hashable, seconds: float, now: float) -> None:
        if seconds > FREE:
            self._debts = {debtor: debt for debtor, debt in self._debts.items() if debt.repaid_at > now}
            self._debts[script] = _Debt(self._debts.get(script, _Debt(now)).repaid_at + (seconds - FREE) / SHARE)
