import shutil
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import load_params
from guesswhat.config.plugins import import_plugin
from guesswhat.config.presets import differences_from_paper
from guesswhat.config.settings import (
    GuesserSettings,
    OptimizerSettings,
    OracleSettings,
    PluginSettings,
    QGenSettings,
    RLSettings,
    SingleSettings,
)
from guesswhat.game.players import Players
from guesswhat.models.guesser import new_guesser
from guesswhat.models.oracle import Oracle, new_oracle
from guesswhat.models.qgen_kinds import new_qgen
from guesswhat.models.saving import save_model
from guesswhat.training.learners import new_learner
from guesswhat.training.trainer import Trainer, TrainerSettings
from stages.check import main as check
from tests.support.imports import ROOT
from tests.support.plugins import DOCUMENTED
from tests.support.project import set_params
from tests.support.tiny import RULES, SIZES, VOCABULARY, gradients, make_batch, make_players

ANNEAL, LOSS = "plugins.anneal:Annealed", "plugins.discount:discounted"
QGEN, GUESSER = "plugins.deep:DeepBridge", "plugins.bag:BagOfFacts"
ODD = """
from guesswhat.tempering import Schedule

class Needs(Schedule):
    def __init__(self, words, device, rate): ...

class Clashes(Schedule):
    def __init__(self, kl=1): ...

class Plain: ...

def lonely(): ...

def paper(words):
    assert words.actions.all() and words.logits.shape == (len(words.actions), 14)
    return -(words.advantages * words.logits.log_softmax(1)[range(len(words.actions)), words.actions]).sum()

def unsummed(words):
    return words.log_probs
"""


@pytest.fixture
def checked(plugins):
    """Write every plug-in, and return a function that runs `check` on params.yaml with some changes."""
    for name, source in (
        DOCUMENTED | {"odd": ODD, "broken": "\nimport nothing\n", "typo": "def f(:"}
    ).items():
        plugins(name, source)
    shutil.copy(ROOT / "params.yaml", ".")

    def run(changes):
        set_params(paths.PARAMS, changes)
        return CliRunner().invoke(check)

    return run


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (
            {"schedule": "plugins.aneal:Annealed"},
            "schedule: there is no file plugins/aneal.py (did you mean plugins/anneal?)",
        ),
        (
            {"schedule": "plugins.anneal:Anneal"},
            "schedule: plugins.anneal:Anneal: plugins.anneal has no Anneal; it defines Annealed",
        ),
        ({"schedule": "plugins.anneal.Annealed"}, "or a plug-in, named as plugins.MODULE:NAME"),
        ({"schedule": "os:system"}, "schedule: 'os:system' is not allowed"),
        ({"schedule": "plugins.broken:X"}, "No module named 'nothing' (broken.py, line 2)"),
        (
            {"schedule": "plugins.typo:X"},
            "schedule: plugins.typo:X cannot be imported: SyntaxError: invalid syntax (typo.py, line 1)",
        ),
        ({"schedule": "plugins.odd:Plain"}, "must be a subclass of guesswhat.tempering.Schedule"),
        (
            {"schedule": ANNEAL, "strat": 2},
            f"strat: no such key, and no argument of {ANNEAL} (did you mean start?)",
        ),
        (
            {"schedule": ANNEAL, "start": "hot"},
            f"start: 'hot' is not allowed; {ANNEAL} takes a value of type float",
        ),
        ({"schedule": ANNEAL, "start": -1}, "start and end must be 0 or more (anneal.py, line"),
        ({"schedule": ANNEAL, "baseline": "group"}, "baseline: group compares the plays of one game"),
        ({"schedule": "plugins.odd:Needs"}, "missing 1 required positional argument: 'rate'"),
        ({"schedule": "plugins.odd:Clashes"}, "kl: methods.mine has this key itself"),
        (
            {"schedule": ANNEAL, "loss": "plugins.odd:lonely"},
            "loss: plugins.odd:lonely cannot be called",
        ),
        ({"schedule": ANNEAL, "loss": ANNEAL}, "a loss must be a function"),
        ({"schedule": ANNEAL, "reward": "plugins.varied:no_repeats", "penalti": 1}, "did you mean penalty?"),
        ({"schedule": ANNEAL, "reward": "question_cost"}, "question_cost and information_gain are keys"),
        (
            {"schedule": ANNEAL, "oracle_noise": 10},
            "oracle_noise: 10 is not allowed; use a number from 0 to 1",
        ),
        ({"schedule": "single", "tau": 1, "start": 2}, "start: no such key"),
        ({"schedule": "single", "tau": 1, "baseline": "leave-one-out"}, "set plays to 2 or more"),
        ({"schedule": ANNEAL, "importance_weight": True, "tempered_gradient": True}, "the same bias"),
    ],
)
@pytest.mark.slow
def test_check_names_a_wrong_import_or_argument(checked, entry, message):
    result = checked({"methods.mine": entry})
    assert (result.exit_code, "params.yaml: methods.mine." in result.output) == (1, True)
    assert message in result.output


