"""The claims that the report judges: the paper's, one for each control, and one for each further method.

A *claim* is a statement such as "Dynamic-TPG beats REINFORCE", with the comparisons that test it. A
comparison is a paired confidence interval over seeds (see comparisons.py). The report calls `judge`. A
*control* is a method that is run to rule out another cause of some method's gain (see controls.py).

The *primary* claims are named before any run: by default, that each of the three Tempered Policy Gradient
methods (TPGs) beats REINFORCE. Their intervals get a Bonferroni correction, which keeps the probability that
any of them misses the truth at 5%. All other claims are secondary, and have uncorrected 95% intervals.

*Success* is the percentage of test games won, and its differences are in percentage points. It is judged
twice. *Greedy* play takes QGen's likeliest words, and decides the verdict, as in the paper. *Sampled* play
draws the words at temperature 1.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from statistics import fmean
from typing import NamedTuple

from guesswhat.config.settings import SUPERVISED, ComparisonSettings
from guesswhat.data import published
from guesswhat.evaluation.comparisons import Comparison, Evidence, Verdict
from guesswhat.evaluation.controls import Control, Methods, find_reruns, find_untempered_reruns
from guesswhat.evaluation.intervals import TAIL

TPGS = ("single", "parallel", "dynamic")
# "Comparable" means within this many points of success: half the gain that the paper gives Parallel-TPG.
EQUIVALENCE_MARGIN = 2.0
# "Costs no more" means less than this many times the training time.
COST_MARGIN = 1.1


def published_gain(method: str, against: str = "reinforce") -> float:
    """Return the points of success by which `method` leads `against` in the paper's Table 1."""
    return round(published.SUCCESS[method] - published.SUCCESS[against], 2)


# The smallest lead that the paper calls a gain. It stands in where a claim names no gain of its own.
DEFAULT_GAIN = published_gain("parallel")


class Kind(StrEnum):
    """The groups of claims, in the order in which the report lists them."""

    PRIMARY = "primary"
    PAPER = "paper"  # the paper's other claims about success and cost
    LANGUAGE = "language"  # the paper's claims about the questions
    CONTROL = "control"
    FURTHER = "further"  # any other method against REINFORCE, and the pairs in `report.comparisons`
    RERUN = "rerun"  # REINFORCE against itself with other random numbers


class Claim(NamedTuple):
    """A statement, which holds if all of its comparisons hold."""

    key: str  # a short name that is unique among the claims
    kind: Kind
    statement: str
    comparisons: list[Comparison]  # in greedy play, if they are about success
    sampled: Sequence[Comparison] = ()  # the same comparisons in sampled play
    method: str | None = None  # the method that the claim is about, if it is about one method
    beats: str | None = None  # the other method, if the claim is simply that `method` beats it
    control: Control | None = None  # the control that `method` is compared with
    remark: str = ""  # a sentence that helps to read the comparison

    @property
    def anchor(self) -> str:
        """The name by which a page links to the claim's evidence."""
        return f"claim-{self.key}"

    @property
    def verdict(self) -> Verdict:
        return worst_verdict(self.comparisons)


def worst_verdict(comparisons: Sequence[Comparison]) -> Verdict:
    """Return the verdict on a claim that needs all of these comparisons to hold.

    This is an intersection-union test, so the parts of one claim need no correction for their number.
    """
    # `Verdict` lists its members from the worst to the best.
    return min((comparison.verdict for comparison in comparisons), key=list(Verdict).index)


