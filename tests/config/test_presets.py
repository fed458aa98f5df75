"""`guesswhat preset` writes the values that it promises, and leaves the user's own alone."""

import re
from dataclasses import asdict, replace

import pytest
from click.testing import CliRunner

from guesswhat.config import settings
from guesswhat.config.params import load_params
from guesswhat.config.presets import NAMES, differences_from_paper, preset_values
from stages.check import main as check
from tests.config.commands import preset
from tests.support.imports import ROOT
from tests.support.plugins import DOCUMENTED
from tests.support.project import set_params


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


@pytest.mark.parametrize("name", ["paper", "released"])
def test_at_the_papers_size_plus_takes_fewer_steps_and_games_than_parallel(params, name):
    preset(name)
    paper = load_params()
    plus, parallel = paper.methods["plus"], settings.PAPER_METHODS["parallel"]
    own = settings.rl_settings_of(plus, paper.rl)
    assert own.batch_size > paper.rl.batch_size
    assert own.batch_size * len(plus.taus) <= paper.rl.batch_size * len(parallel.taus)
    assert own.cuda_graph == "auto"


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


@pytest.mark.parametrize(("side", "base"), [("before", "paper"), ("after", "released")])
def test_the_study_of_released_has_the_networks_and_updates_of_its_side(side, base):
    study, values = asdict(load_params(ROOT / f"studies/released/{side}/params.yaml")), preset_values(base)
    keys = [(model, "model") for model in ("oracle", "guesser", "qgen")] + [("qgen", "reduction")]
    keys += [("qgen", "clamp"), ("rl", "lagged_baseline"), ("rl", "clamp_guesser")]
    assert [study[section][name] for section, name in keys] == [values[key] for key in keys]


def test_the_demo_study_is_the_demo_preset_with_more_seeds_another_backbone_and_no_absent_questions():
    study, demo = load_params(ROOT / "studies/demo/params.yaml"), load_params(ROOT / "params.yaml")
    assert len(study.seeds) == 32
    demo = replace(demo, features=replace(demo.features, backbone="resnet18.a1_in1k"))
    demo = replace(demo, data=replace(demo.data, absent_questions=False))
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


def test_each_seed_has_its_own_pretraining_and_a_preset_goes_back_to_one_seed(params):
    preset("smoke", "--seeds", "4")
    loaded = load_params()
    assert loaded.seeds == [0, 1, 2, 3]
    assert len({loaded.pretraining("oracle", seed).seed for seed in (*loaded.seeds, None)}) == 5
    assert preset("smoke", "--seeds", "4").count("->") == 0
    assert "seeds: [0, 1, 2, 3] -> [0]" in preset("smoke")
