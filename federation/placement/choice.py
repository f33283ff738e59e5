"""One decision: the members that get a workload and the share of each, or the reason why it must wait."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from federation.api import marks
from federation.api.binding import Target
from federation.placement.members import Member, Shortlist
from federation.placement.request import Decision, Share, Sharing, target_of
from federation.placement.room import Lack
from federation.placement.split import Split
from federation.placement.spread import Spread
from federation.placement.trial import Trial

_MEMBERS_NAMED = 8
_LONGEST_REASON = 200


class Choice:
    """Reads the fleet, and changes nothing."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self._request = request = trial.request
        self._spread = Spread(request.placement.spread_constraints)
        self._passed_over: dict[str, str] = {}
        self._summary = ""
        self._hopeless = True
        self.weights: Mapping[str, int] = {}
        """The static weights that a whole workload was placed by."""

    def decide(self) -> Decision:
        request = self._request
        for shortlist in self.trial.fleet.shortlists(request):
            members = self._open_members(shortlist)
            if request.fixed and request.current:
                targets = self._move_parts(shortlist, members)
            else:
                shares = self._share_out(shortlist, members) if members else None
                targets = self._number(shares) if shares else None
            if targets:
                return Decision(targets, shortlist.name, passed_over=self._reasons(targets, members))
            if self._must_stay(members):
                break
        return self._wait()

    def _open_members(self, shortlist: Shortlist) -> list[Member]:
        self._passed_over = shortlist.left_out | self._passed_over
        members, refusal, weights = [], self.trial.refusal, shortlist.weights
        for member in shortlist.members:
            if reason := refusal(member) or (
                "" if weights[member.name] or self._request.sharing is Sharing.COPIES else _UNWEIGHTED
            ):
                self._passed_over[member.name] = reason
            else:
                members.append(member)
        return members

    def _share_out(self, shortlist: Shortlist, members: list[Member]) -> dict[str, Share] | None:
        request, trial = self._request, self.trial
        if request.splits:
            split = Split(trial, shortlist, members)
            shares = split.shares()
            self._summary, self._hopeless = split.summary, self._hopeless and split.hopeless
            return shares
        if self._must_stay(members):
            return None
        self._hopeless = False
        ranked = self._rank(shortlist, members)
        if request.runs_whole:
            if request.placement.spread_constraints and not self._spread.select(ranked, lambda _: True):
                self._summary = self._spread.shortfall(ranked)
                return None
            chosen = next(([member] for member in ranked if trial.fits(member)), [])
        elif selection := self._spread.select(ranked, trial.fits):
            chosen = [] if self._awaits_full_member(members) else selection.members
        else:
            chosen, able = [], [member for member in ranked if trial.fits(member)]
            self._summary = self._spread.shortfall(able) if able else ""
        return {member.name: trial.whole(member.name) for member in chosen}

    def _awaits_full_member(self, members: Sequence[Member]) -> bool:
        """Starting without it would leave that member out for good, as a run's members are fixed once it begins."""
        trial = self.trial
        if not self._request.needs_every_member or any(map(trial.holds, members)):
            return False
        if waits := any(m.name in trial.misfits and trial.misfits[m.name].lack is not Lack.EVER for m in members):
            self._summary = "it is Duplicated, and waits until each of its members has room"
        return waits

    def _must_stay(self, members: Iterable[Member]) -> bool:
        """Whether it has outgrown a member where it runs. It then waits there: a move would stop it for nothing.

        A batch workload's edit is a new run anyway, so that one leaves a member which could never hold it.
        """
        trial, request = self.trial, self._request
        if not trial.current or request.splits or request.fixed:
            return False
        outgrown = [trial.misfits[m.name] for m in members if trial.holds(m) and not trial.fits(m)]
        if stays := any(request.endless or misfit.lack is not Lack.EVER for misfit in outgrown):
            self._summary, self._hopeless = "it has grown, and keeps its previous spec until there is room", False
        return stays

    def _rank(self, shortlist: Shortlist, members: list[Member]) -> list[Member]:
        request, trial, tiers = self._request, self.trial, shortlist.tiers
        current, merit = trial.current, trial.roominess
        if request.runs_whole and request.placement.static_weights:
            weights = self.weights = {member.name: shortlist.weights[member.name] for member in members}
            credits_ = trial.fleet.credits(repr(weights))
            return sorted(members, key=lambda m: (m.name not in current, -credits_.get(m.name, 0) - weights[m.name]))
        if not request.runs_whole and not request.fixed and not request.placement.spread_constraints:
            return members
        return sorted(members, key=lambda m: (m.name not in current, tiers[m.name], merit(m), m.turn))

    def _move_parts(self, shortlist: Shortlist, members: list[Member]) -> list[Target] | None:
        """Keep a run's layout. Only a part in a barred member moves, to a member that has no other part."""
        request, trial, known = self._request, self.trial, self.trial.fleet.members
        self._hopeless = False
        running = [target for target in request.current if target.name not in request.ended]
        moving = sorted((target for target in running if target.name in request.barred), key=lambda t: t.part)
        targets = [target for target in request.current if target not in moving]
        staying = [known[target.name] for target in running if target not in moving and target.name in known]
        if not all([trial.fits(member, trial.current[member.name]) for member in staying]):  # noqa: C419
            return None
        free = self._rank(shortlist, [member for member in members if member.name not in trial.current])
        for part in moving:
            share = trial.current[part.name] if request.splits else None
            able = (member for member in self._spread.additions(staying, free) if trial.fits(member, share))
            if (member := next(able, None)) is None:
                self._summary = f"no other member can take the part that was in {part.name}"
                self._passed_over |= {target.name: "already has a part of this run" for target in targets}
                return None
            free.remove(member)
            staying.append(member)
            targets.append(target_of(member.name, share or trial.whole(member.name), part.part))
        return sorted(targets, key=lambda target: target.part) if moving else targets

    def _number(self, shares: Mapping[str, Share]) -> list[Target]:
        """Parts count from 0 with no gap. A member keeps its number where that allows."""
        kept = {t.part: t.name for t in self._request.current if t.name in shares and t.part < len(shares)}
        others = iter(sorted(shares.keys() - kept.values()))
        names = [kept.get(part) or next(others) for part in range(len(shares))]
        return [target_of(name, shares[name], part) for part, name in enumerate(names)]

    def _reasons(self, targets: Sequence[Target], members: Sequence[Member] = ()) -> dict[str, str]:
        reasons = self._passed_over | {member.name: "another member was preferred" for member in members}
        reasons |= {name: misfit.text for name, misfit in self.trial.misfits.items()}
        for target in targets:
            reasons.pop(target.name, None)
        return reasons

    def _wait(self) -> Decision:
        misfits, reasons = self.trial.misfits, self._reasons(())
        lacks = {misfit.lack for misfit in misfits.values()} - {Lack.EVER}
        reason = (
            "NoClusterFit" if self._hopeless or not lacks else "Queued" if lacks - {Lack.QUOTA} else "QuotaExceeded"
        )
        # The members that came closest are the ones worth reading about.
        names = sorted(reasons, key=lambda n: (n not in misfits, n in misfits and misfits[n].lack is Lack.EVER, n))
        lines = [self._summary] if self._summary else []
        lines += [f"{name}: {reasons[name][:_LONGEST_REASON]}" for name in names[:_MEMBERS_NAMED]]
        if len(names) > _MEMBERS_NAMED:
            lines.append(f"and {len(names) - _MEMBERS_NAMED} more members")
        message = "; ".join(lines) or "no member has joined"
        return Decision(None, self._request.affinity_name, reason, message, reasons)


_UNWEIGHTED = "has no weight in staticWeightList"


def with_split_hint(decision: Decision, trial: Trial) -> Decision:
    """Tell the owner of a workload that waits as a whole if it would run in parts."""
    request = trial.request
    if not request.runs_whole or request.fixed or not any(each.divisible and each.name for each in request.components):
        return decision
    if decision.reason != "NoClusterFit" and not trial.fleet_has_room():
        return decision
    split = Choice(Trial(trial.fleet, replace(request, sharing=Sharing.SHARDS))).decide()
    if len(split.targets or ()) > 1 or (decision.reason == "NoClusterFit" and split.reason == "Queued"):
        fits = "fits only" if decision.reason == "NoClusterFit" else "need not wait"
        hint = f"it {fits} if split: if its code can run in shards, annotate it {marks.SPLIT}: shards"
        return replace(decision, message=f"{decision.message}; {hint}")
    return decision
