"""The networks of the authors' released code, against that code's own outputs."""

import json

import pytest
import torch
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from guesswhat.config.settings import GuesserSettings, OracleSettings, QGenSettings
from guesswhat.data.tensors import Objects
from guesswhat.data.vocabulary import MARK, NA, NO, PAD, START, STOP, UNKNOWN, YES
from guesswhat.models import qgen as base
from guesswhat.models.base import Sizes
from guesswhat.models.guesser import ReleasedGuesser, new_guesser
from guesswhat.models.oracle import Oracle
from guesswhat.models.qgen_kinds import new_qgen
from guesswhat.models.tape_reader import taped
from tests.support.tiny import make_batch, make_players

# Our number for each of their tokens: padding, five words, ?, no, yes, n/a, UNK, <START> and <END>.
OURS = torch.tensor([PAD, 8, 9, 10, 11, 12, MARK, NO, YES, NA, UNKNOWN, START, STOP])
SIZES, SMALL = Sizes(13, 91, 7), {"model": "released", "word_size": 6, "hidden_size": 10}
EXACT = {"atol": 1e-5, "rtol": 0}


@pytest.fixture(scope="module")
def vectors(real_data):
    return json.loads((real_data.parent / "authors/vectors.json").read_bytes())


def by_our_tokens(rows, first=0):
    return torch.zeros(13, *rows.shape[1:]).index_copy(0, OURS[first : first + len(rows)], rows)


def load(model, theirs, **layers):
    """Give the model their weights. `layers` has their name of each layer that we call otherwise."""
    theirs = {name: torch.tensor(value) for name, value in theirs["weights"].items()}
    theirs["word_embedding.weight"] = by_our_tokens(theirs["word_embedding.weight"])
    if model.role == "oracle":
        theirs["from_question.weight"], theirs["hidden.weight"] = theirs["hidden.weight"].split([10, 20], 1)
    if model.role == "qgen":
        theirs |= {name: by_our_tokens(theirs[name], first=1) for name in ("output.weight", "output.bias")}
    layers |= {"embedding": "word_embedding", "objects.box": "box", "objects.from_category": "category"}
    layers |= {"objects.category": "category_embedding"}
    with torch.no_grad():
        for name, weights in model.named_parameters():
            layer, _, kind = name.rpartition(".")
            if weights.requires_grad:
                kind = kind.removesuffix("_l0").replace("bias_ih", "bias")
                weights.copy_(theirs.pop(f"{layers.get(layer, layer)}.{kind}").view_as(weights))
    assert not theirs
    return model.eval()


def padded(rows, width=14):
    return torch.stack([pad(OURS[row], (0, width - len(row))) for row in rows or [[]]])


@pytest.mark.parametrize("on_tape", [False, True])
def test_the_oracle_gives_their_answers(vectors, on_tape):
    oracle = Oracle(OracleSettings(**SMALL, object_size=10, mlp_size=30), SIZES)
    load(oracle, vectors["oracle"], from_target="hidden")
    given = {key: [case[key] for case in vectors["oracle"]["cases"]] for key in vectors["oracle"]["cases"][0]}
    with taped(*[oracle] * on_tape):
        logits = oracle(
            padded(given["question"]), torch.tensor(given["box"]), torch.tensor(given["category"])
        )
    torch.testing.assert_close(logits.softmax(1), torch.tensor(given["probabilities"]), **EXACT)


def guesses(vectors, games):
    mlps = {"mlp": "object", "query": "query", "key": "key"}
    layers = {f"{ours}.{2 * n}": f"{theirs}_{n + 1}" for ours, theirs in mlps.items() for n in (0, 1)}
    guesser = load(new_guesser(GuesserSettings(**SMALL, object_size=5), SIZES), vectors["guesser"], **layers)

    def column(key, padding):
        return pad_sequence([torch.tensor(game[key]) for game in games], True, padding)

    objects = Objects(column("boxes", 0.5), column("categories", 3), column("categories", 0) > 0)
    logits = guesser(pad_sequence([padded(game["facts"]) for game in games], True), objects)
    return logits.softmax(1), column("probabilities", 0)


