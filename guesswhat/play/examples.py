"""Choose example questions for a person who is about to question the learned Oracle.

The Oracle is a trained network, so it answers well only in wordings like those of its training. The examples
are therefore taken from the questions that it was trained on. They never depend on the secret target.
"""

from collections.abc import Sequence

from guesswhat.data.wording import tokenize
from guesswhat.game.text import answer_questions
from guesswhat.play.arena import Arena, Playable

_MOST_EXAMPLES = 8
_CATEGORY_EXAMPLES = 2  # how many of the picture's categories get an example that names them
_QUESTIONS_SEARCHED = 1000  # only this many of the commonest questions are considered
_QUESTIONS_TRIED = 50  # at most this many of those are put to the Oracle, about every object
_ALIKE_SHARE = 0.8  # two questions ask the same thing if their answers agree on this share of the objects
_AGENT_GAMES = 4  # without a project, the agent plays this many games to supply the questions


def example_questions(arena: Arena, scene: Playable) -> list[str]:
    """Return a few questions that the Oracle knows, of which no two ask the same thing about this scene."""
    questions = arena.oracle_questions()[:_QUESTIONS_SEARCHED] or _questions_of_the_agent(arena, scene)
    questions = [question for question in questions if _has_only_known_words(arena, question)]
    tried = _questions_about_categories(questions, scene) + questions[:_QUESTIONS_TRIED]

    # "Is it on the left?" and "Is it in the left half?" get Yes for the same objects, so one of them will do.
    oracle = arena.agent.text_oracle()
    objects = arena.see(scene).objects
    targets = list(range(len(scene.objects)))
    examples: dict[str, list[str]] = {}  # each chosen question, with its answer for every object
    for question in tried:
        answers = answer_questions(oracle, arena.vocabulary, [question] * len(targets), objects, targets)
        if not any(_are_alike(answers, earlier) for earlier in examples.values()):
            examples[question] = answers
        if len(examples) == _MOST_EXAMPLES:
            break
    return list(examples)


def _are_alike(answers: list[str], other_answers: list[str]) -> bool:
    """Tell whether two questions get the same answer for nearly every object."""
    agreements = sum(answer == other for answer, other in zip(answers, other_answers, strict=True))
    return agreements >= _ALIKE_SHARE * len(answers)


def _questions_of_the_agent(arena: Arena, scene: Playable) -> list[str]:
    """Return what the agent asks on this scene. An exported agent does not hold its training questions."""
    questions = []
    for target in range(min(_AGENT_GAMES, len(scene.objects))):
        conversation = arena.start(scene, arena.method, arena.seed)
        while question := conversation.ask():
            conversation.listen(conversation.oracle(question, target))
            questions.append(question)
    return questions


def _has_only_known_words(arena: Arena, question: str) -> bool:
    has_words = arena.vocabulary.words_of(question) != ["?"]
    return has_words and not arena.vocabulary.unknown_words(question)


def _questions_about_categories(questions: Sequence[str], scene: Playable) -> list[str]:
    """Return a question for each of a few of the scene's categories: the first question that names it."""
    examples = []
    for category in dict.fromkeys(item.category for item in scene.objects):
        name = set(tokenize(category))
        question = next((question for question in questions if name <= set(tokenize(question))), None)
        if question:
            examples.append(question)
        if len(examples) == _CATEGORY_EXAMPLES:
            break
    return examples
