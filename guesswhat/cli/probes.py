"""The probes of `guesswhat doctor`. A *probe* times a few steps of one job, and scales up to the whole job.

The models are untrained, so nothing is downloaded. doctor.py runs each probe in a process of its own, and
adds the peak memory of that process to the probe's `Cost`.
"""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Literal

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import pad

from guesswhat.cli.probe_inputs import ProbeInputs
from guesswhat.config.settings import DETECTIONS, FeatureSettings, GameSettings, rl_settings_of, rules_of
from guesswhat.data.images.detector import DETR_VECTOR
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import MARK, PAD
from guesswhat.device import pick_device, set_threads
from guesswhat.game.batch import Batch
from guesswhat.game.engine import EVALUATION_BATCH
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.players import Players
from guesswhat.game.replay import Replay, Scripted
from guesswhat.game.search import Greedy
from guesswhat.models.base import Model
from guesswhat.models.beam_search import Search
from guesswhat.models.guesser import new_guesser
from guesswhat.models.oracle import new_oracle
from guesswhat.models.qgen_kinds import new_qgen
from guesswhat.training.cuda_graph import WARM_UP_STEPS, CapturedStep, choose_step
from guesswhat.training.planner import TEACHER, TEACHERS
from guesswhat.training.policy_gradient import Learner
from guesswhat.training.pretrain_guesser import guesser_examples
from guesswhat.training.pretrain_oracle import oracle_examples
from guesswhat.training.pretrain_qgen import qgen_examples
from guesswhat.training.supervised import Examples, measure, new_optimizer, train_epoch
from guesswhat.training.trainer import one_game_per_picture

SECONDS = 1.5  # spent on timing one thing

_PRETRAINING_BATCHES = 4  # in one timed call
_CPU_PICTURES = 4  # in one timed call of the image network
_DETECTOR_PICTURE = (1, 3, 320, 427)  # the shape in which the detector sees a photo of COCO
_DETECTIONS_BYTES = 2500  # of one photo
_PLAYED_GAME_BYTES = 400  # gzipped
# How often the scoring plays the test games, or as many: greedily, sampled, with the other Oracle, and
# twice with new objects as the targets.
_TEST_PLAYS = 5


@dataclass(frozen=True)
class Cost:
    """What one job needs, from start to end. Sizes are in bytes."""

    seconds: float
    epoch_seconds: float | None = None
    memory: int = 0
    gpu_memory: int = 0
    disk: int = 0  # for one copy of its outputs
    checkpoints: int = 0  # on disk only while it runs


def seconds_per_call(work: Callable[[], object], warm_up: int = 1) -> float:
    """Return the mean time of a call, over as many as fit in SECONDS. The `warm_up` calls do not count."""
    for _ in range(warm_up):
        work()
    _wait_for_gpu()
    began = time.perf_counter()
    calls = 0
    while calls == 0 or time.perf_counter() < began + SECONDS:
        work()
        calls += 1
    _wait_for_gpu()
    return (time.perf_counter() - began) / calls


@torch.no_grad()
def image_network_sizes(settings: FeatureSettings) -> tuple[int, int]:
    """Return the length of a picture's image features, and the bytes of the network that computes them."""
    if not settings.has_network:
        return (DETR_VECTOR if settings.backbone == DETECTIONS else 0), 0
    network, pixels = _network_and_pixels(settings, 1, torch.device("cpu"))
    return network(pixels).shape[1], _weights_bytes(network)


@torch.no_grad()
def probe_features(inputs: ProbeInputs) -> Cost:
    """Estimate the job that computes each picture's image features. Reading the files is not timed."""
    settings = inputs.params.features
    device = pick_device(inputs.params.device)
    picture_seconds = 0.0
    if settings.backbone == DETECTIONS:
        picture_seconds = _detector_seconds(device)
    elif settings.has_network:
        is_gpu = device.type == "cuda"
        count = settings.batch_size if is_gpu else _CPU_PICTURES
        network, pixels = _network_and_pixels(settings, count, device)
        with torch.autocast(device.type, torch.float16, enabled=is_gpu and settings.half):
            picture_seconds = seconds_per_call(lambda: network(pixels).cpu()) / count
    disk = inputs.pictures * inputs.feature_size * torch.float32.itemsize
    return Cost(inputs.pictures * picture_seconds, disk=disk, checkpoints=disk)


def probe_objects(inputs: ProbeInputs, features: Cost) -> Cost:
    """Estimate the same for each object's crop, from the cost of `features`. A crop counts as a picture."""
    objects_per_picture = float(inputs.games("valid").objects.present.sum(1).float().mean())
    disk = round(objects_per_picture * features.disk)
    return Cost(objects_per_picture * features.seconds, disk=disk, checkpoints=disk)


def probe_detect(inputs: ProbeInputs) -> Cost:
    """Estimate the job that finds the objects in the validation and test pictures."""
    pictures = inputs.splits["valid"].pictures + inputs.splits["test"].pictures
    seconds = pictures * _detector_seconds(pick_device(inputs.params.device))
    return Cost(seconds, disk=pictures * _DETECTIONS_BYTES)