@pytest.mark.parametrize(
    ("questioners", "message"),
    [
        ({"mine": {"ask": "plugins.mine:ask", "turn": 2}}, "mine.turn: no such key, and no argument"),
        ({"mine": {"ask": "plugins.odd:lonely"}}, "mine.ask: plugins.odd:lonely cannot be called"),
        ({"mine": {"asks": "plugins.mine:ask"}}, "mine.ask: this key is missing"),
        ({"plus": {"ask": "plugins.mine:ask"}}, "questioners.plus: that is the name of a method"),
        ({"supervised": {"ask": "plugins.mine:ask"}}, "questioners.supervised: use a-z"),
        (None, "questioners: None is not allowed"),
    ],
)
def test_check_names_a_wrong_questioner(checked, questioners, message):
    assert message in checked({"questioners": questioners}).output


@pytest.mark.parametrize("form", [{}, {"backend": "plain"}, {"cuda_graph": True}], ids=str)
def test_a_plug_in_oracle_answers_in_every_engine_and_loads_only_when_named(checked, form, caplog):
    name, batch = "plugins.product:Product", make_batch()
    players = make_players()._replace(oracle=new_oracle(OracleSettings(6, 8, model=name), SIZES))
    players.oracle.output.weight.data *= 100
    played = new_learner(players, SingleSettings(), RULES, RLSettings(batch_size=12, **form), 0).engine.play(
        batch
    )
    asked, target = played.answers[:, 0] != 0, (torch.arange(12), batch.targets)
    inputs = played.questions[:, 0], batch.objects.boxes[target], batch.objects.categories[target]
    custom, papers = (
        2 + each(players.oracle, *inputs).argmax(1)[asked]
        for each in (type(players.oracle).forward, Oracle.forward)
    )
    assert played.answers[asked, 0].tolist() == custom.tolist() != papers.tolist()
    assert not caplog.text
    for player in players:
        save_model(player, VOCABULARY, Path())
    with pytest.raises(GuessWhatError, match=f"needs the plug-in {name}"):
        Players.load(VOCABULARY, Path(), Path(), Path())
    assert type(Players.load(VOCABULARY, Path(), Path(), Path(), [name]).oracle) is type(players.oracle)


def test_check_names_a_wrong_model(checked):
    output = checked({"qgen.model": GUESSER, "guesser.model": GUESSER, "guesser.hopps": 2}).output
    assert f"qgen.model: {GUESSER} must be a subclass of guesswhat.extending.QGen" in output
    assert f"guesser.hopps: no such key, and no argument of {GUESSER} (did you mean hops?)" in output


def test_a_plug_ins_arguments_are_among_the_differences_from_the_paper(checked, plugins):
    mine = {"schedule": ANNEAL, "start": 2, "loss": LOSS, "gamma": 0.5}
    assert checked({"methods.mine": mine, "qgen.model": QGEN, "qgen.layers": 3}).exit_code == 0
    differences = {key: value for key, value, _ in differences_from_paper(asdict(load_params()))}
    assert {key.split(".")[-1]: value for key, value in differences.items() if ".mine." in key} == mine
    assert differences["qgen.layers"] == 3


def test_another_projects_plug_in_of_the_same_name_is_not_taken_for_this_one(plugins):
    shutil.copytree("plugins", "other/plugins")
    Path("other/plugins/anneal.py").write_text("class Annealed: ...")
    import_plugin(ANNEAL)
    with pytest.raises(GuessWhatError, match="already imported"):
        import_plugin(ANNEAL, Path("other"))


