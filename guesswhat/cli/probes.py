"""The probes of `guesswhat doctor`. A *probe* times a few steps of one job, and scales up to the whole job.

A job is one piece of work, such as pretraining one model or one RL run. The three *players* are QGen, which
asks, the Oracle, which answers, and the Guesser, which picks an object.

The probes use untrained models, so nothing is downloaded. doctor.py runs each probe in a process of its own,
and adds the peak memory of that process to the probe's `Cost`.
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
from guesswhat.game.replay import Replay, TimingSampler
from guesswhat.game.search import Greedy
from guesswhat.models.base import Model
from guesswhat.models.beam_search import Search
from guesswhat.models.guesser import new_guesser
from guesswhat.models.oracle import new_oracle
from guesswhat.models.qgen_kinds import new_qgen
from guesswhat.training.cuda_graph import WARM_UP_STEPS, CapturedStep, choose_step
from guesswhat.training.learners import new_learner
from guesswhat.training.planner import TEACHER, TEACHERS
from guesswhat.training.pretrain_guesser import guesser_examples
from guesswhat.training.pretrain_oracle import oracle_examples
from guesswhat.training.pretrain_qgen import qgen_examples
from guesswhat.training.supervised import Examples, measure, new_optimizer, train_epoch
from guesswhat.training.trainer import one_game_per_picture

# Each timing repeats its work for this long, or this many times if that is done sooner.
SECONDS = 1.5
MOST_CALLS = 20

_PRETRAINING_BATCHES = 4  # the batches in one timed call of a pretraining
_CPU_PICTURES = 4  # the pictures in one timed call of the image network on a CPU
_DETECTOR_INPUT_SHAPE = (1, 3, 320, 427)  # a typical photo of COCO, resized for the object detector
_DETECTIONS_BYTES = 2500  # the size on disk of the objects that are detected in one photo
_PLAYED_GAME_BYTES = 400  # the size on disk of one game that the models have played, gzipped
# Scoring makes about this many passes over the test games: one greedy, one sampled, one with a second Oracle,
# and two with new objects as the targets.
_TEST_PASSES = 5


@dataclass(frozen=True)
class Cost:
    """What one job needs, from start to end. Sizes are in bytes."""

    seconds: float
    epoch_seconds: float | None = None
    memory: int = 0
    gpu_memory: int = 0
    disk: int = 0  # for one copy of its outputs
    checkpoints: int = 0  # the size of its checkpoints, which are on disk only while it runs


def seconds_per_call(work: Callable[[], object], warm_up: int = 1) -> float:
    """Return the mean time of a call, over several calls. The first `warm_up` calls do not count."""
    for _ in range(warm_up):
        work()
    _wait_for_gpu()
    began = time.perf_counter()
    calls = 0
    while calls == 0 or (calls < MOST_CALLS and time.perf_counter() < began + SECONDS):
        work()
        calls += 1
    _wait_for_gpu()
    return (time.perf_counter() - began) / calls


@torch.no_grad()
def image_network_sizes(settings: FeatureSettings) -> tuple[int, int]:
    """Return the length of a picture's image features, and the bytes of the network that computes them."""
    if not settings.has_network:
        # QGen either gets a vector that sums up the objects which the detector DETR finds, or no features.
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
    """Estimate the job that computes the features of each object's crop.

    `features` is the cost for the whole pictures. A crop is taken to cost as much as a picture.
    """
    object_counts = inputs.games("valid").objects.present.sum(1)  # [games]
    objects_per_picture = float(object_counts.float().mean())
    disk = round(objects_per_picture * features.disk)
    return Cost(objects_per_picture * features.seconds, disk=disk, checkpoints=disk)


def probe_detect(inputs: ProbeInputs, splits: tuple[str, ...] = ("valid", "test")) -> Cost:
    """Estimate the job that finds the objects in the pictures of these splits."""
    pictures = sum(inputs.splits[split].pictures for split in splits)
    seconds = pictures * _detector_seconds(pick_device(inputs.params.device))
    return Cost(seconds, disk=pictures * _DETECTIONS_BYTES)


