"""The *scripted players*: rules that write the games for supervised pretraining where no people have played.

In a game, one object of a picture is the secret *target*. The scripted questioner sees the objects, as a
person sees the picture, but does not know the target. It keeps the set of *candidates*, the objects that fit
all the answers so far, and works from coarse to fine:

1. the super-category, such as "Is it a vehicle?";
2. the category, such as "Is it a bus?";
3. position and size, such as "Is it on the left?". The settings `data.colours` and `data.ordinals` in
   params.yaml add colours, and ranks such as "Is it the second from the left?".

The scripted answerer is sometimes wrong, or says N/A, as people do. RL and evaluation never use these rules.
"""

import random
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from guesswhat.data.ordinals import ORDERS, rank_objects
from guesswhat.data.records import Game, Scene
from guesswhat.data.synthetic.colours import COLOURS
from guesswhat.data.wording import wordings

MAX_QUESTIONS = 10
SKIP_SUPER_CATEGORY = 0.4  # the share of games that go straight to categories
CARELESS = 0.1  # the share of step 3's questions that are chosen without regard to the candidates
WRONG = 0.02  # the share of Yes and No answers that are flipped
UNSURE = 0.01  # the share of answers that are N/A
# The share of N/A if the target is borderline, such as one on the centre line for "Is it on the left?".
UNSURE_AT_BORDER = 0.5
BORDER = 0.015  # an object this close to a question's threshold is borderline, as a share of the picture

# The forms of the questions of steps 1 and 2. A form that is listed twice is used twice as often.
SUPER_CATEGORY_FORMS = ("is it {a_name}?", "is it a kind of {name}?", "some sort of {name}?")
CATEGORY_FORMS = (
    "is it {a_name}?",
    "is it {a_name}?",
    "is it the {name}?",
    "{a_name}?",
    "is the object {a_name}?",
)
# COCO's super-categories that are not countable nouns. Questions say "a food item", and not "a food".
_UNCOUNTABLE = ("food", "furniture", "indoor", "kitchen", "outdoor", "sports")


class _Range(NamedTuple):
    """A question of step 3. Its true answer is Yes if `low <= the target's measure < high`."""

    measure: str  # the property that is asked about, such as "x" or "size"; see `_measures`
    low: float
    high: float
    weight: float  # the relative chance that the questioner picks this question, other things being equal
    wordings: tuple[str, ...]  # the ways to say it, of which one is drawn at random


# Stands for infinity in a range with one open end. Positions and sizes lie between about 0 and 1.
_FAR = 9
_POSITION_AND_SIZE_QUESTIONS = (
    _Range("x", -_FAR, 0.5, 3, ("is it on the left?", "is it in the left half?", "on the left side?")),
    _Range("x", 0.5, _FAR, 2, ("is it on the right?", "is it in the right half?", "on the right side?")),
    _Range("y", -_FAR, 0.5, 2, ("is it at the top?", "is it in the top half?", "in the upper part?")),
    _Range("y", 0.5, _FAR, 2, ("is it at the bottom?", "is it in the bottom half?", "in the lower part?")),
    _Range("x", 0.35, 0.65, 1, ("is it in the middle?", "is it near the centre?", "in the middle?")),
    _Range("x", -_FAR, 0.25, 1, ("is it far left?", "is it near the left edge?")),
    _Range("x", 0.75, _FAR, 1, ("is it far right?", "is it near the right edge?")),
    _Range("y", -_FAR, 0.25, 0.7, ("is it high up?", "is it near the top edge?")),
    _Range("y", 0.75, _FAR, 0.7, ("is it low down?", "is it near the bottom edge?")),
    _Range("size", 0.22, _FAR, 1, ("is it big?", "is it a large one?")),
    _Range("size", -_FAR, 0.13, 1, ("is it small?", "is it a little one?")),
)
# The measure "colour" is an index into COLOURS, so each of these ranges holds exactly one colour.
_COLOUR_QUESTIONS = tuple(
    _Range("colour", index, index + 1, 2, (f"is it {name}?", f"is it the {name} one?"))
    for index, name in enumerate(COLOURS)
)


