import csv
import json
import shutil

import pytest
from click.testing import CliRunner

from guesswhat.config.settings import QGenSettings
from guesswhat.data.vocabulary import UNKNOWN
from guesswhat.evaluation.decoder_study import DECODERS, agreement, equal_budget
from stages.study import main
from tests.support.imports import ROOT
from tests.support.project import set_params


def test_agreement_worked_out_by_hand():
    written = [[10, 11, 12], [10, 19, 11, 12, 13], [UNKNOWN]]
    recorded = [[10, 11, 12], [10, 11, 12, 13], [UNKNOWN]]
    assert agreement(written, recorded) == pytest.approx(
        {"first_1": 200 / 3, "last_1": 200 / 3, "first_4": 400 / 8, "last_4": 600 / 8, "exact": 100 / 3}
    )


def test_every_decoder_gets_as_many_epochs():
    budgets = [equal_budget(QGenSettings(), decoder, 0, 10) for decoder in DECODERS]
    assert [(budget.epochs, budget.second_pass) for budget in budgets] == [(10, 0)] * 3 + [(7, 3)]
    assert {budget.patience for budget in budgets} == {10}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "params.yaml", tmp_path)
    set_params(tmp_path / "params.yaml", {"seeds": [0], "qgen.lr": 0.03, "qgen.batch_size": 32})
    return tmp_path


def test_a_bad_file_is_named_with_its_line(folder):
    (folder / "talk.jsonl").write_text('{"qas": []}\n{"qas": [{"q": "a?", "a": "maybe"}]}\n')
    assert "talk.jsonl, line 2: answer 'maybe'" in CliRunner().invoke(main, ["talk.jsonl"]).output
    assert "run `dvc repro oracle guesser qgen` first" in CliRunner().invoke(main).output


@pytest.mark.slow
def test_the_study_shows_the_leak_on_words_that_cannot_be_predicted(folder):
    with (folder / "talk.jsonl").open("w") as file:
        for n in range(600):
            print(json.dumps({"qas": [{"q": f"is it the w{n % 5}?", "a": "no"}]}), file=file)
    result = CliRunner().invoke(main, ["talk.jsonl", "--epochs", "6"])
    assert result.exit_code == 0, result.output
    with (folder / "reports/decoders/positions.csv").open() as file:
        last = {
            (row["decoder"], row["free_partner"]): float(row["accuracy"])
            for row in csv.DictReader(file)
            if row["backward"] == "False" and float(row["position"]) > 0.7
        }
    assert last["bidirectional", "False"] > 90
    assert max(last["bidirectional", "True"], last["left-to-right", "False"]) < 35
    assert "| right-to-left | 4 | 100.0 |" in result.output
