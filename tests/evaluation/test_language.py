"""Question types and the measures of language: worked examples, and human dialogues."""

import gzip
import json

import pytest

from guesswhat.evaluation.keywords import ATTRIBUTES
from guesswhat.evaluation.language import QuestionParser, measure_dialogues, measure_questions

# Model-labelled: every 666th human question as attribute, object, super-category or none of them.
LABELS = (
    "oaaoaaaaaasoooaaaaoooaoaasaoaooaoaaoaoaoosaooaaanaoaaooaaaoaaoaaoaaooanaooooaasaaoaaosaaaaoaoaoooaao"
)


@pytest.mark.parametrize(
    ("question", "kind"),
    [
        ("Is it the red car?", "colour"),
        ("the car on the left?", "location"),
        ("is the animal a dog?", "object"),
        ("one of the buses?", "object"),
        ("Is it an animal?", "super_category"),
        ("is it an orange?", "object"),
        ("is it orange?", "colour"),
        ("is it a Sea Urchin?", "object"),
        ("is it an urchin?", "other"),
        ("some sort of mollusc?", "super_category"),
        ("is it a toy?", "object"),
        ("?", "other"),
    ],
)
def test_attribute_comes_before_object_before_super_category(question, kind):
    assert QuestionParser(["sea urchin", "toy"], ["mollusc"])(question).type == kind


def test_length_and_diversity_worked_out_by_hand():
    measures = measure_questions(["a cat?", "A cat ?", "is it a dog?", "red?"], QuestionParser(), 4, seed=0)
    assert measures["words"] == 9 / 4
    assert measures["lexical_diversity"] == pytest.approx(100 * 6 / 9)
    assert (measures["question_diversity"], measures["object"], measures["colour"]) == (75, 75, 25)


def test_repeats_and_coarse_to_fine_worked_out_by_hand():
    dialogues = [
        [("animal?", "Yes"), ("dog?", "Yes"), ("left?", "Yes"), ("far left?", "Yes")],
        [("animal?", "Yes"), ("animal?", "Yes"), ("far left?", "Yes"), ("left?", "Yes")],
        [("animal?", "No"), ("car?", "Yes"), ("bus?", "No"), ("left?", "No"), ("far left?", "No")],
        [("dog?", "No"), ("animal?", "Yes"), ("dog?", "No")],
        [],
    ]
    assert measure_dialogues(dialogues, QuestionParser()) == {
        "repeats": 40,
        "after_super_category": 75,
        "after_object": 50,
        "narrows_category": 20,
        "narrows_position": 20,
    }
    assert "after_object" not in measure_dialogues([[]], QuestionParser())


@pytest.mark.slow
def test_the_measures_on_human_questions(real_data):
    with gzip.open(real_data / "human-text/questions.txt.gz", "rt") as file:
        questions, read = file.read().splitlines(), QuestionParser()
    few, every = (measure_questions(questions, read, count, 0) for count in (2000, len(questions)))
    assert every["words"] == pytest.approx(4.6, abs=0.15)  # they have 5.6 tokens, the `?` among them
    assert few["lexical_diversity"] > 2 * every["lexical_diversity"]
    assert few["question_diversity"] > every["question_diversity"] + 10
    assert every["other"] < 10
    letters = dict.fromkeys(ATTRIBUTES, "a") | {"object": "o", "super_category": "s", "other": "n"}
    assert (
        sum(letters[read(q).type] == label for q, label in zip(questions[::666], LABELS, strict=True)) >= 90
    )


def test_people_go_from_coarse_to_fine_and_seldom_repeat(real_data):
    with gzip.open(real_data / "human-text/dialogues.jsonl.gz") as file:
        dialogues = [[(qa["question"], qa["answer"]) for qa in json.loads(line)["qas"]] for line in file]
    forward, backward = (
        measure_dialogues([turns[::step] for turns in dialogues], QuestionParser()) for step in (1, -1)
    )
    assert forward["repeats"] < 3
    assert min(forward["after_super_category"], forward["after_object"]) > 70
    assert forward["narrows_category"] > 5 * backward["narrows_category"]
