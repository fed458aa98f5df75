"""The costs of pretraining, RL and the stages after them, from real steps of untrained models."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import cycle
from statistics import fmean

import torch
from torch import Tensor
from torch.nn.functional import pad

from guesswhat.data.games import Games
from guesswhat.data.new_objects import MOST
from guesswhat.data.table import read_chunks, split_path, to_games
from guesswhat.data.vocabulary import MARK, PAD
from guesswhat.device import pick_device
from guesswhat.doctor.measuring import Cost, clock, pace, weights_bytes
from guesswhat.doctor.script import Script, Scripted
from guesswhat.doctor.setup import Setup
from guesswhat.evaluation import Evaluator, count_won_after
from guesswhat.models.base import Model
from guesswhat.models.kinds import new_guesser, new_qgen
from guesswhat.models.oracle import Oracle
from guesswhat.models.search import Search
from guesswhat.selfplay.batch import Batch, Played
from guesswhat.selfplay.choosers import Greedy
from guesswhat.selfplay.engine import EVALUATION_BATCH, Engine
from guesswhat.selfplay.players import Players
from guesswhat.settings import Beyond, GameSettings, MethodSettings, settings_of
from guesswhat.training.capture import WARM_UP
from guesswhat.training.capture_trial import choose_step
from guesswhat.training.guesser import guesser_task
from guesswhat.training.oracle import oracle_task
from guesswhat.training.plus import new_learner
from guesswhat.training.qgen import qgen_task
from guesswhat.training.rl import one_game_a_picture
from guesswhat.training.supervised import Task, learn, measure, new_optimizer

_STEPS = 4  # of pretraining, in one timed call
_POOL, _SHARPENING = 20_000, 1.3  # a question is drawn by its count in the pool, to this power
_PLAYED_BYTES = 400  # of a played game, gzipped


def new_players(setup: Setup, beyond: Beyond | None = None) -> Players:
    sizes, beyond = setup.sizes(), beyond or Beyond()
    qgen = replace(setup.qgen, no_repeats=setup.qgen.no_repeats or beyond.no_repeats)
    guesser = replace(setup.guesser, stop_at=beyond.stop_at or setup.guesser.stop_at)
    guesser = replace(guesser, model="belief") if beyond.belief else guesser
    players = Players(Oracle(setup.oracle, sizes), new_qgen(qgen, sizes), new_guesser(guesser, sizes))
    return players.to(pick_device(setup.device))


def probe_pretraining(setup: Setup, stage: str) -> Cost:
    oracle, qgen, guesser = new_players(setup, Beyond(belief=stage == "belief"))
    device, train, valid = pick_device(setup.device), setup.games("train"), setup.games("valid")
    second_pass = 0.0
    model: Model
    if stage == "qgen":
        task_of = partial(qgen_task, features=setup.vectors(), device=device)
        model, taught, judged = qgen, task_of(qgen, train), task_of(qgen.unleaked, valid)
        if setup.qgen.second_pass:
            second_pass = setup.qgen.second_pass * _epoch_seconds(qgen, task_of(qgen.unleaked, train), judged)
    elif stage == "oracle":
        model, taught, judged = oracle, oracle_task(oracle, train, device), oracle_task(oracle, valid, device)
    else:
        model, (taught, judged) = guesser, (guesser_task(guesser, games, device) for games in (train, valid))
    epoch, size = _epoch_seconds(model, taught, judged), weights_bytes(model)
    # Two checkpoints are kept, each with the present weights, the best, and Adam's two moments.
    return Cost(model.settings.epochs * epoch + second_pass, epoch, disk=size, checkpoints=2 * 4 * size)


def _epoch_seconds(model: Model, train: Task, valid: Task) -> float:
    optimizer, count = new_optimizer(model), _STEPS * model.settings.batch_size

    def whole(work: Callable[[Task], object], task: Task) -> float:
        parts = task.examples[torch.randperm(len(task.examples))].split(count)
        some = cycle(parts[:-1] or parts)  # the last is short
        return pace(lambda: work(task._replace(examples=next(some)))) * len(task.examples) / len(parts[0])

    training = whole(lambda task: learn(model, task, optimizer, 1), train)
    return training + whole(lambda task: measure(model, [task]), valid)


class _Questions:
    """Draws recorded questions as RL's agents ask them: all that the rules allow, and mostly common ones."""

    def __init__(self, games: Games, rules: GameSettings, tau: float = 1.0) -> None:
        some = games.questions[:_POOL].long()
        self.pool, counts = pad(some, (0, rules.max_words - some.shape[1])).unique(dim=0, return_counts=True)
        self.weights, self.turns = counts ** (_SHARPENING / max(1.0, tau)), rules.max_questions
        self.mean_length = float((self.pool != PAD).sum(1).float() @ self.weights / self.weights.sum())

    def script(self, targets: Tensor) -> Script:
        drawn = self.pool[torch.multinomial(self.weights, len(targets) * self.turns, replacement=True)]
        return Script(drawn.unflatten(0, (len(targets), self.turns)).to(targets.device), targets)


