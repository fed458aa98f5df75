import re
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from guesswhat.cli import main as guesswhat
from guesswhat.config import settings
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params, load_stored_params
from guesswhat.config.presets import NAMES, differences_from_paper, preset_values
from guesswhat.evaluation.controls import find_controls, matched_reinforce
from stages.check import main as check
from tests.support.imports import ROOT
from tests.support.plugins import DOCUMENTED
from tests.support.project import set_params


@pytest.fixture
def params(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "stages/watch").mkdir(parents=True)
    shutil.copy(ROOT / "params.yaml", tmp_path)
    preset("demo")
    return tmp_path / "params.yaml"


def preset(*arguments):
    result = CliRunner().invoke(guesswhat, ["preset", *arguments])
    assert result.exit_code == 0, result.output
    return result.output


def refusal():
    result = CliRunner().invoke(check)
    assert (result.exit_code, type(result.exception)) == (1, SystemExit)
    return result.output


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


def test_check_lists_every_fault_at_once(params):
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


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_a_preset_is_valid_keeps_the_comments_and_can_be_undone(params, name):
    before, comments = load_params(), re.findall("#.*", params.read_text())
    preset(name)
    assert CliRunner().invoke(check).exit_code == 0
    assert set(preset_values(name)) == set(preset_values("paper"))
    preset("demo")
    assert (load_params(), re.findall("#.*", params.read_text())) == (before, comments)


def test_params_yaml_as_committed_is_the_demo_preset(params):
    assert params.read_text() == (ROOT / "params.yaml").read_text()


def test_a_preset_keeps_the_users_own_settings_and_says_what_it_changed(params):
    own = {"device": "cpu", "data.source": "guesswhat", "data.path": "mine", "features.weights": "resnet.pth"}
    set_params(params, own | {"methods.hot": {"schedule": "single", "tau": 2}})
    assert 'features.weights: "resnet.pth" -> null' in preset("paper")
    after = load_params()
    assert (after.device, after.data.path, after.methods["hot"].tau) == ("cpu", "mine", 2)


def test_a_preset_does_not_write_through_an_alias(params):
    text = params.read_text().replace("taus: [1.0, 1.5]", "taus: &hot [1.0, 1.5]")
    params.write_text(text.replace("taus: [1.0, 1.0]  #", "taus: *hot  #"))
    assert preset("demo").splitlines()[:-1] == ["methods.plus.taus: [1.0, 1.5] -> [1.0, 1.0]"]
    assert params.read_text() == text


def test_a_preset_keeps_a_symbolic_link(params):
    shared = params.rename(params.with_name("shared.yaml"))
    params.symlink_to(shared.name)
    preset("smoke")
    assert params.is_symlink()
    assert load_params(shared).data.scenes == 400


def test_a_preset_removes_the_keys_of_the_models_and_schedules_that_it_replaces(params, plugins):
    plugins("varied", DOCUMENTED["varied"])
    before = load_params()
    rewarded = {"reward": "plugins.varied:no_repeats", "penalty": 0.1}
    own_entry = {"schedule": "plugins.anneal:Annealed", "start": 3.0}
    changes = {
        "qgen.model": "plugins.deep:DeepBridge",
        "qgen.layers": 3,
        "methods.single": {"schedule": "plugins.anneal:Annealed", "start": 2.0, **rewarded},
        "methods.dynamic": {"schedule": "parallel", "taus": [1.0, 2.0]},
        "methods.mine": own_entry,
    }
    set_params(params, changes)
    assert "qgen.layers: 3 -> (not set)" in preset("demo")
    after = load_params()
    assert (after.qgen, after.methods["dynamic"]) == (before.qgen, before.methods["dynamic"])
    assert after.methods["single"] == replace(
        before.methods["single"], reward=rewarded["reward"], arguments={"penalty": 0.1}
    )
    assert after.methods["mine"].arguments == {"start": 3.0}


def test_a_label_goes_with_its_data(params):
    set_params(params, {"data.source": "guesswhat", "data.label": "my games"})
    preset("paper")
    assert load_params().data.label == "my games"
    preset("demo")
    assert load_params().data.label is None


def test_params_of_the_first_release_still_load(params):
    text = re.sub(r"  label:.*\n", "", params.read_text()).replace("cuda_graph: auto", "cuda_graph: false")
    params.write_text(text)
    preset("paper")
    assert (load_params().data.label, load_params().rl.cuda_graph) == (None, False)


@pytest.mark.parametrize("name", ["paper", "released"])
def test_at_the_papers_size_plus_takes_fewer_steps_and_games_than_parallel(params, name):
    preset(name)
    paper = load_params()
    plus, parallel = paper.methods["plus"], settings.PAPER_METHODS["parallel"]
    own = settings.settings_of(plus, paper.rl)
    assert own.batch_size > paper.rl.batch_size
    assert own.batch_size * len(plus.taus) <= paper.rl.batch_size * len(parallel.taus)
    assert own.cuda_graph == "auto"


@pytest.mark.parametrize("name", ["smoke", "paper"])
def test_seeds_sets_independent_replicates_with_the_controls(params, name):
    preset(name, "--seeds", "4")
    found = load_params()
    assert found.seeds == [0, 1, 2, 3]
    assert set(find_controls(found.methods).values()) == {"reinforce-twice", "guesser-only"}
    assert matched_reinforce(found.methods, "plus") == "reinforce-matched"
    assert len({found.pretraining("oracle", seed).seed for seed in (*found.seeds, None)}) == 5
    assert preset(name, "--seeds", "4").count("->") == 0
    assert "seeds: [0, 1, 2, 3] -> [0]" in preset(name)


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


