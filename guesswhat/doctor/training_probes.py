"""The costs of pretraining, RL and the stages after them, from real steps of untrained models."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle
from statistics import fmean
from typing import Literal

import torch
from torch import Tensor
from torch.nn.functional import pad

from guesswhat.config.settings import GameSettings, MethodSettings, rules_of, settings_of, temperatures
from guesswhat.data.games.table import read_chunks, split_path, to_games
from guesswhat.data.games.tensors import Games
from guesswhat.data.games.vocabulary import MARK, PAD
from guesswhat.doctor.measuring import Cost, Setup, clock, pace, weights_bytes
from guesswhat.evaluation.new_objects import MOST
from guesswhat.evaluation.scoring import Evaluator, count_won_after
from guesswhat.game.batch import Batch
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.players import Players
from guesswhat.game.replay import Replay, Scripted
from guesswhat.game.rollout import EVALUATION_BATCH, Rollout
from guesswhat.game.search import Greedy
from guesswhat.models.common.base import Model
from guesswhat.models.guesser import new_guesser
from guesswhat.models.oracle import new_oracle
from guesswhat.models.qgen import new_qgen
from guesswhat.models.qgen.search import Search
from guesswhat.planner.learning import TEACHER, TEACHERS
from guesswhat.runtime.device import pick_device, set_threads
from guesswhat.training.pretraining.guesser import guesser_examples
from guesswhat.training.pretraining.oracle import oracle_examples
from guesswhat.training.pretraining.qgen import qgen_examples
from guesswhat.training.pretraining.supervised import Examples, learn, measure, new_optimizer
from guesswhat.training.rl.capture import WARM_UP, CapturedStep, choose_step
from guesswhat.training.rl.policy_gradient import Learner
from guesswhat.training.rl.run import one_game_a_picture

_STEPS = 4  # of pretraining, in one timed call
_POOL, _SHARPENING = 20_000, 1.3  # a question is drawn by its count in the pool, to this power
_PLAYED_BYTES = 400  # of a played game, gzipped


def new_players(setup: Setup, guesser_kind: Literal["belief"] | None = None) -> Players:
    sizes, guesser = setup.sizes(), setup.guesser.of_kind(guesser_kind)
    players = Players(
        new_oracle(setup.oracle, sizes), new_qgen(setup.qgen, sizes), new_guesser(guesser, sizes)
    )
    return players.to(pick_device(setup.device))


def probe_pretraining(setup: Setup, stage: str) -> Cost:
    oracle, qgen, guesser = new_players(setup, "belief" if stage == "belief" else None)
    device, train, valid = pick_device(setup.device), setup.games("train"), setup.games("valid")
    second_pass = 0.0
    model: Model
    if stage == "qgen":
        examples_of = partial(qgen_examples, features=setup.vectors(), device=device)
        model, training, validation = qgen, examples_of(qgen, train), examples_of(qgen.without_leak, valid)
        if epochs := setup.qgen.second_pass:
            second_pass = epochs * _epoch_seconds(qgen, examples_of(qgen.without_leak, train), validation)
    else:
        model = oracle if stage == "oracle" else guesser
        examples: Callable[..., Examples] = oracle_examples if stage == "oracle" else guesser_examples
        training, validation = examples(model, train, device), examples(model, valid, device)
    epoch, size = _epoch_seconds(model, training, validation), weights_bytes(model)
    # Two checkpoints are kept, each with the present weights, the best, and Adam's two moments.
    return Cost(model.settings.epochs * epoch + second_pass, epoch, disk=size, checkpoints=2 * 4 * size)


def probe_learn(setup: Setup) -> Cost:
    """Most of a planner's time goes into its teachers."""
    one = probe_pretraining(replace(setup, oracle=TEACHER, device="cpu"), "oracle")
    return replace(one, seconds=TEACHERS * one.seconds)


def _epoch_seconds(model: Model, train: Examples, valid: Examples) -> float:
    set_threads(model.settings.threads)
    optimizer, count = new_optimizer(model), _STEPS * model.settings.batch_size

    def whole(work: Callable[[Examples], object], examples: Examples) -> float:
        parts = examples.rows[torch.randperm(len(examples.rows))].split(count)
        some = cycle(parts[:-1] or parts)  # the last is short
        return pace(lambda: work(examples._replace(rows=next(some)))) * len(examples.rows) / len(parts[0])

    training = whole(lambda examples: learn(model, examples, optimizer, 1), train)
    return training + whole(lambda examples: measure(model, [examples]), valid)


class _Questions:
    """Draws recorded questions as RL's agents ask them: all that the rules allow, and mostly common ones."""

    def __init__(self, games: Games, rules: GameSettings, tau: float = 1.0) -> None:
        some = games.questions[:_POOL].long()
        self.pool, counts = pad(some, (0, rules.max_words - some.shape[1])).unique(dim=0, return_counts=True)
        self.weights, self.turns = counts ** (_SHARPENING / max(1.0, tau)), rules.max_questions
        self.mean_length = float((self.pool != PAD).sum(1).float() @ self.weights / self.weights.sum())

    def script(self, targets: Tensor) -> Replay:
        drawn = self.pool[torch.multinomial(self.weights, len(targets) * self.turns, replacement=True)]
        return Replay(drawn.unflatten(0, (len(targets), self.turns)).to(targets.device), targets)


