"""Questioners that write as chat models do, in `guesswhat.score` and in Table 1."""

import csv

import numpy as np
import pandas as pd
import pytest

import guesswhat
from guesswhat import GuessWhatError

pytestmark = pytest.mark.slow

SCRIPT = ["Is it an animal?", "Is it on the left?", "Is it at the top?", "Is it a vehicle?"]


def scripted(form):
    def ask(games):
        turn = len(games[0].dialogue)
        return [form.format(SCRIPT[turn], turn + 1) if turn < 4 else None] * len(games)

    return ask


@pytest.mark.parametrize(
    ("form", "cut_turns"),
    [("Question: {0}", 0), ("{1}. {0} (Yes/No)", 0), ("{0} Is it a cat?", 4 * 20)],
)
def test_a_dressed_up_question_plays_the_same_game(warm, caplog, form, cut_turns):
    plain = guesswhat.score(warm.folder, scripted("{0}"), games=np.int64(20))
    assert not caplog.text
    dressed = guesswhat.score(warm.folder, scripted(form), games=20)
    assert dressed.games.equals(plain.games)
    assert (dressed.cut_turns, dressed.unknown_words) == (cut_turns, {})
    assert ("80 of 80 turns held more than one question" in caplog.text) == bool(cut_turns)


def test_the_environment_tells_which_questions_it_ignored(warm):
    env = guesswhat.make_env(warm.folder)
    env.reset(seed=0)
    seen, *_, info = env.step("Is it an animal? Is it mauve?")
    assert seen["dialogue"][0][0] == "Is it an animal?"
    assert info == {"unknown_words": [], "ignored_questions": ["Is it mauve?"]}


@pytest.mark.parametrize(
    "returned",
    [
        {"a": "Is it?", "b": "Is it?"},
        {"Is it?", "Is it a cat?"},
        pd.DataFrame(np.eye(2)),
        b"ab",
    ],
    ids=["dict", "set", "DataFrame", "bytes"],
)
@pytest.mark.parametrize("role", ["ask", "guess"])
def test_a_player_that_returns_no_list_is_refused(warm, role, returned):
    with pytest.raises(GuessWhatError, match=f"{role}: was given 2 games.* is a {type(returned).__name__}"):
        guesswhat.score(warm.folder, games=2, **{role: lambda games: returned})


PLUGIN = """
SCRIPT = ["Is it located left?", "Is it an animal? Is it big?", "Is it located at 007?", "Is it a car?"]

def ask(games):
    return [SCRIPT[len(game.dialogue)] if len(game.dialogue) < 4 else None for game in games]
"""


def test_table_1_says_how_often_the_oracle_could_not_follow(project):
    (project.folder / "plugins/chat.py").write_text(PLUGIN)
    project.set({"questioners": {"chat": {"ask": "plugins.chat:ask"}}})
    printed = project.run("guesswhat", "run")
    warning = (
        "50% of its questions have a word unknown to the Oracle: located, 007; "
        "25% of its turns were cut to their first question"
    )
    with (project.folder / "reports/tables/table1.csv").open() as file:
        warnings = {row["Method"]: row["Warning"] for row in csv.DictReader(file)}
    assert (warnings["chat (not from the paper)"], warnings["Supervised"]) == (warning, "")
    assert warning in printed
    for page in ("index.html", "summary.md", "table1.md"):
        assert warning in (project.folder / "reports" / page).read_text()
    run = guesswhat.load_results(project.folder).runs.set_index("method").loc["chat"]
    assert (run["unknown_word_questions"], run["cut_turns"]) == (50, 25)

    (project.folder / "dvc.yaml").unlink()  # what is left is a study without its pipeline
    (project.folder / "reports/summary.md").unlink()
    project.run("guesswhat", "summarize", ".")
    assert warning in (project.folder / "reports/summary.md").read_text()
