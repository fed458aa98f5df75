"""The questions that the report answers: the paper's claims, our controls, and each further method.

Only the primary ones share out the chance of error (Bonferroni). The others have plain 95% intervals.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

from guesswhat.config.settings import SUPERVISED, ComparisonSettings
from guesswhat.data.published import SUCCESS
from guesswhat.evaluation.comparisons import Comparison, Evidence, Measures, Verdict
from guesswhat.evaluation.controls import (
    EQUAL_BUDGET,
    GUESSER_ALONE,
    Methods,
    find_controls,
    find_reruns,
    find_untempered_reruns,
)
from guesswhat.evaluation.intervals import TAIL

COMPARABLE = 2.0  # points of success: half the gain that the paper reports for Parallel-TPG
NO_MORE = 1.1  # times the training time
TPG = ("single", "parallel", "dynamic")


def published_gain(method: str, against: str = "reinforce") -> float:
    return round(SUCCESS[method] - SUCCESS[against], 2)


GAIN = published_gain("parallel")  # the least that the paper calls a gain. Other comparisons borrow it


class Kind(StrEnum):
    PRIMARY = "primary"
    PAPER = "paper"
    LANGUAGE = "language"
    CONTROL = "control"
    FURTHER = "further"
    RERUN = "rerun"


class Claim(NamedTuple):
    key: str
    kind: Kind
    statement: str
    comparisons: list[Comparison]  # in greedy play, if they are of success
    sampled: Sequence[Comparison] = ()  # the same in sampled play
    pair: tuple[str, str] | None = None  # if it says that the first beats the second
    entry: str | None = None  # that it is about, if it is about one

    @property
    def anchor(self) -> str:
        return f"claim-{self.key}"

    @property
    def verdict(self) -> Verdict:
        return worst(self.comparisons)


def worst(comparisons: Sequence[Comparison]) -> Verdict:
    return min((each.verdict for each in comparisons), key=list(Verdict).index)


@dataclass(frozen=True)
class Design:
    """What is to be judged. It follows from params.yaml, so it is fixed before any run."""

    methods: Methods
    papers: Collection[str]  # those of the paper's four that are here, with no idea added
    declared: Sequence[ComparisonSettings] = ()
    tempering: bool = True  # rl.tempering
    questioners: Collection[str] = ()

    @property
    def pairs(self) -> list[ComparisonSettings]:
        """Every entry against REINFORCE, and what the user declares. The paper's TPGs are primary.

        Without tempering they are not, and those that are then reruns of REINFORCE are not judged at all.
        """
        primary = self.papers if self.tempering and "reinforce" in self.papers else ()
        same = () if self.tempering else ("reinforce", *find_untempered_reruns(self.methods))
        entries = (*self.methods, *self.questioners) if "reinforce" in self.methods else ()
        others = (name for name in entries if name != "reinforce")
        usual = [ComparisonSettings(name, primary=name in primary) for name in others]
        pairs = {(each.method, each.against, each.measure): each for each in (*usual, *self.declared)}
        return [each for each in pairs.values() if not {each.method, each.against}.issubset(same)]

    @property
    def primary_tail(self) -> float:
        return TAIL / max(1, sum(each.primary for each in self.pairs))


def judge(evidence: Evidence, design: Design) -> list[Claim]:
    pairs = [
        (_beats if pair.measure == "success" else _asks_less)(evidence, design, pair) for pair in design.pairs
    ]
    # The paper's claims know its own methods alone, and each control by its role.
    names = {name: name for name in (SUPERVISED, *design.papers)} | find_controls(design.methods)
    measures = {
        measure: {role: own[name] for role, name in names.items() if name in own}
        for measure, own in evidence.measures.items()
    }
    labels = {role: evidence.title(name) for role, name in names.items()}
    papers = replace(evidence, measures=measures, labels=labels)
    tails = {claim.pair: claim.comparisons[0].tail for claim in pairs}
    absent = [
        _beats(papers, design, ComparisonSettings(name))._replace(kind=Kind.PAPER, pair=None)
        for name in ("parallel", "dynamic")
        if name not in design.methods or "reinforce" not in design.methods
    ]
    claims = [*absent, *_of_the_paper(papers, tails), *_of_language(papers), *_of_controls(papers)]
    # With no tempering, only the claims about RL itself can be judged.
    claims = pairs + [claim for claim in claims if design.tempering or claim.key in ("rl", "guesser")]
    return sorted(claims, key=lambda claim: list(Kind).index(claim.kind))


def _in_both_plays(key: str, kind: Kind, statement: str, *compare: Callable[[str], Comparison]) -> Claim:
    greedy, sampled = ([each(measure) for each in compare] for measure in ("success", "sampled_success"))
    return Claim(key, kind, statement, greedy, sampled)


def _beats(evidence: Evidence, design: Design, pair: ComparisonSettings) -> Claim:
    method, against = pair.method, pair.against
    is_usual = against == "reinforce"
    gain = pair.gain or (published_gain(method) if is_usual and method == "dynamic" else GAIN)
    is_papers = is_usual and design.tempering and method in design.papers
    claimed: dict[str, Any] = {"gain": gain, "is_published": is_papers and gain == published_gain(method)}
    tail = design.primary_tail if pair.primary else TAIL
    is_rerun = is_usual and method in find_reruns(design.methods)
    claim = _in_both_plays(
        method if is_usual else f"{method}--{against}",
        Kind.PRIMARY if pair.primary else Kind.RERUN if is_rerun else Kind.FURTHER,
        f"{evidence.title(method)} beats {evidence.title(against)}",
        lambda measure: replace(evidence.difference(measure, method, against), tail=tail, **claimed),
    )
    return claim._replace(key=f"beats-{claim.key}", pair=(method, against), entry=method)


def _asks_less(evidence: Evidence, design: Design, pair: ComparisonSettings) -> Claim:
    """With `within`, both parts must hold, so each can have the whole chance of error."""
    method, against = evidence.title(pair.method), evidence.title(pair.against)
    what, statement = (
        f"Questions a game, {against} minus {method}",
        f"{method} asks fewer questions than {against}",
    )
    parts = [evidence.contrast(what, "questions", {pair.against: 1, pair.method: -1})]
    if pair.within:
        statement = (
            f"{method} is as good as {against}, to within {pair.within:g} points, with fewer questions"
        )
        parts.append(replace(evidence.difference("success", pair.method, pair.against), above=-pair.within))
    kind, tail = (Kind.PRIMARY, design.primary_tail) if pair.primary else (Kind.FURTHER, TAIL)
    key = f"questions-{pair.method}--{pair.against}"
    return Claim(key, kind, statement, [replace(each, tail=tail) for each in parts], entry=pair.method)


def _of_the_paper(evidence: Evidence, tails: dict[tuple[str, str] | None, float]) -> Iterator[Claim]:
    def difference(method: str, against: str, measure: str, **claimed: Any) -> Comparison:
        """A difference that is also a claim of its own has the same interval in both."""
        tail = tails.get((method, against), TAIL)
        return replace(evidence.difference(measure, method, against), tail=tail, **claimed)

    plain, single, parallel, dynamic = map(evidence.title, ("reinforce", *TPG))
    ran = [name for name in ("reinforce", *TPG) if name in evidence.measures["success"]] or ["reinforce"]
    what = f"Mean success of the paper's methods minus {evidence.title(SUPERVISED)}, points"
    weights = dict.fromkeys(ran, 1 / len(ran)) | {SUPERVISED: -1}
    rl = partial(evidence.contrast, what, weights=weights)
    yield _in_both_plays("rl", Kind.PAPER, "RL beats supervised learning", rl)
    comparable = partial(difference, "single", "reinforce", above=-COMPARABLE, below=COMPARABLE)
    yield _in_both_plays("single", Kind.PAPER, f"{single} is comparable to {plain}", comparable)
    rivals = ("reinforce", "single", "parallel")
    best = (
        partial(difference, "dynamic", rival, gain=published_gain("dynamic", rival), is_published=True)
        for rival in rivals
    )
    yield _in_both_plays("best", Kind.PAPER, f"{dynamic} is the best of the paper's methods", *best)
    steadier = partial(evidence.steadier, method="parallel", against="single")
    yield _in_both_plays(
        "steadier", Kind.PAPER, f"{parallel} is steadier across seeds than {single}", steadier
    )
    cost = evidence.time_ratio("dynamic", "reinforce", NO_MORE)
    yield Claim("cost", Kind.PAPER, f"{dynamic} costs no more than {plain}", [cost])


def _of_language(evidence: Evidence) -> Iterator[Claim]:
    plain = evidence.title("reinforce")

    def claim(key: str, statement: str, **measures: str) -> Claim:
        weights = dict.fromkeys(TPG, 1 / len(TPG)) | {"reinforce": -1}
        comparisons = [
            evidence.contrast(f"{what}: the mean of the three TPGs minus {plain}", measure, weights)
            for measure, what in measures.items()
        ]
        return Claim(key, Kind.LANGUAGE, statement, comparisons)

    yield claim("longer", "TPG asks longer questions", words="Words a question")
    yield claim(
        "varied",
        "TPG asks more varied questions",
        question_diversity="Distinct questions, %",
        lexical_diversity="Distinct words, %",
    )
    for what in ("category", "position"):
        statement = f"TPG goes from coarse to fine in {what}, more than {plain}"
        yield claim(what, statement, **{f"narrows_{what}": f"Games that narrow the {what}, %"})


def _of_controls(evidence: Evidence) -> Iterator[Claim]:
    def budget(measure: str) -> Comparison:
        return replace(evidence.difference(measure, "parallel", EQUAL_BUDGET), gain=GAIN)

    plain, parallel = map(evidence.title, ("reinforce", "parallel"))
    yield _in_both_plays("budget", Kind.CONTROL, f"{parallel} beats {plain} given as many games", budget)
    what = f"Half of {plain}'s gain minus the gain with QGen frozen, points"
    share = partial(evidence.contrast, what, weights={"reinforce": 0.5, GUESSER_ALONE: -1, SUPERVISED: 0.5})
    yield _in_both_plays(
        "guesser", Kind.CONTROL, "The Guesser alone makes less than half of RL's gain", share
    )


def gains(measures: Measures, methods: Methods) -> tuple[float, float] | None:
    """Return the points that the Guesser alone gains over the supervised agent, and those of REINFORCE."""
    success, frozen = measures["success"], find_controls(methods).get(GUESSER_ALONE)
    if not frozen or "reinforce" not in success:
        return None
    before = fmean(success[SUPERVISED])
    return fmean(success[frozen]) - before, fmean(success["reinforce"]) - before