@dataclass(frozen=True)
class Design:
    """What is to be judged. All of it follows from params.yaml, so it is fixed before any run."""

    methods: Methods
    paper_methods: Collection[str]  # which of REINFORCE and the three TPGs are run as the paper has them
    declared: Sequence[ComparisonSettings] = ()  # the pairs that the user lists in `report.comparisons`
    tempering: bool = True  # `rl.tempering`. If it is false, every word is drawn at temperature 1
    questioners: Collection[str] = ()  # the names of the questioners that need no RL, such as the planner
    controls: Sequence[Control] = ()

    @property
    def pairs(self) -> list[ComparisonSettings]:
        """The pairs to compare: every method against REINFORCE, and those that the user declares.

        A declared pair replaces the default one of the same methods and measure.

        With `rl.tempering: false` the TPGs are not tempered, so none is primary by default. Some methods then
        amount to REINFORCE, and a pair in which both sides do is dropped.
        """
        defaults = []
        if "reinforce" in self.methods:
            tests_the_paper = self.tempering and "reinforce" in self.paper_methods
            for name in (*self.methods, *self.questioners):
                if name != "reinforce":
                    is_primary = tests_the_paper and name in self.paper_methods
                    defaults.append(ComparisonSettings(name, primary=is_primary))
        pairs = {(pair.method, pair.against, pair.measure): pair for pair in (*defaults, *self.declared)}
        if self.tempering:
            return list(pairs.values())
        same_as_reinforce = {"reinforce", *find_untempered_reruns(self.methods)}
        return [pair for pair in pairs.values() if not {pair.method, pair.against} <= same_as_reinforce]

    def tail(self, method: str, against: str, measure: str = "success") -> float:
        """Return the probability that the truth lies beyond one end of this pair's interval.

        For a primary pair, the Bonferroni correction divides that probability by the number of primary pairs.
        The claims get their tails from here, so a pair that serves several claims has one interval in all.
        """
        primary = [pair for pair in self.pairs if pair.primary]
        for pair in primary:
            # A pair that is compared by its questions, `within` a margin of success, tests both measures.
            tests_measure = pair.measure == measure or (measure == "success" and pair.within)
            if (pair.method, pair.against) == (method, against) and tests_measure:
                return TAIL / len(primary)
        return TAIL


def judge(evidence: Evidence, design: Design) -> list[Claim]:
    """Return all claims, in the order of their kinds.

    A claim about a method that was not run is still returned. Its comparisons say what is missing.
    """
    claims = []
    for pair in design.pairs:
        if pair.measure == "success":
            claims.append(_beats(evidence, design, pair))
        else:
            claims.append(_asks_fewer_questions(evidence, design, pair))

    # A method may be called `dynamic` and yet add something that the paper lacks, such as an entropy bonus.
    # Such a method must not decide the paper's claims, so they are judged as if it had not been run.
    paper_evidence = _restricted(evidence, (SUPERVISED, *design.paper_methods))
    if design.tempering:
        claims += _gains_that_were_not_run(paper_evidence, design)
    claims.append(_rl_beats_supervised(paper_evidence))
    if design.tempering:
        claims += _claims_about_tempering(paper_evidence, design)
        claims += _claims_about_language(paper_evidence)

    claims += _claims_about_controls(evidence, design)
    return sorted(claims, key=lambda claim: list(Kind).index(claim.kind))


def _restricted(evidence: Evidence, methods: Sequence[str]) -> Evidence:
    """Return the evidence as if only these methods had been run."""
    measures = {}
    for measure, values in evidence.measures.items():
        measures[measure] = {method: values[method] for method in methods if method in values}
    labels = {method: evidence.title(method) for method in methods}
    return replace(evidence, measures=measures, labels=labels)


def _about_success(key: str, kind: Kind, statement: str, compare: Callable[[str], list[Comparison]]) -> Claim:
    """Return a claim in greedy and in sampled play. `compare` makes the comparisons of one measure."""
    return Claim(key, kind, statement, comparisons=compare("success"), sampled=compare("sampled_success"))


def _difference(evidence: Evidence, design: Design, measure: str, method: str, against: str) -> Comparison:
    """Return the paired difference in success, with the Bonferroni correction if the pair is primary."""
    return replace(evidence.difference(measure, method, against), tail=design.tail(method, against))


# One method against another


def _beats(evidence: Evidence, design: Design, pair: ComparisonSettings) -> Claim:
    """Return the claim that one method wins more games than another."""
    method = pair.method
    is_against_reinforce = pair.against == "reinforce"
    # The size of gain that is claimed. If the interval lies wholly below it, the verdict rules that gain out.
    if pair.gain:
        gain = pair.gain
    elif is_against_reinforce and method == "dynamic":
        gain = published_gain("dynamic")
    else:
        gain = DEFAULT_GAIN
    is_in_the_paper = is_against_reinforce and design.tempering and method in design.paper_methods
    is_published = is_in_the_paper and gain == published_gain(method)

    if pair.primary:
        kind = Kind.PRIMARY
    elif is_against_reinforce and method in find_reruns(design.methods):
        kind = Kind.RERUN
    else:
        kind = Kind.FURTHER

    def compare(measure: str) -> list[Comparison]:
        difference = _difference(evidence, design, measure, method, pair.against)
        return [replace(difference, gain=gain, is_published=is_published)]

    key = f"beats-{method}" if is_against_reinforce else f"beats-{method}--{pair.against}"
    statement = f"{evidence.title(method)} beats {evidence.title(pair.against)}"
    return _about_success(key, kind, statement, compare)._replace(method=method, beats=pair.against)


