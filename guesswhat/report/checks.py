"""The tables that check whether a method's gain in success could have another cause than the method.

- `beyond_table`: does the gain come from more games or another optimiser? Each method that goes *beyond* the
  paper, by using an idea that the paper lacks, is compared with its controls.
- `oracles_table`: does it come from the quirks of one Oracle, the model that answers the questions? Every
  agent is also scored with a second Oracle.
- `repeats_table`: does it come from repeating fewer questions? Every agent is also scored with no-repeat
  decoding, which forbids a repeated question.

A *control* is a method whose `control_for` in params.yaml names the method that it is to be compared with.
`Study` (study.py) holds the scores of each method and seed. `Evidence` (evaluation/comparisons.py) gives the
difference of two methods with its 95% interval, paired over the seeds. summary.py collects the tables.
"""

from dataclasses import replace
from statistics import fmean

from guesswhat.config.settings import SUPERVISED
from guesswhat.evaluation.comparisons import Evidence
from guesswhat.evaluation.controls import Control
from guesswhat.evaluation.intervals import Interval, mean
from guesswhat.report.cells import Numbers, Table, cell, spread
from guesswhat.report.marks import marked_title
from guesswhat.report.study import Study
from guesswhat.report.tables import INTERVAL, interval
from guesswhat.report.verdicts import design_of, with_interval

_REPEATS = "Games with a repeat %"
_TAUGHT = "Guesser is taught the target"


def beyond_table(study: Study, evidence: Evidence) -> Table:
    """Return a row for the paper's best method, then for the controls and the methods beyond the paper.

    A method with several controls has a row for each. If no method goes beyond the paper, there are no rows.
    """
    heading = ["Method", "Test %", INTERVAL, "Validation %", "Questions", _REPEATS, "Training games"]
    heading += [_TAUGHT, "Control", "Minus the control", "Differs from it in"]
    table = [heading]
    beyond = [name for name, method in study.methods.items() if method.is_beyond_paper]
    beyond = [name for name in beyond if name in study.shown_runs]
    if not beyond:
        return table

    controls = [control for control in study.controls if control.method in beyond]
    candidates = [_best_of_the_paper(study), *(control.name for control in controls), *beyond]
    control_names = [control.name for control in study.controls]
    for method in dict.fromkeys(candidates):  # each method once, in this order
        if method is None or method not in study.shown_runs:
            continue
        comparisons = [_against(control, study, evidence) for control in controls if control.method == method]
        if not comparisons:
            # The method still gets one row. Neither the paper's methods nor controls need a control.
            control_cell = "none" if method in beyond and method not in control_names else ""
            comparisons = [[control_cell, "", ""]]
        for comparison in comparisons:
            table.append(_scores_and_training(method, study, evidence) + comparison)
    return table


def idle_columns(study: Study) -> list[str]:
    """Return the columns of `beyond_table` that would only say "no" or "none", so that a page omits them."""
    columns = []
    if not any(method.guesser for method in study.methods.values()):
        columns.append(_TAUGHT)
    if not study.controls:
        columns.append("Control")
    return columns


def _scores_and_training(method: str, study: Study, evidence: Evidence) -> list[str]:
    """Return the cells of `beyond_table` that describe the method itself."""
    runs = study.runs[method]
    success = [run.success for run in runs]
    # A learning curve counts the games played so far. Every seed plays as many, so the first seed's will do.
    last_epoch = study.rl[method, runs[0].seed].epochs[-1]
    training_games = int(last_epoch["games"])
    return [
        marked_title(study, method),
        spread(success),
        interval(success),
        cell(_validation_success(study, method)),
        cell(fmean(run.questions for run in runs)),
        cell(_games_with_a_repeat(evidence, method)),
        Numbers(f"{training_games:,}", all=training_games),
        # A method that sets `guesser` has the belief Guesser, which is trained on the true target.
        "yes" if study.methods[method].guesser else "no",
    ]


def _against(control: Control, study: Study, evidence: Evidence) -> list[str]:
    """Return the cells of `beyond_table` that compare a method with this control."""
    lead = evidence.difference("success", control.method, control.name)
    lead = replace(lead, tail=design_of(study).tail(control.method, control.name))  # as in its claim
    return [study.title(control.name), with_interval(lead), ", ".join(control.unequal_keys) or "nothing"]


def oracles_table(study: Study, evidence: Evidence) -> Table:
    """Return each method's gain with the Oracle that it trained with, beside its gain with a second Oracle.

    As in Table 1, a gain is measured from REINFORCE. That of REINFORCE itself is measured from the supervised
    agent, which RL starts from, and so is every gain in a study without REINFORCE.
    """
    heading = ["Method", "Test %", "With the second Oracle %", "Compared with", "Gain"]
    table = [[*heading, "Gain with the second Oracle", "Finding"]]
    for method, runs in study.shown_runs.items():
        row = [
            marked_title(study, method),
            cell(fmean(run.success for run in runs)),
            cell(mean([run.other_oracle_success for run in runs])),
        ]
        if method == SUPERVISED or runs[0].other_oracle_success is None:
            table.append([*row, "", "", "", ""])
            continue
        baseline = "reinforce" if "reinforce" in study.methods and method != "reinforce" else SUPERVISED
        gain = evidence.difference("success", method, baseline)
        other_gain = evidence.difference("other_oracle_success", method, baseline)
        row += [study.title(baseline), cell(gain.interval.estimate), with_interval(other_gain)]
        row.append(_does_gain_carry_over(gain.interval, other_gain.interval) if study.seeds > 1 else "")
        table.append(row)
    return table


def _does_gain_carry_over(gain: Interval, other_gain: Interval) -> str:
    """Say what is left of a significant gain when the other Oracle answers."""
    if not gain.bounded or gain.low <= 0:
        return "no clear gain to test"
    if other_gain.estimate <= 0:
        return "the gain vanishes"
    if other_gain.low <= 0:
        return "cannot tell"
    if other_gain.estimate > gain.estimate / 2:
        return "the gain carries over"
    return "most of the gain vanishes"


def repeats_table(study: Study, evidence: Evidence) -> Table:
    """Return each method's success without and with no-repeat decoding, which forbids a repeated question.

    A lead that no-repeat decoding takes away came from fewer repeats, and not from better questions.
    """
    heading = ["Method", _REPEATS, "Uninformative questions %", "Test %", "With no repeats %"]
    heading.append(f"Minus {study.title('reinforce')}, with no repeats")
    table = [heading]
    for method, runs in study.shown_runs.items():
        lead = evidence.difference("no_repeats_success", method, "reinforce")
        row = [
            marked_title(study, method),
            cell(_games_with_a_repeat(evidence, method)),
            cell(mean([run.idle_questions for run in runs])),
            cell(fmean(run.success for run in runs)),
            spread([run.no_repeats_success for run in runs]),
            "" if method == "reinforce" else with_interval(lead),
        ]
        table.append(row)
    return table


def _best_of_the_paper(study: Study) -> str | None:
    """Return the paper's method that is best on validation. Choosing on test would bias its test score."""
    return max(study.paper_methods, key=lambda method: _validation_success(study, method), default=None)


def _validation_success(study: Study, method: str) -> float:
    return fmean(run.valid_success for run in study.runs[method])


def _games_with_a_repeat(evidence: Evidence, method: str) -> float | None:
    """Return the percentage of games with a repeated question, or None if the study has no dialogues."""
    return mean(evidence.measures.get("repeats", {}).get(method, []))
