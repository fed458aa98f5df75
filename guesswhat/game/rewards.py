"""What QGen is rewarded for. The paper's reward is success alone; an entry of `methods` can have another."""

import copy
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.plugins import bound
from guesswhat.config.settings import MethodSettings
from guesswhat.data.records import Dialogue
from guesswhat.data.tensors import Objects, append_answers, as_text
from guesswhat.data.vocabulary import PAD, Vocabulary
from guesswhat.game.batch import Batch
from guesswhat.game.engine import Engine
from guesswhat.game.rollout import Rollout
from guesswhat.models.guesser import Guesser
from guesswhat.tempering import as_numbers


@dataclass(frozen=True)
class Episodes:
    """What a reward is given: a batch of finished games."""

    questions: Tensor  # [games, turns, words], as tokens; 0 is padding
    answers: Tensor  # [games, turns], as tokens; 0 after the end of a dialogue
    objects: Objects
    targets: Tensor  # [games], an index into the objects
    guesses: Tensor  # [games], likewise
    won: Tensor  # [games], true or false
    vocabulary: Vocabulary
    _guesser: Guesser

    @property
    def asked(self) -> Tensor:
        """[games, turns]: whether a question was asked."""
        return self.answers != PAD

    @property
    def success(self) -> Tensor:
        """[games, turns]: the paper's reward. A win pays 1 in the last column, so that every word has it."""
        return _at_the_end(self.won.float(), self.answers.shape[1])

    def dialogues(self) -> list[Dialogue]:
        return as_text(self.questions, self.answers, self.vocabulary)

    @torch.no_grad()
    def log_beliefs(self) -> Tensor:
        """[games, turns + 1, objects]: the Guesser's log-probabilities at the start, and after each turn."""
        facts = append_answers(self.questions, self.answers)
        heard = [facts[:, :1] * PAD, *(facts[:, : turn + 1] for turn in range(facts.shape[1]))]
        return torch.stack([self._guesser(each, self.objects) for each in heard], 1).log_softmax(2)


def question_cost(games: Episodes, cost: float) -> Tensor:
    """Success, less `cost` for each question."""
    return games.success - cost * games.asked


def information_gain(games: Episodes, weight: float) -> Tensor:
    """Success, and `weight` times the rise of the target's log-probability at each turn."""
    of_target = games.log_beliefs().take_along_dim(games.targets[:, None, None], 2)[:, :, 0]
    return games.success + weight * of_target.diff() * games.asked


def _at_the_end(rewards: Tensor, turns: int) -> Tensor:
    return pad(rewards[:, None], (turns - 1, 0))


class Reward:
    """An entry's reward. Only one that is not the paper's needs the vocabulary."""

    def __init__(self, method: MethodSettings, vocabulary: Vocabulary | None) -> None:
        self.method, self.vocabulary = method, vocabulary
        if method.reward:
            self.plugin = bound(method.reward, method.arguments)
            self.plugins_vocabulary = copy.deepcopy(vocabulary)

    @torch.no_grad()
    def returns(self, engine: Engine, batch: Batch, played: Rollout) -> Tensor:
        """Return the reward from each turn on, [games, turns]. The paper's is one column for all turns."""
        method = self.method
        if not method.has_reward:
            return played.won.float()[:, None]
        assert self.vocabulary
        seen = played.questions, played.answers, batch.objects, batch.targets, played.guesses, played.won
        games = Episodes(*seen, self.vocabulary, engine.players.guesser)
        built_in = {question_cost: method.question_cost, information_gain: method.information_gain}
        with engine.running():
            rewards = self._of_plugin(games) if method.reward else games.success
            # Each of these includes success, which counts once.
            more = [reward(games, amount) - games.success for reward, amount in built_in.items() if amount]
        return sum(more, rewards).flip(1).cumsum(1).flip(1)

    def _copied(self, games: Episodes) -> Episodes:
        """Return a copy for the plug-in, so that a line such as `won &= ...` cannot alter the real games."""
        assert self.plugins_vocabulary
        return replace(
            games,
            questions=games.questions.clone(),
            answers=games.answers.clone(),
            objects=games.objects.clone(),
            targets=games.targets.clone(),
            guesses=games.guesses.clone(),
            won=games.won.clone(),
            vocabulary=self.plugins_vocabulary,
        )

    def _of_plugin(self, games: Episodes) -> Tensor:
        name = self.method.reward
        count, turns = games.answers.shape
        returned = self.plugin(self._copied(games))
        try:
            rewards = as_numbers(f"what {name} returns", returned, games.success).float()
        except ValueError as error:
            raise GuessWhatError(str(error)) from error
        if rewards.shape not in ((count,), (count, 1), (count, turns)):
            raise GuessWhatError(
                f"{name} returned the shape {list(rewards.shape)}; return a reward for each game, [{count}], "
                f"or for each turn, [{count}, {turns}]"
            )
        if not rewards.isfinite().all():
            raise GuessWhatError(f"{name} returned a reward that is not finite")
        return rewards if rewards.shape == (count, turns) else _at_the_end(rewards.flatten(), turns)
