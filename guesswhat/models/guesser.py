"""The Guesser, in each of its kinds. It reads the dialogue and picks an object."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from guesswhat.config.plugins import is_plugin
from guesswhat.config.settings import GuesserSettings
from guesswhat.data.records import ANSWERS
from guesswhat.data.tensors import Objects, as_history
from guesswhat.data.vocabulary import PAD, STOP, YES
from guesswhat.models.base import Model, Sizes, build_plugin_model


def _mlp(inputs: int, size: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, size), nn.ReLU(), nn.Linear(size, size))


def _rows(values: Tensor, games: Tensor, places: Tensor) -> Tensor:
    """Return values[games, places]. Its backward pass is faster this way."""
    return values.flatten(0, 1).index_select(0, games * values.shape[1] + places)


class Guesser(Model):
    """What every kind has: an LSTM for the words, and an MLP for the objects."""

    role, Settings = "guesser", GuesserSettings
    settings: GuesserSettings

    def __init__(self, settings: GuesserSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        size = settings.hidden_size
        self.lstm = self.new_lstm()
        self.objects = self.new_object_encoder(settings.object_size)
        self.mlp = _mlp(2 * settings.object_size, size)

    def forward(self, facts: Tensor, objects: Objects) -> Tensor:
        """Return logits [games, objects]. `facts` [games, turns, words] are questions with their answers."""
        raise NotImplementedError

    def confidence(self, facts: Tensor, objects: Objects) -> Tensor:
        """Return the probability of each game's likeliest object."""
        return self(facts, objects).softmax(1).amax(1)

    def encode_words(self, words: Tensor) -> Tensor:
        """Return the LSTM's last state for each row of `words`."""
        return self.reader.last(self.embedding, self.lstm, words)

    def encode_objects(self, objects: Objects) -> Tensor:
        return self.mlp(self.objects(objects.boxes, objects.categories)) * objects.present[..., None]

    def match(self, candidates: Tensor, dialogue: Tensor, objects: Objects) -> Tensor:
        """Return logits: the dot product of each encoded object with the encoded dialogue."""
        return (candidates @ dialogue[..., None]).squeeze(-1).masked_fill(~objects.present, -torch.inf)


