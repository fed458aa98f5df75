"""Scripted players, who write the training games where no people have played.

The questioner sees the objects, as a person sees the picture, but not the target. It works from coarse to
fine: super-category, category, then position and size, and on request colour and ordinals. The answerer is
sometimes wrong or says N/A.
"""

import random
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from guesswhat.data.ordinals import ORDERS, places
from guesswhat.data.records import Game, Scene
from guesswhat.data.synthetic.colours import COLOURS
from guesswhat.data.wording import wordings

MAX_QUESTIONS = 10
WRONG, UNSURE = 0.02, 0.01  # shares of all answers
BORDER, UNSURE_AT_BORDER = 0.015, 0.5  # this near a dividing line, this share of answers is N/A
SKIP_GROUP = 0.4  # the share of games that go straight to categories
IDLE = 0.1  # the share of questions about position or size that are asked without looking


class _Range(NamedTuple):
    """Is this measure between two bounds? A position or a size is a share of the picture."""

    measure: str
    low: float
    high: float
    weight: float
    wordings: tuple[str, ...]


_RANGES = (
    _Range("x", -9, 0.5, 3, ("is it on the left?", "is it in the left half?", "on the left side?")),
    _Range("x", 0.5, 9, 2, ("is it on the right?", "is it in the right half?", "on the right side?")),
    _Range("y", -9, 0.5, 2, ("is it at the top?", "is it in the top half?", "in the upper part?")),
    _Range("y", 0.5, 9, 2, ("is it at the bottom?", "is it in the bottom half?", "in the lower part?")),
    _Range("x", 0.35, 0.65, 1, ("is it in the middle?", "is it near the centre?", "in the middle?")),
    _Range("x", -9, 0.25, 1, ("is it far left?", "is it near the left edge?")),
    _Range("x", 0.75, 9, 1, ("is it far right?", "is it near the right edge?")),
    _Range("y", -9, 0.25, 0.7, ("is it high up?", "is it near the top edge?")),
    _Range("y", 0.75, 9, 0.7, ("is it low down?", "is it near the bottom edge?")),
    _Range("size", 0.22, 9, 1, ("is it big?", "is it a large one?")),
    _Range("size", -9, 0.13, 1, ("is it small?", "is it a little one?")),
)
_COLOURS = tuple(
    _Range("colour", n, n + 1, 2, (f"is it {name}?", f"is it the {name} one?"))
    for n, name in enumerate(COLOURS)
)
_ORDINALS = (
    *(
        _Range(side, n, n + 1, 1, (f"is it the {nth} from the {side}?", f"the {nth} from the {side}?"))
        for side in ("left", "right")
        for n, nth in enumerate(("first", "second", "third", "fourth", "fifth"))
    ),
    *(
        _Range(side, 0, n, 1, (f"is it one of the first {count} from the {side}?",))
        for side in ("left", "right")
        for n, count in ((2, "two"), (3, "three"), (5, "five"))
    ),
    _Range("top", 0, 1, 1, ("is it the highest one?",)),
    _Range("bottom", 0, 1, 1, ("is it the lowest one?",)),
    _Range("area", 0, 1, 1, ("is it the biggest one?",)),
    _Range("area", 0, 2, 1, ("is it one of the two biggest?",)),
)
_CATEGORY: tuple[str, ...] = ("is it {a}?", "is it {a}?", "is it the {name}?", "{a}?", "is the object {a}?")
_GROUP = ("is it {a}?", "is it a kind of {name}?", "some sort of {name}?")
# COCO's super-categories that are no countable nouns.
_GROUP_NOUNS = {
    name: f"{name} item" for name in ("food", "furniture", "indoor", "kitchen", "outdoor", "sports")
}


class Names(NamedTuple):
    """How the questions say each category, and its super-category if it has one."""

    categories: dict[str, str]
    groups: dict[str, str]

    @classmethod
    def of(cls, categories: Iterable[str], groups: Mapping[str, str]) -> Self:
        nouns = {name: _GROUP_NOUNS.get(group, group) for name, group in groups.items()}
        said = wordings(nouns.values())
        return cls(wordings(categories), {name: said[noun] for name, noun in nouns.items()})


class _Question(NamedTuple):
    text: str
    true_of: set[int]  # the objects for which the answer is Yes
    unclear: set[int]


