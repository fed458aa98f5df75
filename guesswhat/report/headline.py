"""What the report opens with: the result in a few sentences, and a line on what each method is."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from guesswhat.analysis.claims import Claim, Kind, worst
from guesswhat.analysis.comparisons import Verdict
from guesswhat.analysis.controls import EQUAL_BUDGET, GUESSER_ALONE, find_controls, matched_reinforce
from guesswhat.analysis.published import title
from guesswhat.config.settings import SUPERVISED, DynamicSettings, MethodSettings, temperatures
from guesswhat.report.marks import changes, detector_note, listed, runaway_sentences, untempered_note
from guesswhat.report.stored import Stored
from guesswhat.report.verdicts import to_settle

_READINGS = {
    Verdict.HOLDS: "there is a gain over {against} for {names}",
    Verdict.SMALLER: "there is a gain over {against}, though smaller than the {size} one, for {names}",
    Verdict.RULED_OUT: "a gain over {against} of the {size} size is ruled out for {names}",
    Verdict.DOES_NOT_HOLD: "there is a loss against {against} for {names}",
    Verdict.CANNOT_TELL: "we cannot tell whether there is a gain over {against} for {names}",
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


def sentences(stored: Stored, claims: Sequence[Claim]) -> list[str]:
    first = "reinforce" if "reinforce" in stored.methods else next(iter(stored.methods))
    before, after = (fmean(run.success for run in stored.runs[name]) for name in (SUPERVISED, first))
    seeds = len(stored.runs[first])
    design = f"{seeds} independent replicates" if seeds > 1 else "one seed"
    wins = f"wins {before:.1f}% of the test games, and {after:.1f}% after {title(first)}"
    found = [f"With {design}, the supervised agent {wins}."]
    found += filter(None, [untempered_note(stored), detector_note(stored)])
    primary = [claim for claim in claims if claim.kind == Kind.PRIMARY]
    on_questions, primary = (
        [claim for claim in primary if not claim.pair],
        [claim for claim in primary if claim.pair],
    )
    found += _findings(primary, "In greedy play, which the paper reports", sampled=False)
    both = [claim for claim in primary if claim.sampled[0].values]
    differs = any(worst(claim.sampled) != claim.verdict for claim in both)
    found += _findings(both, f"In sampled play{', by contrast' * differs}", sampled=True)
    found += [f"“{claim.statement}”: {claim.verdict}." for claim in on_questions]
    return found + runaway_sentences(stored)


def _findings(claims: Sequence[Claim], play: str, sampled: bool) -> list[str]:
    """Return one paragraph, with a sentence for each group of methods that has the same verdict."""
    groups = defaultdict(list)
    for claim in claims:
        assert claim.pair
        [comparison] = claim.sampled if sampled else claim.comparisons
        estimate, low, high = interval = comparison.interval
        between = f", from {low:+z.1f} to {high:+z.1f}" if interval.bounded else ""
        count = "" if sampled else to_settle(claim)
        figures = f"{estimate:+z.1f} points{between}{count and f'; {count} replicates would settle it'}"
        size = "declared" if claim.has_own_gain else "published"
        groups[comparison.verdict, title(claim.pair[1]), size].append(f"{title(claim.pair[0])} ({figures})")
    said = []
    for (verdict, against, size), methods in groups.items():
        said.append(_READINGS[verdict].format(names=listed(methods), against=against, size=size))
    others = (f"{each[0].upper()}{each[1:]}." for each in said[1:])
    return [" ".join([f"{play}, {said[0]}.", *others])] if said else []


def method_lines(stored: Stored) -> dict[str, str]:
    """Say what each agent is, by its title."""
    roles = {
        EQUAL_BUDGET: "a control: REINFORCE with as many games as Parallel-TPG",
        GUESSER_ALONE: "a control: QGen is frozen, and only the Guesser learns",
    }
    lines = {SUPERVISED: "learned from the recorded games alone; every other agent starts from it"}
    lines |= {name: _line(stored, name, method) for name, method in stored.methods.items()}
    for name in stored.beyond:
        if (matched := matched_reinforce(stored.methods, name)) and matched != "reinforce":
            lines[matched] = f"a control: REINFORCE with the games and the tuning of {title(name)}"
    lines |= {name: roles[role] for role, name in find_controls(stored.methods).items()}
    lines |= dict.fromkeys(
        stored.reruns, "REINFORCE again from the same pretraining, with other random numbers"
    )
    lines |= {
        name: _PLANNER + "; detections as candidates" * (name in stored.given_detections)
        if player.is_planner
        else f"a questioner that needs no RL, with {changes(stored, name)}; the supervised Guesser guesses"
        for name, player in stored.questioners.items()
    }
    return {title(name): line for name, line in lines.items()}


def _line(stored: Stored, name: str, method: MethodSettings) -> str:
    taus = [f"{tau:g}" if stored.tempering else "1" for tau in temperatures(method)]
    if not taus:
        return f"a plug-in, with {changes(stored, name)}"
    if isinstance(method, DynamicSettings) and stored.tempering:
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
