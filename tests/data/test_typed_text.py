"""Questions and answers as people and chat models type them."""

# ruff: noqa: RUF001 - typographic characters are the subject here

import random

import numpy as np
import pytest

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.typed_text import read_answer, read_turn
from guesswhat.data.vocabulary import SPECIAL, Vocabulary
from guesswhat.data.wording import tokenize

WORDS = ["is", "it", "a", "cat", "dog", "on", "the", "left", "teddy", "bear", "chef's", "knife", "t-shirt"]
VOCABULARY = Vocabulary([*SPECIAL, *WORDS], ["<unk>", "cat", "chef's knife"])
ABOUT_A_CAT = ["is", "it", "a", "cat", "?"]


@pytest.mark.parametrize(
    "text",
    [
        "Question: Is it a cat?",
        "Question 3: is it a cat",
        "**Question 1:** Is it a **cat**?",
        "**Q2**: Is it a cat?",
        "Q:Is it a cat?",
        "### Turn 4\nIs it a cat?",
        "Assistant: Is it a cat?",
        "My next question is: Is it a cat?",
        "1. Is it a cat?",
        "1.Is it a cat?",
        "12) Is it a cat?",
        "(a) Is it a cat?",
        "[1] Is it a cat?",
        "1 - Is it a cat?",
        "- Is it a cat?",
        "1. Question: Is it a cat?",
        "Is it a cat? (Yes/No)",
        "Is it a cat (yes/no)?",
        "Is it a cat? [Y/N]",
        "Is it a cat? (Yes / No / N/A)",
        "Is it a cat? Yes or no?",
        "Is it a cat, yes or no?",
        "Is it a cat yes/no",
        "Yes or no: is it a cat?",
        "Yes/No question: Is it a cat?",
        'Is it a cat? Please answer with "yes" or "no".',
        "Is it a cat?\nAnswer: No",
        "Is it a cat? That would narrow it down.",
        "Okay, is it a cat?",
        "Could be a pet. Is it a cat?",
        "Can I ask: is it a cat?",
        "Great! So it is no dog.\n\nIs it a cat?",
        "“Is it a cat?”",
        "_Is it a cat?_",
        "```\nIs it a cat?\n```",
        '{"question": "Is it a cat?"}',
        "<think>Is it a dog? I asked that.</think>\nIs it a cat?<|im_end|>",
        "<question>Is it a cat?</question></s>",
        "Is it a cat?? 🐱",
        "Is\u00a0it a\nca\u00adt？",
        "Is it a ｃａｔ?",
    ],
)
def test_what_surrounds_a_question_is_not_part_of_it(text):
    assert VOCABULARY.words_of(text) == ABOUT_A_CAT
    assert read_turn(text).ignored == ()
    assert VOCABULARY.words_of(read_turn(text).question) == ABOUT_A_CAT


@pytest.mark.parametrize(
    "text",
    [
        "Is it a cat? Is it on the left?",
        "Is it a cat?Is it on the left",
        "Is it a cat\nIs it on the left",
        "Is it a cat. Is it on the left.",
        "Is it a cat; is it on the left?",
        "Is it a cat, and is it on the left?",
        "Is it a cat, or is it on the left?",
        "1. Is it a cat? (Yes/No)\n2. Is it on the left? (Yes/No)",
        "1. Is it a cat\n2. Is it on the left",
        "Here are my questions:\n- Is it a cat?\n- Is it on the left?",
        "Q: Is it a cat?\nA: No\nQ: Is it on the left?",
    ],
)
def test_only_the_first_of_two_questions_is_asked(text):
    turn = read_turn(text)
    assert turn.question == "Is it a cat?"
    assert [question.lower() for question in turn.ignored] == ["is it on the left?"]


@pytest.mark.parametrize(
    "text",
    [
        "Is it a St. Bernard?",
        "Is it a cat, a dog or a bear?",
        "Of the two cats, is it the left one?",
        "1.5 litre bottle?",
        "3rd from the left?",
        "2?",
        "Is it the 16:9 screen? ",
        "a cat",
        "is it a <unk>?",
        "is it a sign that says yes or no?",
        "是猫吗？",
        "Is it a ??",
        "???",
    ],
)
def test_a_single_question_stays_as_it_was_written(text):
    assert read_turn(text) == (text, ())


def test_two_questions_in_another_script_are_told_apart_by_their_marks():
    assert [tokenize(text)[0] for text in read_turn("是猫吗？是狗吗？").ignored] == ["是狗吗"]


def test_whatever_qgen_says_is_read_back_as_the_same_tokens():
    words = [*WORDS, "yes", "or", "no", "question", "q", "1", "2", "and", "ok", "so", "<unk>"]
    vocabulary = Vocabulary([*SPECIAL, *words[:-1]], ["<unk>"])
    rng = random.Random(0)
    for _ in range(2000):
        said = [*rng.choices(words, k=rng.randint(1, 6)), "?"]
        tokens = [vocabulary.words.index(word) for word in said]
        assert vocabulary.encode(vocabulary.decode(tokens)) == tokens


@pytest.mark.parametrize("apostrophe", "'’‘ʼ´`")
def test_any_apostrophe_is_an_apostrophe(apostrophe):
    assert VOCABULARY.words_of(f"Is it a chef{apostrophe}s knife?")[3:] == ["chef's", "knife", "?"]


def test_a_curly_apostrophe_in_the_data_or_in_a_category_is_the_same_as_a_straight_one():
    assert tokenize("a chef’s t‑shirt") == ["a", "chef's", "t-shirt", "?"]
    assert VOCABULARY.known_as("Chef’s Knife") == "chef's knife"


def test_an_agent_that_learned_a_word_in_two_halves_still_understands_it():
    vocabulary = Vocabulary([*SPECIAL, "chef", "s", "knife"], ["<unk>"])
    assert vocabulary.words_of("chef’s knife") == ["chef", "s", "knife", "?"]


def test_a_compound_is_split_only_if_all_its_parts_are_known():
    assert VOCABULARY.words_of("teddy-bear teddy_bear") == ["teddy", "bear", "teddy", "bear", "?"]
    assert VOCABULARY.unknown_words("Is it a polar-bear?") == ["polar-bear"]


@pytest.mark.parametrize(
    ("meaning", "answers"),
    [
        (
            "Yes",
            ["Yes.", " YES!\n", "**Yes**, it is.", "Answer: yes", "y", '"Yes"', "Yes</s>", True, np.True_],
        ),
        ("No", ["No.", "no, it's not", "No - it is a dog.", "A: No", "n", "Nope!", "_No_", False]),
        ("N/A", ["N/A.", "n/a", "NA", "N.A.", "Not applicable.", "N/A (it is unclear)"]),
    ],
)
def test_an_answer_is_read_as_it_is_meant(meaning, answers):
    assert [read_answer(answer) for answer in answers] == [meaning] * len(answers)


@pytest.mark.parametrize("answer", ["No idea", "Yes/No", "Yes and no", "Yes, no", "Not sure", "", None, 1])
def test_an_unclear_answer_is_refused(answer):
    with pytest.raises(GuessWhatError, match="is not one of Yes, No, N/A"):
        read_answer(answer)
