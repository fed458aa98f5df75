"""What the report opens with: the result in one sentence, and a line on what each method is."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from guesswhat.config.settings import SUPERVISED, DynamicSettings, MethodSettings, temperatures
from guesswhat.config.titles import title
from guesswhat.evaluation.claims import Claim, Kind
from guesswhat.evaluation.comparisons import Comparison, Verdict
from guesswhat.evaluation.controls import EQUAL_BUDGET, GUESSER_ALONE, find_controls, matched_reinforce
from guesswhat.report.marks import changes, listed
from guesswhat.report.study import Study

_READINGS = {
    Verdict.HOLDS: "{names} beat{s} {against} by {least:.1f} to {most:.1f} points",
    Verdict.RULED_OUT: "{names} gain{s} at most {most:.1f} points over {against}, if anything",
    Verdict.DOES_NOT_HOLD: "{names} lose{s} to {against}",
    Verdict.CANNOT_TELL: "we cannot tell whether {names} beat{s} {against}",
}
_OF_QUESTIONS = {
    Verdict.HOLDS: "",
    Verdict.DOES_NOT_HOLD: "it is false that ",
    Verdict.CANNOT_TELL: "we cannot tell whether ",
}
_PLANNER = (
    "no RL, and each question chosen by its expected information gain; a belief Guesser that is taught the "
    "planner's own model of the answers"
)
_ADDITIONS = {
    "guesser": "a Guesser that keeps a belief and is taught the target",
    "entropy_bonus": "a bonus for entropy",
    "kl": "a penalty for leaving the pretrained QGen",
    "importance_weight": "importance weights, which correct the gradient for the temperature",
    "tempered_gradient": "the gradient of the tempered policy",
}


def sentence(study: Study, claims: Sequence[Claim]) -> str:
    primary = [
        claim for claim in claims if claim.kind == Kind.PRIMARY and claim.comparisons[0].interval.bounded
    ]
    said = _findings(study, primary, sampled=False)
    said += [_OF_QUESTIONS[claim.verdict] + claim.statement for claim in primary if not claim.pair]
    if said:
        tuned = " with every method tuned" * (study.tuned == list(study.methods))
        return f"Over {study.seeds} replicates{tuned}, {'; '.join(said)}."
    names = [name for name in study.papers if name in study.shown] or list(study.methods)[:1]
    before, *after = (fmean(run.success for run in study.runs[name]) for name in (SUPERVISED, *names))
    span = " to ".join(dict.fromkeys(f"{value:.1f}%" for value in (min(after), max(after))))
    who = "the paper's methods win" if names[1:] else f"{study.title(names[0])} wins"
    caveat = "; single runs do not rank methods" * (study.seeds == 1)
    return f"After RL {who} {span} of the test games, against {before:.1f}% before it{caveat}."


def in_sampled_play(study: Study, claims: Sequence[Claim]) -> str:
    primary = [claim for claim in claims if claim.kind == Kind.PRIMARY and claim.pair]
    said = _findings(study, [claim for claim in primary if claim.sampled[0].interval.bounded], sampled=True)
    return f"In sampled play, {'; '.join(said)}." if said else ""


def _findings(study: Study, claims: Sequence[Claim], sampled: bool) -> list[str]:
    """Return a clause for each group of methods that has the same verdict."""
    groups: dict[tuple[Verdict, str], dict[str, Comparison]] = defaultdict(dict)
    for claim in claims:
        if claim.pair:
            [own] = claim.sampled if sampled else claim.comparisons
            verdict = Verdict.HOLDS if own.verdict == Verdict.SMALLER else own.verdict
            groups[verdict, study.title(claim.pair[1])][study.title(claim.pair[0])] = own
    return [
        _READINGS[verdict].format(
            names=listed(list(own)),
            s="s" * (len(own) == 1),
            against=against,
            least=math.floor(10 * min(each.interval.low for each in own.values())) / 10,
            most=math.ceil(10 * max(each.interval.high for each in own.values())) / 10,
        )
        for (verdict, against), own in groups.items()
    ]


def method_lines(study: Study) -> dict[str, str]:
    """Say what each agent is, by its title."""
    plain, alike = study.title("reinforce"), study.alike
    roles = {
        EQUAL_BUDGET: f"a control: {plain} with as many games as {study.title('parallel')}",
        GUESSER_ALONE: "a control: QGen is frozen, and only the Guesser learns",
    }
    lines = {SUPERVISED: "learned from the recorded games alone; RL starts from it"}
    lines |= {name: _line(study, name, method) for name, method in study.methods.items()}
    for name in study.beyond:
        if (matched := matched_reinforce(alike, name)) and matched != "reinforce":
            lines[matched] = f"a control: {plain} with the games and the tuning of {study.title(name)}"
    lines |= {name: roles[role] for role, name in find_controls(alike).items()}
    lines |= dict.fromkeys(
        study.reruns, f"{plain} again from the same pretraining, with other random numbers"
    )
    lines |= {
        name: _PLANNER + "; detections as candidates" * (name in study.given_detections)
        if player.is_planner
        else f"a questioner that needs no RL, with {changes(study, name)}; the supervised Guesser guesses"
        for name, player in study.questioners.items()
    }
    return {study.title(name): lines[name] for name in study.shown}


def _line(study: Study, name: str, method: MethodSettings) -> str:
    taus = [f"{tau:g}" if study.tempering else "1" for tau in temperatures(method)]
    if not taus:
        return f"a plug-in, with {changes(study, name)}"
    if isinstance(method, DynamicSettings) and study.tempering:
        how = f"a temperature for each word, from {method.tau_min:g} for rare to {taus[0]} for common words"
    elif taus[1:] and set(taus) == {"1"}:
        how = f"each game played {len(taus)} times, and no tempering"
    elif taus[1:]:
        how = f"each game played {len(taus)} times, at the temperatures {', '.join(taus[:-1])} and {taus[-1]}"
    elif taus == ["1"]:
        how = "words drawn from the policy itself"
    else:
        how = f"words drawn at the temperature {taus[0]}"
    added = [text for key, text in _ADDITIONS.items() if getattr(method, key)]
    if method.decoding:
        added += ["a rule against repeats"] * method.decoding.no_repeats
        added += ["an end to the dialogue once the Guesser is sure"] * bool(method.decoding.stop_at)
    added += [f"a frozen {title(method.freeze)}"] if method.freeze else []
    added += [f"{method.guesser_steps} updates of the Guesser a batch"] * (method.guesser_steps > 1)
    added += ["other random numbers"] * bool(method.reseed)
    added += [f"the loss {method.loss}"] if method.loss else []
    added += [f"the reward {method.reward}"] if method.reward else []
    added += [f"a cost of {method.question_cost:g} for each question"] * bool(method.question_cost)
    added += [f"a weight of {method.information_gain:g} on information gain"] * bool(method.information_gain)
    added += [] if method.oracle_noise is None else [f"a noise of {method.oracle_noise:g} in training"]
    added += [f"the {method.baseline} baseline"] if method.baseline != "running" else []
    return "; ".join([f"policy gradient, with {how}", *added])