def _ordinal_questions() -> tuple[_Range, ...]:
    """Return the questions about an object's rank among those of its category.

    Each measure is a rank that counts from 0: "left" is the rank from the left, and "area" from the largest.
    """
    questions = []
    for side in ("left", "right"):
        for rank, nth in enumerate(("first", "second", "third", "fourth", "fifth")):
            texts = (f"is it the {nth} from the {side}?", f"the {nth} from the {side}?")
            questions.append(_Range(side, rank, rank + 1, 1, texts))
    for side in ("left", "right"):
        for count, word in ((2, "two"), (3, "three"), (5, "five")):
            text = f"is it one of the first {word} from the {side}?"
            questions.append(_Range(side, 0, count, 1, (text,)))
    return (
        *questions,
        _Range("top", 0, 1, 1, ("is it the highest one?",)),
        _Range("bottom", 0, 1, 1, ("is it the lowest one?",)),
        _Range("area", 0, 1, 1, ("is it the biggest one?",)),
        _Range("area", 0, 2, 1, ("is it one of the two biggest?",)),
    )


_ORDINAL_QUESTIONS = _ordinal_questions()


class Names(NamedTuple):
    """The words by which questions name the categories. These can differ from the names in the data."""

    categories: dict[str, str]  # category -> its wording, such as "hot_dog" -> "hot dog"
    super_categories: dict[str, str]  # category -> the wording of its super-category, if it has one

    @classmethod
    def of(cls, categories: Iterable[str], super_categories: Mapping[str, str]) -> Self:
        """Choose the wordings. `super_categories` maps a category to the name of its super-category."""
        nouns = {
            category: f"{name} item" if name in _UNCOUNTABLE else name
            for category, name in super_categories.items()
        }
        noun_wordings = wordings(nouns.values())
        return cls(wordings(categories), {category: noun_wordings[noun] for category, noun in nouns.items()})


class _AskedQuestion(NamedTuple):
    text: str
    true_of: set[int]  # the indices of the objects for which the true answer is Yes
    borderline: set[int]  # the indices of the objects for which a person would hesitate


def play_scripted(
    scene: Scene,
    names: Names,
    game_id: int,
    rng: random.Random,
    colours: Sequence[str] = (),
    ordinals: bool = False,
) -> Game:
    """Play one game about a random object of `scene`, which is a picture with its objects.

    If `colours` names each object's colour, the questioner may ask about colours too. With `ordinals`, it may
    ask about ranks. In the end it guesses at random among the candidates that are left.
    """
    target = rng.randrange(len(scene.objects))
    questioner = _ScriptedQuestioner(scene, names, rng, colours, ordinals)
    questions = []
    answers = []
    for _ in range(MAX_QUESTIONS):
        question = questioner.ask()
        if question is None:
            break
        answer = _answer(question, target, rng)
        questioner.update(question, answer)
        questions.append(question.text.capitalize())
        answers.append(answer)
    guess = rng.choice(sorted(questioner.candidates))
    return Game(
        id=game_id,
        status="success" if guess == target else "failure",
        picture=scene.picture,
        objects=scene.objects,
        target=target,
        questions=questions,
        answers=answers,
    )


def name_question(name: str, forms: Sequence[str], rng: random.Random) -> str:
    """Return a question about a category's or a super-category's name, in one of these forms."""
    return fill_form(rng.choice(forms), name)


def fill_form(form: str, name: str) -> str:
    """Put a name into the form of a question, with its article if the form asks for one."""
    article = "an" if name.lower().startswith(tuple("aeiou")) else "a"
    return form.format(name=name, a_name=f"{article} {name}")


def _answer(question: _AskedQuestion, target: int, rng: random.Random) -> str:
    """Return the scripted answerer's reply, which is mostly the truth."""
    chance_of_na = UNSURE_AT_BORDER if target in question.borderline else UNSURE
    if rng.random() < chance_of_na:
        return "N/A"
    says_yes = target in question.true_of
    if rng.random() < WRONG:
        says_yes = not says_yes
    return "Yes" if says_yes else "No"


