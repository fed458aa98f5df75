"""The paper's QGen, stepped on tapes: it plays without autograd, and keeps what its gradient needs."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

from guesswhat.config.settings import GameSettings
from guesswhat.data.games.vocabulary import MARK, PAD, START
from guesswhat.models.qgen.base import NEVER, masked_bias
from guesswhat.models.qgen.seq2seq import Seq2SeqQGen
from guesswhat.selfplay.fast.lstm.kernels import Affine, matmul, weight_gradient
from guesswhat.selfplay.fast.lstm.reader import extend
from guesswhat.selfplay.fast.lstm.tape import Tape
from guesswhat.selfplay.rollout import Logits, Sampler


class TapedDecoder:
    """Plays up to `games` games at a time. It is given the image vectors and the facts, nothing else."""

    @torch.no_grad()
    def __init__(self, qgen: Seq2SeqQGen, rules: GameSettings, games: int, fixed: bool) -> None:
        self.qgen, self.rules, self.fixed = qgen, rules, fixed
        questions = games * rules.max_questions
        self.encoder = Tape(qgen.embedding, qgen.encoder, 1, questions * (rules.max_words + 1) + games)
        self.decoder = Tape(qgen.embedding, qgen.decoder, questions, questions * rules.max_words)
        self.logits = qgen.output.weight.new_empty(0, qgen.sizes.words)

    def begin(self, features: Tensor, learn: bool) -> None:
        self.features, self.learn, self.bias = features, learn, masked_bias(self.qgen.output)
        self.output = Affine(self.qgen.output.weight)
        if learn and not len(self.logits):
            self.logits = self.logits.new_empty(len(self.decoder.nodes), self.qgen.sizes.words)
        for tape in (self.encoder, self.decoder):
            # With few words, working out every word's row beats checking for new ones at each step.
            tape.reset(whole_table=self.fixed or self.qgen.sizes.words <= self.decoder.roots)
        start = torch.full((len(features), 1), START, device=features.device)
        self.memory = torch.zeros_like(start[:, 0])  # each game's node on the encoder's tape
        self.encode(start)
        shape = len(features), self.rules.max_questions, self.rules.max_words
        self.all_places = torch.arange(math.prod(shape), device=features.device).view(shape).permute(1, 2, 0)
        self.memories: list[Tensor] = []  # `memory`, as it was at each question
        self.places: list[Tensor] = []  # for each decoder node, its place in the games' words, flattened

    def ask(self, games: Tensor, sampler: Sampler) -> tuple[Tensor, Tensor]:
        """Return the next question [all games, words], as drawn and as read; it is empty outside `games`."""
        turn, count = len(self.memories), len(self.features)
        length, decoder = self.rules.max_words, self.decoder
        self.memories.append(self.memory)
        places = self.all_places[turn]
        memory, nodes = self.memory[games], games + turn * count
        decoder.h[nodes], decoder.c[nodes] = self.qgen.start(
            self.encoder.h[memory], self.encoder.c[memory], self.features[games]
        )
        question = games.new_full((length, count), PAD)
        word = torch.full_like(games, self.qgen.start_token())
        writers = []
        for position in range(length):
            decoder.expect(word)
            new = decoder.step(nodes, word, level=position)
            kept = self.logits[new] if self.learn else None
            logits = self.output(self.bias, decoder.h[new], out=kept)
            if position == 0:
                logits[:, MARK].fill_(NEVER)  # no question is empty
            word = sampler.word(logits, games, turn, position)
            question[position].index_copy_(0, games, word)
            writers.append(games)
            nodes = decoder.nodes[new]
            if not self.fixed:
                going = (word > MARK).nonzero()[:, 0]
                if not going.numel():
                    break
                if going.numel() < word.numel():
                    games, word, nodes = (x.index_select(0, going) for x in (games, word, nodes))
        self.places.append(
            torch.cat([places[position].index_select(0, own) for position, own in enumerate(writers)])
        )
        question[1:] *= (question[:-1] > MARK).cumprod(0)  # in fixed shapes, rows run on past their end
        return question.T, self.qgen.reorder(question.T)

    def encode(self, facts: Tensor) -> None:
        """Read one more question and answer for each game, [all games, words + 1]."""
        self.memory = extend(self.encoder, self.memory, facts, self.fixed)[:, -1]

    def score(self, words: Tensor, keep_logits: bool) -> tuple[Tensor, Tensor, Logits | None]:
        """Return the drawn `words`' log-probabilities, entropies and logits. All have a gradient."""
        h, c = self.encoder.states()
        memory = torch.cat(self.memories)
        roots = self.qgen.start(
            h.index_select(0, memory), c.index_select(0, memory), self.features.repeat(len(self.memories), 1)
        )
        unused = (0, 0, 0, self.decoder.roots - len(memory))
        h, _ = self.decoder.states((pad(roots[0], unused), pad(roots[1], unused)))

        stepped, places = slice(self.decoder.roots, self.decoder.size), torch.cat(self.places)
        drawn, output = words.flatten()[places], self.qgen.output
        log_probs, entropies, logits = _LogProbs.apply(
            self.logits[stepped], drawn, h[stepped], output.weight, output.bias, keep_logits
        )

        def spread(rows: Tensor) -> Tensor:
            return (
                rows.new_zeros(words.numel()).index_copy(0, places, rows * (drawn != PAD)).view(words.shape)
            )

        return spread(log_probs), spread(entropies), Logits(logits, places) if keep_logits else None


class _LogProbs(torch.autograd.Function):
    """log softmax(logits)[word] and the entropy. The logits, h @ weight.T + bias, are at hand from play."""

    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, words: Tensor, h: Tensor, weight: Tensor, _bias: Tensor, keep: bool
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        kept = logits.clone() if keep else None
        log_probs, entropy = h.new_empty(len(h)), h.new_empty(len(h))
        # In pieces that stay in the CPU's cache. The logits give way to the probabilities.
        piece = len(h) if h.is_cuda else max(1, 2**16 // logits.shape[1])
        for start in range(0, len(h), piece):
            rows = slice(start, start + piece)
            own = logits[rows]
            shifted = own - own.amax(1, keepdim=True)
            probs = torch.softmax(shifted, 1, out=own)
            log_top = probs.amax(1).log_()  # log p = shifted + log_top, which spares a second softmax
            log_probs[rows] = shifted.gather(1, words[rows, None])[:, 0] + log_top
            entropy[rows] = -shifted.mul_(probs).sum(1) - log_top
        ctx.save_for_backward(logits, words, h, weight, entropy)
        ctx.set_materialize_grads(False)  # so that a loss with no entropy in it pays for none
        return log_probs, entropy, kept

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
        return None, None, matmul(dlogits, weight), weight_gradient(dlogits, h), dlogits.sum(0), None
