"""The Guesser, which reads a dialogue and picks the object that the dialogue is about.

`MemoryGuesser` is the paper's, and `guesser.model` in params.yaml can select one of the other three kinds.

A *turn* is one question and its answer, and a *fact* is the question's tokens followed by the answer's
token. Every Guesser takes `facts` [games, turns, words], padded with 0, and the candidate `objects`, which
are padded too: `objects.present` [games, objects] is false on their padding.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from guesswhat.config.plugins import is_plugin
from guesswhat.config.settings import GuesserSettings
from guesswhat.data.records import ANSWERS
from guesswhat.data.tensors import Objects, as_history
from guesswhat.data.vocabulary import PAD, STOP, YES
from guesswhat.models.base import Model, Sizes, build_plugin_model

_NO_ATTENTION = -1e9  # the score of an empty turn; finite, so that a dialogue with no facts gives no NaN
_OBJECTS_AT_ONCE = 64  # `answer_logits` works in chunks, since [objects, questions, hidden] can be huge


class Guesser(Model):
    """The base class, with an LSTM for the words and an MLP for the objects. A subclass defines `forward`."""

    role = "guesser"
    Settings = GuesserSettings
    settings: GuesserSettings

    def __init__(self, settings: GuesserSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.lstm = self.new_lstm()
        self.objects = self.new_object_encoder(settings.object_size)
        self.mlp = _mlp(2 * settings.object_size, settings.hidden_size)

    def forward(self, facts: Tensor, objects: Objects) -> Tensor:
        """Return a logit for each object [games, objects], and -inf for padding."""
        raise NotImplementedError

    def confidence(self, facts: Tensor, objects: Objects) -> Tensor:
        """Return the probability of each game's likeliest object."""
        return self(facts, objects).softmax(1).amax(1)

    def encode_words(self, words: Tensor) -> Tensor:
        """Return the LSTM's last h [rows, hidden] for each row of `words`, and zeros for an empty row."""
        return self.reader.last(self.embedding, self.lstm, words)

    def encode_objects(self, objects: Objects) -> Tensor:
        """Return the encoded objects [games, objects, hidden], and zeros for padding."""
        return self.mlp(self.objects(objects.boxes, objects.categories)) * objects.present[..., None]

    def match(self, candidates: Tensor, dialogue: Tensor, objects: Objects) -> Tensor:
        """Return logits: the dot product of each encoded object with the encoded dialogue [games, hidden]."""
        logits = (candidates @ dialogue[..., None]).squeeze(-1)
        return logits.masked_fill(~objects.present, -torch.inf)


