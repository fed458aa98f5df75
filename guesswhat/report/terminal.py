"""What a terminal shows when the pipeline ends: Table 1, the exported agent, and the report's place."""

import csv

from tabulate import tabulate

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.storage.formats import read_json
from guesswhat.storage.results import Results, left_out_sentence


def closing_lines(params: Params, with_agent: bool = True) -> str:
    lines = [_table1(), ""]
    if with_agent:
        lines.append(agent_line())
    return "\n".join([*lines, f"The report is {params.page}"])


def agent_line() -> str:
    card = read_json(paths.AGENT / "agent.json", "agent")
    return f"The exported agent is {card['method']}, seed {card['seed']}, in {paths.AGENT}"


def _table1() -> str:
    """Return the first columns of the report's Table 1, as plain text."""
    with (paths.REPORTS / "tables/table1.csv").open(newline="", encoding="utf-8") as file:
        heading, *rows = [[cell.removeprefix("'") for cell in row] for row in csv.reader(file)]
    has_one_seed = rows[-1][heading.index("Seeds")] == "1"
    wanted = ["Method", "Test %", "Minus "]
    wanted += ["Sampled %", "Questions"] if has_one_seed else ["Beats "]
    columns = [next(n for n, name in enumerate(heading) if name.startswith(start)) for start in wanted]
    scored = [row for row in (heading, *rows) if row[heading.index("Test %")]]
    lines = [f"Table 1: game success on {rows[-1][heading.index('data')]}"]
    lines.append(plain_table([[row[n] for n in columns] for row in scored]))
    if "Warning" in heading:
        column = heading.index("Warning")
        lines += [f"Warning for {row[0]}: {row[column]}." for row in rows if row[column]]
    if has_one_seed:
        lines.append("There is one run of each method, and single runs do not rank methods.")
    for name, reason in Results.load(paths.EVALUATION).left_out.items():
        lines.append(left_out_sentence(name, reason))
    return "\n".join(lines)


def plain_table(rows: list[list[str]]) -> str:
    """Lay out rows of text for a terminal, with the first column to the left and the others to the right."""
    alignment = ["left"] + ["right"] * (len(rows[0]) - 1)
    return tabulate(
        rows, tablefmt="plain", colalign=alignment, disable_numparse=True, preserve_whitespace=True
    )