def _asks_fewer_questions(evidence: Evidence, design: Design, pair: ComparisonSettings) -> Claim:
    """Return the claim that one method asks fewer questions than another.

    `pair.within` adds a test of non-inferiority: the method must lose less than so many points of success.
    """
    method = evidence.title(pair.method)
    against = evidence.title(pair.against)
    description = f"Questions per game of {against} minus those of {method}"
    fewer = evidence.contrast(description, "questions", {pair.against: 1, pair.method: -1})
    comparisons = [replace(fewer, tail=design.tail(pair.method, pair.against, "questions"))]
    statement = f"{method} asks fewer questions than {against}"
    if pair.within:
        success = _difference(evidence, design, "success", pair.method, pair.against)
        comparisons.append(replace(success, above=-pair.within))
        statement = (
            f"{method} is as good as {against}, to within {pair.within:g} points, with fewer questions"
        )
    return Claim(
        key=f"questions-{pair.method}--{pair.against}",
        kind=Kind.PRIMARY if pair.primary else Kind.FURTHER,
        statement=statement,
        comparisons=comparisons,
        method=pair.method,
    )


# The paper's claims


def _gains_that_were_not_run(evidence: Evidence, design: Design) -> Iterator[Claim]:
    """Yield the claims that Parallel-TPG and Dynamic-TPG beat REINFORCE, if either side was not run.

    `Design.pairs` has no pair for them then. The report should still list them, as "cannot tell".
    """
    for method in ("parallel", "dynamic"):
        if method not in design.methods or "reinforce" not in design.methods:
            claim = _beats(evidence, design, ComparisonSettings(method))
            yield claim._replace(kind=Kind.PAPER, beats=None)


def _rl_beats_supervised(evidence: Evidence) -> Claim:
    """Return the claim that the paper's methods, on average, win more games than the agent before RL."""
    methods = [method for method in ("reinforce", *TPGS) if method in evidence.measures["success"]]
    if not methods:
        methods = ["reinforce"]  # the claim then says that REINFORCE was not run
    weights = dict.fromkeys(methods, 1 / len(methods)) | {SUPERVISED: -1}
    description = f"Mean success of the paper's methods minus that of {evidence.title(SUPERVISED)}, in points"

    def compare(measure: str) -> list[Comparison]:
        return [evidence.contrast(description, measure, weights)]

    return _about_success("rl", Kind.PAPER, "RL beats supervised learning", compare)


def _claims_about_tempering(evidence: Evidence, design: Design) -> list[Claim]:
    """Return the paper's claims about the TPGs' success, steadiness and cost, except those of `_beats`."""

    def comparable(measure: str) -> list[Comparison]:
        """Test for equivalence: the whole interval must lie within the margin on both sides of zero."""
        difference = _difference(evidence, design, measure, "single", "reinforce")
        return [replace(difference, above=-EQUIVALENCE_MARGIN, below=EQUIVALENCE_MARGIN)]

    def best(measure: str) -> list[Comparison]:
        comparisons = []
        for other in ("reinforce", "single", "parallel"):
            difference = _difference(evidence, design, measure, "dynamic", other)
            comparisons.append(replace(difference, gain=published_gain("dynamic", other), is_published=True))
        return comparisons

    def steadier(measure: str) -> list[Comparison]:
        return [evidence.steadier(measure, "parallel", "single")]

    reinforce = evidence.title("reinforce")
    single = evidence.title("single")
    parallel = evidence.title("parallel")
    dynamic = evidence.title("dynamic")
    cost = evidence.time_ratio("dynamic", "reinforce", below=COST_MARGIN)
    return [
        _about_success("single", Kind.PAPER, f"{single} is comparable to {reinforce}", comparable),
        _about_success("best", Kind.PAPER, f"{dynamic} is the best of the paper's methods", best),
        _about_success(
            "steadier", Kind.PAPER, f"{parallel} is steadier across seeds than {single}", steadier
        ),
        Claim("cost", Kind.PAPER, f"{dynamic} costs no more than {reinforce}", [cost]),
    ]