class MemoryGuesser(Guesser):
    """The paper's Guesser (its Figure 3): a memory network, whose memory is the encoded facts.

    An attention query, which the paper calls the *key*, is made from all the objects. In each *hop*, the key
    attends to the facts, and the result is added to the key. The last hop's result is matched with each
    object by a dot product.
    """

    def __init__(self, settings: GuesserSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.hops = settings.hops
        self.first_key = nn.Linear(settings.hidden_size, settings.hidden_size)

    def forward(self, facts: Tensor, objects: Objects) -> Tensor:
        """Return a logit for each object [games, objects]."""
        asked = facts[:, :, :1] != PAD  # [games, turns, 1]
        memory = self.encode_words(facts.flatten(0, 1)).unflatten(0, facts.shape[:2])
        memory = self.dropout(memory)  # [games, turns, hidden]
        candidates = self.encode_objects(objects)

        key = self.first_key(candidates.sum(1)).tanh()  # [games, hidden]
        for _ in range(self.hops):
            scores = memory @ key[..., None] / memory.shape[-1] ** 0.5
            attended = _attend(scores, memory, asked)
            key = key + attended
        return self.match(candidates, attended, objects)


class ReleasedGuesser(Guesser):
    """The memory network of the paper's authors' released code, which has more layers than their paper."""

    # The authors sum over the objects with the padding included, so their result depends on the game with the
    # most objects in the batch. To be independent of the batch, every game here counts as padded to WIDTH
    # objects, which is the most that a game of the dataset has.
    WIDTH = 20
    SCALE = 14**0.5  # the attention scores are divided by this; 14 is the most facts that the authors keep

    def __init__(self, settings: GuesserSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        size = settings.hidden_size
        self.query = _mlp(size, size)
        self.key = _mlp(size, size)
        self.hop = nn.Linear(size, size)
        for mlp in (self.mlp, self.query, self.key):
            mlp.append(nn.ReLU())

    def forward(self, facts: Tensor, objects: Objects) -> Tensor:
        """Return a logit for each object [games, objects]."""
        asked = facts[:, :, :1] != PAD  # [games, turns, 1]
        memory = self.encode_words(facts.flatten(0, 1)).unflatten(0, facts.shape[:2])
        memory = self.dropout(memory)  # [games, turns, hidden]
        keys = self.key(memory) / self.SCALE

        def read_memory(query: Tensor) -> Tensor:
            return _attend(keys @ query[..., None], memory, asked)

        embedded = self.objects(objects.boxes, objects.categories)  # [games, objects, 2 * object_size]
        query = self.query(self.mlp(self._sum_with_padding(embedded, objects)))  # [games, hidden]
        for _ in range(self.settings.hops - 1):
            query = read_memory(query) + self.hop(query)
        return self.match(self.mlp(embedded), read_memory(query), objects)

    def _sum_with_padding(self, embedded: Tensor, objects: Objects) -> Tensor:
        """Return the sum of each game's embedded objects, as if the game were padded to WIDTH objects.

        A padding object has a box and a category of zeros, but the layers' biases make its embedding nonzero.
        """
        present = objects.present[..., None]
        zero_object = self.objects(
            objects.boxes.new_zeros(1, self.sizes.box), objects.categories.new_zeros(1)
        )
        missing = (self.WIDTH - present.sum(1)).clamp_min(0)  # [games, 1]
        return (embedded * present).sum(1) + missing * zero_object


class LstmGuesser(Guesser):
    """Strub et al. (2017): one LSTM reads the dialogue, and its last state is matched with each object."""

    def forward(self, facts: Tensor, objects: Objects) -> Tensor:
        dialogue = self.encode_words(as_history(facts))
        return self.match(self.encode_objects(objects), self.dropout(dialogue), objects)


class BeliefGuesser(Guesser):
    """Keeps a belief over the objects, and updates it at each answer (Pang and Wang 2020).

    The network learns p(answer | question, object). By Bayes' rule with a uniform prior, an object's logit is
    then the sum of log p(answer | question, object) over the turns.
    """

    def __init__(self, settings: GuesserSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        size = settings.hidden_size
        self.from_question = nn.Linear(size, size)
        # From the sum of an encoded question and an encoded object to the logits of Yes, No and N/A.
        self.answer = nn.Sequential(nn.ReLU(), nn.Linear(size, len(ANSWERS)))

    def forward(self, facts: Tensor, objects: Objects) -> Tensor:
        return self.beliefs(facts, objects)[:, -1]

    def beliefs(self, facts: Tensor, objects: Objects) -> Tensor:
        """Return each object's logit after 0, 1, 2, ... turns [games, turns + 1, objects]."""
        # Split each fact into its answer and its question. The vocabulary numbers the answers below STOP,
        # and a question's tokens above it.
        is_answer = (facts != PAD) & (facts < STOP)
        answers = (facts * is_answer).sum(2)  # [games, turns]
        questions = facts * ~is_answer
        encoded = self.encode_words(questions.flatten(0, 1))
        encoded = self.from_question(self.dropout(encoded))
        encoded = encoded.unflatten(0, facts.shape[:2])  # [games, turns, hidden]

        # A fact that repeats an earlier one is no new evidence.
        are_equal = (facts[:, :, None] == facts[:, None]).all(3)  # [games, turns, turns]
        repeats_earlier = are_equal.tril(-1).any(2)  # [games, turns]
        is_new = (answers != PAD) & ~repeats_earlier
        is_evidence = is_new[..., None] & objects.present[:, None]  # [games, turns, objects]

        # The answers' logits [games, turns, objects, 3]. The first branch is only faster: it leaves out the
        # entries that are masked below.
        if self.reader.skips_padding(facts):
            logits = self._logits_of_evidence(encoded, objects, is_evidence)
        else:
            logits = self.answer(encoded[:, :, None] + self.encode_objects(objects)[:, None])
        log_probs = logits.mT.log_softmax(2)  # [games, turns, 3, objects]

        answer_numbers = (answers - YES).clamp_min(0)  # 0, 1 or 2; padding gets 0, and is masked below
        # Pick each object's log-probability of the answer that was given.
        index = answer_numbers[..., None, None].expand(-1, -1, 1, is_evidence.shape[2])
        evidence = log_probs.gather(2, index)[:, :, 0] * is_evidence  # [games, turns, objects]
        beliefs = pad(evidence.cumsum(1), (0, 0, 1, 0))  # zeros stand for the belief before the first turn
        return beliefs.masked_fill(~objects.present[:, None], -torch.inf)

    def _logits_of_evidence(self, encoded: Tensor, objects: Objects, is_evidence: Tensor) -> Tensor:
        """Return the answers' logits [games, turns, objects, 3], computed only where `is_evidence`."""
        game, turn, candidate = is_evidence.nonzero(as_tuple=True)

        # Encode only the objects that are present. `row_of` gives each one's row in `candidates`.
        present_game, present_candidate = objects.present.nonzero(as_tuple=True)
        embedded = self.objects(objects.boxes, objects.categories)
        candidates = self.mlp(_select(embedded, present_game, present_candidate))
        row_of = objects.present.flatten().cumsum(0).view_as(objects.present) - 1  # [games, objects]

        # [pairs, hidden]: question plus object, for each true value of `is_evidence`.
        pairs = _select(encoded, game, turn) + candidates.index_select(0, row_of[game, candidate])
        logits = self.answer(pairs)
        all_logits = logits.new_zeros((*is_evidence.shape, len(ANSWERS)))
        return all_logits.index_put_((game, turn, candidate), logits)

    # The planner (planner.py) uses the two methods below to predict the answers to a list of questions.

    def encode_questions(self, words: Tensor) -> Tensor:
        """Return the encoding [questions, hidden] of each row of `words`."""
        return self.from_question(self.encode_words(words))

    def answer_logits(self, encoded: Tensor, boxes: Tensor, categories: Tensor) -> Tensor:
        """Return the logits [objects, 3, questions] of each object's answer to each encoded question."""
        candidates = self.mlp(self.objects(boxes, categories))  # [objects, hidden]
        chunks = candidates.split(_OBJECTS_AT_ONCE)
        return torch.cat([self.answer(encoded + chunk[:, None]).mT for chunk in chunks])


def new_guesser(settings: GuesserSettings, sizes: Sizes) -> Guesser:
    """Return an untrained Guesser: a user's own class (a plug-in), or one of the four built-in kinds."""
    if is_plugin(settings.model):
        return build_plugin_model(settings, sizes)
    kinds = {
        "memory": MemoryGuesser,
        "released": ReleasedGuesser,
        "lstm": LstmGuesser,
        "belief": BeliefGuesser,
    }
    return kinds[settings.model](settings, sizes)


def _mlp(inputs: int, size: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, size), nn.ReLU(), nn.Linear(size, size))


def _attend(scores: Tensor, memory: Tensor, asked: Tensor) -> Tensor:
    """Return `memory` averaged over the asked turns, weighted by softmax(`scores` [games, turns, 1])."""
    weights = scores.masked_fill(~asked, _NO_ATTENTION).softmax(1)
    return (weights * memory).sum(1)


def _select(values: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Return values[rows, columns], in a form whose backward pass is faster."""
    return values.flatten(0, 1).index_select(0, rows * values.shape[1] + columns)