def _temperature(method: MethodSettings) -> float:
    """A hotter method asks rarer and longer questions. Dynamic's commonest words come near `tau_max`."""
    if method.schedule == "parallel":
        return fmean(method.taus)
    return method.tau if method.schedule == "single" else method.tau_max


def _play(setup: Setup, players: Players, valid: Games, search: Search) -> tuple[float, Batch, Played]:
    """Return the seconds of a game in evaluation, and the games that were timed."""
    device = players.qgen.output.weight.device
    count = EVALUATION_BATCH if device.type == "cuda" else EVALUATION_BATCH // 2  # half tells a CPU's pace
    batch = Batch.of(valid, setup.vectors(), device).take(slice(count))
    questions, played = _Questions(valid, setup.game), list[Played]()
    engine = Engine(players, setup.game, search=search)
    if engine.searcher:  # it follows no script, so it is made to end each question at the mean length
        search = search._replace(min_words=max(1, round(questions.mean_length) - 1), may_stop=False)
        engine = Engine(players, setup.game, search=search)
        with torch.no_grad():
            players.qgen.output.bias[MARK] = 30

    def play() -> None:
        chooser = None if engine.searcher else Scripted(Greedy(), questions.script(batch.targets))
        played[:] = [engine.play(batch, chooser)]

    return pace(play, warm_up=int(device.type == "cuda")) / len(batch.targets), batch, played[0]


def probe_rl(setup: Setup, name: str) -> Cost:
    torch.set_num_threads(setup.rl.threads or torch.get_num_threads())
    method, train, device = setup.methods[name], setup.games("train"), pick_device(setup.device)
    players, settings = new_players(setup, method.beyond), settings_of(method, setup.rl)
    pictures, valid = one_game_a_picture(train, setup.vectors(), device), setup.games("valid")
    learner = new_learner(players, method, setup.game, settings, seed=0)
    step = choose_step(learner, method, pictures, name)
    chooser, count = learner.chooser, len(pictures.targets)
    questions = _Questions(train, setup.game, _temperature(method) if settings.tempering else 1.0)

    def take_step() -> None:
        batch = pictures.take(torch.randint(count, (min(count, settings.batch_size),), device=device))
        if not learner.engine.fixed:  # in fixed shapes the work is the same whatever is said
            targets = batch.targets.repeat_interleave(learner.schedule.plays)
            learner.chooser = Scripted(chooser, questions.script(targets))
        step(batch)

    warm_up = WARM_UP + 1 if device.type == "cuda" else 1  # up to the capture
    training = pace(take_step, warm_up) * math.ceil(count / settings.batch_size)
    validation = len(valid) * _play(setup, players, valid, Search(max_words=setup.game.max_words))[0]
    size, epoch = weights_bytes(players.qgen, players.guesser), training + validation
    copies = 2 * (4 if settings.optimizer == "adam" else 2) + 1  # two checkpoints, and the finished run
    return Cost(settings.epochs * epoch + validation, epoch, disk=size, checkpoints=copies * size)


def probe_evaluate(setup: Setup) -> Cost:
    device, valid, test = pick_device(setup.device), setup.games("valid"), setup.count("test")
    evaluator = Evaluator(setup.prepared, setup.vocabulary(), setup.vectors(), setup.game, device)
    recorded = to_games(next(read_chunks(split_path(setup.prepared, "valid"))))
    # Test is played greedily, sampled and with the other Oracle; the new objects greedily and sampled.
    games = len(valid) + 3 * test + 2 * min(MOST, setup.count("train", "pictures"))
    agents = Counter([None, *(method.beyond for method in setup.methods.values() for _ in setup.seeds)])
    seconds = 0.0
    for beyond, count in agents.items():
        players = new_players(setup, beyond)
        each, batch, played = _play(setup, players, valid, Search.of(setup.evaluate, setup.game))
        _, recount = clock(partial(count_won_after, players, batch, played))
        _, writing = clock(partial(list, evaluator.lines(recorded[: len(batch.targets)], played)))
        seconds += count * (games * each + test * (recount + writing) / len(batch.targets))
    disk = agents.total() * test * _PLAYED_BYTES
    return Cost(seconds, disk=disk, checkpoints=disk)


def probe_agent(setup: Setup) -> Cost:
    players = new_players(setup, setup.methods[setup.method].beyond)
    each, _, _ = _play(setup, players, setup.games("valid"), Search.of(setup.evaluate, setup.game))
    return Cost(
        each * setup.count("test"), disk=weights_bytes(*players) + setup.vectors().recipe["backbone_bytes"]
    )
