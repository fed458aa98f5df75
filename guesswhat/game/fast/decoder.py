"""The fast engine's questioner: the paper's QGen, run without autograd and differentiated afterwards.

QGen (models/seq2seq.py) has an encoder LSTM that reads the dialogue, a *bridge* that turns the encoder's
state and the image features into the decoder LSTM's starting state, and an output layer. `TapedDecoder`
repeats that arithmetic on QGen's weights, in two phases:

1. While the games are played, `ask` and `encode` step the two LSTMs on *tapes* (models/tape.py). A tape
   numbers and stores every state that it computes. Such a state is a *node*; a starting state is a *root*.
2. `score` then links the stored values into an autograd graph of a few large operations, so that an
   ordinary `loss.backward()` reaches the weights. Only the bridge is computed a second time.

A *turn* is one question and its answer, and a *fact* is the question's tokens followed by the answer's.
Normally, questions and games that have ended are dropped from the batch. With `fixed_shapes`, as on a GPU,
they are still computed and then masked, so that no shape depends on the words.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import linear, pad

from guesswhat.config.settings import GameSettings
from guesswhat.data.vocabulary import MARK, PAD
from guesswhat.game.rollout import Logits, Sampler, WordScores
from guesswhat.models.kernels import Affine, matmul, weight_gradient
from guesswhat.models.qgen import NEVER, masked_bias
from guesswhat.models.seq2seq import Seq2SeqQGen
from guesswhat.models.tape import Tape
from guesswhat.models.tape_reader import extend

# Up to this vocabulary size, one softmax after all the games is faster than a softmax at every step.
_SMALL_VOCABULARY = 256
# A tape keeps a *table* of each word's contribution to the LSTM's gates. If the vocabulary has at most this
# many words for each question that the decoder has room for, filling the whole table at once is faster than
# adding words as they occur.
_WORDS_PER_QUESTION_FOR_WHOLE_TABLE = 3


class TapedDecoder:
    """A `TrainableQuestioner` (see game/engine.py) whose buffers are allocated once and then reused.

    `games` is the largest batch size that the buffers can hold. Call `begin` before each batch.
    """

    @torch.no_grad()
    def __init__(self, qgen: Seq2SeqQGen, rules: GameSettings, games: int, fixed_shapes: bool) -> None:
        self.qgen = qgen
        self.rules = rules
        self.fixed_shapes = fixed_shapes

        # The encoder starts every game from one zero state, and reads a first token and then the facts.
        # The decoder has a root for each question, whose node number is `turn * batch size + game`.
        question_count = games * rules.max_questions
        encoder_steps = games + question_count * (rules.max_words + 1)
        decoder_steps = question_count * rules.max_words
        # `learn=False` puts off allocating the memory for gradients until `begin` is asked to learn.
        self.encoder = Tape(qgen.embedding, qgen.encoder, roots=1, steps=encoder_steps, learn=False)
        self.decoder = Tape(
            qgen.embedding, qgen.decoder, roots=question_count, steps=decoder_steps, learn=False
        )

        # Each decoder node but the roots predicts one word. These three buffers have a row for each node.
        weight = qgen.output.weight
        # [nodes, vocabulary]. This buffer is large, so `begin` gives it rows only when training needs it.
        self.probs = weight.new_empty(0, qgen.sizes.words)
        self.log_probs = weight.new_empty(len(self.decoder.nodes))  # the drawn word's log-probability
        self.entropies = weight.new_empty(len(self.decoder.nodes))

    @torch.no_grad()
    def begin(self, features: Tensor, sampler: Sampler, learn: bool, keep_logits: bool = False) -> None:
        """Start a dialogue for each row of image `features`. Set `learn` if `score` will be called."""
        self.features = features
        self.sampler = sampler
        self.learn = learn
        self.keep_logits = keep_logits

        # Recompute what is derived from the weights, which may have changed since the last batch.
        self.output_bias = masked_bias(self.qgen.output)
        self.output_layer = Affine(self.qgen.output.weight)
        self.image_terms = self._image_terms()

        # With a large vocabulary, a CPU should take each step's softmax while the logits are in its cache.
        # Otherwise the softmax is deferred: `probs` holds the raw logits until `score` converts them all.
        vocabulary_size = self.qgen.sizes.words
        self.defers_softmax = learn and (
            self.fixed_shapes or keep_logits or vocabulary_size <= _SMALL_VOCABULARY
        )
        if learn and len(self.probs) == 0:
            self.probs = self.probs.new_empty(len(self.decoder.nodes), vocabulary_size)

        has_few_words = vocabulary_size <= _WORDS_PER_QUESTION_FOR_WHOLE_TABLE * self.decoder.roots
        for tape in (self.encoder, self.decoder):
            tape.reset(whole_table=self.fixed_shapes or has_few_words, learn=learn)

        # A game's memory of its dialogue is a node of the encoder. All games start at the root, node 0.
        first_tokens = torch.full((len(features), 1), self.qgen.first_token, device=features.device)
        self.memory_nodes = torch.zeros_like(first_tokens[:, 0])  # [games]
        self.encode(first_tokens)

        shape = (len(features), self.rules.max_questions, self.rules.max_words)
        self.words = first_tokens.new_full(shape, PAD)
        # A word's *place* is its index in words.flatten(). Look it up as place_of[turn, position, game].
        self.place_of = torch.arange(math.prod(shape), device=features.device).view(shape).permute(1, 2, 0)
        # At each turn, `ask` appends to these lists what `score` will need: the encoder nodes from which the
        # questions started, and the place of the word that each new decoder node predicted.
        self.memory_nodes_by_turn: list[Tensor] = []
        self.places_by_turn: list[Tensor] = []

    @torch.no_grad()
    def ask(self, games: Tensor, going: Tensor, turn: int) -> Tensor:
        """Return a question [rows, max_words] for each of `games` (row numbers), read from left to right.

        `going` [all games] is true for the dialogues that have not ended.
        """
        self.memory_nodes_by_turn.append(self.memory_nodes)
        places = self.place_of[turn]  # [positions, all games]
        questions = games.new_full((self.rules.max_words, len(self.features)), PAD)  # [positions, all games]

        writing = games  # the games whose question is unfinished; `nodes` and `word` have a row for each
        nodes = self._set_roots(games, turn)
        word = torch.full_like(games, self.qgen.start_token())
        new_places = []
        for position in range(self.rules.max_words):
            self.decoder.prepare_words(word)
            # The tape's backward pass handles all the nodes of one `level` together. With the position as
            # the level, it takes `max_words` steps in all, instead of that many for each turn.
            new_nodes = self.decoder.step(nodes, word, level=position)
            word = self._draw(new_nodes, writing, turn, position)
            questions[position].index_copy_(0, writing, word)
            new_places.append(places[position].index_select(0, writing))
            nodes = self.decoder.nodes[new_nodes]
            if self.fixed_shapes:
                continue
            # `<stop>` and `?` (MARK) end a question; ordinary words have higher tokens.
            unfinished = (word > MARK).nonzero()[:, 0]
            if unfinished.numel() == 0:
                break
            if unfinished.numel() < word.numel():
                writing = writing.index_select(0, unfinished)
                word = word.index_select(0, unfinished)
                nodes = nodes.index_select(0, unfinished)
        self.places_by_turn.append(torch.cat(new_places))

        # With fixed shapes, words were also drawn after a question's end and in ended games. Multiplying
        # by a mask turns those words into padding, which is 0.
        is_unfinished = (questions[:-1] > MARK).cumprod(0)  # 1 until a question's end token, and then 0
        questions[1:] *= is_unfinished
        self.words[:, turn] = questions.T * going[:, None]
        return self.qgen.reorder(questions.T[games])

    def encode(self, facts: Tensor) -> None:
        """Have the encoder read one more fact [all games, tokens] in each game."""
        reached = extend(self.encoder, self.memory_nodes, facts, self.fixed_shapes)  # a node for each token
        self.memory_nodes = reached[:, -1]

    def score(self) -> WordScores:
        """Return the log-probabilities and entropies, shaped like `self.words`, and the logits if kept.

        All three are differentiable, for one backward pass.
        """
        decoder_h = self._differentiable_states()
        nodes = slice(self.decoder.roots, self.decoder.size)  # every node that predicted a word
        places = torch.cat(self.places_by_turn)
        words = self.words.flatten()[places]  # [nodes]: the word that each node drew, or padding if masked

        # If the softmax was deferred, as it always is with `keep_logits`, `probs` still holds raw logits.
        logits = self.probs[nodes].clone() if self.keep_logits else None
        if self.defers_softmax:
            self._record_softmax(nodes, self.probs[nodes].clone(), words)

        recorded = _RecordedOutputs(self.probs[nodes], self.log_probs[nodes], self.entropies[nodes], logits)
        output = self.qgen.output
        log_probs, entropies, logits = _OutputLayer.apply(
            recorded, words, decoder_h[nodes], output.weight, output.bias
        )

        def shaped_like_words(values: Tensor) -> Tensor:
            """Move each node's value to its word's place, and leave 0 on padding."""
            flat = values.new_zeros(self.words.numel()).index_copy(0, places, values * (words != PAD))
            return flat.view(self.words.shape)

        kept_logits = Logits(logits, places) if self.keep_logits else None
        return WordScores(shaped_like_words(log_probs), shaped_like_words(entropies), kept_logits)

    def states(self) -> Tensor:
        """Return a copy of the encoder's h before each call of `ask`, as [all games, calls, hidden]."""
        return self.encoder.h[torch.stack(self.memory_nodes_by_turn, 1)]

    # The bridge is tanh(W [h; features] + b) = tanh(W_h h + (W_features features + b)). The two methods below
    # split it in this way, so that the large product with the image features is not repeated at every turn.

    def _image_terms(self) -> Tensor:
        """Return W_features features + b [games, hidden], which is the same at every turn."""
        bridge = self.qgen.bridge
        hidden_size = bridge.out_features
        return linear(self.features, bridge.weight[:, hidden_size:], bridge.bias)

    def _bridge(self, encoder_h: Tensor, image_terms: Tensor) -> Tensor:
        """Return the decoder's starting h."""
        hidden_size = encoder_h.shape[1]
        return torch.addmm(image_terms, encoder_h, self.qgen.bridge.weight[:, :hidden_size].T).tanh()

    def _set_roots(self, games: Tensor, turn: int) -> Tensor:
        """Store the decoder's starting state for this turn's question in each game. Return those nodes."""
        memory_nodes = self.memory_nodes[games]
        roots = games + turn * len(self.features)
        self.decoder.h[roots] = self._bridge(self.encoder.h[memory_nodes], self.image_terms[games])
        self.decoder.c[roots] = self.encoder.c[memory_nodes]
        return roots

    def _draw(self, nodes: slice, games: Tensor, turn: int, position: int) -> Tensor:
        """Return the sampler's word at each of these decoder nodes, and record what training needs."""
        destination = self.probs[nodes] if self.defers_softmax else None
        logits = self.output_layer(self.output_bias, self.decoder.h[nodes], out=destination)
        if position == 0:  # a first word cannot be `?`, so that no question is empty
            logits[:, MARK].fill_(NEVER)
        words = self.sampler.word(logits, games, turn, position)
        if self.learn and not self.defers_softmax:
            self._record_softmax(nodes, logits, words)
        return words

    def _record_softmax(self, nodes: slice, logits: Tensor, words: Tensor) -> None:
        """Fill these nodes' rows of `probs`, `log_probs` and `entropies`. This overwrites `logits`."""
        probs = torch.softmax(logits, 1, out=self.probs[nodes])
        # For every word, log p = logit - log Z, where Z is the softmax's normaliser. Solving that for the
        # likeliest word gives log Z without a second pass of exponentials.
        log_z = logits.amax(1).sub_(probs.amax(1).log_())
        torch.sub(logits.gather(1, words[:, None])[:, 0], log_z, out=self.log_probs[nodes])
        # The entropy is -sum(p log p) = log Z - sum(p logit).
        torch.sub(log_z, logits.mul_(probs).sum(1), out=self.entropies[nodes])

    def _differentiable_states(self) -> Tensor:
        """Return h of every decoder node, linked for autograd through the bridge to the encoder."""
        encoder_h, encoder_c = self.encoder.states()
        memory_nodes = torch.cat(self.memory_nodes_by_turn)  # [turns * games], in the order of the roots
        image_terms = self._image_terms().repeat(len(self.memory_nodes_by_turn), 1)
        root_h = self._bridge(encoder_h.index_select(0, memory_nodes), image_terms)
        root_c = encoder_c.index_select(0, memory_nodes)
        # A small batch, or one that ended early, leaves the last roots unused. They get rows of zeros.
        padding = (0, 0, 0, self.decoder.roots - len(memory_nodes))
        decoder_h, _ = self.decoder.states(roots=(pad(root_h, padding), pad(root_c, padding)))
        return decoder_h


