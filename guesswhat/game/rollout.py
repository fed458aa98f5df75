"""The game loop: a questioner asks, the Oracle answers, and at the end the Guesser picks an object.

Training, validation, scoring and interactive play all go through `Dialogues` and `answer`, so an edit here
takes effect everywhere. players.py says what a questioner and an Oracle must offer, and engine.py calls
`rollout` with the trained models. QGen is the model that generates questions.

Terms:
- A *turn* is one question and its answer. Words and answers are tokens of one vocabulary; 0 is padding.
- A *fact* is the tokens of a question followed by the token of its answer.
- A *play* is one dialogue about a game. Some training methods play each game several times in a batch.
- An argument called `games` is a tensor of row numbers in the batch, usually of the unfinished games. In a
  shape, "rows" then means one row for each of `games`, and "all games" means the whole batch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from guesswhat.config.settings import GameSettings
from guesswhat.data.tensors import Objects, append_answers
from guesswhat.data.vocabulary import PAD, STOP, YES
from guesswhat.game.batch import Batch
from guesswhat.game.noise import draw_flips, flip_answers
from guesswhat.game.players import Answerer, Questioner
from guesswhat.models.guesser import Guesser
from guesswhat.tempering import Schedule, draw

# Takes the facts [rows, turns so far, words + 1] and `games` [rows]; returns which dialogues end now [rows].
StoppingRule = Callable[[Tensor, Tensor], Tensor]


class Rollout(NamedTuple):
    """What happened in a batch of games, padded with zeros.

    `words` are QGen's actions, and `questions` are what the Oracle was asked. The two differ where QGen wrote
    `<stop>` to end a dialogue, and if QGen writes from right to left or in both directions.
    """

    words: Tensor  # [games, turns, words]: every token that QGen drew, in its order of writing
    questions: Tensor  # [games, turns, words]: the questions that were asked, always from left to right
    answers: Tensor  # [games, turns], as tokens
    guesses: Tensor  # [games]: the index of the object that the Guesser picked
    won: Tensor  # [games]: whether that object was the target


class Logits(NamedTuple):
    """QGen's untempered logits, with a row for each word drawn. Ignore the rows whose word is padding."""

    values: Tensor  # [rows, vocabulary]
    places: Tensor  # [rows]: the index of each row's word in Rollout.words.flatten()


class WordScores(NamedTuple):
    """What QGen's present weights make of the words of some dialogues. All fields are differentiable."""

    log_probs: Tensor  # shaped like Rollout.words; 0 on padding
    entropies: Tensor  # of the same shape: the entropy of QGen's distribution at each word, in nats
    logits: Logits | None  # None unless they were asked for, since they take much memory


class LogProbs(NamedTuple):
    """The differentiable log-probabilities of a rollout's actions, before any temperature."""

    words: Tensor  # shaped like Rollout.words; 0 on padding
    guesses: Tensor  # [games]
    entropies: Tensor  # shaped like `words`: the entropy of QGen's distribution at each word, in nats
    logits: Logits | None = None  # None unless the engine was asked to `keep_logits`
    # [games, turns, hidden]: the h of QGen's encoder before each turn, and zeros after a dialogue's end.
    # This field alone has no gradient.
    states: Tensor | None = None


class Sampler(Protocol):
    """Picks actions from logits: by drawing them, by taking the likeliest, or by following a script."""

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        """Return the word at `position` of each of `games`' questions, from `logits` [rows, vocabulary]."""

    def guess(self, logits: Tensor) -> Tensor:
        """Return the index of an object for each game, from the Guesser's logits [games, objects]."""


@dataclass
class TemperedSampler:
    """The `Sampler` of training, which draws each word at the temperature (tau) that `schedule` sets."""

    schedule: Schedule
    generator: torch.Generator
    guess_tau: float = 1.0  # the temperature of the guess; 0 takes the likeliest object
    taus: Tensor | None = None  # an optional buffer, shaped like Rollout.words, for each word's temperature
    is_plugin: bool = False  # whether the schedule is a user's code, which could change the logits in place

    def word(self, logits: Tensor, games: Tensor, turn: int, position: int) -> Tensor:
        """Draw a word from each row of `logits`, and record its temperature if `taus` is given."""
        logits_for_schedule = logits.clone() if self.is_plugin else logits
        # Which play of its game each row is. The plays of one game are consecutive rows of the batch.
        play_numbers = games % self.schedule.plays
        tau = self.schedule.tau(logits_for_schedule, play_numbers)  # a number, or one for each row
        word = draw(logits, tau, self.generator)
        if self.taus is not None:
            if isinstance(tau, Tensor):
                tau = tau.flatten().float()
            # The ones turn a plain number into a tensor with a value for each row.
            self.taus[games, turn, position] = self.taus.new_ones(len(games)) * tau
        return word

    def guess(self, logits: Tensor) -> Tensor:
        return draw(logits, self.guess_tau, self.generator)


