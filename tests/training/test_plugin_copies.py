"""A plug-in that overwrites all that it is given must train and score as one that only reads it."""

from dataclasses import replace

import pytest

from guesswhat.config.settings import EvaluateSettings, PluginSettings, RLSettings, SingleSettings
from guesswhat.game.engine import Engine
from guesswhat.models.beam_search import Search
from guesswhat.models.guesser import new_guesser
from guesswhat.models.oracle import new_oracle
from guesswhat.models.qgen_kinds import new_qgen
from guesswhat.training.trainer import Trainer, TrainerSettings
from tests.support.tiny import RULES, SIZES, VOCABULARY, make_batch, make_players

SOURCE = """
import torch
from guesswhat.extending import Guesser, Oracle, Seq2SeqQGen
from guesswhat.tempering import Schedule


def wipe(wipes, *values):
    for value in values if wipes else ():
        if isinstance(value, torch.Tensor):
            value.detach().zero_()
        else:
            value.clear()


def reward(games, wipes, notes):
    rewards = games.success * len(notes)
    wipe(wipes, games.questions, games.answers, *games.objects, games.targets, games.guesses, games.won)
    wipe(wipes, games.vocabulary.words)
    return rewards


def loss(words, wipes, notes):
    value = -(words.advantages.clone() * words.log_probs).sum()
    wipe(wipes, *words, notes)
    return value


class Hot(Schedule):
    def __init__(self, wipes, notes):
        self.wipes = wipes
        wipe(wipes, notes)

    def tau(self, logits, play):
        wipe(self.wipes, logits, play)
        return 1.5

    def observe(self, words, drawn):
        wipe(self.wipes, words, drawn)


class Wiping:
    def __init__(self, settings, sizes, wipes):
        super().__init__(settings, sizes)
        self.wipes = wipes


class MyOracle(Wiping, Oracle):
    def forward(self, *inputs):
        logits = super().forward(*(each.clone() for each in inputs))
        wipe(self.wipes, *inputs)
        return logits


class MyGuesser(Wiping, Guesser):
    def forward(self, facts, objects):
        encoded = self.encode_words(facts.clone().flatten(0, 1)).unflatten(0, facts.shape[:2])
        copies = type(objects)(*(each.clone() for each in objects))
        wipe(self.wipes, facts, *objects)
        return self.match(self.encode_objects(copies), encoded.sum(1), copies)


class MyQGen(Wiping, Seq2SeqQGen):
    def first_memory(self, features):
        wipe(self.wipes, features)
        return super().first_memory(features)

    def first_state(self, memory, features, direction=0):
        return super().first_state(memory, 0 * features, direction)

    def next_state(self, state, word, features, direction=0):
        state = super().next_state(state, word.clone(), 0 * features, direction)
        wipe(self.wipes, word)
        return state
"""
ENTRIES = {
    "reward": SingleSettings(reward="plugins.wiping:reward", question_cost=0.1),
    "loss": SingleSettings(loss="plugins.wiping:loss"),
    "schedule": PluginSettings("plugins.wiping:Hot"),
}
MODELS = {
    "oracle": (new_oracle, "MyOracle"),
    "guesser": (new_guesser, "MyGuesser"),
    "qgen": (new_qgen, "MyQGen"),
}


def recorded_with(kind, wipes):
    """Return the curve of a short run, its last games, and all that the run was given."""
    players = make_players()
    method = SingleSettings()
    if kind in ENTRIES:
        method = replace(ENTRIES[kind], arguments={"wipes": wipes, "notes": ["a note"]})
    else:
        new_model, name = MODELS[kind]
        model = getattr(players, kind)
        settings = replace(model.settings, model=f"plugins.wiping:{name}", arguments={"wipes": wipes})
        plugin = new_model(settings, SIZES)
        plugin.load_state_dict(model.state_dict(), strict=False)
        players = players._replace(**{kind: plugin})
    vocabulary = replace(VOCABULARY, words=list(VOCABULARY.words))
    train, valid = make_batch(12), make_batch(20)
    rl = RLSettings(epochs=2, batch_size=12, lr=0.01, guesser_lr=0.01)
    settings = TrainerSettings(method, RULES, rl)
    curve = Trainer(players, settings, train=train, valid=valid, vocabulary=vocabulary).run()
    played = Engine(players, RULES, search=Search.of(EvaluateSettings(beam=2), RULES)).play(valid)
    tensors = [each.tolist() for each in (*played, valid.features, *valid.objects, valid.targets)]
    return curve, tensors, vocabulary.words, method.arguments.get("notes")


@pytest.mark.parametrize("kind", [*ENTRIES, *MODELS])
def test_a_plug_in_cannot_alter_what_is_recorded(plugins, kind):
    plugins("wiping", SOURCE)
    untouched = recorded_with(kind, wipes=False)
    assert untouched[0].best["valid_success"] > 0
    assert recorded_with(kind, wipes=True) == untouched
