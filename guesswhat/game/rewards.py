"""The rewards of QGen, the model that generates questions. Training and validation call `Reward.returns`.

The paper's reward is success alone: 1 if the Guesser picks the target, and otherwise 0. A method in
params.yaml can add `question_cost` or `information_gain` to it, or replace it with a *plug-in*, which is a
reward function that the user has written.

A reward function takes `Episodes` and returns a reward for each *turn* (one question and its answer), as a
tensor [games, turns]. Each word is credited with the sum of the rewards from its own turn on, so a reward
for the whole game belongs in the last column.
"""

import copy
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.plugins import bind_arguments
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
    """A batch of finished games: the argument of a reward function."""

    questions: Tensor  # [games, turns, words], as tokens; 0 is padding
    answers: Tensor  # [games, turns], as tokens; 0 after the end of a dialogue
    objects: Objects
    targets: Tensor  # [games]: the index of the secret object
    guesses: Tensor  # [games]: the index of the object that the Guesser picked
    won: Tensor  # [games], true or false
    vocabulary: Vocabulary
    _guesser: Guesser

    @property
    def asked(self) -> Tensor:
        """Whether a question was asked at each turn [games, turns]."""
        return self.answers != PAD

    @property
    def success(self) -> Tensor:
        """The paper's reward [games, turns]: 1 in the last column of a game that was won, and otherwise 0."""
        return _in_last_column(self.won.float(), turns=self.answers.shape[1])

    def dialogues(self) -> list[Dialogue]:
        """Return each game's questions and answers as text."""
        return as_text(self.questions, self.answers, self.vocabulary)

    @torch.no_grad()
    def log_beliefs(self) -> Tensor:
        """Return the Guesser's log-probabilities [games, turns + 1, objects], after 0, 1, 2, ... turns."""
        facts = append_answers(self.questions, self.answers)  # [games, turns, words + 1]: question, answer
        no_facts = torch.full_like(facts[:, :1], PAD)  # an empty dialogue
        logits = [self._guesser(no_facts, self.objects)]
        for turn in range(facts.shape[1]):
            logits.append(self._guesser(facts[:, : turn + 1], self.objects))
        return torch.stack(logits, 1).log_softmax(2)


def question_cost(games: Episodes, cost: float) -> Tensor:
    """Return success, less `cost` for each question."""
    return games.success - cost * games.asked


def information_gain(games: Episodes, weight: float) -> Tensor:
    """Return success, plus `weight` times the rise of the target's log-probability at each turn."""
    log_beliefs = games.log_beliefs()  # [games, turns + 1, objects]
    target_index = games.targets[:, None, None]
    target_log_probs = log_beliefs.take_along_dim(target_index, 2)[:, :, 0]  # [games, turns + 1]
    rise = target_log_probs.diff()  # [games, turns]
    return games.success + weight * rise * games.asked


class Reward:
    """The reward that a method's settings ask for."""

    def __init__(self, method: MethodSettings, vocabulary: Vocabulary | None) -> None:
        """`vocabulary` may be None if the method has only the paper's reward."""
        self.method = method
        self.vocabulary = vocabulary
        if method.reward:
            # The user's function, with the method's extra arguments filled in.
            self._plugin = bind_arguments(method.reward, method.arguments_for(method.reward))
            self._vocabulary_for_plugin = copy.deepcopy(vocabulary)  # so that it cannot alter the real one

    @torch.no_grad()
    def returns(self, engine: Engine, batch: Batch, played: Rollout) -> Tensor:
        """Return the sum of the rewards from each turn on [games, turns].

        With the paper's reward that sum is the same at every turn, so the result is [games, 1].
        """
        if not self.method.has_reward:  # no plug-in and no extra term: the paper's reward
            return played.won.float()[:, None]
        assert self.vocabulary
        games = Episodes(
            questions=played.questions,
            answers=played.answers,
            objects=batch.objects,
            targets=batch.targets,
            guesses=played.guesses,
            won=played.won,
            vocabulary=self.vocabulary,
            _guesser=engine.players.guesser,
        )
        with engine.running():  # a reward may call the Guesser, which the fast engine speeds up in here
            rewards = self._rewards(games)
        return rewards.flip(1).cumsum(1).flip(1)  # a cumulative sum from the last turn backwards

    def _rewards(self, games: Episodes) -> Tensor:
        """Return the reward at each turn [games, turns]."""
        method = self.method
        rewards = self._call_plugin(games) if method.reward else games.success
        # Each function below returns success plus its own term. Success is subtracted to add only that term.
        if method.question_cost:
            rewards = rewards + (question_cost(games, method.question_cost) - games.success)
        if method.information_gain:
            rewards = rewards + (information_gain(games, method.information_gain) - games.success)
        return rewards

    def _call_plugin(self, games: Episodes) -> Tensor:
        """Return the plug-in's rewards as [games, turns], after checking their type, shape and values."""
        name = self.method.reward
        count, turns = games.answers.shape  # the numbers of games and of turns
        returned = self._plugin(self._copy_for_plugin(games))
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
        if rewards.shape == (count, turns):
            return rewards
        return _in_last_column(rewards.flatten(), turns)

    def _copy_for_plugin(self, games: Episodes) -> Episodes:
        """Return a copy, so that a plug-in's line such as `won &= ...` cannot alter the real games."""
        assert self._vocabulary_for_plugin
        return replace(
            games,
            questions=games.questions.clone(),
            answers=games.answers.clone(),
            objects=games.objects.clone(),
            targets=games.targets.clone(),
            guesses=games.guesses.clone(),
            won=games.won.clone(),
            vocabulary=self._vocabulary_for_plugin,
        )


def _in_last_column(rewards: Tensor, turns: int) -> Tensor:
    """Turn one reward for each game [games] into [games, turns], with zeros before the last turn."""
    return pad(rewards[:, None], (turns - 1, 0))
