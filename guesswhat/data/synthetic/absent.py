"""Scripted questions about things that are not in the picture, for `data.absent_questions`.

The scripted questioner (scripted.py) sees the objects, and so asks only about categories that are there. An
Oracle that learns from its games alone has never been asked whether a pizza is an animal, and may well say
Yes. A trained questioner does not see the objects, and asks such questions all the time.

So each category is also asked about the names of all the others, in the scripted questioner's own wording.
Some questions give the category's true names too, or the Oracle would learn to say No to every rare name.
The questions are stored in the form of games. Only the Oracle and the planner's teachers learn from them.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle

from guesswhat.data.records import Game, Scene
from guesswhat.data.synthetic.scripted import CATEGORY_FORMS, SUPER_CATEGORY_FORMS, Names, name_question
from guesswhat.data.vocabulary import Vocabulary

TIMES_ASKED = {"train": 3, "valid": 1}  # how often each category is asked about each other name
_MOST_OTHER_NAMES = 100  # with more names than this, each round takes a random choice of them
_FALSE_QUESTIONS_PER_GAME = 6  # each game has one true question beside these


def absent_games(
    scenes: Sequence[Scene], names: Names, vocabulary: Vocabulary, times_asked: int, rng: random.Random
) -> Iterator[Game]:
    """Yield games about the objects of these scenes. Every category gets equally many, however rare it is."""
    # A name with a word that the vocabulary lacks is left out, since it would become `<unk>`.
    forms_of_name: dict[str, Sequence[str]] = {}
    forms_of_name |= dict.fromkeys(sorted(set(names.super_categories.values())), SUPER_CATEGORY_FORMS)
    forms_of_name |= dict.fromkeys(sorted(names.categories.values()), CATEGORY_FORMS)
    known_names = [name for name in forms_of_name if not vocabulary.unknown_words(name)]

    targets_by_category = defaultdict(list)
    for scene in scenes:
        for index, obj in enumerate(scene.objects):
            targets_by_category[obj.category].append((scene, index))

    game_id = 0
    for category, targets in sorted(targets_by_category.items()):
        own_names = (names.categories[category], names.super_categories.get(category))
        true_names = [name for name in known_names if name in own_names]
        other_names = [name for name in known_names if name not in own_names]
        false_names = []
        for _ in range(times_asked):
            false_names += rng.sample(other_names, min(len(other_names), _MOST_OTHER_NAMES))

        rng.shuffle(targets)
        starts = range(0, len(false_names), _FALSE_QUESTIONS_PER_GAME)
        for start, (scene, target) in zip(starts, cycle(targets)):
            answers = dict.fromkeys(false_names[start : start + _FALSE_QUESTIONS_PER_GAME], "No")
            if true_names:
                answers[rng.choice(true_names)] = "Yes"
            turns = [
                (name_question(name, forms_of_name[name], rng), reply) for name, reply in answers.items()
            ]
            turns = [(question, reply) for question, reply in turns if not vocabulary.unknown_words(question)]
            yield Game(
                id=game_id,
                status="incomplete",  # nobody guesses
                picture=scene.picture,
                objects=scene.objects,
                target=target,
                questions=[question.capitalize() for question, _ in turns],
                answers=[reply for _, reply in turns],
            )
            game_id += 1
