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
from guesswhat.report import agents, checks, headline, length, marks, run_warnings, tables, verdicts
from guesswhat.report.cells import Table, abbreviated, without, without_empty_columns
from guesswhat.report.study import Study


def result_tables(study: Study, evidence: Evidence) -> dict[str, Table]:
    """Return the tables that go with Table 1, with all their columns, by the names of their files."""
    by_name = {
        "losses": tables.losses(study),
        "scores": tables.more_scores(study),
        "length": length.length_table(study, evidence),
        "beyond": checks.beyond_table(study, evidence),
        "repeats": checks.repeats_table(study, evidence),
        "oracles": checks.oracles_table(study, evidence),
    }
    if len(study.noise_levels) > 1:
        by_name["noise"] = tables.noise(study)
    by_name["play"] = tables.success_by_kind_of_play(study)
    return by_name


def summary_context(
    study: Study, evidence: Evidence, claims: list[Claim], results: dict[str, Table]
) -> dict[str, Any]:
    """Return the variables of the templates, given the `results` that `result_tables` has returned.

    Columns, tables and claims with no values are left out.
    """
    page_tables = {}
    for name, table in results.items():
        if len(table) > 1:  # a table of one row has only its headings
            page_tables[name] = _for_a_page(table)
    if "beyond" in page_tables:
        page_tables["beyond"] = without(page_tables["beyond"], checks.idle_columns(study))

    # One seed gives no interval, so there is no verdict to show.
    measured = verdicts.measured_claims(claims) if study.seeds > 1 else []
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
        "result": headline.result(study, evidence, claims),
        "in_sampled_play": headline.in_sampled_play(study, claims),
        "full_length": length.full_length_sentence(study),
        "verdicts_by_length": length.verdicts_by_length(study, evidence),
        "agents": agents.descriptions(study),
        "table1": without_empty_columns(tables.table1(study, claims)),
        "published_gains": verdicts.published_gains_note(study, claims),
        "checks": page_tables,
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


def _for_a_page(table: Table) -> Table:
    """Return the table without its empty columns, and without the one that only its CSV file keeps."""
    # tables.py says why the interval of one method's mean would mislead.
    return abbreviated(without_empty_columns(without(table, [tables.INTERVAL])))
