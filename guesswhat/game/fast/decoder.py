"""The paper's QGen, stepped on tapes: it plays without autograd, and keeps what its gradient needs."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import linear, pad

from guesswhat.config.settings import GameSettings
from guesswhat.data.vocabulary import MARK, PAD
from guesswhat.game.rollout import Logits, Sampler
from guesswhat.models.kernels import Affine, matmul, weight_gradient
from guesswhat.models.qgen import NEVER, masked_bias
from guesswhat.models.seq2seq import Seq2SeqQGen
from guesswhat.models.tape import Tape
from guesswhat.models.tape_reader import extend

_FEW_WORDS = 256


class TapedDecoder:
    """Plays up to `games` games at a time. It is given the image vectors and the facts, nothing else."""

    @torch.no_grad()
    def __init__(self, qgen: Seq2SeqQGen, rules: GameSettings, games: int, fixed: bool) -> None:
        self.qgen, self.rules, self.fixed = qgen, rules, fixed
        questions = games * rules.max_questions
        self.encoder = Tape(
            qgen.embedding, qgen.encoder, 1, questions * (rules.max_words + 1) + games, learn=False
        )
        self.decoder = Tape(qgen.embedding, qgen.decoder, questions, questions * rules.max_words, learn=False)
        self.probs = qgen.output.weight.new_empty(0, qgen.sizes.words)  # a row for each node of the decoder
        self.log_probs, self.entropies = self.probs.new_empty(2, len(self.decoder.nodes))

    @torch.no_grad()
    def begin(self, features: Tensor, sampler: Sampler, learn: bool, keep_logits: bool = False) -> None:
        self.sampler = sampler
        self.features, self.learn, self.bias = features, learn, masked_bias(self.qgen.output)
        self.output, self.seen = Affine(self.qgen.output.weight), self._see()
        # A CPU digests many logits while they are in its cache. Otherwise they wait in `probs`.
        are_few = self.qgen.sizes.words <= _FEW_WORDS
        self.keep_logits, self.waits = keep_logits, learn and (self.fixed or keep_logits or are_few)
        if learn and not len(self.probs):
            self.probs = self.probs.new_empty(len(self.decoder.nodes), self.qgen.sizes.words)
        for tape in (self.encoder, self.decoder):
            # With a small vocabulary, working out every word's row beats checking for new ones at each step.
            tape.reset(whole_table=self.fixed or self.qgen.sizes.words <= 3 * self.decoder.roots, learn=learn)
        start = torch.full((len(features), 1), self.qgen.first_token, device=features.device)
        self.memory = torch.zeros_like(start[:, 0])  # each game's node on the encoder's tape
        self.encode(start)
        shape = len(features), self.rules.max_questions, self.rules.max_words
        self.words = start.new_full(shape, PAD)
        self.all_places = torch.arange(math.prod(shape), device=features.device).view(shape).permute(1, 2, 0)
        self.memories: list[Tensor] = []  # `memory`, as it was at each question
        self.places: list[Tensor] = []  # for each decoder node, its place in the games' words, flattened

    def _see(self) -> Tensor:
        """Return the image's share of the bridge in `Seq2SeqQGen.start`, which is the same at every turn."""
        bridge = self.qgen.bridge
        return linear(self.features, bridge.weight[:, bridge.out_features :], bridge.bias)

    def _start(self, h: Tensor, seen: Tensor) -> Tensor:
        return torch.addmm(seen, h, self.qgen.bridge.weight[:, : h.shape[1]].T).tanh()

    @torch.no_grad()
    def ask(self, games: Tensor, going: Tensor, turn: int) -> Tensor:
        asking, count = games, len(self.features)
        length, decoder = self.rules.max_words, self.decoder
        self.memories.append(self.memory)
        places = self.all_places[turn]
        memory, nodes = self.memory[games], games + turn * count
        decoder.h[nodes] = self._start(self.encoder.h[memory], self.seen[games])
        decoder.c[nodes] = self.encoder.c[memory]
        question = games.new_full((length, count), PAD)
        word = torch.full_like(games, self.qgen.start_token())
        writers = []
        for position in range(length):
            decoder.expect(word)
            new = decoder.step(nodes, word, level=position)
            logits = self.output(self.bias, decoder.h[new], out=self.probs[new] if self.waits else None)
            if position == 0:
                logits[:, MARK].fill_(NEVER)  # no question is empty
            word = self.sampler.word(logits, games, turn, position)
            if self.learn and not self.waits:
                self._digest(new, logits, word)
            question[position].index_copy_(0, games, word)
            writers.append(games)
            nodes = decoder.nodes[new]
            if not self.fixed:
                more = (word > MARK).nonzero()[:, 0]
                if not more.numel():
                    break
                if more.numel() < word.numel():
                    games, word, nodes = (x.index_select(0, more) for x in (games, word, nodes))
        self.places.append(
            torch.cat([places[position].index_select(0, own) for position, own in enumerate(writers)])
        )
        question[1:] *= (question[:-1] > MARK).cumprod(0)  # in fixed shapes, rows run on past their end
        self.words[:, turn] = question.T * going[:, None]
        return self.qgen.reorder(question.T[asking])

    def _digest(self, nodes: slice, logits: Tensor, words: Tensor) -> None:
        """Note the probabilities, the `words`' log-probabilities and the entropies. It spoils `logits`."""
        probs = torch.softmax(logits, 1, out=self.probs[nodes])
        log_total = logits.amax(1).sub_(probs.amax(1).log_())  # log p = logits - log_total
        torch.sub(logits.gather(1, words[:, None])[:, 0], log_total, out=self.log_probs[nodes])
        torch.sub(log_total, logits.mul_(probs).sum(1), out=self.entropies[nodes])

    def encode(self, facts: Tensor) -> None:
        self.memory = extend(self.encoder, self.memory, facts, self.fixed)[:, -1]

    def score(self) -> tuple[Tensor, Tensor, Logits | None]:
        (h, c), words = self.encoder.states(), self.words
        memory = torch.cat(self.memories)
        seen = self._see().repeat(len(self.memories), 1)
        roots = self._start(h.index_select(0, memory), seen), c.index_select(0, memory)
        unused = (0, 0, 0, self.decoder.roots - len(memory))
        h, _ = self.decoder.states((pad(roots[0], unused), pad(roots[1], unused)))

        stepped, places = slice(self.decoder.roots, self.decoder.size), torch.cat(self.places)
        drawn, output = words.flatten()[places], self.qgen.output
        logits = self.probs[stepped].clone() if self.keep_logits else None
        if self.waits:
            self._digest(stepped, self.probs[stepped].clone(), drawn)
        played = self.probs[stepped], self.log_probs[stepped], self.entropies[stepped], logits
        log_probs, entropies, logits = _LogProbs.apply(played, drawn, h[stepped], output.weight, output.bias)

        def spread(rows: Tensor) -> Tensor:
            return (
                rows.new_zeros(words.numel()).index_copy(0, places, rows * (drawn != PAD)).view(words.shape)
            )

        return spread(log_probs), spread(entropies), Logits(logits, places) if self.keep_logits else None