def play_scripted(
    scene: Scene,
    names: Names,
    game_id: int,
    rng: random.Random,
    colours: Sequence[str] = (),
    ordinals: bool = False,
) -> Game:
    """Play one game about a random object of the scene. `colours` are the objects', to ask about."""
    target = rng.randrange(len(scene.objects))
    questioner = _ScriptedQuestioner(scene, names, rng, colours, ordinals)
    questions, answers = list[str](), list[str]()
    while len(questions) < MAX_QUESTIONS and (question := questioner.ask()):
        if rng.random() < (UNSURE_AT_BORDER if target in question.unclear else UNSURE):
            answer = "N/A"
        else:
            answer = "Yes" if (target in question.true_of) != (rng.random() < WRONG) else "No"
        questioner.update(question, answer)
        questions.append(question.text.capitalize())
        answers.append(answer)
    status = "success" if rng.choice(sorted(questioner.candidates)) == target else "failure"
    return Game(game_id, status, scene.picture, scene.objects, target, questions, answers)


class _ScriptedQuestioner:
    def __init__(
        self, scene: Scene, names: Names, rng: random.Random, colours: Sequence[str], ordinals: bool
    ) -> None:
        self.rng, self.ranges = rng, _RANGES + _COLOURS * bool(colours) + _ORDINALS * ordinals
        self.candidates = set(range(len(scene.objects)))
        self.asked: set[object] = set()
        categories = [o.category for o in scene.objects]
        self.namings = [([names.categories[name] for name in categories], _CATEGORY)]
        if all(name in names.groups for name in categories) and rng.random() > SKIP_GROUP:
            self.namings.insert(0, ([names.groups[name] for name in categories], _GROUP))
        width, height = scene.picture.width, scene.picture.height
        boxes = [o.bbox for o in scene.objects]
        self.measures: dict[str, list[float]] = {
            "x": [(x + w / 2) / width for x, _, w, _ in boxes],
            "y": [(y + h / 2) / height for _, y, _, h in boxes],
            "size": [(w * h / (width * height)) ** 0.5 for _, _, w, h in boxes],
            "colour": [COLOURS.index(name) for name in colours],
        }
        if ordinals:
            centred = [
                ((x + w / 2) / width, (y + h / 2) / height, w / width, h / height) for x, y, w, h in boxes
            ]
            self.measures |= zip(ORDERS, places([centred], [categories])[0].T.tolist(), strict=True)

    def ask(self) -> _Question | None:
        """Return the next question, or None when it is time to guess."""
        return (self._ask_name() or self._ask_range()) if len(self.candidates) > 1 else None

    def update(self, question: _Question, answer: str) -> None:
        if answer != "N/A":
            left = (
                self.candidates & question.true_of if answer == "Yes" else self.candidates - question.true_of
            )
            self.candidates = left or self.candidates  # an answer that rules out everything was a slip

    def _ask_name(self) -> _Question | None:
        for names, forms in self.namings:
            # One entry a candidate, so that the commoner kinds are asked about first.
            open_names = [names[i] for i in sorted(self.candidates)]
            fresh = [name for name in open_names if name not in self.asked]
            if fresh and len(set(open_names)) > 1:
                name = self.rng.choice(fresh)
                self.asked.add(name)
                article = "an" if name.lower().startswith(tuple("aeiou")) else "a"
                text = self.rng.choice(forms).format(name=name, a=f"{article} {name}")
                return _Question(text, {i for i, other in enumerate(names) if other == name}, set())
        return None

    def _ask_range(self) -> _Question | None:
        fresh = [option for option in self.ranges if option not in self.asked]
        # How evenly each question would divide the candidates.
        evenness = [
            min(len(self.candidates & inside), len(self.candidates - inside))
            for inside in map(self._inside, fresh)
        ]
        if not any(evenness):
            return None
        idle = self.rng.random() < IDLE
        weights = [
            option.weight * (1 if idle else even**2) for option, even in zip(fresh, evenness, strict=True)
        ]
        option = self.rng.choices(fresh, weights)[0]
        self.asked.add(option)
        values = enumerate(self.measures[option.measure] if option in _RANGES else ())  # a count is exact
        unclear = {
            i for i, value in values if min(abs(value - option.low), abs(value - option.high)) < BORDER
        }
        return _Question(self.rng.choice(option.wordings), self._inside(option), unclear)

    def _inside(self, option: _Range) -> set[int]:
        return {
            i for i, value in enumerate(self.measures[option.measure]) if option.low <= value < option.high
        }
