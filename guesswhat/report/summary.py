"""What the report's first page is made of. A study's params.yaml, runs.csv and curves are enough for it."""

from typing import Any

from guesswhat.evaluation import claims
from guesswhat.evaluation.comparisons import Evidence
from guesswhat.evaluation.intervals import SPAN
from guesswhat.report import checks, headline, marks, tables, verdicts
from guesswhat.report.cells import Table, filled, without
from guesswhat.report.study import Study


def result_tables(study: Study, evidence: Evidence, judged: list[claims.Claim]) -> dict[str, Table]:
    return {
        "table1": tables.table1(study, judged),
        "beyond": checks.beyond_table(study, evidence),
        "repeats": checks.repeats_table(study, evidence),
        "oracles": checks.oracles_table(study, evidence),
        **({"noise": tables.noise(study)} if study.noise_levels[1:] else {}),
        "play": tables.settings_of_play(study),
        "luck": checks.luck_table(study, evidence),
    }


def summary_context(study: Study, evidence: Evidence, judged: list[claims.Claim]) -> dict[str, Any]:
    """Return what the templates are given. Columns, tables and claims that tell nothing are left out."""
    unread = [tables.INTERVAL, *[tables.verdict_heading(study)] * (study.seeds == 1)]
    shown = {
        name: filled(without(own, unread)) for name, own in result_tables(study, evidence, judged).items()
    }
    whole, measured = shown.pop("table1"), verdicts.measured(judged)
    in_table1 = verdicts.against_reinforce(judged).values()
    return {
        "study": study,
        "data": study.data,
        "sentence": headline.sentence(study, judged),
        "in_sampled_play": headline.in_sampled_play(study, judged),
        "method_lines": headline.method_lines(study),
        "table1": without(whole, tables.MORE),
        "whole_table1": whole,
        "checks": {name: own for name, own in shown.items() if own[1:]},
        "claims": {
            kind.value: own for kind in claims.Kind if (own := [c for c in measured if c.kind == kind])
        },
        "beside_table1": [
            own for own in measured if own.kind == claims.Kind.PRIMARY and own not in in_table1
        ],
        "gains": claims.gains(evidence.measures, study.alike),
        "marks": marks,
        "rules": claims,
        "span": SPAN,
        "verdicts": verdicts,
    }
