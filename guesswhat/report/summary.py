"""Collect the tables, the sentences and the verdicts that the report's first page is made of.

Nothing here needs a model or a played game. So both the whole report (build.py) and `guesswhat summarize`
(saved_study.py) call this module, and they cannot disagree.

The `Study` (study.py) has the settings and the scores. A `Claim` is a statement such as "Dynamic-TPG beats
REINFORCE", with its verdict, and the `Evidence` is the measures that the claims rest on (see verdicts.py).
Table 1 is the main table of results, with each method's test success.
"""

from typing import Any

from guesswhat.evaluation.claims import COST_MARGIN, DEFAULT_GAIN, EQUIVALENCE_MARGIN, Claim, Kind
from guesswhat.evaluation.comparisons import Evidence
from guesswhat.report import checks, headline, length, marks, run_warnings, tables, verdicts
from guesswhat.report.cells import Table, without, without_empty_columns
from guesswhat.report.study import Study


def result_tables(study: Study, evidence: Evidence, claims: list[Claim]) -> dict[str, Table]:
    """Return Table 1 and the tables that check it, with all their columns, by the names of their files."""
    by_name = {
        "table1": tables.table1(study, claims),
        "length": length.length_table(study, evidence),
        "beyond": checks.beyond_table(study, evidence),
        "repeats": checks.repeats_table(study, evidence),
        "oracles": checks.oracles_table(study, evidence),
    }
    if len(study.noise_levels) > 1:
        by_name["noise"] = tables.noise(study)
    by_name["play"] = tables.success_by_kind_of_play(study)
    return by_name


def summary_context(study: Study, evidence: Evidence, claims: list[Claim]) -> dict[str, Any]:
    """Return the variables of the templates. Columns, tables and claims with no values are left out."""
    page_tables = {}
    for name, table in result_tables(study, evidence, claims).items():
        page_tables[name] = _for_a_page(table, study)
    table1 = page_tables.pop("table1")

    measured = verdicts.measured_claims(claims)
    claims_by_kind: dict[str, list[Claim]] = {}
    for claim in measured:
        claims_by_kind.setdefault(claim.kind.value, []).append(claim)
    # Table 1 shows the verdicts against REINFORCE. Any other primary claim, which is a claim that was named
    # before any run, is listed separately.
    in_table1 = verdicts.against_reinforce(claims).values()
    other_primary = [claim for claim in measured if claim.kind == Kind.PRIMARY and claim not in in_table1]

    return {
        "study": study,
        "data": study.data,
        "sentence": f"{headline.sentence(study, claims)} {run_warnings.collapse_sentence(study)}".strip(),
        "in_sampled_play": headline.in_sampled_play(study, claims),
        "method_lines": headline.method_lines(study),
        "table1": without(table1, tables.DETAILS),
        "whole_table1": table1,
        # A table of one row has only its headings.
        "checks": {name: table for name, table in page_tables.items() if len(table) > 1},
        "claims": claims_by_kind,
        "primary_outside_table1": other_primary,
        # The thresholds of the claims, which the notes quote.
        "default_gain": DEFAULT_GAIN,
        "equivalence_margin": EQUIVALENCE_MARGIN,
        "cost_margin": COST_MARGIN,
        # The templates call the functions of these modules.
        "marks": marks,
        "run_warnings": run_warnings,
        "verdicts": verdicts,
    }


def _for_a_page(table: Table, study: Study) -> Table:
    """Return the table without its empty columns, and without those that only its CSV file keeps."""
    hidden = [tables.INTERVAL]  # the interval of one method's mean; tables.py says why it would mislead
    if study.seeds == 1:  # every verdict would be "cannot tell"
        hidden.append(tables.verdict_heading(study))
    return without_empty_columns(without(table, hidden))