def rollout(
    questioner: Questioner,
    oracle: Answerer,
    guesser: Guesser,
    batch: Batch,
    rules: GameSettings,
    sampler: Sampler,
    stop_at: float | None = None,
) -> tuple[Rollout, Tensor]:
    """Play each game of the batch once. Return what happened, and each guess's log-probability [games].

    `sampler` picks the guesses; the questioner picks its words itself. With `stop_at`, a dialogue ends as
    soon as the Guesser gives some object at least that probability.
    """
    oracle.begin(batch.objects, batch.targets)  # only the Oracle is shown the targets
    is_sure = stopping_rule(guesser, batch.objects, stop_at)
    dialogues = Dialogues(questioner, rules, is_sure, batch.noise_seeds)
    dialogues.finish(oracle)

    facts = append_answers(dialogues.questions, dialogues.answers)
    logits = guesser(facts, batch.objects)  # [games, objects]
    guesses = sampler.guess(logits.detach())
    played = Rollout(
        words=questioner.words,
        questions=dialogues.questions,
        answers=dialogues.answers,
        guesses=guesses,
        won=guesses == batch.targets,
    )
    guess_log_probs = logits.log_softmax(1).gather(1, guesses[:, None])[:, 0]
    return played, guess_log_probs


class Dialogues:
    """A batch of dialogues in progress. For each turn, call `ask` and then `listen`.

    `going` [all games] is true for the dialogues that have not ended, and `games` lists the rows that are
    still computed. Normally a dialogue that ends is dropped from `games`. If the questioner has
    `fixed_shapes`, as the fast engine's does on a GPU, `games` keeps every row and `going` masks the results.
    Shapes then never depend on the words, so the CPU need not wait for the GPU to learn them.
    """

    def __init__(
        self,
        questioner: Questioner,
        rules: GameSettings,
        is_sure: StoppingRule | None = None,
        noise_seeds: Tensor | None = None,
    ) -> None:
        """Start a dialogue for each row of `questioner.words`.

        `is_sure` can end dialogues early. `noise_seeds` [all games] decide which answers are flipped under
        `rules.oracle_noise`. Pass no seeds if a person answers; no answer is then flipped.
        """
        self.questioner = questioner
        self.rules = rules
        self.is_sure = is_sure
        self.flips = None if noise_seeds is None else draw_flips(noise_seeds, rules)  # [all games, turns]
        self.turn = 0  # the number of turns that have been answered

        words = questioner.words
        batch_size = len(words)
        self.questions = words.new_full((batch_size, rules.max_questions, rules.max_words), PAD)
        self.answers = words.new_full((batch_size, rules.max_questions), PAD)
        self.going = words.new_ones(batch_size, dtype=torch.bool)
        self.games = torch.arange(batch_size, device=words.device)

    @property
    def are_over(self) -> bool:
        return self.turn == self.rules.max_questions or len(self.games) == 0

    def ask(self) -> Tensor | None:
        """Return the next question of each of `games` [rows, words], or None if all dialogues are over.

        The questioner may end dialogues instead of asking, so read `games` after this call.
        """
        if self.are_over:
            return None
        questions = self.questioner.ask(self.games, self.going, self.turn)
        # `<stop>` ends the dialogue wherever it comes, and the words before it are not asked.
        has_no_stop = (questions != STOP).all(1)
        has_words = questions[:, 0] != PAD
        goes_on = has_no_stop & has_words & self.going[self.games]
        self.questions[self.games, self.turn] = questions * goes_on[:, None]  # ended games get padding
        self._end_all_but(goes_on)
        if self.are_over:
            return None
        return self.questions[self.games, self.turn]

    def listen(self, answers: Tensor) -> None:
        """Record the answer tokens [rows] to the questions from `ask`, and move on to the next turn."""
        if self.flips is not None:
            answers = flip_answers(answers, self.flips[self.games, self.turn])
        self.answers[self.games, self.turn] = answers * self.going[self.games]  # ended games get padding
        self.turn += 1

        if self.is_sure and not self.are_over:
            questions_so_far = self.questions[self.games, : self.turn]
            answers_so_far = self.answers[self.games, : self.turn]
            facts = append_answers(questions_so_far, answers_so_far)
            self._end_all_but(~self.is_sure(facts, self.games))

        if not self.are_over:
            last_turn = self.turn - 1
            new_facts = append_answers(self.questions[:, last_turn], self.answers[:, last_turn])
            self.questioner.encode(new_facts)

    def finish(self, oracle: Answerer) -> None:
        """Play all the remaining turns, with `oracle` answering."""
        questions = self.ask()
        while questions is not None:
            self.listen(answer(oracle, questions, self.games, self.turn))
            questions = self.ask()

    def _end_all_but(self, goes_on: Tensor) -> None:
        """End the dialogue of each of `games` whose value in `goes_on` [rows] is false."""
        self.going = self.going.index_copy(0, self.games, self.going[self.games] & goes_on)
        if not self.questioner.fixed_shapes:
            self.games = self.games[goes_on]


@torch.no_grad()
def answer(oracle: Answerer, questions: Tensor, games: Tensor, turn: int = 0) -> Tensor:
    """Return the Oracle's likeliest answer to each question, as a token."""
    return YES + oracle.logits(questions, games, turn).argmax(1)  # Yes, No and N/A are consecutive tokens


def stopping_rule(guesser: Guesser, objects: Objects, stop_at: float | None) -> StoppingRule | None:
    """Return the rule that ends a dialogue once the Guesser's top probability reaches `stop_at`, if set."""
    if not stop_at:
        return None

    @torch.no_grad()
    def is_sure(facts: Tensor, games: Tensor) -> Tensor:
        return guesser.confidence(facts, objects.take(games)) >= stop_at

    return is_sure
