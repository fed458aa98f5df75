import torch

from guesswhat.data.tensors import Objects
from guesswhat.data.vocabulary import NO, YES
from guesswhat.evaluation.possible_objects import count_guesser_errors, count_idle
from guesswhat.game.players import LearnedOracle
from tests.support.tiny import make_players


class ByCategory(LearnedOracle):
    """A question is one word, and gets Yes if that is the target's category."""

    def logits(self, questions, games, turn):
        is_yes = questions[:, 0] == self.objects.categories[games, self.targets[games]]
        return torch.stack([is_yes, ~is_yes, is_yes & False], 1).float()


def test_a_question_is_idle_if_all_the_objects_that_are_left_get_one_answer():
    categories = torch.tensor([[1, 2, 3, 4], [1, 1, 2, 4]])
    objects = Objects(torch.zeros(2, 4, 8), categories, categories < 4)

    def idle(first, second):
        questions = torch.tensor([first, second])[..., None]
        return count_idle(ByCategory(make_players().oracle), questions, objects, torch.tensor([2, 0]))

    assert idle([1, 2, 0], [2, 0, 0]) == 0
    assert idle([1, 1, 0], [0, 0, 0]) == 1  # a repeat
    assert idle([4, 0, 0], [0, 0, 0]) == 1  # padding is no object
    assert idle([3, 1, 2], [0, 0, 0]) == 2  # only the target is left
    assert idle([0, 0, 0], [2, 1, 0]) == 1  # another question to the same effect


def test_a_lost_game_is_the_guessers_error_only_if_the_answers_single_out_the_target():
    """The game has objects of the categories 1, 1, 2 and 3, and one place of padding."""
    categories = torch.tensor([[1, 1, 2, 3, 4]])
    objects = Objects(torch.zeros(1, 5, 8), categories, categories < 4)

    def errors(dialogue, target, guess):
        questions, answers = torch.tensor([[*dialogue, (0, 0)]]).unbind(2)
        oracle = ByCategory(make_players().oracle)
        return count_guesser_errors(
            oracle, questions[..., None], answers, torch.tensor([guess]), objects, torch.tensor([target])
        )

    assert errors([(2, YES)], target=2, guess=0) == 1
    assert errors([(2, YES)], target=2, guess=2) == 0  # the game was won
    assert errors([(1, NO)], target=2, guess=3) == 0  # objects 2 and 3 both fit
    assert errors([(1, NO), (3, NO)], target=2, guess=3) == 1  # the padding would fit too, but is no object
    assert errors([(1, YES)], target=0, guess=1) == 0  # nothing tells the first two objects apart
    assert errors([], target=2, guess=0) == 0
    # Noise has flipped an answer. In the first dialogue it misleads, and in the second it is outvoted.
    assert errors([(2, NO)], target=2, guess=0) == 0
    assert errors([(2, NO), (2, YES), (2, YES)], target=2, guess=0) == 1