def probe_pretraining(inputs: ProbeInputs, kind: str) -> Cost:
    """Estimate the pretraining of one `oracle`, `qgen`, `guesser` or `belief` (a second kind of Guesser)."""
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
        # Under teacher forcing, each direction of a bidirectional QGen can see the true words through the
        # other. As in training/pretrain_qgen.py, the main epochs train with this *leak*, whereas validation
        # and the optional further epochs (`second_pass` of them) run without it.
        training = qgen_examples(qgen, train, features, device)
        validation = qgen_examples(qgen.without_leak, valid, features, device)
        if inputs.params.qgen.second_pass:
            second_pass = qgen_examples(qgen.without_leak, train, features, device)
            second_pass_epoch_seconds = _epoch_seconds(qgen, second_pass, validation)
            second_pass_seconds = inputs.params.qgen.second_pass * second_pass_epoch_seconds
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
        # Two checkpoints are kept. Each has the present weights, the best weights, and Adam's two moments.
        checkpoints=2 * 4 * size,
    )


def probe_planner(inputs: ProbeInputs) -> Cost:
    """Estimate the training of one planner, a questioner that needs no RL (see training/planner.py).

    Most of the time goes into training its teachers: `TEACHERS` small Oracles with the settings `TEACHER`.
    """
    params = replace(inputs.params, oracle=TEACHER, device="cpu")
    teacher = probe_pretraining(replace(inputs, params=params), "oracle")
    return replace(teacher, seconds=TEACHERS * teacher.seconds)


def fine_tuning_cost(inputs: ProbeInputs, method_name: str, pretraining: Cost) -> Cost:
    """Estimate the fine-tuning of a method's `start_from`, from the cost of QGen's `pretraining`.

    Unless `fine_tune.games` says otherwise, there are taken to be as many dialogues as training games.
    """
    assert pretraining.epoch_seconds is not None
    settings = inputs.params.methods[method_name].fine_tuning
    training_games = inputs.splits["train"].games
    games = min(settings.games or training_games, training_games) * (1 + settings.recorded)
    epoch_seconds = pretraining.epoch_seconds * games / training_games
    return replace(pretraining, seconds=settings.epochs * epoch_seconds, epoch_seconds=epoch_seconds)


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

    learner = new_learner(players, method, params.game, settings, seed=0, vocabulary=inputs.vocabulary)
    step = choose_step(learner, train, method_name)
    sampler = learner.sampler

    def take_step() -> None:
        rows = torch.randint(pictures, (min(pictures, settings.batch_size),), device=device)
        batch = train.take(rows)
        # The time of an ordinary step depends on the questions' lengths, so QGen is made to follow a script
        # of realistic questions. A step that is captured as a CUDA graph always does the same work.
        if not isinstance(step, CapturedStep):
            # Each game of the batch is played `learner.plays` times, and each play needs a dialogue.
            script = _script(games, params.game, batch.targets.repeat_interleave(learner.plays))
            learner.sampler = TimingSampler(sampler, script)
        step(batch)

    # On a GPU, time neither the steps before the CUDA graph is captured nor the step that captures it.
    warm_up = WARM_UP_STEPS + 1 if device.type == "cuda" else 1
    steps_per_epoch = math.ceil(pictures / settings.batch_size)
    training_seconds = seconds_per_call(take_step, warm_up) * steps_per_epoch
    rules = rules_of(method, params.game)
    game_seconds = _game_seconds(inputs, players, rules, Search(max_words=rules.max_words))
    validation_seconds = inputs.splits["valid"].games * game_seconds
    validations = math.ceil(settings.epochs / (settings.validate_every or 1))
    epoch_seconds = training_seconds + validation_seconds * validations / settings.epochs

    # A checkpoint has the present weights and the best weights, and with Adam also the two moments.
    copies_per_checkpoint = 4 if settings.optimizer == "adam" else 2
    copies = 2 * copies_per_checkpoint + 1  # two checkpoints, and the finished run
    return Cost(
        seconds=validation_seconds + settings.epochs * epoch_seconds,  # it also validates before training
        epoch_seconds=epoch_seconds,
        disk=sum(_weights_bytes(player) for player in players),
        checkpoints=copies * (_weights_bytes(players.qgen) + _weights_bytes(players.guesser)),
    )


