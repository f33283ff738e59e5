"""Sharing a number of pods among members. Where members tie, the one that is listed first wins."""

from collections.abc import Iterable, Mapping, Sequence
from heapq import heapify, heappop, heappush
from itertools import groupby
from typing import NamedTuple, TypeAlias

Shares: TypeAlias = dict[str, int]


class Bidder(NamedTuple):
    name: str
    most: int
    """What it has room for, its present share included."""
    held: int = 0
    weight: int = 1
    tier: int = 0
    """Overflow order: a tier gets only what the ones before it have no room for."""


def by_weight(total: int, bidders: Sequence[Bidder]) -> Shares:
    """Webster's method: close to the weights, and a larger total takes nothing from anyone.

    What a member has no room for goes to the others. The shares fall short only if all are full.
    """
    shares = dict.fromkeys((each.name for each in bidders), 0)
    left, rest = total, [each for each in bidders if each.weight and each.most]
    while rest:  # Hand out in bulk what is certain, so that the time does not grow with the total.
        weights, certain = sum(each.weight for each in rest), max(0, 2 * left - len(rest) - 1)
        for each in rest:
            shares[each.name] = min(each.most, (certain * each.weight + weights) // (2 * weights))
        if not (full := [each for each in rest if shares[each.name] == each.most]):
            break
        left -= sum(each.most for each in full)
        rest = [each for each in rest if shares[each.name] < each.most]

    def bid(index: int) -> tuple[float, bool, int]:
        share = shares[rest[index].name]
        return (2 * share + 1) / rest[index].weight, share >= rest[index].held, index

    bids = [bid(index) for index in range(len(rest))]
    heapify(bids)
    for _ in range(total - sum(shares.values())):
        if not bids:
            break
        index = heappop(bids)[2]
        shares[rest[index].name] += 1
        if shares[rest[index].name] < rest[index].most:
            heappush(bids, bid(index))
    return shares


def rescale(total: int, bidders: Sequence[Bidder]) -> Shares:
    """As close to the weights as it gets by only adding to what members hold, or only taking from it."""
    held = {each.name: min(each.held, each.most) for each in bidders}
    if total <= sum(held.values()):
        return by_weight(total, [each._replace(most=held[each.name]) for each in bidders])
    kept: Shares = {}
    while True:
        shares = by_weight(total - sum(kept.values()), [each for each in bidders if each.name not in kept])
        if not (losers := {name: held[name] for name, share in shares.items() if share < held[name]}):
            return shares | kept
        kept |= losers


def by_room(total: int, bidders: Sequence[Bidder], *, aggregated: bool) -> Shares:
    """Keep what members hold. Add in proportion to free room or, if aggregated, in as few members as possible."""
    shares = {each.name: min(each.held, each.most) for each in bidders}
    change = total - sum(shares.values())
    growing = change > 0
    for _, members in groupby(sorted(bidders, key=lambda b: b.tier if growing else -b.tier), lambda b: b.tier):
        if not change:
            break
        scope = {b.name: b.most - shares[b.name] if growing else shares[b.name] for b in members}
        if not aggregated:
            steps = by_weight(abs(change), [Bidder(name, most, weight=most) for name, most in scope.items()])
        elif growing:
            steps = _fill(change, scope, sorted(scope, key=lambda name: (not shares[name], -scope[name])))
        else:
            steps = _fill(-change, scope, sorted(scope, key=lambda name: scope[name]))
        for name, step in steps.items():
            shares[name] += step if growing else -step
            change -= step if growing else -step
    return shares


def include(shares: Shares, needed: Iterable[str]) -> None:
    """Give each needed member one pod, at the cost of the largest share, as far as the pods go round."""
    needed = list(needed)
    for name in needed:
        donors = [donor for donor, share in shares.items() if share > (donor in needed)]
        if not shares[name] and donors:
            shares[max(donors, key=lambda donor: shares[donor])] -= 1
            shares[name] = 1


def _fill(total: int, scope: Mapping[str, int], order: Iterable[str]) -> Shares:
    steps = {}
    for name in order:
        steps[name] = min(total, scope[name])
        total -= steps[name]
    return steps