def _temperature(method: MethodSettings) -> float:
    """A hotter method asks rarer and longer questions. Dynamic's commonest words come near `tau_max`."""
    return fmean(temperatures(method) or [1.0])


def _play(
    setup: Setup, players: Players, rules: GameSettings, valid: Games, search: Search
) -> tuple[float, Batch, Rollout]:
    """Return the seconds of a game in evaluation, and the games that were timed."""
    device = players.qgen.output.weight.device
    count = EVALUATION_BATCH if device.type == "cuda" else EVALUATION_BATCH // 2  # half tells a CPU's pace
    batch = Batch.of(valid, setup.vectors(), device).take(slice(count))
    questions, played = _Questions(valid, setup.game), list[Rollout]()
    engine = new_engine(players, rules, search=search)
    if engine.search:  # it follows no script, so it is made to end each question at the mean length
        search = search._replace(min_words=max(1, round(questions.mean_length) - 1), may_stop=False)
        engine = new_engine(players, rules, search=search)
        with torch.no_grad():
            players.qgen.output.bias[MARK] = 30

    def play() -> None:
        sampler = None if engine.search else Scripted(Greedy(), questions.script(batch.targets))
        played[:] = [engine.play(batch, sampler)]

    return pace(play, warm_up=int(device.type == "cuda")) / len(batch.targets), batch, played[0]


def probe_rl(setup: Setup, name: str) -> Cost:
    set_threads(setup.rl.threads)
    method, train, device = setup.methods[name], setup.games("train"), pick_device(setup.device)
    players, settings = new_players(setup, method.guesser), settings_of(method, setup.rl)
    pictures, valid = one_game_a_picture(train, setup.vectors(), device), setup.games("valid")
    learner = Learner(players, method, setup.game, settings, 0, setup.vocabulary())
    step = choose_step(learner, pictures, name)
    sampler, count = learner.sampler, len(pictures.targets)
    questions = _Questions(train, setup.game, _temperature(method) if settings.tempering else 1.0)

    def take_step() -> None:
        batch = pictures.take(torch.randint(count, (min(count, settings.batch_size),), device=device))
        if not isinstance(step, CapturedStep):  # a captured step does the same work whatever is said
            targets = batch.targets.repeat_interleave(learner.plays)
            learner.sampler = Scripted(sampler, questions.script(targets))
        step(batch)

    warm_up = WARM_UP + 1 if device.type == "cuda" else 1  # up to the capture
    training = pace(take_step, warm_up) * math.ceil(count / settings.batch_size)
    rules = rules_of(method, setup.game)
    validation = len(valid) * _play(setup, players, rules, valid, Search(max_words=rules.max_words))[0]
    size, epoch = weights_bytes(players.qgen, players.guesser), training + validation
    copies = 2 * (4 if settings.optimizer == "adam" else 2) + 1  # two checkpoints, and the finished run
    return Cost(
        settings.epochs * epoch + validation, epoch, disk=weights_bytes(*players), checkpoints=copies * size
    )


def probe_evaluate(setup: Setup) -> Cost:
    """Return the cost of scoring all the agents, with the disk of the one that is exported."""
    set_threads(setup.rl.threads)
    device, valid, test = pick_device(setup.device), setup.games("valid"), setup.count("test")
    evaluator = Evaluator(setup.prepared, setup.vocabulary(), setup.vectors(), setup.game, device)
    recorded = to_games(next(read_chunks(split_path(setup.prepared, "valid"))))
    # Test is played greedily, sampled, with the other Oracle and at each noise; the new objects twice.
    games = (
        len(valid)
        + (3 + len(setup.evaluate.further_noise(setup.game))) * test
        + 2 * min(MOST, setup.count("train", "pictures"))
    )
    runs = [
        (each.guesser, rules_of(each, setup.game)) for each in setup.methods.values() for _ in setup.seeds
    ]
    agents = Counter([(None, setup.game)] * len(setup.seeds) + runs)
    seconds = 0.0
    for (guesser_kind, rules), count in agents.items():
        players = new_players(setup, guesser_kind)
        each, batch, played = _play(setup, players, rules, valid, Search.of(setup.evaluate, setup.game))
        _, recount = clock(partial(count_won_after, players, batch, played))
        _, writing = clock(partial(list, evaluator.lines(recorded[: len(batch.targets)], played)))
        seconds += count * (games * each + test * (recount + writing) / len(batch.targets))
        if not rules.decoding.no_repeats:  # test is played once more, with that rule
            rules = replace(rules, decoding=replace(rules.decoding, no_repeats=True))
            seconds += count * test * _play(setup, players, rules, valid, Search.of(setup.evaluate, rules))[0]
    disk = agents.total() * test * _PLAYED_BYTES
    exported = weights_bytes(*players) + setup.vectors().recipe["backbone_bytes"]
    return Cost(seconds, disk=disk + exported, checkpoints=disk)
