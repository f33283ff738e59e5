"""Dividing a workload's replicas, or its divisible components, among members."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from federation.api.components import Component
from federation.placement.divide import Bidder, Shares, by_room, by_weight, include, rescale
from federation.placement.members import Member, Shortlist
from federation.placement.request import Share, Sharing
from federation.placement.room import PLENTY, Lack, Misfit, room_for
from federation.placement.spread import Spread
from federation.placement.trial import Trial


class Split:
    """Shares are first drawn up by each component's room on its own, which is cheaper to know for every member.

    Only the members that get a share are then asked whether all of it fits together. If one says no, room is counted
    node by node if it was not yet, or else that member's limit is lowered, and the shares are drawn up again.
    """

    def __init__(self, trial: Trial, shortlist: Shortlist, members: Sequence[Member]) -> None:
        self._trial, self._shortlist, self._members = trial, shortlist, members
        request = trial.request
        self._placement, self._spread = request.placement, Spread(request.placement.spread_constraints)
        self._measured = trial.strict or (self._placement.by_room and not request.suspended)
        self._divided = [each for each in request.components if each.divisible or request.sharing is Sharing.REPLICAS]
        self._totals = {each.name: self._total(each, parts=1) for each in self._divided}
        """The fewest pods of each component that it can start with."""
        self._measure(exact=self._placement.by_room and not (trial.strict and self._placement.aggregated))
        self._lowered = False
        self.summary = ""
        """What is lacking, when `shares` finds none."""
        self.hopeless = False

    def shares(self) -> dict[str, Share] | None:
        if not any(self._totals.values()):
            return self._idle()
        for rank in self._rankings():
            while shares := self._draw_up(rank()):
                unfit = [m for m in self._members if m.name in shares and not self._trial.fits(m, shares[m.name])]
                if not unfit:
                    return shares
                if not self._exact:
                    self._measure(exact=True)
                    continue
                for member in unfit:
                    self._lower(member, shares[member.name])
        self._explain()
        return None

    def _measure(self, *, exact: bool) -> None:
        self._exact = exact
        self._limits: dict[Member, dict[str, int]] = {}

    def _most(self, member: Member) -> dict[str, int]:
        """By component, the most pods that a member may get. Division by weight may never ask about most members."""
        if (most := self._limits.get(member)) is None:
            most = self._limits[member] = {name: self._room(member, name) for name in self._totals}
        return most

    def _total(self, component: Component, parts: int) -> int:
        """An elastic component that starts small still gets a pod for each part, as far as its bound allows."""
        if not component.elastic or self._trial.request.sharing is Sharing.REPLICAS:
            return component.replicas
        return max(component.replicas, parts if component.max_replicas is None else min(parts, component.max_replicas))

    def _held(self, member: Member, component: str) -> int:
        trial = self._trial
        stays = member.name in trial.current and (not trial.strict or trial.holds(member))
        return trial.current[member.name].get(component, 0) if stays else 0

    def _room(self, member: Member, component: str) -> int:
        trial = self._trial
        if (size := trial.size(member.name, component)) is None:
            return 0
        present = member.name in trial.current
        if present and trial.closed(member):
            return trial.current[member.name].get(component, 0)
        room = trial.room(member).count(size, exact=self._exact) if self._measured else PLENTY
        return max(room, self._held(member, component)) if present else room

    def _rankings(self) -> Iterator[Callable[[], Iterable[Member]]]:
        """Orders in which to choose members. Under `maxGroups` those that are preferred may be too small together."""
        yield self._by_preference
        limited = any(each.max_groups for each in self._placement.spread_constraints)
        if limited and all(lack <= 0 for lack in self._lacking().values()):
            for first in self._spread.leaders(self._by_size()):
                yield partial(self._by_size, first)

    def _by_preference(self) -> Iterable[Member]:
        tiers, current = self._shortlist.tiers, self._trial.current
        merits = self._sizes() if self._placement.by_room else self._shortlist.weights
        ranked = sorted(self._members, key=lambda m: (m.name not in current, tiers[m.name], -merits[m.name], m.turn))
        return self._able(ranked)

    def _by_size(self, first: Member | None = None) -> list[Member]:
        sizes = self._sizes()
        return sorted(self._able(self._members), key=lambda m: (m is not first, -sizes[m.name], m.turn))

    def _able(self, members: Iterable[Member]) -> Iterator[Member]:
        return (member for member in members if any(self._most(member).values()))

    def _sizes(self) -> dict[str, int]:
        return {member.name: sum(self._most(member).values()) for member in self._members}

    def _lacking(self) -> dict[str, int]:
        return {name: total - sum(self._most(m)[name] for m in self._members) for name, total in self._totals.items()}

    def _draw_up(self, ranked: Iterable[Member]) -> dict[str, Share] | None:
        if (selection := self._spread.select(ranked, lambda _: True)) is None:
            return None
        chosen = selection.members
        counts = {component.name: self._divide(component, chosen) for component in self._divided}
        if any(sum(counts[name].values()) < total for name, total in self._totals.items()):
            return None
        self._reach_min_groups(counts, chosen, selection.core)
        used = {member for each in counts.values() for member, count in each.items() if count}
        return {
            m.name: {**self._trial.whole(m.name), **{component: each[m.name] for component, each in counts.items()}}
            for m in chosen
            if m.name in used
        }

    def _divide(self, component: Component, chosen: list[Member]) -> Shares:
        name, request = component.name, self._trial.request
        tiers, weights = self._shortlist.tiers, self._shortlist.weights
        bidders = [
            Bidder(m.name, self._most(m)[name], self._held(m, name), weights[m.name], tiers[m.name]) for m in chosen
        ]
        if self._placement.by_room:
            return by_room(self._totals[name], bidders, aggregated=self._placement.aggregated)
        total = self._total(component, parts=sum(each.most > 0 for each in bidders))
        if total > component.replicas:
            return by_weight(total, [each._replace(most=min(each.most, 1)) for each in bidders])
        return rescale(total, bidders) if request.same_placement else by_weight(total, bidders)

    def _reach_min_groups(self, counts: dict[str, dict[str, int]], chosen: list[Member], core: int) -> None:
        if core > 1:
            used_first = sorted(chosen, key=lambda m: not any(each[m.name] for each in counts.values()))
            selection = self._spread.select(used_first, lambda _: True)
            needed = selection.members[: selection.core] if selection else []
            component = max(self._totals, key=lambda name: self._totals[name])
            include(counts[component], (m.name for m in needed if self._most(m)[component]))

    def _lower(self, member: Member, share: Share) -> None:
        """Find the first component of which too much was asked, and the most of it that does fit."""
        self._lowered = True
        most, tried = self._most(member), {**share, **dict.fromkeys(self._totals, 0)}
        for name in self._totals:
            counts = range(1, share[name] + 1)
            tried[name] = bisect_left(counts, True, key=lambda n: bool(self._trial.misfit(member, tried | {name: n})))
            if tried[name] < share[name]:
                most[name] = tried[name]
                return

    def _idle(self) -> dict[str, Share] | None:
        """With nothing to share out, the workload stays where it is, or exists in one member."""
        trial, ranked = self._trial, sorted(self._members, key=lambda m: (self._shortlist.tiers[m.name], m.turn))
        kept = [member for member in ranked if member.name in trial.current]
        if trial.request.sharing is Sharing.SHARDS or not kept:
            kept = [member for member in (*kept, *ranked) if trial.fits(member)][:1]
        return {member.name: trial.whole(member.name) for member in kept} or None

    def _explain(self) -> None:
        """Say what each member lacks, and how much more it must have before another try is worth it."""
        trial, members = self._trial, self._members
        lacking = self._lacking()
        name = max(lacking, key=lambda each: lacking[each])
        pods, ceiling = f"{self._totals[name]} {name or 'replica'} pods", 0
        if lacking[name] > 0:
            self.summary = f"the members together have no room for {pods}"
        else:
            self.summary = self._spread.shortfall(self._able(members))
        for member in members:
            size = trial.size(member.name, name)
            if size is None or not self._measured or trial.closed(member):
                trial.misfits[member.name] = Misfit(trial.closed(member) or "has no part to run", Lack.EVER)
                continue
            room, least = trial.room(member), {**dict.fromkeys(self._totals, 0), name: 1}
            needs, total = trial.demand(member.name, least)
            misfit = room.misfit(needs, total) or trial.misfit(member, least)
            if misfit is None:
                misfit = room.until_change(f"has room for only some of the {pods}", Lack.ROOM)
                if lacking[name] > 0 and not self._lowered and member.name not in trial.current:
                    # Unless some member gains its even part of what is lacking, the sum cannot be enough.
                    needed = self._most(member)[name] - (-lacking[name] // len(members))
                    gauge = (room_for, member.ledger, trial.request.ref.namespace, size)
                    misfit = misfit._replace(gauge=gauge, needed=needed)
            trial.misfits[member.name] = misfit
            if misfit.lack is not Lack.EVER:
                ceiling += room.ceiling(size, beside=[each for each in needs if each[0].name not in self._totals])
        self.hopeless = ceiling < self._totals[name]
        if self.hopeless and lacking[name] > 0:
            self.summary = f"the members together cannot hold {pods}"
