"""The cost of the report, which reads and measures every agent's test games, and draws its figures."""

import io
from itertools import cycle, islice

import msgspec
import psutil
from matplotlib.figure import Figure

from guesswhat.analysis.language import Reader, measure_dialogues, measure_questions
from guesswhat.data.games.table import read_table, split_path, to_games
from guesswhat.doctor.measuring import Cost, clock, pace
from guesswhat.doctor.setup import Setup
from guesswhat.report.stored import Play

_PANELS, _BYTES = 17, 3_000_000


def probe_report(setup: Setup) -> Cost:
    """The recorded dialogues, repeated up to the limit on questions, stand in for one agent's."""
    test, reading = clock(lambda: to_games(read_table(split_path(setup.prepared, "test"))))
    read, lines = Reader(setup.vocabulary().categories[1:], []), []
    for game in test:
        turns = islice(cycle(zip(game.questions, game.answers, strict=True)), setup.game.max_questions)
        qas = [{"question": question, "answer": answer} for question, answer in turns]
        lines.append(msgspec.json.encode({"status": game.status, "guess_object_id": 0, "qas": qas}))

    def one_agent() -> int:
        before = psutil.Process().memory_info().rss
        plays = [msgspec.json.decode(line, type=Play) for line in lines]
        dialogues = [play.dialogue for play in plays]
        questions = [question for dialogue in dialogues for question, _ in dialogue]
        measure_questions(questions, read, len(questions), 0)
        measure_dialogues(dialogues, read)
        return int(psutil.Process().memory_info().rss - before)

    def one_panel() -> None:
        figure = Figure(layout="constrained")
        figure.subplots().plot([0, 1], label="a line")
        figure.legend()
        figure.savefig(io.BytesIO())

    (held, each), agents = (
        clock(one_agent),
        len(setup.supervised_seeds) + len(setup.methods) * len(setup.seeds),
    )
    seconds = reading + (agents + 1) * each + _PANELS * pace(one_panel)
    return Cost(seconds, memory=max(0, held), disk=_BYTES)
