"""The base class of QGen, the question generator, which sees the image features and asks the questions.

Every QGen has an *encoder*, which reads the dialogue so far, and a *decoder*, which writes the next question.
Pretraining calls `forward` on the dataset's dialogues. Self-play (game/engine.py) and beam search call the
other methods, one word at a time. The paper's QGen is in seq2seq.py.

Terms:
- A *turn* is one question and its answer, and a *fact* is the question's tokens followed by the answer's.
- QGen's *memory* is the encoder's LSTM state (h, c) after the facts so far.
- A *direction* is an order of writing. Most QGens have one, usually left to right; the bidirectional QGen
  has two. An argument called `direction` numbers them from 0.
- The vocabulary's order is: padding, `<start>`, the three answers, `<stop>` (STOP, which ends the dialogue),
  `?` (MARK, which ends a question), and then the ordinary words. So `token > MARK` tests for a word.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from guesswhat.config.settings import QGenSettings
from guesswhat.data.tensors import trim
from guesswhat.data.vocabulary import MARK, PAD, START, STOP
from guesswhat.models.base import Model
from guesswhat.models.reader import State, keep_on_padding

NEVER = -1e9  # the logit of a word that is ruled out; finite, so that p * log p is 0 and not NaN

# QGen's state within the questions that it is writing. Each tensor has a row for each question.
Draft = tuple[Tensor, ...]
# Draws the second direction's words. Takes logits for some of a draft's rows, and a mask of those rows.
Draw = Callable[[Tensor, Tensor], Tensor]

# For each value of the setting `qgen.decoder`: whether each of its directions writes from right to left.
_RIGHT_TO_LEFT = {"left-to-right": (False,), "right-to-left": (True,), "bidirectional": (False, True)}


class QGen(Model):
    """What pretraining, self-play and beam search need of a question generator.

    A subclass creates the layer `output`, and defines `forward`, `encode_token`, `first_state` and
    `next_state`. In every method, `features` are the image features [rows, size].
    """

    role = "qgen"
    Settings = QGenSettings
    settings: QGenSettings
    output: nn.Linear  # from the decoder's h to a logit for each word

    @property
    def right_to_left(self) -> tuple[bool, ...]:
        """For each direction, whether it writes from right to left."""
        return _RIGHT_TO_LEFT[self.settings.decoder]

    @property
    def directions(self) -> int:
        """The number of directions: 1 or 2."""
        return len(self.right_to_left)

    def reorder(self, questions: Tensor, direction: int = 0) -> Tensor:
        """Reverse the questions if this direction writes from right to left. A second call undoes it."""
        return flip(questions) if self.right_to_left[direction] else questions

    # Pretraining.

    def forward(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits [words, vocabulary] under teacher forcing, and the words [words] to predict.

        Each question is predicted from the facts before it, and a final `<stop>` from all the facts.
        `questions` [games, turns, words] and `answers` [games, turns] may be on the CPU even if the model
        is on a GPU, so that work which depends on their lengths does not wait for the GPU.
        """
        raise NotImplementedError

    def without_leak(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return what `forward` does, but never let a prediction see the true word that it predicts.

        Only a bidirectional QGen's `forward` has such a *leak*, since each of its directions attends to the
        other, which reads the same question from the opposite end. So only that QGen overrides this method.
        """
        return self(questions, answers, features)

    # The encoder.

    @property
    def first_token(self) -> int:
        """The encoder's first input: `<start>`, or padding (so nothing) as in the authors' released code."""
        return PAD if self.is_released else START

    def first_memory(self, features: Tensor) -> State:
        """Return the memory before the first question."""
        zeros = features.new_zeros(len(features), self.settings.hidden_size)
        first_tokens = torch.full((len(features), 1), self.first_token, device=features.device)
        return self.encode((zeros, zeros), first_tokens, features)

    def encode(self, memory: State, facts: Tensor, features: Tensor) -> State:
        """Return the memory after one more fact [games, tokens] in each game. Padding changes nothing."""
        for token in trim(facts).T:
            new_memory = self.encode_token(memory, token, features)
            memory = keep_on_padding(token, new_memory, memory)
        return memory

    def encode_token(self, memory: State, token: Tensor, features: Tensor) -> State:
        """Return the memory after one more token [games] in each game."""
        raise NotImplementedError

    # The decoder of one direction.

    def first_state(self, memory: State, features: Tensor, direction: int = 0) -> State:
        """Return the decoder's state that predicts the first word of the next question."""
        raise NotImplementedError

    def next_state(self, state: State, word: Tensor, features: Tensor, direction: int = 0) -> State:
        """Return the decoder's state that predicts the word after `word`."""
        raise NotImplementedError

    def logits(self, h: Tensor, direction: int = 0) -> Tensor:
        """Return the next word's logits. `h` is the decoder's h, or with two directions `attend`'s result."""
        return linear(self.dropout(h), self.output.weight, masked_bias(self.output))

    def attend(self, h: Tensor, others: Tensor, known: Tensor, direction: int) -> Tensor:
        """Return `h` [rows, queries, hidden], concatenated with its attention over the other direction.

        `others` [rows, steps, hidden] are the other direction's states, and `known` [rows, queries or 1,
        steps] is true for those that may be attended to. Only a QGen with two directions defines this.
        """
        raise NotImplementedError

    # What self-play calls to write a question. With one direction, a draft is the decoder's state (h, c).

    def begin_question(self, memory: State, features: Tensor, direction: int) -> Draft:
        """Return the draft of a question that has no words yet."""
        return self.first_state(memory, features, direction)

    def next_logits(self, draft: Draft, direction: int) -> Tensor:
        """Return the logits [rows, vocabulary] of the draft's next word."""
        return self.logits(draft[0], direction)

    def add_word(self, draft: Draft, word: Tensor, features: Tensor, direction: int, draw: Draw) -> Draft:
        """Return the draft after `word`. Only a bidirectional QGen calls `draw`, for its other direction."""
        return self.next_state((draft[0], draft[1]), word, features, direction)


def masked_bias(output: nn.Linear) -> Tensor:
    """Return an output layer's bias, with NEVER for the tokens before STOP, which QGen may not write."""
    return pad(output.bias[STOP:], (STOP, 0), value=NEVER)


def flip(questions: Tensor) -> Tensor:
    """Reverse the words of each question [..., words]. Its end token and padding stay where they are."""
    lengths = (questions > MARK).sum(-1, keepdim=True)
    positions = torch.arange(questions.shape[-1], device=questions.device)
    sources = torch.where(positions < lengths, lengths - 1 - positions, positions)
    return questions.gather(-1, sources)