def probe_scoring(inputs: ProbeInputs, image_network_bytes: int) -> Cost:
    """Estimate the scoring of all agents together. The disk includes the best agent's copy in data/agent."""
    params = inputs.params
    set_threads(params.rl.threads)
    test_games = inputs.splits["test"].games
    # Each further level of noise in the Oracle's answers takes one more pass over the test games.
    noise_levels = len(params.evaluate.further_noise(params.game))
    games = inputs.splits["valid"].games + (_TEST_PASSES + noise_levels) * test_games

    # Agents with the same kind of Guesser and the same rules take the same time. So count the agents for each
    # such pair, and time the pair once. The agents without RL have the ordinary Guesser, whose kind is None.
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
    # The players that were timed last stand in for the best agent's.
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
        # The last part may be shorter than the others, so leave it out unless it is the only part.
        full_parts = cycle(parts[:-1] or parts)
        part_seconds = seconds_per_call(lambda: work(examples._replace(rows=next(full_parts))))
        return part_seconds * len(shuffled) / len(parts[0])

    training = pass_seconds(train, lambda examples: train_epoch(model, examples, optimizer, epoch=1))
    validation = pass_seconds(valid, lambda examples: measure(model, [examples]))
    return training + validation


def _script(games: Games, rules: GameSettings, targets: Tensor) -> Replay:
    """Return a dialogue of full length for each target, made of questions drawn at random from `games`.

    An untrained QGen seldom ends a question before the limit on its length, and so is slower than a trained
    QGen. Made to follow these dialogues, it takes as long as a trained QGen would.
    """
    rows = torch.randint(len(games.questions), (len(targets), rules.max_questions))
    questions = games.questions[rows].long()  # [dialogues, turns, words]
    # Bring the questions to `max_words` tokens. Padding by a negative amount truncates.
    questions = pad(questions, (0, rules.max_words - questions.shape[2]))
    return Replay(questions.to(targets.device), guesses=targets)


def _game_seconds(inputs: ProbeInputs, players: Players, rules: GameSettings, search: Search) -> float:
    """Return the time that one game takes in validation or scoring."""
    device = players.qgen.output.weight.device
    is_gpu = device.type == "cuda"
    games = inputs.games("valid")
    count = EVALUATION_BATCH if is_gpu else EVALUATION_BATCH // 2  # on a CPU, half a batch is enough
    batch = Batch.of(games, inputs.features(games), device).take(slice(count))

    engine = new_engine(players, rules, search=search)  # the object that plays batches of games
    if engine.search:
        # A beam search cannot follow a script, so its questions get a realistic length in another way.
        # `min_words` forbids the question mark before the mean length of the dataset's questions, and a large
        # bias makes it the likeliest token from then on. `may_stop=False` keeps the dialogues at full length.
        question_lengths = (games.questions != PAD).sum(1)  # with the question mark, unlike `min_words`
        mean_length = float(question_lengths.float().mean())
        min_words = max(1, min(round(mean_length), rules.max_words) - 1)
        engine = new_engine(players, rules, search=search._replace(min_words=min_words, may_stop=False))
        with torch.no_grad():
            players.qgen.output.bias[MARK] = 30

    def play() -> None:
        sampler = None if engine.search else TimingSampler(Greedy(), _script(games, rules, batch.targets))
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
    # Use the memory format channels_last, as the stage `features` does, because it is faster.
    network = backbone.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network, pixels.contiguous(memory_format=torch.channels_last)


@torch.no_grad()
def _detector_seconds(device: torch.device) -> float:
    """Return the time of an untrained DETR on one photo. It stands in for whichever detector is named."""
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    config = DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"]))
    network = DetrForObjectDetection(config).eval().to(device)
    pixels = torch.rand(_DETECTOR_INPUT_SHAPE, device=device)
    return seconds_per_call(lambda: network(pixels).logits.cpu())


def _weights_bytes(model: nn.Module) -> int:
    return sum(weights.nbytes for weights in model.parameters())


def _wait_for_gpu() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