def test_the_example_anneals_from_the_first_step_to_the_last(plugins, monkeypatch):
    schedule, taus = import_plugin(ANNEAL), []
    monkeypatch.setattr(schedule, "observe", lambda self, *_: taus.append(self.tau(None, None)))
    method = PluginSettings(ANNEAL, arguments={"start": 2.0, "end": 0.5}, rl=OptimizerSettings(epochs=2))
    settings = TrainerSettings(method, RULES, RLSettings(batch_size=2))
    Trainer(make_players(), settings, train=make_batch(3), valid=make_batch(2)).run()
    assert taus == pytest.approx([2.0, 1.5, 1.0, 0.5])


@pytest.mark.parametrize("form", [{}, {"backend": "plain"}, {"cuda_graph": True}], ids=str)
@pytest.mark.slow
def test_a_loss_takes_the_place_of_the_papers(checked, form):
    def step(**keys):
        players = make_players()
        new_learner(players, SingleSettings(**keys), RULES, RLSettings(batch_size=12, **form), 0).step(
            make_batch()
        )
        return gradients(players)

    papers = step()
    torch.testing.assert_close(step(loss="plugins.odd:paper"), papers, atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(step(loss=LOSS, arguments={"gamma": 1.0}), papers)
    assert not torch.allclose(step(loss=LOSS, arguments={"gamma": 0.5})[0], papers[0])
    with pytest.raises(GuessWhatError, match=r"odd:unsummed must return a tensor of shape \[\]"):
        step(loss="plugins.odd:unsummed")


def test_a_stored_model_imports_only_what_the_user_names(checked):
    sizes = {"word_size": 6, "hidden_size": 8}
    players = make_players()._replace(
        qgen=new_qgen(QGenSettings(**sizes, model=QGEN, arguments={"layers": 3}), SIZES),
        guesser=new_guesser(GuesserSettings(**sizes, model=GUESSER), SIZES),
    )
    new_learner(players, SingleSettings(), RULES, RLSettings(batch_size=12), 0).step(make_batch())
    for player in players:
        save_model(player, VOCABULARY, Path())
    del sys.modules["plugins.deep"], sys.modules["plugins.bag"]

    def load(*names):
        return Players.load(VOCABULARY, Path(), Path(), Path(), names)

    with pytest.raises(GuessWhatError, match=f"qgen.safetensors: this model needs the plug-in {QGEN}"):
        load(GUESSER)
    assert not {"plugins.deep", "plugins.bag"} & set(sys.modules)
    for loaded, player in zip(load(QGEN, GUESSER), players, strict=True):
        assert loaded.settings == player.settings
        torch.testing.assert_close(loaded.state_dict(), player.state_dict())

    players.guesser.settings = replace(players.guesser.settings, model="this:s")
    save_model(players.guesser, VOCABULARY, Path())
    with pytest.raises(GuessWhatError, match="this:s"):
        load(QGEN, "this:s")
    assert "this" not in sys.modules


RANDOM = """
import random
import numpy
import torch
from guesswhat.extending import Guesser
from guesswhat.tempering import Schedule

class Noisy(Schedule):
    def tau(self, logits, play):
        return torch.rand(len(logits)) + random.random() + numpy.random.rand()

class Recurrent(Guesser):
    def __init__(self, settings, sizes):
        super().__init__(settings, sizes)
        self.gru = torch.nn.GRU(settings.hidden_size, settings.hidden_size, 2, dropout=0.9, batch_first=True)

    def forward(self, facts, objects):
        encoded = self.encode_words(facts.flatten(0, 1)).unflatten(0, facts.shape[:2])
        return self.match(self.encode_objects(objects), 100 * self.gru(encoded)[0][:, -1], objects)
"""


def test_a_plug_in_that_draws_random_numbers_gives_one_result_for_a_seed(plugins):
    plugins("drawing", RANDOM)

    def train(other_seed):
        players, method = make_players(), PluginSettings("plugins.drawing:Noisy")
        torch.manual_seed(other_seed)
        settings = TrainerSettings(method, RULES, RLSettings(epochs=2, batch_size=6, lr=0.1))
        Trainer(players, settings, train=make_batch(), valid=make_batch(2)).run()
        return players.qgen.state_dict()

    torch.testing.assert_close(train(1), train(2), atol=0, rtol=0)


def test_a_plug_ins_recurrent_layer_plays_without_its_dropout(plugins, engine_class):
    plugins("drawing", RANDOM)
    guesser = new_guesser(GuesserSettings(6, 8, model="plugins.drawing:Recurrent"), SIZES)
    engine = engine_class(make_players()._replace(guesser=guesser), RULES)
    assert engine.play(make_batch(200)).guesses.equal(engine.play(make_batch(200)).guesses)
