"""Models come back from their files, and a file that does not fit is refused."""

import json
from dataclasses import asdict

import pytest
import torch
from safetensors import safe_open

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import DecodingSettings
from guesswhat.data.vocabulary import MARK, NO, YES, Vocabulary
from guesswhat.game.players import Players
from guesswhat.models.saving import load_decoding, load_model, read_settings, save_model
from guesswhat.models.seq2seq import Seq2SeqQGen
from guesswhat.storage.formats import VERSIONS
from guesswhat.storage.tensorfile import read_tensors, write_tensors
from tests.support.tiny import VOCABULARY, make_batch, make_players


def test_a_saved_model_gives_the_same_output(tmp_path):
    qgen = make_players().qgen
    inputs = torch.tensor([[[8, 9, MARK], [11, MARK, 0]]]), torch.tensor([[NO, YES]]), make_batch(1).features
    save_model(qgen, VOCABULARY, tmp_path)
    assert torch.equal(load_model(Seq2SeqQGen, VOCABULARY, tmp_path)(*inputs)[0], qgen(*inputs)[0])


@pytest.mark.parametrize("kind", [{}, {"clamp": 5.0}, {"released": True}], ids=str)
def test_a_model_is_stored_in_the_current_version_with_all_its_settings(tmp_path, kind):
    players = make_players(**kind)
    for model in players:
        save_model(model, VOCABULARY, tmp_path)
        path = tmp_path / f"{model.role}.safetensors"
        header = json.loads(safe_open(path, "pt").metadata()["guesswhat"])
        assert header["version"] == VERSIONS["model"]
        assert header["sizes"] == {"words": 14, "categories": 3, "features": 5, "ordinals": 0, "crop": 0}
        assert read_settings(path) == asdict(model.settings)
    loaded = Players.load(VOCABULARY, tmp_path, tmp_path, tmp_path)
    assert [model.settings for model in loaded] == [model.settings for model in players]


def test_the_decoding_rules_are_stored_with_qgen_and_the_guesser(tmp_path):
    decoding = DecodingSettings(no_repeats=True, stop_at=0.9)
    for model in make_players():
        save_model(model, VOCABULARY, tmp_path, decoding)
    assert load_decoding(tmp_path, tmp_path) == decoding


def test_settings_and_sizes_that_an_older_version_lacks_take_their_defaults(tmp_path):
    qgen = make_players().qgen
    save_model(qgen, VOCABULARY, tmp_path)
    path = tmp_path / "qgen.safetensors"
    tensors, header = read_tensors(path, "model")
    for name in ("arguments", "batch_unit", "reduction", "clamp"):
        del header["settings"][name]
    for name in ("ordinals", "crop"):
        del header["sizes"][name]
    write_tensors(path, "model", tensors, header | {"version": 3})
    loaded = load_model(Seq2SeqQGen, VOCABULARY, tmp_path)
    assert (loaded.settings, loaded.sizes) == (qgen.settings, qgen.sizes)


def test_a_model_of_another_vocabulary_is_refused(tmp_path):
    save_model(make_players().qgen, VOCABULARY, tmp_path)
    with pytest.raises(GuessWhatError, match=r"qgen\.safetensors: .*vocabulary"):
        load_model(Seq2SeqQGen, Vocabulary(VOCABULARY.words[::-1], VOCABULARY.categories), tmp_path)


def test_a_model_of_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setitem(VERSIONS, "model", 99)
        save_model(make_players().qgen, VOCABULARY, tmp_path)
    with pytest.raises(GuessWhatError, match=r"qgen\.safetensors: .*version 99"):
        load_model(Seq2SeqQGen, VOCABULARY, tmp_path)