class _LogProbs(torch.autograd.Function):
    """Ties what play has worked out from the logits, h @ weight.T + bias, to those three."""

    @staticmethod
    def forward(
        ctx: Any,
        played: tuple[Tensor, Tensor, Tensor, Tensor | None],
        words: Tensor,
        h: Tensor,
        weight: Tensor,
        _bias: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        probs, log_probs, entropy, logits = played
        ctx.save_for_backward(probs, words, h, weight, entropy)
        ctx.set_materialize_grads(False)  # so that a loss with no entropy in it pays for none
        return log_probs.clone(), entropy.clone(), logits

    @staticmethod
    @once_differentiable
    def backward(
        ctx: Any, grad: Tensor | None, entropy_grad: Tensor | None, logits_grad: Tensor | None
    ) -> tuple[Tensor | None, ...]:
        probs, words, h, weight, entropy = ctx.saved_tensors
        grad = torch.zeros_like(entropy) if grad is None else grad
        of_entropy = None
        if entropy_grad is not None:  # d entropy / d logits = -p (log p + entropy)
            of_entropy = -entropy_grad[:, None] * (probs.xlogy(probs) + probs * entropy[:, None])
        # The paper's characteristic eligibility: d log p(word) / d logits = onehot(word) - p.
        dlogits = probs.mul_(-grad[:, None]).scatter_add_(1, words[:, None], grad[:, None])
        for more in (of_entropy, logits_grad):
            if more is not None:
                dlogits += more
        dbias = torch.mv(dlogits.T, torch.ones_like(grad))  # twice as fast as a sum
        return None, None, matmul(dlogits, weight), weight_gradient(dlogits, h), dbias
