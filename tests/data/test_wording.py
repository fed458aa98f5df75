"""The names of categories, in questions and in the vocabulary."""

import gzip
import random
import re
import unicodedata

import pytest

from guesswhat.data.vocabulary import UNKNOWN, Vocabulary
from guesswhat.data.wording import tokenize, wordings
from tests.support.exports import annotations, prepared, write

SCRIPTS = ["किताब", "कुत्ता", "น้ำ", "ข้าว", "பூனை", "قِطّ", "می\u200cز", "שָׁלוֹם", "猫", "ẹ̀wà"]


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_name_in_any_script_is_one_whole_word(name):
    assert tokenize(f"Is it a {wordings([name])[name]}?")[3:] == [unicodedata.normalize("NFC", name), "?"]


def test_english_keeps_its_words_and_loses_its_signs():
    question = "Is it the man's T-shirt (w/ a 5% logo) + “café” — or… #2?!"
    assert " ".join(tokenize(question)) == "is it the man's t-shirt w a 5 logo café or 2 ?"


def test_the_human_questions_have_the_words_of_the_first_release(real_data):
    for line in (
        gzip.decompress((real_data / "human-text/questions.txt.gz").read_bytes()).decode().split("\n")
    ):
        assert tokenize(line)[:-1] == re.findall(r"\w+(?:['-]\w+)*", line.lower())


def test_only_what_would_be_lost_is_spelled_out():
    assert wordings(["+", "?", "C", "C++", "🐈", "1", "-1", "A", "a", "stop_sign", "Dr. Who"]) == {
        "+": "plus-sign",
        "?": "question-mark",
        "C": "C",
        "C++": "C plus-sign plus-sign",
        "🐈": "cat",
        "1": "1",
        "-1": "hyphen-minus 1",
        "A": "A",
        "a": "a-2",
        "stop_sign": "stop sign",
        "Dr. Who": "Dr. Who",
    }


def test_no_two_names_share_their_words():
    for seed in range(200):
        rng = random.Random(seed)
        names = {
            "".join(rng.choices("aA2-_ +.'\u0301\ufe0f\u200d\ue000ि", k=rng.randint(1, 3))) for _ in range(30)
        }
        words = {tuple(tokenize(text)[:-1]) for text in wordings(names).values()}
        assert len(words - {()}) == len(names), seed


def test_each_category_has_words_of_its_own_however_rare_and_can_be_typed(tmp_path):
    names = ["+", "−", "×", "x", "X", *SCRIPTS[:2]]  # noqa: RUF001
    write(tmp_path / "in", {"result.json": annotations(names=names)})
    _, games, _ = prepared(tmp_path / "in", tmp_path, False, games_per_picture=20, min_word_count=10**6)
    vocabulary = Vocabulary.load(tmp_path / "vocabulary.json")
    asked = {word for game in games["train"] for question in game.questions for word in tokenize(question)}
    said = [tuple(vocabulary.encode(text)) for text in wordings(names).values()]
    assert len(set(said)) == len(names)
    assert all(UNKNOWN not in words and vocabulary.words[words[0]] in asked for words in said)
    assert vocabulary.words_of("is it a +?") == ["is", "it", "a", "plus-sign", "?"]
