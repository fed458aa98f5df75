"""The RL step and QGen's pretraining loss, as one would first write them in PyTorch from the paper.

Batched, with `nn.LSTM`, the history encoded again for each question, and one graph kept through the game. It
shares the models' weights but none of their code. Speed is measured against it, and tests check both engines
with it.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import cross_entropy, pad
from torch.nn.utils.rnn import pack_padded_sequence

from guesswhat.config.settings import (
    DynamicSettings,
    GameSettings,
    MethodSettings,
    ParallelSettings,
    RLSettings,
    SingleSettings,
)
from guesswhat.data.vocabulary import MARK, PAD, START, STOP, YES
from guesswhat.game.batch import Batch
from guesswhat.game.players import Players
from guesswhat.game.replay import Replay
from guesswhat.models.guesser import MemoryGuesser
from guesswhat.models.seq2seq import Seq2SeqQGen


def last_h(embedding: nn.Embedding, lstm: nn.LSTM, words: Tensor, packed: bool) -> Tensor:
    lengths = (words != PAD).sum(1).clamp_min(1)
    inputs = embedding(words[:, : int(lengths.max())])
    if packed:
        return lstm(pack_padded_sequence(inputs, lengths.cpu(), True, enforce_sorted=False))[1][0][0]
    return lstm(inputs)[0][torch.arange(len(words)), lengths - 1]


def encode(qgen: Seq2SeqQGen, history: Tensor, features: Tensor, packed: bool) -> tuple[Tensor, Tensor]:
    """Read the whole history, and return the decoder's first state."""
    lengths = (history != PAD).sum(1)
    history = history[:, : int(lengths.max())]
    inputs, lstm = qgen.embedding(history), qgen.encoder
    if packed:
        _, (h, c) = lstm(pack_padded_sequence(inputs, lengths.cpu(), True, enforce_sorted=False))
    else:
        # nn.LSTM returns only the last cell. So one more input marks the padding, and there it shuts the
        # input gate and opens the forget gate, which carries each row's cell to the end unchanged.
        hold = inputs.new_tensor([-1e4, 1e4, 0, 0]).repeat_interleave(lstm.hidden_size)[:, None]
        weights = dict(lstm.named_parameters())
        wider = nn.LSTM(lstm.input_size + 1, lstm.hidden_size, batch_first=True, device="meta")
        outputs, (_, c) = functional_call(
            wider,
            weights | {"weight_ih_l0": torch.cat([weights["weight_ih_l0"], hold], 1)},
            torch.cat([inputs, (history == PAD)[..., None]], 2),
        )
        h = outputs[torch.arange(len(history)), lengths - 1][None]
    return qgen.bridge(torch.cat([h, features[None]], 2)).tanh(), c


def append(rows: Tensor, more: Tensor) -> Tensor:
    """Put `more` after the last word of each padded row."""
    places = (rows != PAD).sum(1, keepdim=True) + torch.arange(more.shape[1], device=rows.device)
    return pad(rows, (0, more.shape[1])).scatter(1, places, more)


def pretraining_loss(
    qgen: Seq2SeqQGen, questions: Tensor, answers: Tensor, features: Tensor, packed: bool
) -> Tensor:
    """Train question by question, a turn of all the dialogues at a time."""
    history, turns = questions.new_full((len(questions), 1), START), (answers != PAD).sum(1)
    questions, answers = pad(questions, (0, 0, 0, 1)), pad(answers, (0, 1))
    questions[torch.arange(len(questions)), turns, 0] = STOP
    outputs, targets = [], []
    for turn in range(int(turns.max()) + 1):
        rows = turns >= turn
        target = questions[rows, turn]
        target = target[:, : int((target != PAD).sum(1).max())]
        state = encode(qgen, history[rows], features[rows], packed)
        h, _ = qgen.decoder(qgen.embedding(pad(target[:, :-1], (1, 0), value=START)), state)
        outputs.append(h[target != PAD])
        targets.append(target[target != PAD])
        history = append(history, append(questions[:, turn], answers[:, turn, None]))
    return cross_entropy(qgen.output(torch.cat(outputs))[:, STOP:], torch.cat(targets) - STOP)


class Rollout(NamedTuple):
    words: Tensor
    answers: Tensor
    taus: Tensor  # [games, turns, words]
    log_probs: Tensor  # [games, turns, words]
    guess_log_probs: Tensor
    rewards: Tensor