class _RecordedOutputs(NamedTuple):
    """What was computed from the logits without autograd, with a row for each decoder node."""

    probs: Tensor  # [nodes, vocabulary]
    log_probs: Tensor  # [nodes]: of the word that was drawn
    entropies: Tensor  # [nodes]
    logits: Tensor | None  # [nodes, vocabulary], if they were kept


class _OutputLayer(torch.autograd.Function):
    """Tells autograd how the recorded outputs depend on logits = h @ weight.T + bias."""

    @staticmethod
    def forward(
        ctx: Any, recorded: _RecordedOutputs, words: Tensor, h: Tensor, weight: Tensor, _bias: Tensor
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Return the recorded log-probabilities, entropies and logits. Nothing is computed again."""
        ctx.save_for_backward(recorded.probs, words, h, weight, recorded.entropies)
        ctx.set_materialize_grads(False)  # an output that the loss does not use gets None, and costs nothing
        return recorded.log_probs.clone(), recorded.entropies.clone(), recorded.logits

    @staticmethod
    @once_differentiable
    def backward(
        ctx: Any, d_log_probs: Tensor | None, d_entropies: Tensor | None, d_kept_logits: Tensor | None
    ) -> tuple[Tensor | None, ...]:
        """Return the gradients of `forward`'s arguments. `d_x` is the loss's gradient with respect to x."""
        probs, words, h, weight, entropies = ctx.saved_tensors
        if d_log_probs is None:
            d_log_probs = torch.zeros_like(entropies)

        # d entropy / d logits = -(p log p + p entropy). It comes first, since `probs` is overwritten below.
        through_entropy = None
        if d_entropies is not None:
            through_entropy = -d_entropies[:, None] * (probs.xlogy(probs) + probs * entropies[:, None])

        # d log p(word) / d logits = onehot(word) - p, which the paper calls the characteristic eligibility.
        d_logits = probs.mul_(-d_log_probs[:, None])
        d_logits.scatter_add_(1, words[:, None], d_log_probs[:, None])
        if through_entropy is not None:
            d_logits += through_entropy
        if d_kept_logits is not None:
            d_logits += d_kept_logits

        d_bias = torch.mv(d_logits.T, torch.ones_like(d_log_probs))  # d_logits.sum(0), but twice as fast
        d_h = matmul(d_logits, weight)
        d_weight = weight_gradient(d_logits, h)
        return None, None, d_h, d_weight, d_bias
