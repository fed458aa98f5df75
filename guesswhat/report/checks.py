"""Could a gain have another cause? Tables for tuning, a second Oracle, the rule against repeats, and luck."""

from math import comb
from statistics import fmean

from guesswhat.config.settings import SUPERVISED
from guesswhat.evaluation.comparisons import Evidence
from guesswhat.evaluation.controls import matched_reinforce
from guesswhat.evaluation.intervals import SPAN, games_to_match, luck, mean
from guesswhat.report.cells import Figures, Table, cell, spread, with_bounds
from guesswhat.report.marks import marked, with_warnings
from guesswhat.report.study import Study
from guesswhat.report.tables import INTERVAL, interval
from guesswhat.storage.results import Run

TAUGHT, LEAD = "Guesser is taught the target", "Minus that"
IDLE = "Questions that rule out nothing %"


def _valid(runs: list[Run]) -> float:
    return fmean(run.valid_success for run in runs)


def best_of_the_papers(study: Study) -> str | None:
    """It is chosen on validation."""
    return max(study.papers, key=lambda name: _valid(study.runs[name]), default=None)


def _training_games(study: Study, method: str, best: str | None) -> str:
    """Also tell after how many games the method first does as well on validation as `best`."""
    curves = [
        [(int(row["games"]), row["valid_success"]) for row in curve.epochs]
        for (own, _), curve in study.rl.items()
        if own == method
    ]
    games = curves[0][-1][0]
    first = games_to_match(curves, _valid(study.runs[best])) if best and method != best else None
    if not best or first is None:
        return Figures(f"{games:,}", all=games)
    needed = f"at most {first:,}" if first else "before any RL"  # nothing is measured between validations
    return Figures(f"{games:,} (to match {study.title(best)}: {needed})", all=games, to_match=first)


def beyond_table(study: Study, evidence: Evidence) -> Table:
    best = best_of_the_papers(study)
    matches = {name: matched_reinforce(study.alike, name) for name in study.beyond if name in study.shown}
    rows = [
        ["Method", "Test %", INTERVAL, "Validation %", "Questions", "Games with a repeat %", "Training games"]
    ]
    rows[0] += [TAUGHT, f"{study.title('reinforce')} at equal games and tuning", LEAD]
    methods = [
        name
        for name in dict.fromkeys([best, *matches.values(), *matches])
        if matches and name and name in study.shown
    ]
    for method in methods:
        runs, matched = study.runs[method], matches.get(method)
        success, repeats = [run.success for run in runs], evidence.measures.get("repeats", {}).get(method, [])
        figures = _valid(runs), fmean(run.questions for run in runs), mean(repeats)
        row = [marked(study, method), spread(success), interval(success), *map(cell, figures)]
        row += [_training_games(study, method, best), "yes" if study.methods[method].guesser else "no"]
        if matched:
            row += [
                study.title(matched),
                with_bounds(*evidence.difference("success", method, matched).interval),
            ]
        else:
            row += ["not run" if method in matches else "", ""]
        rows.append(row)
    return with_warnings(rows, methods, study)


def oracles_table(study: Study, evidence: Evidence) -> Table:
    """Set each gain beside the same gain with the other Oracle."""
    rows = [
        ["Method", "Own Oracle %", "Other Oracle %", "Gain over", "Own", "Other (95% interval)", "Reading"]
    ]
    scores = "success", "other_oracle_success"
    for method, runs in study.shown.items():
        row = [marked(study, method), *(cell(mean([getattr(run, name) for run in runs])) for name in scores)]
        if method == SUPERVISED:
            rows.append([*row, "", "", "", ""])
            continue
        base = (
            best_of_the_papers(study) or SUPERVISED
            if method in (*study.beyond, *study.questioners)
            else SUPERVISED
        )
        own, other = (evidence.difference(name, method, base).interval for name in scores)
        if not own.bounded or own.low <= 0:
            reading = "no clear gain to test"
        elif other.estimate <= 0:
            reading = "the gain vanishes"
        elif other.low <= 0:
            reading = "cannot tell"
        else:
            reading = (
                "the gain carries over" if other.estimate > own.estimate / 2 else "most of the gain vanishes"
            )
        rows.append(
            [*row, study.title(base), cell(own.estimate), with_bounds(*other), reading * (study.seeds > 1)]
        )
    return rows


def repeats_table(study: Study, evidence: Evidence) -> Table:
    """A lead that the rule against repeats takes away came from breaking greedy loops."""
    rows = [
        [
            "Method",
            "Games with a repeat %",
            IDLE,
            "Test %",
            "With the rule %",
            f"Minus {study.title('reinforce')}, with the rule",
        ]
    ]
    for method, runs in study.shown.items():
        repeats = mean(evidence.measures.get("repeats", {}).get(method, []))
        lead = evidence.difference("no_repeats_success", method, "reinforce").interval
        idle = mean([run.idle_questions for run in runs])
        row = [marked(study, method), cell(repeats), cell(idle), cell(fmean(run.success for run in runs))]
        row.append(spread([run.no_repeats_success for run in runs]))
        rows.append([*row, "" if method == "reinforce" else with_bounds(*lead)])
    return rows


def luck_table(study: Study, evidence: Evidence) -> Table:
    """It has no rows unless several pretrainings have three runs of REINFORCE."""
    rows = [
        [
            "Play",
            "Pretrainings",
            "Runs of each",
            "Sets of three",
            "Deviation",
            f"Three runs span {SPAN} or more, %",
        ]
    ]
    for play, measure in (("greedy", "success"), ("sampled", "sampled_success")):
        scores = evidence.measures.get(measure, {})
        entries = [scores[name] for name in ("reinforce", *study.differ_by_luck) if name in scores]
        if found := luck(list(zip(*entries, strict=True))):
            counts = map(str, (found.pretrainings, found.runs, found.pretrainings * comb(found.runs, 3)))
            rows.append([play, *counts, cell(found.deviation), with_bounds(*found.share)])
    return rows
