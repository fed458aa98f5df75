"""A question generator (QGen) with synchronous bidirectional decoding (Su 2019).

Two decoders write the same question in step: *direction* 0 from left to right, and direction 1 from right to
left. Both start from the same state, and each attends to the states that the other has reached so far. The
encoder is that of seq2seq.py, and the base class in qgen.py documents the methods that are overridden here.

In self-play both directions draw words. The question of one direction is asked, and the other direction,
the *helper*, only provides states to attend to.

Under teacher forcing this model has a *leak*: past the middle of a question, the other direction has already
read the word that is to be predicted. `forward` keeps the leak, as Su's training does, because it needs no
decoding and so is fast. `without_leak` avoids it.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from guesswhat.config.settings import QGenSettings
from guesswhat.data.vocabulary import MARK, PAD
from guesswhat.device import send
from guesswhat.models.base import Sizes
from guesswhat.models.beam_search import Search, search
from guesswhat.models.qgen import Draft, Draw, masked_bias
from guesswhat.models.reader import State
from guesswhat.models.seq2seq import Seq2SeqQGen

# The longest question that `without_leak` predicts. Using the true question's length would reveal it.
_MAX_PREDICTED_WORDS = 12


class _TwoWayDraft(NamedTuple):
    """The state of both directions within the questions that self-play is writing."""

    states: Tensor  # [rows, steps, hidden]: the asking direction's h at each step so far
    c: Tensor  # [rows, hidden]: the asking direction's latest cell state
    helper_states: Tensor  # [rows, steps, hidden]
    helper_c: Tensor  # [rows, hidden]
    helper_is_writing: Tensor  # [rows, steps]: false once the helper has ended its own question


class BidirectionalQGen(Seq2SeqQGen):
    """Adds a right-to-left decoder, and attention between the two decoders, to the paper's QGen."""

    def __init__(self, settings: QGenSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        size = settings.hidden_size
        self.back_decoder = self.new_lstm()
        self.back_output = nn.Linear(2 * size, sizes.words)
        self.queries = nn.ModuleList(nn.Linear(size, size, bias=False) for _ in range(self.directions))

    def decoder_of(self, direction: int) -> nn.LSTM:
        return self.decoder if direction == 0 else self.back_decoder

    def attend(self, h: Tensor, others: Tensor, known: Tensor, direction: int) -> Tensor:
        """Return `h` concatenated with its scaled dot-product attention over the `known` states of `others`.

        `h` [rows, queries, hidden] are this direction's states, and `others` [rows, steps, hidden] are the
        other direction's. `known` [rows, queries or 1, steps] is the attention mask.
        """
        scores = self.queries[direction](h) @ others.mT / h.shape[-1] ** 0.5  # [rows, queries, steps]
        weights = scores.masked_fill(~known, -torch.inf).softmax(-1)
        return torch.cat([h, weights @ others], -1)  # [rows, queries, 2 * hidden]

    def logits(self, h: Tensor, direction: int = 0) -> Tensor:
        output = self.output if direction == 0 else self.back_output
        return linear(self.dropout(h), output.weight, masked_bias(output))

    # Self-play, one word at a time. `direction` is the direction that asks. A *draft* is a `_TwoWayDraft`,
    # but the caller rebuilds it as a plain tuple when it drops finished rows, so it is unpacked by position.

    def begin_question(self, memory: State, features: Tensor, direction: int) -> Draft:
        """Return the draft of a question that has no words yet."""
        h, c = self.first_state(memory, features, direction)
        helper_h, helper_c = self.first_state(memory, features, 1 - direction)
        return _TwoWayDraft(
            states=h[:, None],
            c=c,
            helper_states=helper_h[:, None],
            helper_c=helper_c,
            helper_is_writing=h.new_ones(len(h), 1, dtype=torch.bool),
        )

    def next_logits(self, draft: Draft, direction: int) -> Tensor:
        """Return the logits [rows, vocabulary] of the asking direction's next word."""
        states, _, helper_states, _, helper_is_writing = draft
        attended = self.attend(states[:, -1:], helper_states, helper_is_writing[:, None], direction)
        return self.logits(attended[:, 0], direction)

    def add_word(self, draft: Draft, word: Tensor, features: Tensor, direction: int, draw: Draw) -> Draft:
        """Draw the helper's word for this step, and return the draft after both directions' words."""
        states, c, helper_states, helper_c, helper_is_writing = draft
        helper = 1 - direction

        every_step = torch.ones_like(helper_is_writing)[:, None]  # the asking direction has not ended
        attended = self.attend(helper_states[:, -1:], states, every_step, helper)
        still_writing = helper_is_writing[:, -1]
        helper_word = torch.full_like(word, PAD)
        helper_logits = self.logits(attended[still_writing, 0], helper)
        helper_word[still_writing] = draw(helper_logits, still_writing)

        h, c = self.next_state((states[:, -1], c), word, features, direction)
        helper_h, helper_c = self.next_state((helper_states[:, -1], helper_c), helper_word, features, helper)
        helper_goes_on = helper_word > MARK  # only ordinary words have higher tokens than `?` (MARK)
        return _TwoWayDraft(
            states=torch.cat([states, h[:, None]], 1),
            c=c,
            helper_states=torch.cat([helper_states, helper_h[:, None]], 1),
            helper_c=helper_c,
            helper_is_writing=torch.cat([helper_is_writing, helper_goes_on[:, None]], 1),
        )

    # Pretraining, on whole questions.

    def forward(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits under teacher forcing and the words to predict: direction 0's, then 1's.

        The two halves are equally long, so a mean over the rows is the mean of the two directions' losses.
        These logits have the leak that the module's docstring describes.
        """
        examples = self.examples(questions, answers)
        start = self.start(*examples.memory, features, examples.games)
        return self.score(start, self._in_both_orders(examples.words))

    def without_leak(self, questions: Tensor, answers: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return what `forward` does, but have each direction attend to the other's own greedy prediction.

        Neither direction then sees the true words through the other. Validation uses this, and so does Su's
        second pass of training (`qgen.second_pass`).
        """
        examples = self.examples(questions, answers)
        # Predict with dropout off.
        was_training = self.training
        self.eval()
        greedy = Search(max_words=_MAX_PREDICTED_WORDS)
        predicted, _ = search(self, examples.memory, features[examples.games], greedy)  # [rows, 2, words]
        self.train(was_training)

        start = self.start(*examples.memory, features, examples.games)
        return self.score(start, self._in_both_orders(examples.words), partners=list(predicted.unbind(1)))

    def score(
        self, start: State, words: list[Tensor], partners: list[Tensor] | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the logits that predict `words` from the state `start`, and those words without padding.

        `words` and `partners` hold a tensor [rows, length] for each direction, in its order of writing.
        Each direction attends to the states that the other direction reaches by reading its `partners`.
        By default those are the true `words`.
        """
        states = self._teacher_forced_states(start, words)
        if partners is None:
            partners = words
            partner_states = states
        else:
            partner_states = self._teacher_forced_states(start, partners)

        logits = []
        targets = []
        for direction in (0, 1):
            other = 1 - direction
            length = words[direction].shape[1]
            is_partner_step = (partners[other] != PAD)[:, None]  # [rows, 1, partner's length]
            known = is_partner_step.expand(-1, length, -1).tril()  # step n attends to the steps up to n
            attended = self.attend(states[direction], partner_states[other], known, direction)
            is_target = words[direction] != PAD
            logits.append(self.logits(attended[is_target], direction))
            targets.append(words[direction][is_target])
        return torch.cat(logits), torch.cat(targets)

    def _teacher_forced_states(self, start: State, words: list[Tensor]) -> list[Tensor]:
        """Return, for each direction, the h [rows, length, hidden] that predicts each of its words."""
        states = []
        for direction in (0, 1):
            h, state_index = self.teacher_force(start, words[direction], direction)
            # This is h[state_index], in a form whose backward pass is faster.
            states.append(h.index_select(0, state_index.flatten()).unflatten(0, state_index.shape))
        return states

    def _in_both_orders(self, questions: Tensor) -> list[Tensor]:
        """Return the questions in each direction's order of writing, on the model's device."""
        device = self.output.weight.device
        return [send(self.reorder(questions, direction), device) for direction in (0, 1)]