def probe_pretraining(inputs: ProbeInputs, kind: str) -> Cost:
    """Estimate the pretraining of one `oracle`, `guesser`, `belief` or `qgen`."""
    oracle, qgen, guesser = _new_players(inputs, "belief" if kind == "belief" else None)
    device = pick_device(inputs.params.device)
    train = inputs.games("train")
    valid = inputs.games("valid")
    second_pass_seconds = 0.0
    model: Model
    if kind == "oracle":
        model = oracle
        training = oracle_examples(oracle, train, device)
        validation = oracle_examples(oracle, valid, device)
    elif kind == "qgen":
        model = qgen
        features = inputs.features(train, valid)
        training = qgen_examples(qgen, train, features, device)
        validation = qgen_examples(qgen.without_leak, valid, features, device)
        if inputs.params.qgen.second_pass:
            second_pass = qgen_examples(qgen.without_leak, train, features, device)
            second_pass_seconds = inputs.params.qgen.second_pass * _epoch_seconds(
                qgen, second_pass, validation
            )
    else:
        model = guesser
        training = guesser_examples(guesser, train, device)
        validation = guesser_examples(guesser, valid, device)

    epoch_seconds = _epoch_seconds(model, training, validation)
    size = _weights_bytes(model)
    return Cost(
        seconds=model.settings.epochs * epoch_seconds + second_pass_seconds,
        epoch_seconds=epoch_seconds,
        disk=size,
        checkpoints=2 * 4 * size,  # two, each with the present weights, the best, and Adam's two moments
    )


def probe_planner(inputs: ProbeInputs) -> Cost:
    """Estimate the training of one planner, whose time goes mostly into the small Oracles that teach it."""
    params = replace(inputs.params, oracle=TEACHER, device="cpu")
    teacher = probe_pretraining(replace(inputs, params=params), "oracle")
    return replace(teacher, seconds=TEACHERS * teacher.seconds)


def probe_rl(inputs: ProbeInputs, method_name: str) -> Cost:
    """Estimate one RL run of this method."""
    params = inputs.params
    method = params.methods[method_name]
    settings = rl_settings_of(method, params.rl)
    device = pick_device(params.device)
    set_threads(settings.threads)
    players = _new_players(inputs, method.guesser)
    games = inputs.games("train")
    train = one_game_per_picture(games, inputs.features(games), device)
    pictures = len(train.targets)

    learner = Learner(players, method, params.game, settings, seed=0, vocabulary=inputs.vocabulary)
    step = choose_step(learner, train, method_name)
    sampler = learner.sampler

    def take_step() -> None:
        batch = train.take(torch.randint(pictures, (min(pictures, settings.batch_size),), device=device))
        if not isinstance(step, CapturedStep):  # a captured step does the same work whatever is said
            script = _script(games, params.game, batch.targets.repeat_interleave(learner.plays))
            learner.sampler = Scripted(sampler, script)
        step(batch)

    warm_up = WARM_UP_STEPS + 1 if device.type == "cuda" else 1  # on a GPU, up to and with the capture
    training_seconds = seconds_per_call(take_step, warm_up) * math.ceil(pictures / settings.batch_size)
    rules = rules_of(method, params.game)
    game_seconds = _game_seconds(inputs, players, rules, Search(max_words=rules.max_words))
    validation_seconds = inputs.splits["valid"].games * game_seconds
    epoch_seconds = training_seconds + validation_seconds

    # A checkpoint has the present weights and the best, and under Adam also its two moments.
    copies_per_checkpoint = 4 if settings.optimizer == "adam" else 2
    copies = 2 * copies_per_checkpoint + 1  # two checkpoints, and the finished run
    return Cost(
        seconds=validation_seconds + settings.epochs * epoch_seconds,
        epoch_seconds=epoch_seconds,
        disk=sum(_weights_bytes(player) for player in players),
        checkpoints=copies * (_weights_bytes(players.qgen) + _weights_bytes(players.guesser)),
    )


def probe_scoring(inputs: ProbeInputs, image_network_bytes: int) -> Cost:
    """Estimate the scoring of all the agents together. The disk includes the one agent that is exported."""
    params = inputs.params
    set_threads(params.rl.threads)
    test_games = inputs.splits["test"].games
    noise_levels = len(params.evaluate.further_noise(params.game))
    games = inputs.splits["valid"].games + (_TEST_PLAYS + noise_levels) * test_games

    # Agents with the same kind of Guesser and the same rules take the same time, so each such pair is
    # timed once. The first is the supervised agent's.
    agents: Counter[tuple[Literal["belief"] | None, GameSettings]] = Counter()
    agents[None, params.game] += len(params.seeds)
    for method in params.methods.values():
        agents[method.guesser, rules_of(method, params.game)] += len(params.seeds)

    seconds = 0.0
    for (guesser_kind, rules), count in agents.items():
        players = _new_players(inputs, guesser_kind)
        search = Search.of(params.evaluate, params.game)
        seconds += count * games * _game_seconds(inputs, players, rules, search)
        if not rules.decoding.no_repeats:  # the test games are played once more, with no-repeat decoding
            no_repeats = replace(rules, decoding=replace(rules.decoding, no_repeats=True))
            seconds += count * test_games * _game_seconds(inputs, players, no_repeats, search)

    played_games_bytes = agents.total() * test_games * _PLAYED_GAME_BYTES
    exported_bytes = image_network_bytes + sum(_weights_bytes(player) for player in players)
    return Cost(seconds, disk=played_games_bytes + exported_bytes, checkpoints=played_games_bytes)


