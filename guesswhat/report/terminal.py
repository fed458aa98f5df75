"""Plain text for a terminal: what the pipeline prints when it ends, and the layout of every printed table.

The closing lines are read from the files that earlier stages have written. Table 1 is the report's main
table, with the test success of each method. The *exported agent* is the best run of the main method, saved in
data/agent for use outside the pipeline.
"""

import csv

from tabulate import tabulate

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.storage.formats import read_json
from guesswhat.storage.results import Results, left_out_sentence


def closing_lines(params: Params, with_agent: bool = True) -> str:
    """Return Table 1, and where to find the exported agent and the report."""
    lines = [_table1(), ""]
    if with_agent:
        lines.append(agent_line())
    lines.append(f"The report is {params.page}")
    return "\n".join(lines)


def agent_line() -> str:
    """Return a sentence that says which run was exported as the agent, and where to."""
    card = read_json(paths.AGENT / "agent.json", "agent")
    return f"The exported agent is {card['method']}, seed {card['seed']}, in {paths.AGENT}"


def plain_table(rows: list[list[str]]) -> str:
    """Lay out rows of text for a terminal, with the first column to the left and the others to the right."""
    alignment = ["left"] + ["right"] * (len(rows[0]) - 1)
    return tabulate(
        rows, tablefmt="plain", colalign=alignment, disable_numparse=True, preserve_whitespace=True
    )


def _table1() -> str:
    """Return the main columns of Table 1, followed by any warnings."""
    rows = _read_table1()
    # The first rows, such as Chance, have no seeds. The last row is always a method's.
    has_one_seed = rows[-1]["Seeds"] == "1"

    # Some headings end in REINFORCE's label, which the user may change, so they are found by their start.
    heading_starts = ["Method", "Test %", "Minus "]
    if has_one_seed:  # one seed gives no verdict, so two other columns take the verdicts' room
        heading_starts += ["Sampled %", "Questions"]
    else:
        heading_starts += ["Verdict"]
    headings = [_heading_that_starts_with(start, list(rows[0])) for start in heading_starts]
    table = [headings]
    for row in rows:
        if row["Test %"]:  # a row with only a published number has no score of ours
            table.append([row[heading] for heading in headings])

    lines = [f"Table 1: game success on {rows[-1]['data']}", plain_table(table)]
    for row in rows:
        if row.get("Warning"):
            lines.append(f"Warning for {row['Method']}: {row['Warning']}.")
    if has_one_seed:
        lines.append("Each method was trained only once, so a difference between two methods may be chance.")
    for method, reason in Results.load(paths.EVALUATION).left_out.items():
        lines.append(left_out_sentence(method, reason))
    return "\n".join(lines)


def _read_table1() -> list[dict[str, str]]:
    """Return each row's cells by heading.

    The file has an apostrophe before any cell that a spreadsheet would take for a formula. It is removed.
    """
    rows = []
    with (paths.REPORTS / "tables/table1.csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            rows.append({heading: cell.removeprefix("'") for heading, cell in row.items()})
    return rows


def _heading_that_starts_with(start: str, headings: list[str]) -> str:
    return next(heading for heading in headings if heading.startswith(start))
