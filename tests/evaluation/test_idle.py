import torch

from guesswhat.data.tensors import Objects
from guesswhat.evaluation.idle import count_idle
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