def test_a_preset_does_not_bring_back_a_deleted_plus(params):
    set_params(params, {"methods": {"reinforce": {"schedule": "single", "tau": 1}}})
    preset("paper")
    assert list(load_params().methods) == ["reinforce", "single", "parallel", "dynamic"]


def test_the_paper_preset_holds_the_papers_values(params):
    preset("paper")
    paper = load_params()
    data, oracle, guesser, qgen, rl = paper.data, paper.oracle, paper.guesser, paper.qgen, paper.rl
    assert (data.source, data.max_games, data.min_word_count) == ("guesswhat", None, 3)
    assert (paper.features.backbone, paper.features.layer, paper.features.normalize) == (
        "vgg16",
        "fc8",
        False,
    )
    for model, lr in ((oracle, 1e-4), (guesser, 1e-4), (qgen, 1e-3)):
        assert (model.word_size, model.hidden_size, model.dropout) == (300, 512, 0.5)
        assert (model.lr, model.lr_decay, model.batch_size, model.epochs, model.patience) == (
            lr,
            1,
            64,
            30,
            5,
        )
    assert (oracle.object_size, oracle.mlp_size, guesser.object_size, guesser.hops) == (512, 1536, 256, 2)
    assert (paper.game.max_questions, paper.game.max_words) == (8, 12)
    assert (rl.epochs, rl.batch_size, rl.optimizer, rl.lr, rl.guesser_lr) == (80, 64, "sgd", 1e-3, 1e-4)
    assert (rl.reduction, rl.clamp, rl.tempering, rl.guess, rl.reset_baseline) == (
        "sum",
        5,
        True,
        "sample",
        False,
    )
    assert dict(list(paper.methods.items())[:4]) == {
        "reinforce": settings.SingleSettings("single", 1.0),
        "single": settings.SingleSettings("single", 1.5),
        "parallel": settings.ParallelSettings("parallel", [1.0, 1.5]),
        "dynamic": settings.DynamicSettings("dynamic", 0.5, 1.5, 0, 8),
    }


def test_the_released_preset_sets_each_difference_of_the_authors_code(params):
    preset("released")
    ours = {key: value for key, value, _ in differences_from_paper(asdict(load_params()))}
    assert {key: value for key, value in ours.items() if not re.match("methods.(plus|reinforce-)", key)} == {
        **{f"methods.{name}.reseed": n for n, name in enumerate(("single", "parallel", "dynamic"), 1)},
        "methods.parallel.taus": [1.0],
        "methods.parallel.guesser_steps": 2,
        **{f"{model}.model": "released" for model in ("oracle", "guesser", "qgen")},
        "qgen.reduction": "sum",
        "qgen.clamp": 5,
        "rl.lagged_baseline": True,
        "rl.clamp_guesser": False,
        "rl.tempering": False,
        "features.layer": "fc7",
        "features.normalize": True,
        "features.fit": "squash",
        **{f"{model}.dropout": 0 for model in ("oracle", "guesser", "qgen")},
        **{f"{model}.patience": 10 for model in ("oracle", "guesser", "qgen")},
        "qgen.lr_decay": 0.5,
        "qgen.lr_min": 3.125e-5,
        "rl.guess": "argmax",
        "rl.reset_baseline": True,
    }


def test_the_papers_presets_train_by_question_and_another_preset_takes_back_all_of_released(params):
    before, units = load_params(), []
    for name in ("paper", "released", "mini", "released", "demo"):
        preset(name)
        units.append(load_params().qgen.batch_unit)
    assert units == ["questions", "questions", "games", "questions", "games"]
    assert load_params() == before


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


@pytest.mark.parametrize(("side", "base"), [("before", "paper"), ("after", "released")])
def test_the_study_of_released_has_the_networks_and_updates_of_its_side(side, base):
    study, values = asdict(load_params(ROOT / f"studies/released/{side}/params.yaml")), preset_values(base)
    keys = [(model, "model") for model in ("oracle", "guesser", "qgen")] + [("qgen", "reduction")]
    keys += [("qgen", "clamp"), ("rl", "lagged_baseline"), ("rl", "clamp_guesser")]
    assert [study[section][name] for section, name in keys] == [values[key] for key in keys]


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


def test_seeds_alone_add_replicates_and_controls_and_change_nothing_else(params):
    set_params(params, {"methods.single.tau": 3.0, "rl.epochs": 2, "methods.plus.rl.batch_size": 5})
    before = load_params()
    preset("--seeds", "3")
    after = load_params()
    assert matched_reinforce(after.methods, "plus") == "reinforce-matched"
    assert len(after.methods) == len(before.methods) + 3
    assert replace(before, seeds=[0, 1, 2], methods=after.methods | before.methods) == after


def test_the_demo_study_is_the_demo_preset_with_replicates_and_another_backbone():
    study, demo = load_params(ROOT / "studies/demo/params.yaml"), load_params(ROOT / "params.yaml")
    assert len(study.seeds) == 32
    demo = replace(demo, features=replace(demo.features, backbone="resnet18.a1_in1k"))
    assert study.rl == demo.rl
    assert all(study.methods[name] == demo.methods[name] for name in settings.PAPER_METHODS)
    assert (
        replace(study, seeds=demo.seeds, methods=demo.methods, rl=demo.rl, questioners=demo.questioners)
        == demo
    )


def test_the_rehearsal_study_has_the_papers_optimiser_and_passes_on_no_recorded_question():
    study, paper = load_params(ROOT / "studies/rehearsal/params.yaml"), preset_values("paper")
    for key in ("optimizer", "lr", "guesser_lr", "batch_size"):
        assert getattr(study.rl, key) == paper["rl", key]
    assert not study.report.recorded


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