class ReferenceLearner:
    def __init__(
        self,
        players: Players,
        method: MethodSettings,
        rules: GameSettings,
        settings: RLSettings,
        packed: bool,
    ) -> None:
        assert isinstance(players.qgen, Seq2SeqQGen)
        assert isinstance(players.guesser, MemoryGuesser)
        self.oracle, self.qgen, self.guesser = players.oracle, players.qgen, players.guesser
        self.method, self.rules, self.settings, self.packed = method, rules, settings, packed
        self.optimizers = [
            torch.optim.SGD(self.qgen.parameters(), settings.lr),
            torch.optim.SGD(self.guesser.parameters(), settings.guesser_lr),
        ]
        self.counts = torch.zeros_like(self.qgen.output.bias)
        self.won, self.played = 0.0, 0

    def step(self, batch: Batch, script: Replay | None = None) -> Rollout:
        if isinstance(self.method, ParallelSettings):
            games = torch.arange(len(batch.targets), device=batch.targets.device)
            batch = batch.take(games.repeat_interleave(len(self.method.taus)))
        rollout = self.play(batch, script)
        self.won += float(rollout.rewards.sum())
        self.played += len(rollout.rewards)
        advantage = rollout.rewards - self.won / self.played
        losses = -advantage @ rollout.log_probs.sum((1, 2)), -rollout.rewards @ rollout.guess_log_probs
        for loss, optimizer in zip(losses, self.optimizers, strict=True):
            optimizer.zero_grad()
            loss.backward()
            if self.settings.clamp:
                nn.utils.clip_grad_value_(optimizer.param_groups[0]["params"], self.settings.clamp)
            optimizer.step()
        self.counts += rollout.words[rollout.words != PAD].bincount(minlength=len(self.counts))
        return rollout

    def temperatures(self, logits: Tensor) -> Tensor:
        method = self.method
        if isinstance(method, SingleSettings):
            return logits.new_full((len(logits),), method.tau)
        if isinstance(method, ParallelSettings):
            return logits.new_tensor(method.taus).repeat(len(logits) // len(method.taus))
        assert isinstance(method, DynamicSettings)
        tfidf = self.counts[logits.argmax(1)] / max(self.played, 1)
        share = (tfidf - method.tfidf_min) / (method.tfidf_max - method.tfidf_min)
        return method.tau_min + (method.tau_max - method.tau_min) * share.clamp(0, 1)

    def play(self, batch: Batch, script: Replay | None) -> Rollout:
        qgen, games = self.qgen, len(batch.targets)
        words = batch.targets.new_zeros(games, self.rules.max_questions, self.rules.max_words)
        log_probs, taus = batch.features.new_zeros(words.shape), batch.features.new_zeros(words.shape)
        answers, history = words[:, :, 0].clone(), words.new_full((games, 1), START)
        playing, facts = torch.ones_like(batch.targets, dtype=torch.bool), []
        unsayable = torch.arange(qgen.sizes.words, device=words.device) < STOP
        for turn in range(self.rules.max_questions):
            state = encode(qgen, history, batch.features, self.packed)
            word, speaking = words.new_full((games,), START), playing
            for position in range(self.rules.max_words):
                h, state = qgen.decoder(qgen.embedding(word)[:, None], state)
                logits = qgen.output(h[:, 0]).masked_fill(unsayable, -torch.inf)
                if position == 0:
                    logits[:, MARK] = -torch.inf
                with torch.no_grad():
                    tau = self.temperatures(logits)
                    word = torch.multinomial((logits / tau[:, None]).softmax(1), 1)[:, 0]
                if script:
                    word = torch.where(speaking, script.words[:, turn, position], word)
                log_probs[:, turn, position] = -cross_entropy(logits, word, reduction="none") * speaking
                words[:, turn, position], taus[:, turn, position] = word * speaking, tau * speaking
                playing = playing & ~(speaking & (word == STOP))
                speaking = speaking & (word != STOP) & (word != MARK)
                if not speaking.any():
                    break
            question = words[:, turn] * playing[:, None]
            answers[:, turn] = self.answer(question, batch) * playing
            facts.append(append(question, answers[:, turn, None]))
            history = append(history, facts[-1])
            if not playing.any():
                break
        belief = self.guess(torch.stack(facts, 1), batch)
        guesses = belief.sample()
        if script:
            guesses = script.guesses
        return Rollout(
            words, answers, taus, log_probs, belief.log_prob(guesses), (guesses == batch.targets).float()
        )

    @torch.no_grad()
    def answer(self, questions: Tensor, batch: Batch) -> Tensor:
        oracle, target = self.oracle, (torch.arange(len(questions)), batch.targets)
        question = last_h(oracle.embedding, oracle.lstm, questions, self.packed)
        seen = oracle.objects(batch.objects.boxes[target], batch.objects.categories[target])
        return YES + oracle.output((oracle.from_question(question) + oracle.from_target(seen)).relu()).argmax(
            1
        )

    def guess(self, facts: Tensor, batch: Batch) -> torch.distributions.Categorical:
        guesser, (boxes, categories, present) = self.guesser, batch.objects
        told = facts[:, :, 0] != PAD
        memory = last_h(guesser.embedding, guesser.lstm, facts.flatten(0, 1), self.packed)
        memory = memory.view(*told.shape, -1) * told[..., None]
        objects = guesser.mlp(guesser.objects(boxes, categories)) * present[..., None]
        key = guesser.first_key(objects.sum(1)).tanh()
        for _ in range(guesser.hops):
            match = torch.einsum("gth,gh->gt", memory, key) / key.shape[1] ** 0.5
            attended = torch.einsum("gt,gth->gh", match.masked_fill(~told, -1e9).softmax(1), memory)
            key = key + attended
        logits = torch.einsum("goh,gh->go", objects, attended)
        return torch.distributions.Categorical(logits=logits.masked_fill(~present, -torch.inf))