class MemoryGuesser(Guesser):
    """The paper's Guesser (its Figure 3): a memory network over the facts."""

    def __init__(self, settings: GuesserSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        self.hops = settings.hops
        self.first_key = nn.Linear(settings.hidden_size, settings.hidden_size)

    def forward(self, facts: Tensor, objects: Objects) -> Tensor:
        asked = facts[:, :, :1] != PAD  # [games, turns, 1]
        memory = self.encode_words(facts.flatten(0, 1))
        memory = self.dropout(memory.unflatten(0, facts.shape[:2]))  # [games, turns, size]; 0 if not asked
        candidates = self.encode_objects(objects)

        key = self.first_key(candidates.sum(1)).tanh()  # [games, size]
        for _ in range(self.hops):
            match = memory @ key[..., None] / memory.shape[-1] ** 0.5
            attended = (match.masked_fill(~asked, -1e9).softmax(1) * memory).sum(1)
            key = key + attended
        return self.match(candidates, attended, objects)


class ReleasedGuesser(Guesser):
    """The memory network of the authors' released code, which has more layers than their paper names."""

    # Their sum over the objects takes in the padding, and so depends on the widest game of the batch. Here
    # every game is padded to the most that the dataset has.
    WIDTH = 20
    SCALE = 14**0.5  # the root of their most facts

    def __init__(self, settings: GuesserSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        size = settings.hidden_size
        self.query, self.key, self.hop = _mlp(size, size), _mlp(size, size), nn.Linear(size, size)
        for mlp in (self.mlp, self.query, self.key):
            mlp.append(nn.ReLU())

    def forward(self, facts: Tensor, objects: Objects) -> Tensor:
        asked, present = facts[:, :, :1] != PAD, objects.present[..., None]
        memory = self.dropout(self.encode_words(facts.flatten(0, 1)).unflatten(0, facts.shape[:2]))
        keys = self.key(memory) / self.SCALE

        def read(query: Tensor) -> Tensor:
            return ((keys @ query[..., None]).masked_fill(~asked, -1e9).softmax(1) * memory).sum(1)

        embedded = self.objects(objects.boxes, objects.categories)  # [games, objects, size]
        padding = self.objects(objects.boxes.new_zeros(1, self.sizes.box), objects.categories.new_zeros(1))
        total = (embedded * present).sum(1) + (self.WIDTH - present.sum(1)).clamp_min(0) * padding
        query = self.query(self.mlp(total))
        for _ in range(self.settings.hops - 1):
            query = read(query) + self.hop(query)
        return self.match(self.mlp(embedded), read(query), objects)


class LstmGuesser(Guesser):
    """Strub et al. (2017): one LSTM reads the dialogue, and its last state is matched with each object."""

    def forward(self, facts: Tensor, objects: Objects) -> Tensor:
        dialogue = self.encode_words(as_history(facts))
        return self.match(self.encode_objects(objects), self.dropout(dialogue), objects)


class BeliefGuesser(Guesser):
    """Keeps a belief over the objects, and updates it at each answer (Pang and Wang 2020).

    The update is Bayes' rule, with a learned probability of each answer for each question and object.
    """

    def __init__(self, settings: GuesserSettings, sizes: Sizes) -> None:
        super().__init__(settings, sizes)
        size = settings.hidden_size
        self.from_question = nn.Linear(size, size)
        self.answer = nn.Sequential(nn.ReLU(), nn.Linear(size, len(ANSWERS)))

    def forward(self, facts: Tensor, objects: Objects) -> Tensor:
        return self.beliefs(facts, objects)[:, -1]

    def encode_questions(self, words: Tensor) -> Tensor:
        return self.from_question(self.encode_words(words))

    def answer_logits(self, encoded: Tensor, boxes: Tensor, categories: Tensor) -> Tensor:
        """Return the logits [objects, 3, questions] of each object's answer to each encoded question."""
        about = self.mlp(self.objects(boxes, categories))
        return torch.cat([self.answer(encoded + part[:, None]).mT for part in about.split(64)])

    def beliefs(self, facts: Tensor, objects: Objects) -> Tensor:
        """Return, after no fact, one fact and so on, the log-likelihood of the answers for each object."""
        is_answer = (facts != PAD) & (facts < STOP)
        answers, questions = (facts * is_answer).sum(2), facts * ~is_answer
        encoded = self.encode_words(questions.flatten(0, 1))
        encoded = self.from_question(self.dropout(encoded)).unflatten(0, facts.shape[:2])
        # A fact that came before is no new evidence.
        is_new = (answers != PAD) & ~(facts[:, :, None] == facts[:, None]).all(3).tril(-1).any(2)
        counts = is_new[..., None] & objects.present[:, None]  # [games, turns, objects]
        if self.reader.skips_padding(facts):
            game, turn, place = pairs = counts.nonzero(as_tuple=True)
            present = objects.present.nonzero(as_tuple=True)
            candidates = self.mlp(_rows(self.objects(objects.boxes, objects.categories), *present))
            rows = objects.present.flatten().cumsum(0).view_as(objects.present) - 1
            logits = self.answer(_rows(encoded, game, turn) + candidates.index_select(0, rows[game, place]))
            logits = logits.new_zeros(*counts.shape, len(ANSWERS)).index_put_(pairs, logits)
        else:
            logits = self.answer(encoded[:, :, None] + self.encode_objects(objects)[:, None])
        given = (answers - YES).clamp_min(0)[..., None, None].expand(-1, -1, 1, counts.shape[2])
        evidence = logits.mT.log_softmax(2).gather(2, given)[:, :, 0] * counts
        return pad(evidence.cumsum(1), (0, 0, 1, 0)).masked_fill(~objects.present[:, None], -torch.inf)


def new_guesser(settings: GuesserSettings, sizes: Sizes) -> Guesser:
    if is_plugin(settings.model):
        return build_plugin_model(settings, sizes)
    kinds = {
        "memory": MemoryGuesser,
        "released": ReleasedGuesser,
        "lstm": LstmGuesser,
        "belief": BeliefGuesser,
    }
    return kinds[settings.model](settings, sizes)
