"""The RL step and QGen's pretraining loss, as one would first write them in PyTorch from the paper.

This reference is batched and uses `nn.LSTM`. It encodes the whole dialogue again for each question, and keeps
one autograd graph through the game. It shares the models' weights but none of their code. So the benchmarks
measure speed against it, and the tests check the project's own engines with it.

Everywhere, `packed` chooses whether the LSTMs are given packed or padded sequences. The results are the same.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.distributions import Categorical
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


class ReferenceRollout(NamedTuple):
    """What happened in a batch of games. Padding is 0."""

    words: Tensor  # [games, turns, words]
    answers: Tensor  # [games, turns]
    taus: Tensor  # [games, turns, words]
    log_probs: Tensor  # [games, turns, words]
    guess_log_probs: Tensor  # [games]
    rewards: Tensor  # [games]


class ReferenceLearner:
    """Trains QGen and the Guesser by one of the paper's four methods, with SGD."""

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
        self.oracle = players.oracle
        self.qgen = players.qgen
        self.guesser = players.guesser
        self.method = method
        self.rules = rules
        self.settings = settings
        self.packed = packed
        self.qgen_optimizer = torch.optim.SGD(self.qgen.parameters(), settings.lr)
        self.guesser_optimizer = torch.optim.SGD(self.guesser.parameters(), settings.guesser_lr)
        self.word_counts = torch.zeros_like(self.qgen.output.bias)
        self.games_won = 0.0
        self.games_played = 0

    def step(self, batch: Batch, script: Replay | None = None) -> ReferenceRollout:
        """Play one batch and learn from it. A `script` overrides the words and guesses that are drawn."""
        if isinstance(self.method, ParallelSettings):
            games = torch.arange(len(batch.targets), device=batch.targets.device)
            batch = batch.take(games.repeat_interleave(len(self.method.taus)))
        rollout = self.play(batch, script)

        self.games_won += float(rollout.rewards.sum())
        self.games_played += len(rollout.rewards)
        advantages = rollout.rewards - self.games_won / self.games_played
        qgen_loss = -advantages @ rollout.log_probs.sum((1, 2))
        guesser_loss = -rollout.rewards @ rollout.guess_log_probs
        self.update(self.qgen_optimizer, qgen_loss)
        self.update(self.guesser_optimizer, guesser_loss)

        said = rollout.words[rollout.words != PAD]
        self.word_counts += said.bincount(minlength=len(self.word_counts))
        return rollout

    def update(self, optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
        optimizer.zero_grad()
        loss.backward()
        if self.settings.clamp:
            nn.utils.clip_grad_value_(optimizer.param_groups[0]["params"], self.settings.clamp)
        optimizer.step()

    def temperatures(self, logits: Tensor) -> Tensor:
        """Return the temperature [games] at which each game's next word is drawn."""
        method = self.method
        if isinstance(method, SingleSettings):
            return logits.new_full((len(logits),), method.tau)
        if isinstance(method, ParallelSettings):
            return logits.new_tensor(method.taus).repeat(len(logits) // len(method.taus))
        assert isinstance(method, DynamicSettings)
        tfidf = self.word_counts[logits.argmax(1)] / max(self.games_played, 1)
        share = (tfidf - method.tfidf_min) / (method.tfidf_max - method.tfidf_min)
        return method.tau_min + (method.tau_max - method.tau_min) * share.clamp(0, 1)

    def play(self, batch: Batch, script: Replay | None) -> ReferenceRollout:
        """Play each game once. A game that has ended stays in the batch, and is masked."""
        qgen = self.qgen
        games = len(batch.targets)
        words = batch.targets.new_zeros(games, self.rules.max_questions, self.rules.max_words)
        answers = batch.targets.new_zeros(games, self.rules.max_questions)
        log_probs = batch.features.new_zeros(words.shape)
        taus = batch.features.new_zeros(words.shape)
        history = words.new_full((games, 1), START)  # each dialogue so far, as one sequence
        facts = []  # for each turn, the questions with their answers
        is_playing = torch.ones_like(batch.targets, dtype=torch.bool)
        is_unsayable = torch.arange(qgen.sizes.words, device=words.device) < STOP  # padding, answers, start

        for turn in range(self.rules.max_questions):
            # QGen writes a question, word by word.
            state = _encode_history(qgen, history, batch.features, self.packed)
            word = words.new_full((games,), START)
            is_writing = is_playing
            for position in range(self.rules.max_words):
                hidden, state = qgen.decoder(qgen.embedding(word)[:, None], state)
                logits = qgen.output(hidden[:, 0]).masked_fill(is_unsayable, -torch.inf)
                if position == 0:
                    logits[:, MARK] = -torch.inf  # no question is empty
                with torch.no_grad():
                    tau = self.temperatures(logits)
                    word = torch.multinomial((logits / tau[:, None]).softmax(1), 1)[:, 0]
                if script:
                    word = torch.where(is_writing, script.words[:, turn, position], word)
                log_probs[:, turn, position] = -cross_entropy(logits, word, reduction="none") * is_writing
                words[:, turn, position] = word * is_writing
                taus[:, turn, position] = tau * is_writing
                # `<stop>` ends the dialogue, and the question mark ends the question.
                is_playing = is_playing & ~(is_writing & (word == STOP))
                is_writing = is_writing & (word != STOP) & (word != MARK)
                if not is_writing.any():
                    break

            # The Oracle answers it.
            question = words[:, turn] * is_playing[:, None]
            answers[:, turn] = self.answer(question, batch) * is_playing
            facts.append(_append(question, answers[:, turn, None]))
            history = _append(history, facts[-1])
            if not is_playing.any():
                break

        belief = self.guess(torch.stack(facts, 1), batch)
        guesses = belief.sample()  # drawn even with a script, so that its time counts
        if script:
            guesses = script.guesses
        return ReferenceRollout(
            words=words,
            answers=answers,
            taus=taus,
            log_probs=log_probs,
            guess_log_probs=belief.log_prob(guesses),
            rewards=(guesses == batch.targets).float(),
        )

    @torch.no_grad()
    def answer(self, questions: Tensor, batch: Batch) -> Tensor:
        """Return the Oracle's likeliest answer to each game's question, as a token."""
        oracle = self.oracle
        games = torch.arange(len(questions))
        boxes = batch.objects.boxes[games, batch.targets]
        categories = batch.objects.categories[games, batch.targets]
        question = _last_hidden_state(oracle.embedding, oracle.lstm, questions, self.packed)
        target = oracle.objects(boxes, categories)
        hidden = (oracle.from_question(question) + oracle.from_target(target)).relu()
        return YES + oracle.output(hidden).argmax(1)

    def guess(self, facts: Tensor, batch: Batch) -> Categorical:
        """Return the Guesser's distribution over the objects. It attends to `facts` [games, turns, words]."""
        guesser = self.guesser
        boxes, categories, present = batch.objects
        games, turns, _ = facts.shape
        is_fact = facts[:, :, 0] != PAD
        memory = _last_hidden_state(guesser.embedding, guesser.lstm, facts.flatten(0, 1), self.packed)
        memory = memory.view(games, turns, -1) * is_fact[..., None]
        objects = guesser.mlp(guesser.objects(boxes, categories)) * present[..., None]

        # In the products, g stands for games, t for turns, o for objects and h for the hidden size.
        key = guesser.first_key(objects.sum(1)).tanh()
        for _ in range(guesser.hops):
            match = torch.einsum("gth,gh->gt", memory, key) / key.shape[1] ** 0.5
            attention = match.masked_fill(~is_fact, -1e9).softmax(1)
            attended = torch.einsum("gt,gth->gh", attention, memory)
            key = key + attended
        logits = torch.einsum("goh,gh->go", objects, attended)
        return Categorical(logits=logits.masked_fill(~present, -torch.inf))


def pretraining_loss(
    qgen: Seq2SeqQGen, questions: Tensor, answers: Tensor, features: Tensor, packed: bool
) -> Tensor:
    """Return QGen's mean cross-entropy on these dialogues, computed for one turn of all of them at a time."""
    # After its last question, each dialogue gets one more turn, which holds `<stop>`.
    turns = (answers != PAD).sum(1)
    questions = pad(questions, (0, 0, 0, 1))
    answers = pad(answers, (0, 1))
    questions[torch.arange(len(questions)), turns, 0] = STOP

    history = questions.new_full((len(questions), 1), START)
    hidden_states = []
    targets = []
    for turn in range(int(turns.max()) + 1):
        has_turn = turns >= turn
        target = questions[has_turn, turn]
        longest = int((target != PAD).sum(1).max())
        target = target[:, :longest]
        state = _encode_history(qgen, history[has_turn], features[has_turn], packed)
        previous_words = pad(target[:, :-1], (1, 0), value=START)
        hidden, _ = qgen.decoder(qgen.embedding(previous_words), state)
        hidden_states.append(hidden[target != PAD])
        targets.append(target[target != PAD])
        history = _append(history, _append(questions[:, turn], answers[:, turn, None]))

    logits = qgen.output(torch.cat(hidden_states))[:, STOP:]  # QGen cannot say the tokens before `<stop>`
    return cross_entropy(logits, torch.cat(targets) - STOP)


def _encode_history(
    qgen: Seq2SeqQGen, history: Tensor, features: Tensor, packed: bool
) -> tuple[Tensor, Tensor]:
    """Read each whole dialogue [games, words], and return the decoder's first hidden state and cell."""
    lengths = (history != PAD).sum(1)
    history = history[:, : int(lengths.max())]
    inputs = qgen.embedding(history)
    lstm = qgen.encoder
    if packed:
        sequences = pack_padded_sequence(inputs, lengths.cpu(), batch_first=True, enforce_sorted=False)
        _, (hidden, cell) = lstm(sequences)
    else:
        # nn.LSTM returns only the last cell. So one more input marks the padding, and there it shuts the
        # input gate and opens the forget gate, which carries each row's cell to the end unchanged.
        padding_weights = inputs.new_tensor([-1e4, 1e4, 0, 0]).repeat_interleave(lstm.hidden_size)[:, None]
        weights: dict[str, Tensor] = dict(lstm.named_parameters())
        weights["weight_ih_l0"] = torch.cat([weights["weight_ih_l0"], padding_weights], 1)
        wider_lstm = nn.LSTM(lstm.input_size + 1, lstm.hidden_size, batch_first=True, device="meta")
        wider_inputs = torch.cat([inputs, (history == PAD)[..., None]], 2)
        outputs, (_, cell) = functional_call(wider_lstm, weights, wider_inputs)
        hidden = outputs[torch.arange(len(history)), lengths - 1][None]
    return qgen.bridge(torch.cat([hidden, features[None]], 2)).tanh(), cell


def _last_hidden_state(embedding: nn.Embedding, lstm: nn.LSTM, words: Tensor, packed: bool) -> Tensor:
    """Return the LSTM's hidden state [rows, size] after the last word of each padded row."""
    lengths = (words != PAD).sum(1).clamp_min(1)
    inputs = embedding(words[:, : int(lengths.max())])
    if packed:
        sequences = pack_padded_sequence(inputs, lengths.cpu(), batch_first=True, enforce_sorted=False)
        _, (hidden, _) = lstm(sequences)
        return hidden[0]
    outputs, _ = lstm(inputs)
    return outputs[torch.arange(len(words)), lengths - 1]


def _append(rows: Tensor, more: Tensor) -> Tensor:
    """Return the padded rows, each with its row of `more` after its last word."""
    places = (rows != PAD).sum(1, keepdim=True) + torch.arange(more.shape[1], device=rows.device)
    return pad(rows, (0, more.shape[1])).scatter(1, places, more)
