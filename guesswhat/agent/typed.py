"""Questions that come as text, from a person or a program: their place in the game loop, and their Oracle."""

from collections.abc import Sequence

import torch
from torch import Tensor

from guesswhat.config.settings import GameSettings
from guesswhat.data.games.records import ANSWERS, Dialogue
from guesswhat.data.games.typed_text import read_turn
from guesswhat.data.games.vocabulary import MARK, NA, PAD, UNKNOWN, YES, Vocabulary
from guesswhat.data.games.wording import LONGEST_QUESTION
from guesswhat.game.roles import LearnedOracle
from guesswhat.game.rollout import Dialogues
from guesswhat.models.oracle import Oracle


class TextOracle(LearnedOracle):
    """Answers N/A to a question with no words, and to an unknown word unless it `has_met_unknown_words`."""

    def __init__(self, oracle: Oracle, has_met_unknown_words: bool) -> None:
        super().__init__(oracle)
        self.has_met_unknown_words = has_met_unknown_words

    def logits(self, questions: Tensor, games: Tensor, turn: int) -> Tensor:
        logits, is_beyond_it = super().logits(questions, games, turn), questions[:, 0] == MARK
        if not self.has_met_unknown_words:
            is_beyond_it |= (questions == UNKNOWN).any(1)
        return logits.where(~is_beyond_it[:, None], torch.eye(len(ANSWERS))[NA - YES])


class TextDialogues:
    """Dialogues that begin together, a turn at a time: `put`, and then `hear`. A question may be long."""

    fixed = False

    def __init__(
        self, vocabulary: Vocabulary, games: int, rules: GameSettings, noise_seeds: Tensor | None = None
    ) -> None:
        rules = GameSettings(rules.max_questions, LONGEST_QUESTION + 1, oracle_noise=rules.oracle_noise)
        self.vocabulary, self.texts = vocabulary, dict[int, str]()
        self.words = torch.full((games, rules.max_questions, rules.max_words), PAD)
        self.dialogues: list[Dialogue] = [
            [] for _ in range(games)
        ]  # with the questions that the Oracle was asked
        self.loop = Dialogues(self, rules, noise_seeds=noise_seeds)

    @property
    def going(self) -> list[int]:
        return [] if self.loop.are_over else self.loop.games.tolist()

    def put(self, texts: Sequence[str]) -> Tensor | None:
        """Take a question for each game that is `going`. An empty one ends it; return the others' tokens."""
        self.texts = {game: text for game, text in zip(self.going, texts, strict=True) if text.strip()}
        return self.loop.ask()

    def hear(self, answers: Tensor) -> None:
        self.loop.listen(answers)
        heard = self.loop.answers[:, self.loop.turn - 1].tolist()
        for game, text in self.texts.items():
            self.dialogues[game].append((read_turn(text).question, ANSWERS[heard[game] - YES]))

    # The rest makes it the loop's questioner.

    def ask(self, games: Tensor, going: Tensor, turn: int) -> Tensor:
        words = self.words.numpy()  # the same memory, and faster to fill
        for game, text in self.texts.items():
            tokens = self.vocabulary.encode(text)
            words[game, turn, : len(tokens)] = tokens
        return self.words[games, turn]

    def encode(self, facts: Tensor) -> None:
        pass
