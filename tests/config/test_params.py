"""params.yaml is read as DVC reads it, and every wrong value is refused by the name of its key."""

import re
import shutil
from pathlib import Path

import pytest

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params, load_stored_params
from tests.config.commands import preset, refusal
from tests.support.imports import ROOT
from tests.support.project import set_params


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("method", "dynamc", "dynamic, plus, planner (did you mean dynamic?)"),
        ("report.methods", ["reinforce", "dynamc"], "'dynamc' is not allowed; use one of supervised,"),
        ("report.methods", ["plus", "plus"], "repeats an entry"),
        ("report.labels", {"pluss": "Ours"}, "(did you mean plus?)"),
        ("report.labels", {"plus": "REINFORCE"}, "another row has the name 'REINFORCE' too"),
        ("methods.single.tau", -1, "-1 is not allowed; use a number of 0 or more"),
        ("methods.single.schedule", "cold", "one of single, parallel, dynamic"),
        ("methods.single.tau_max", 2, "no such key; use one of schedule, tau"),
        ("methods.parallel.taus", [1, -2], "[1]: -2 is not allowed"),
        ("methods.dynamic.tau_max", 0.1, "use tau_min or more"),
        ("methods.dynamic.tfidf_max", 0, "use more than tfidf_min"),
        ("methods.supervised", {"schedule": "single", "tau": 1}, "not supervised"),
        ("methods.a b", {"schedule": "single", "tau": 1}, "use a-z"),
        ("methods.single.freeze", "oracle", "one of qgen, guesser, or null"),
        ("methods.plus.guesser", "memory", "one of belief, or null"),
        ("methods.plus.rl.threads", 2, "no such key"),
        ("methods.plus.rl.epochs", 0, "a whole number of 1 or more"),
        ("methods.single.baseline", "rloo", "one of running, leave-one-out, group"),
        ("methods.plus.rl.lr", "fast", "a number of 0 or more"),
        ("game.decoding.no_repeats", "yes", "true or false"),
        ("game.decoding.stop_at", 1, "above 0 and below 1"),
        ("rl.backend", "fast", "one of auto, plain"),
        ("qgen.model", "gru", "one of seq2seq, released, lstm"),
        ("qgen.decoder", "bidirectonal", "(did you mean bidirectional?)"),
        ("qgen.second_pass", 2, "applies to the bidirectional decoder alone"),
        ("evaluate.beam", 0, "a whole number of 1 or more"),
        ("download.games_url", ["https://a.example", "b"], "[1]: 'b' is not allowed; use an http(s) address"),
        ("rl.epoch", 3, "(did you mean epochs?)"),
        ("rl.epochs", 2.5, "a whole number of 1 or more"),
        ("rl.epochs", True, "a whole number of 1 or more"),
        ("rl.lr", "fast", "a number of 0 or more"),
        ("rl.lr", float("inf"), "a number of 0 or more"),
        ("rl.clamp", 0, "a number above 0, or null"),
        ("rl.tempering", "no", "true or false"),
        ("rl.cuda_graph", 1, "one of auto, true, false"),
        ("data.label", 3, "some text, or null"),
        ("rl", None, "a mapping"),
        ("qgen.dropout", 1, "from 0 to below 1"),
        ("seeds", [], "a list of one or more"),
        ("seeds", [1, 1], "repeats a seed"),
        ("device", "gpu", "auto, cpu, cuda"),
        ("device", "cuda:99", "torch sees"),
        ("data.source", "coc", "(did you mean coco?)"),
        ("data.path", "somewhere", "the source demo reads no folder"),
        ("features.weights", "nowhere.pth", "nowhere.pth is not a file"),
        ("features.backbone", "resnet_50", "(did you mean resnet50?)"),
        ("sedes", [1], "(did you mean seeds?)"),
    ],
)
@pytest.mark.slow
def test_check_names_the_key_and_what_it_allows(params, key, value, message):
    set_params(params, {key: value})
    assert re.search(f": {re.escape(key)}.*{re.escape(message)}", refusal())
    assert not (params.parent / "data").exists()


def test_check_lists_every_error_at_once(params):
    params.write_text(params.read_text().replace("max_words:", "max_word:"))
    set_params(params, {"oracle.lr": -1})
    keys = re.findall(r"params\.yaml: ([\w.]+):", refusal())
    assert keys == ["oracle.lr", "game.max_word", "game.max_words"]


def test_check_names_the_line_of_broken_yaml(params):
    params.write_text("method: a\nmethod: b\n")
    assert re.search(r"params\.yaml: not valid YAML.*line 2", refusal(), re.DOTALL)


def test_check_refuses_a_folder_that_is_not_there(params):
    set_params(params, {"data.source": "coco", "data.path": "nowhere"})
    assert "data.path: nowhere is not a folder" in refusal()