class _ScriptedQuestioner:
    """The questioner of one game. Objects are referred to by their index in the scene."""

    def __init__(
        self, scene: Scene, names: Names, rng: random.Random, colours: Sequence[str], ordinals: bool
    ) -> None:
        self.candidates = set(range(len(scene.objects)))
        self._rng = rng
        self._measures = _measures(scene, colours, ordinals)

        # For steps 1 and 2: what each object is called in that step, and the forms of the step's questions.
        self._naming_steps: list[tuple[list[str], tuple[str, ...]]] = []
        self._asked_names: set[str] = set()
        categories = [obj.category for obj in scene.objects]
        all_have_super_categories = all(category in names.super_categories for category in categories)
        if all_have_super_categories and rng.random() > SKIP_SUPER_CATEGORY:
            super_categories = [names.super_categories[category] for category in categories]
            self._naming_steps.append((super_categories, SUPER_CATEGORY_FORMS))
        self._naming_steps.append(([names.categories[category] for category in categories], CATEGORY_FORMS))

        # For step 3.
        self._unasked_ranges = list(_POSITION_AND_SIZE_QUESTIONS)
        if colours:
            self._unasked_ranges += _COLOUR_QUESTIONS
        if ordinals:
            self._unasked_ranges += _ORDINAL_QUESTIONS

    def ask(self) -> _AskedQuestion | None:
        """Return the next question, or None when it is time to guess."""
        if len(self.candidates) == 1:
            return None
        return self._ask_about_name() or self._ask_about_range()

    def update(self, question: _AskedQuestion, answer: str) -> None:
        """Keep the candidates that fit the answer. If none fits, the answer is ignored as a mistake."""
        if answer == "N/A":
            return
        fitting = (
            self.candidates & question.true_of if answer == "Yes" else self.candidates - question.true_of
        )
        if fitting:
            self.candidates = fitting

    def _ask_about_name(self) -> _AskedQuestion | None:
        """Ask a question of step 1 or 2. Return None if the candidates' names leave nothing to ask."""
        for object_names, forms in self._naming_steps:
            # A name is listed once for each candidate, so that the commoner ones tend to be asked first.
            candidate_names = [object_names[index] for index in sorted(self.candidates)]
            unasked = [name for name in candidate_names if name not in self._asked_names]
            all_have_one_name = len(set(candidate_names)) == 1
            if not unasked or all_have_one_name:
                continue
            name = self._rng.choice(unasked)
            self._asked_names.add(name)
            text = name_question(name, forms, self._rng)
            true_of = {index for index, other in enumerate(object_names) if other == name}
            return _AskedQuestion(text, true_of, borderline=set())
        return None

    def _ask_about_range(self) -> _AskedQuestion | None:
        """Ask a question of step 3. Return None if no unasked question divides the candidates."""
        smaller_sides = [self._smaller_side(question) for question in self._unasked_ranges]
        if not any(smaller_sides):
            return None
        weights = [question.weight for question in self._unasked_ranges]
        is_careless = self._rng.random() < CARELESS
        if not is_careless:
            # Prefer an even division. A question that does not divide the candidates gets the weight 0.
            weights = [weight * side**2 for weight, side in zip(weights, smaller_sides, strict=True)]
        [question] = self._rng.choices(self._unasked_ranges, weights)
        self._unasked_ranges.remove(question)
        text = self._rng.choice(question.wordings)
        return _AskedQuestion(text, self._within(question), self._on_border(question))

    def _smaller_side(self, question: _Range) -> int:
        """Return how many candidates the rarer of the two answers would leave."""
        within = self._within(question)
        return min(len(self.candidates & within), len(self.candidates - within))

    def _within(self, question: _Range) -> set[int]:
        """Return the objects whose measure is in the question's range, so that the true answer is Yes."""
        values = self._measures[question.measure]
        return {index for index, value in enumerate(values) if question.low <= value < question.high}

    def _on_border(self, question: _Range) -> set[int]:
        """Return the objects close to either end of the range. Colours and ranks are never borderline."""
        if question not in _POSITION_AND_SIZE_QUESTIONS:
            return set()
        return {
            index
            for index, value in enumerate(self._measures[question.measure])
            if abs(value - question.low) < BORDER or abs(value - question.high) < BORDER
        }


def _measures(scene: Scene, colours: Sequence[str], ordinals: bool) -> dict[str, list[float]]:
    """Return, for each measure that step 3 can ask about, its value for each object.

    "x" and "y" locate the box's centre, and "size" is the square root of its area. All three are relative to
    the picture. With `ordinals`, each of `ORDERS` is a further measure, whose values are ranks.
    """
    width, height = scene.picture.size
    boxes = [obj.bbox for obj in scene.objects]
    measures: dict[str, list[float]] = {
        "x": [(x + w / 2) / width for x, _, w, _ in boxes],
        "y": [(y + h / 2) / height for _, y, _, h in boxes],
        "size": [(w * h / (width * height)) ** 0.5 for _, _, w, h in boxes],
        "colour": [COLOURS.index(name) for name in colours],
    }
    if ordinals:
        centred = [((x + w / 2) / width, (y + h / 2) / height, w / width, h / height) for x, y, w, h in boxes]
        categories = [obj.category for obj in scene.objects]
        # `rank_objects` takes a batch of scenes, so this is a batch of one.
        [ranks] = rank_objects([centred], [categories])  # [objects, orders]
        for column, order in enumerate(ORDERS):
            measures[order] = ranks[:, column].tolist()
    return measures
