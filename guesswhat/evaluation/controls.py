"""Find the entries of `methods` that serve as controls. Their settings tell, whatever their names."""

from collections.abc import Mapping
from dataclasses import fields, replace

from guesswhat.config.settings import (
    PAPER_METHODS,
    MethodSettings,
    ParallelSettings,
    SingleSettings,
    temperatures,
)

EQUAL_BUDGET, GUESSER_ALONE = "REINFORCE with as many games", "REINFORCE with QGen frozen"

Methods = Mapping[str, MethodSettings]


def find_controls(methods: Methods) -> dict[str, str]:
    """Return the entry of each control that is there. It must be tuned as the method that it is held to."""
    controls, reinforce = {}, methods.get("reinforce")
    frozen = SingleSettings(tau=1, freeze="qgen", rl=reinforce.rl if reinforce else None)
    if name := next((name for name, method in methods.items() if method == frozen), None):
        controls[GUESSER_ALONE] = name
    parallel = methods.get("parallel")
    plays_again = isinstance(parallel, ParallelSettings) and len(parallel.taus) * parallel.plays > 1
    if plays_again and (name := matched_reinforce(methods, "parallel")):
        controls[EQUAL_BUDGET] = name
    return controls


def matched_reinforce(methods: Methods, name: str) -> str | None:
    """Return another entry that is plain REINFORCE with this one's games and optimiser settings."""
    method = methods[name]
    untempered = [1] * (len(temperatures(method)) or 1) * method.plays
    return next(
        (
            other
            for other, own in methods.items()
            if other != name
            and isinstance(own, SingleSettings | ParallelSettings)
            and not (own.is_beyond_paper or own.reseed or own.guesser_steps > 1)
            and (temperatures(own), own.freeze, own.rl) == (untempered, method.freeze, method.rl)
        ),
        None,
    )


def find_reruns(methods: Methods) -> list[str]:
    """Return an entry for each further run of REINFORCE: those that differ from it in `reseed` alone."""
    if not (reinforce := methods.get("reinforce")):
        return []
    same = {
        own.reseed: name
        for name, own in methods.items()
        if replace(own, reseed=reinforce.reseed) == reinforce
    }
    return [name for reseed, name in same.items() if reseed != reinforce.reseed]


def find_untempered_reruns(methods: Methods) -> list[str]:
    """Return the tempered entries that `rl.tempering: false` turns into REINFORCE.

    The authors' Parallel-TPG, with its second update of the Guesser, counts as one.
    """

    def plain(method: MethodSettings) -> MethodSettings:
        return replace(without_tempering(method), reseed=0, guesser_steps=1)

    reinforce = plain(methods.get("reinforce", PAPER_METHODS["reinforce"]))
    return [
        name
        for name, own in methods.items()
        if name != "reinforce"
        and (name in PAPER_METHODS or temperatures(own) != [1])
        and plain(own) == reinforce
    ]


def without_tempering(method: MethodSettings) -> MethodSettings:
    """Return what an entry that plays once is, if `rl.tempering` is false."""
    if len(temperatures(method)) != 1:
        return method
    return SingleSettings(
        tau=1.0, **{each.name: getattr(method, each.name) for each in fields(method) if each.kw_only}
    )