def _claims_about_language(evidence: Evidence) -> Iterator[Claim]:
    """Yield the paper's claims about the questions. language.py defines their measures."""
    reinforce = evidence.title("reinforce")
    weights = dict.fromkeys(TPGS, 1 / len(TPGS)) | {"reinforce": -1}

    def is_higher_with_tpg(measure: str, heading: str) -> Comparison:
        description = f"{heading}, as the mean of the three TPGs minus {reinforce}"
        return evidence.contrast(description, measure, weights)

    length = is_higher_with_tpg("words", "Words per question")
    yield Claim("longer", Kind.LANGUAGE, "TPG asks longer questions", [length])

    variety = [
        is_higher_with_tpg("question_diversity", "Percentage of distinct questions"),
        is_higher_with_tpg("lexical_diversity", "Percentage of distinct words"),
    ]
    yield Claim("varied", Kind.LANGUAGE, "TPG asks more varied questions", variety)

    for aspect in ("category", "position"):
        narrowing = is_higher_with_tpg(f"narrows_{aspect}", f"Percentage of games that narrow the {aspect}")
        statement = f"TPG narrows down the target's {aspect} more often than {reinforce}"
        yield Claim(aspect, Kind.LANGUAGE, statement, [narrowing])


# A method against its controls


def _claims_about_controls(evidence: Evidence, design: Design) -> Iterator[Claim]:
    """Yield a claim for each control. Without tempering, a claim that would judge tempering is left out."""
    not_tempered = () if design.tempering else (*TPGS, *find_untempered_reruns(design.methods))
    controlled_methods = [control.method for control in design.controls]
    for control in design.controls:
        if control.method in not_tempered:
            continue
        if control.is_guesser_alone:
            claim = _guesser_alone_gains_less(evidence, control)
        else:
            claim = _beats_its_control(evidence, design, control)
        # These two kinds of claim do not name the control in their statement. If the method has several
        # controls, the name is added, so that no two claims read alike.
        omits_control_name = control.is_guesser_alone or control.is_reinforce_with_as_many_games
        if omits_control_name and controlled_methods.count(control.method) > 1:
            claim = claim._replace(statement=f"{claim.statement} ({evidence.title(control.name)})")
        yield claim._replace(method=control.method, control=control)


def _beats_its_control(evidence: Evidence, design: Design, control: Control) -> Claim:
    """Return the claim that a method wins more games than this control."""
    method = evidence.title(control.method)
    if control.is_reinforce_with_as_many_games:
        statement = f"{method} beats {evidence.title('reinforce')} given as many games"
    else:
        statement = f"{method} beats its control, {evidence.title(control.name)}"

    def compare(measure: str) -> list[Comparison]:
        difference = _difference(evidence, design, measure, control.method, control.name)
        return [replace(difference, gain=DEFAULT_GAIN)]

    return _about_success(f"control-{control.name}", Kind.CONTROL, statement, compare)


def _guesser_alone_gains_less(evidence: Evidence, control: Control) -> Claim:
    """Return the claim that most of a method's gain over the supervised agent needs QGen to learn.

    In this control QGen is frozen, and only the Guesser learns. The claim holds if the control gains less
    than half as much as the method: (method - supervised) / 2 - (control - supervised) > 0. Multiplying that
    out gives the weights below.
    """
    method = evidence.title(control.method)
    description = f"Half of {method}'s gain minus the gain with QGen frozen, in points"
    weights = {control.method: 0.5, control.name: -1, SUPERVISED: 0.5}

    def compare(measure: str) -> list[Comparison]:
        return [evidence.contrast(description, measure, weights)]

    def gain_of(name: str) -> float:
        success = evidence.measures["success"]
        return fmean(success[name]) - fmean(success[SUPERVISED])

    learner = "RL" if control.method == "reinforce" else method
    statement = f"The Guesser alone makes less than half of {learner}'s gain"
    remark = (
        f"The Guesser alone gains {gain_of(control.name):.2f} points over the supervised agent, "
        f"where {method} gains {gain_of(control.method):.2f}."
    )
    return _about_success(f"control-{control.name}", Kind.CONTROL, statement, compare)._replace(remark=remark)