def _new_players(inputs: ProbeInputs, guesser_kind: Literal["belief"] | None) -> Players:
    """Return the three untrained models, on the device."""
    params = inputs.params
    players = Players(
        oracle=new_oracle(params.oracle, inputs.model_sizes),
        qgen=new_qgen(params.qgen, inputs.model_sizes),
        guesser=new_guesser(params.guesser.of_kind(guesser_kind), inputs.model_sizes),
    )
    return players.to(pick_device(params.device))


def _epoch_seconds(model: Model, train: Examples, valid: Examples) -> float:
    """Return the time of one epoch of pretraining, with its validation."""
    set_threads(model.settings.threads)
    optimizer = new_optimizer(model)

    def pass_seconds(examples: Examples, work: Callable[[Examples], object]) -> float:
        """Time `work` on a few batches at a time, and scale up to all the examples."""
        shuffled = examples.rows[torch.randperm(len(examples.rows))]
        parts = shuffled.split(_PRETRAINING_BATCHES * model.settings.batch_size)
        full_parts = cycle(parts[:-1] or parts)  # the last part is short, so it serves only if it is alone
        part_seconds = seconds_per_call(lambda: work(examples._replace(rows=next(full_parts))))
        return part_seconds * len(shuffled) / len(parts[0])

    training = pass_seconds(train, lambda examples: train_epoch(model, examples, optimizer, epoch=1))
    validation = pass_seconds(valid, lambda examples: measure(model, [examples]))
    return training + validation


def _script(games: Games, rules: GameSettings, targets: Tensor) -> Replay:
    """Return a dialogue of full length for each target, made of questions drawn at random from `games`.

    An untrained QGen would run on to the longest question. Following a script gives it a trained one's pace.
    """
    rows = torch.randint(len(games.questions), (len(targets), rules.max_questions))
    questions = games.questions[rows].long()  # [dialogues, turns, words]
    questions = pad(questions, (0, rules.max_words - questions.shape[2]))  # a negative amount cuts
    return Replay(questions.to(targets.device), guesses=targets)


def _game_seconds(inputs: ProbeInputs, players: Players, rules: GameSettings, search: Search) -> float:
    """Return the time that one game takes in validation or scoring."""
    device = players.qgen.output.weight.device
    is_gpu = device.type == "cuda"
    games = inputs.games("valid")
    count = EVALUATION_BATCH if is_gpu else EVALUATION_BATCH // 2  # half a batch tells a CPU's pace
    batch = Batch.of(games, inputs.features(games), device).take(slice(count))

    engine = new_engine(players, rules, search=search)
    if engine.search:
        # A beam search follows no script. So it is made to end every question at the mean length: it may
        # not end one earlier, and the question mark becomes by far the likeliest token.
        mean_length = float((games.questions != PAD).sum(1).float().mean())
        min_words = max(1, min(round(mean_length), rules.max_words) - 1)
        engine = new_engine(players, rules, search=search._replace(min_words=min_words, may_stop=False))
        with torch.no_grad():
            players.qgen.output.bias[MARK] = 30

    def play() -> None:
        sampler = None if engine.search else Scripted(Greedy(), _script(games, rules, batch.targets))
        engine.play(batch, sampler)

    return seconds_per_call(play, warm_up=1 if is_gpu else 0) / len(batch.targets)


def _network_and_pixels(
    settings: FeatureSettings, count: int, device: torch.device
) -> tuple[nn.Module, Tensor]:
    """Return the untrained image network, and a batch of `count` random pictures in the shape it takes."""
    from guesswhat.data.images.backbones import untrained_backbone  # torchvision takes seconds to import

    backbone = untrained_backbone(settings)
    channels, height, width = backbone.resize(Image.new("RGB", (640, 480))).shape
    pixels = torch.randn(count, channels, height, width, device=device)
    # The stage `features` uses this layout in memory too, because it is faster.
    network = backbone.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network, pixels.contiguous(memory_format=torch.channels_last)


@torch.no_grad()
def _detector_seconds(device: torch.device) -> float:
    """Return the time of an untrained DETR on one photo. It stands in for whichever detector is named."""
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    config = DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"]))
    network = DetrForObjectDetection(config).eval().to(device)
    pixels = torch.rand(_DETECTOR_PICTURE, device=device)
    return seconds_per_call(lambda: network(pixels).logits.cpu())


def _weights_bytes(model: nn.Module) -> int:
    return sum(weights.nbytes for weights in model.parameters())


def _wait_for_gpu() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