def test_an_exponent_is_a_number_as_it_is_to_dvc(params):
    params.write_text(re.sub(r"guesser_lr: [\d.]+", "guesser_lr: 1e-6", params.read_text()))
    assert load_params().rl.guesser_lr == 1e-6


def test_every_setting_has_a_comment():
    lines = (ROOT / "params.yaml").read_text().splitlines()
    assert [line for line in lines if ": " in line and "#" not in line] == []


def test_params_of_the_first_release_still_load(params):
    text = re.sub(r"  label:.*\n", "", params.read_text()).replace("cuda_graph: auto", "cuda_graph: false")
    params.write_text(text)
    preset("paper")
    assert (load_params().data.label, load_params().rl.cuda_graph) == (None, False)


@pytest.mark.parametrize(
    ("comparisons", "message"),
    [
        ([{"method": "singel"}], r"comparisons\[0\].method: 'singel' is not allowed.*did you mean single"),
        ([{"method": "reinforce"}], r"comparisons\[0\]: compares reinforce with itself"),
        ([{"method": "plus"}, {"method": "plus", "gain": 1}], r"comparisons\[1\]: plus against reinforce is"),
        ([{"method": "plus", "gain": -1}], r"comparisons\[0\].gain: -1 is not allowed"),
        ([{"method": "plus", "within": 1}], r"comparisons\[0\].within: applies to the measure questions"),
        (
            [{"method": "plus", "measure": "questions", "gain": 1}],
            r"\[0\].gain: applies to the measure success",
        ),
    ],
)
def test_a_bad_comparison_is_named(params, comparisons, message):
    set_params(params, {"report.comparisons": comparisons})
    with pytest.raises(GuessWhatError, match=message):
        load_params()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clusters": "other"}, "launch.options.clusters: .* that cluster's login node"),
        ({"--test_only": True}, "launch.options.test-only: .* leave it out"),
        ({"constraint": ["a", "b"]}, "launch.options.constraint: .* true for a bare flag"),
    ],
)
def test_an_option_of_sbatch_that_cannot_work_is_refused(params, options, message):
    set_params(params, {"launch.options": options})
    assert re.search(message, refusal())


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: f"---\n{text.rstrip()}",
    ],
    ids=["byte-order mark", "CRLF", "no final newline"],
)
def test_params_as_editors_save_them_read_the_same(params, saved):
    clean, text = load_params(), params.read_text()
    params.write_bytes(saved(text).encode())
    assert load_params() == clean
    preset("smoke", "--seeds", "2")
    rewritten = params.read_bytes()
    params.write_text(text)
    preset("smoke", "--seeds", "2")
    assert rewritten == saved(params.read_text()).encode()


def test_params_in_another_encoding_are_refused(params):
    params.write_bytes(params.read_text().encode("utf-16"))
    assert "params.yaml: not UTF-8" in refusal()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            {"methods.plus.beyond": {"lr": 0.5, "no_repeats": False, "belief": False, "stop_at": "unset"}},
            {
                "methods.plus.rl.lr": 0.5,
                "methods.plus.decoding.no_repeats": False,
                "methods.plus.guesser": None,
            },
        ),
        (
            {"methods.plus.beyond": {"stop_at": None, "lr": None}},
            {"methods.plus.decoding.stop_at": None, "methods.plus.rl.lr": None},
        ),
        (
            {"qgen.no_repeats": True, "guesser.stop_at": 0.5, "rl.pretraining": "own"},
            {"game.decoding.no_repeats": True, "game.decoding.stop_at": 0.5},
        ),
        ({"qgen.no_repeats": False, "guesser.stop_at": None}, {}),
    ],
)
def test_old_keys_are_refused_until_they_are_migrated_to_what_they_meant(params, old, new):
    set_params(expected := Path(shutil.copy(params, "new.yaml")), new)
    set_params(params, old)
    assert "`guesswhat update` migrates them" in refusal()
    assert load_stored_params(Path()) == load_params(expected)


@pytest.mark.parametrize(
    ("old", "broken_key"),
    [
        ({"qgen.no_repeats": True}, "game"),
        ({"qgen.no_repeats": True}, "game.decoding"),
        ({"methods.plus.beyond": {"lr": 0.1}}, "methods.plus.rl"),
        ({"methods.plus.beyond": {"stop_at": 0.5}}, "methods.plus.decoding"),
    ],
)
def test_an_old_key_whose_new_section_is_no_mapping_gives_an_error_that_names_it(params, old, broken_key):
    set_params(params, old | {broken_key: 5})
    with pytest.raises(GuessWhatError, match=f"params.yaml: {broken_key}: 5 is not allowed"):
        load_stored_params(Path())