def test_the_guesser_gives_their_guesses_at_a_width_of_20_in_any_batch(vectors):
    [games] = [batch["games"] for batch in vectors["guesser"]["batches"] if batch["name"] == "twenty"]
    for batch in (games, games[:1], games[1:]):
        torch.testing.assert_close(*guesses(vectors, batch), **EXACT)


def test_at_the_width_of_each_other_batch_it_gives_their_guesses_too(vectors, monkeypatch):
    for batch in vectors["guesser"]["batches"]:
        monkeypatch.setattr(ReleasedGuesser, "WIDTH", max(len(game["boxes"]) for game in batch["games"]))
        torch.testing.assert_close(*guesses(vectors, batch["games"]), **EXACT)


@pytest.mark.parametrize("way", ["stepped", "teacher-forced", "on a tape"])
def test_before_the_mask_qgen_gives_their_words(vectors, way, monkeypatch):
    monkeypatch.setattr(base, "masked_bias", lambda output: output.bias)
    qgen = load(new_qgen(QGenSettings(**SMALL), SIZES), vectors["qgen"])
    for case in vectors["qgen"]["cases"]:
        image, question, history = torch.tensor([case["image"]]), OURS[case["question"]], case["history"]
        if way == "stepped":
            memory = qgen.first_memory(image)
            for fact in history:
                memory = qgen.encode(memory, OURS[fact][None], image)
            states = [qgen.first_state(memory, image)]
            for word in question[:-1]:
                states.append(qgen.next_state(states[-1], word[None], image))
            logits = torch.cat([qgen.logits(h) for h, _ in states])
        else:  # the question is the last of a dialogue, whose `<stop>` is then predicted
            questions = padded([*(fact[:-1] for fact in history), case["question"]])
            with taped(*[qgen] * (way == "on a tape")):
                logits, _ = qgen(questions[None], OURS[[*(fact[-1] for fact in history), 7]][None], image)
            logits = logits[-1 - len(question) : -1]
        torch.testing.assert_close(
            logits[:, OURS[1:]].softmax(1), torch.tensor(case["probabilities"]), **EXACT
        )


def test_at_their_sizes_the_models_have_their_weights_and_start_as_theirs_do():
    sizes = Sizes(words=4900, categories=91, features=4096)
    oracle, guesser = (
        Oracle(OracleSettings(model="released"), sizes),
        new_guesser(GuesserSettings(model="released"), sizes),
    )
    qgen = new_qgen(QGenSettings(model="released"), sizes)
    assert round(sum(weights.numel() for weights in guesser.parameters()) / 1e6, 1) == 5.1
    for lstm in (oracle.lstm, guesser.lstm, qgen.encoder, qgen.decoder):
        for weights in (lstm.weight_ih_l0, lstm.weight_hh_l0):
            assert weights.var().item() == pytest.approx(1 / 812, rel=0.02)
            assert weights.max() > 4 * weights.std()  # normal, where torch's are uniform
        assert (lstm.bias_ih_l0 + lstm.bias_hh_l0).view(4, 512).unique(dim=1).tolist() == [[0], [1], [0], [0]]
        assert not lstm.bias_hh_l0.requires_grad
    for weights in (*oracle.from_question.parameters(), *oracle.from_target.parameters()):
        assert weights.abs().max().item() == pytest.approx(1536**-0.5, rel=0.01)


def test_the_mask_stays():
    logits = make_players(released=True).qgen.logits(torch.randn(3, 8))
    assert not logits.softmax(1)[:, :STOP].any()


def test_the_guesser_takes_more_than_20_objects():
    objects = Objects(*(column.repeat_interleave(9, 1) for column in make_batch(2).objects))
    facts = torch.tensor([[[8, MARK, YES]]] * 2)
    assert make_players(released=True).guesser(facts, objects)[objects.present].isfinite().all()
