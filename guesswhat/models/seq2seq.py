"""The paper's question generator, QGen (its Figure 2): a Seq2Seq model that asks the next question.

An encoder LSTM reads the dialogue so far as *facts*: each question's tokens followed by its answer's token.
Its state (h, c) is QGen's *memory*. A decoder LSTM starts from tanh(bridge([h; image features])) and c, and
writes words until `?` (MARK) ends the question or `<stop>` ends the dialogue.

A *direction* is an order of writing: left to right, or right to left. This class has a single direction,
numbered 0, and its subclass in bidirectional.py has two. The base class in qgen.py documents the methods that
are overridden here.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

from guesswhat.config.settings import QGenSettings
from guesswhat.data.tensors import append_answers, as_history
from guesswhat.data.vocabulary import MARK, PAD, START, STOP
from guesswhat.device import send
from guesswhat.models.base import Sizes
from guesswhat.models.qgen import QGen
from guesswhat.models.reader import State, lstm_step


class QuestionExamples(NamedTuple):
    """The decoder's training examples: a row for each true question, and for each dialogue's `<stop>`."""

    memory: State  # the encoder's h and c before the question, each [rows, hidden]
    games: Tensor  # [rows]: the index of the question's game in the batch
    words: Tensor  # [rows, length]: the tokens to predict, from left to right


class Seq2SeqQGen(QGen):
    """An encoder and a decoder, joined by a bridge that also takes in the image features.

    When the decoder writes from right to left, its first input is `?` instead of `<start>`. In either
    direction, it predicts MARK to say that the question is complete.
    """

    def __init__(self, settings: QGenSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.encoder = self.new_lstm()
        self.decoder = self.new_lstm()
        self.bridge = nn.Linear(settings.hidden_size + sizes.features, settings.hidden_size)
        # With two directions, the output layer reads h together with its attention over the other direction.
        self.output = nn.Linear(settings.hidden_size * self.directions, sizes.words)

    def decoder_of(self, direction: int) -> nn.LSTM:
        return self.decoder

    def start_token(self, direction: int = 0) -> int:
        """Return the decoder's first input."""
        return MARK if self.right_to_left[direction] else START

    def start(self, h: Tensor, c: Tensor, features: Tensor, games: Tensor | None = None) -> State:
        """Return the decoder's starting state, from the encoder's state and the image features.

        `features` has a row for each row of `h`, unless `games` says which of its rows each one takes.
        """
        features = self.dropout(features)
        if games is None:
            return self.bridge(torch.cat([h, features], -1)).tanh(), c
        if type(self.bridge) is not nn.Linear:  # a subclass has put another network in its place
            return self.bridge(torch.cat([h, features[games]], -1)).tanh(), c

        # The bridge is W [h; features] + b, which equals W_h h + (W_features features + b). The second term
        # is the costly one. It is the same for all questions of a game, so it is computed once for each game.
        weight_h, weight_features = self.bridge.weight.split([h.shape[1], features.shape[1]], dim=1)
        image_terms = linear(features, weight_features, self.bridge.bias)  # [games, hidden]
        return torch.addmm(image_terms.index_select(0, games), h, weight_h.T).tanh(), c

    # One token at a time, for self-play and beam search.

    def encode_token(self, memory: State, token: Tensor, features: Tensor) -> State:
        return lstm_step(self.encoder, self.embedding(token), memory)

    def first_state(self, memory: State, features: Tensor, direction: int = 0) -> State:
        h, c = memory
        token = torch.full((len(features),), self.start_token(direction), device=features.device)
        return self.next_state(self.start(h, c, features), token, features, direction)

    def next_state(self, state: State, word: Tensor, features: Tensor, direction: int = 0) -> State:
        return lstm_step(self.decoder_of(direction), self.embedding(word), state)

    # Whole dialogues, for pretraining. The tokens may be on the CPU, and `send` moves them to the model.

    def forward(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits [words, vocabulary] under teacher forcing, and the words [words] to predict."""
        examples = self.examples(questions, answers)
        targets = self.reorder(examples.words)  # reversed if the decoder writes from right to left
        start = self.start(*examples.memory, features, examples.games)
        h, state_index = self.teacher_force(start, targets)

        is_target = targets != PAD
        predicting_h = h.index_select(0, send(state_index[is_target], h.device))
        return self.logits(predicting_h), send(targets[is_target], h.device)

    def examples(self, questions: Tensor, answers: Tensor) -> QuestionExamples:
        """Return an example for each of `questions` [games, turns, words], given `answers` [games, turns].

        The encoder reads each dialogue once, and the memory before each question is picked from its states.
        """
        facts = append_answers(questions, answers)  # [games, turns, words + 1]
        fact_lengths = (facts != PAD).sum(2)
        # The history is one first token and then all the facts. So the number of fact tokens before a turn
        # is also the history's position of the last token that the encoder reads before that turn.
        tokens_before_turn = pad(fact_lengths.cumsum(1), (1, 0))  # [games, turns + 1]
        history = as_history(facts)[:, : 1 + int(tokens_before_turn.max())]
        history[:, 0] = self.first_token
        h, c, state_index = self.reader.states(self.embedding, self.encoder, history)

        # After each dialogue's last question, add one more that is only `<stop>`.
        targets = pad(questions, (0, 0, 0, 1))  # [games, turns + 1, words]
        all_games = torch.arange(len(targets), device=targets.device)
        question_counts = (answers != PAD).sum(1)
        targets[all_games, question_counts, 0] = STOP

        # There is an example for each game and turn whose first token is not padding (0).
        game, turn = targets[:, :, 0].nonzero(as_tuple=True)
        last_position = tokens_before_turn[game, turn]  # [rows]
        memory_index = send(state_index[game, last_position], h.device)  # [rows]: rows of h and c
        memory = (h.index_select(0, memory_index), c.index_select(0, memory_index))
        return QuestionExamples(memory, send(game, h.device), targets[game, turn])

    def teacher_force(self, start: State, words: Tensor, direction: int = 0) -> tuple[Tensor, Tensor]:
        """Run the decoder from `start` over the true `words` [rows, length].

        Return h [states, hidden] and an index [rows, length], such that h[index] predicts `words`.
        """
        previous_words = pad(words[:, :-1], (1, 0), value=self.start_token(direction))
        inputs = previous_words * (words != PAD)  # no input is needed where there is no word to predict
        h, _, state_index = self.reader.states(self.embedding, self.decoder_of(direction), inputs, start)
        return h, state_index
