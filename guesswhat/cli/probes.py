"""What the probes work with, what a stage costs, and how a piece of it is timed.

The costs of the stages before training, on invented games and photos if the real ones are not here yet.

The costs of pretraining, RL and the stages after them, from real steps of untrained models.
"""

import gzip
import json
import math
import random
import resource
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, cycle
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, Self, TypeVar

import numpy as np
import psutil
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import pad

from guesswhat.config import paths
from guesswhat.config.params import Params
from guesswhat.config.settings import (
    DETECTIONS,
    GameSettings,
    MethodSettings,
    rules_of,
    settings_of,
    temperatures,
)
from guesswhat.data.features import Features
from guesswhat.data.images.detector import DETR_VECTOR
from guesswhat.data.images.extraction import encode
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.published import GAMES, WORDS
from guesswhat.data.records import SPLITS, Picture, split_sizes
from guesswhat.data.sources.acquire import acquire
from guesswhat.data.sources.prepare import prepare
from guesswhat.data.sources.source import NAMES, Source
from guesswhat.data.table import (
    SUMMARY,
    VOCABULARY,
    read_boxes,
    read_chunks,
    read_pictures,
    split_path,
    to_games,
)
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import MARK, PAD, Vocabulary
from guesswhat.device import pick_device, set_threads
from guesswhat.evaluation.new_objects import MOST
from guesswhat.evaluation.scoring import Evaluator, count_won_after
from guesswhat.game.batch import Batch
from guesswhat.game.engine import EVALUATION_BATCH
from guesswhat.game.fast.choice import new_engine
from guesswhat.game.players import Players
from guesswhat.game.replay import Replay, Scripted
from guesswhat.game.rollout import Rollout
from guesswhat.game.search import Greedy
from guesswhat.jobs.processes import process_context
from guesswhat.models.base import Model, Sizes
from guesswhat.models.beam_search import Search
from guesswhat.models.guesser import new_guesser
from guesswhat.models.oracle import new_oracle
from guesswhat.models.qgen_kinds import new_qgen
from guesswhat.storage.formats import read_json
from guesswhat.training.cuda_graph import WARM_UP, CapturedStep, choose_step
from guesswhat.training.planner import TEACHER, TEACHERS
from guesswhat.training.policy_gradient import Learner
from guesswhat.training.pretrain_guesser import guesser_examples
from guesswhat.training.pretrain_oracle import oracle_examples
from guesswhat.training.pretrain_qgen import qgen_examples
from guesswhat.training.supervised import Examples, learn, measure, new_optimizer
from guesswhat.training.trainer import one_game_a_picture


@dataclass(frozen=True, kw_only=True)
class Setup(Params):
    """The project's settings, and its games prepared in a scratch folder."""

    scratch: Path

    @classmethod
    def of(cls, params: Params, scratch: Path) -> Self:
        return cls(**vars(params), scratch=scratch)

    @property
    def raw(self) -> Path:
        return self.scratch / paths.ACQUIRED.name

    @property
    def prepared(self) -> Path:
        return self.scratch / paths.GAMES.name

    @property
    def vectors_path(self) -> Path:
        return self.scratch / paths.FEATURES.name

    def count(self, split: str, what: str = "games") -> int:
        return int(read_json(self.prepared / SUMMARY, "summary")["splits"][split][what])

    def vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self.prepared / VOCABULARY)

    def games(self, split: str) -> Games:
        return Games.load(self.prepared, split, self.vocabulary())

    def vectors(self) -> Features:
        return Features.load(self.vectors_path)

    def sizes(self) -> Sizes:
        return Sizes.of(self.vocabulary(), self.vectors().size)


T = TypeVar("T")

SECONDS = 1.5  # spent on timing one thing


@dataclass(frozen=True)
class Cost:
    """A stage's needs for the whole run. Sizes are in bytes."""

    seconds: float
    epoch_seconds: float | None = None
    memory: int = 0
    gpu_memory: int = 0
    disk: int = 0  # of its outputs, each counted once
    checkpoints: int = 0  # on disk while it runs


def clock(work: Callable[[], T]) -> tuple[T, float]:
    began, result = time.perf_counter(), work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return result, time.perf_counter() - began


def pace(work: Callable[[], object], warm_up: int = 1) -> float:
    """Return the mean seconds of a call, over as many as fit in SECONDS."""
    clock(lambda: [work() for _ in range(warm_up)])

    def repeat() -> int:
        calls, end = 0, time.perf_counter() + SECONDS
        while not calls or time.perf_counter() < end:
            work()
            calls += 1
        return calls

    calls, seconds = clock(repeat)
    return seconds / calls


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def weights_bytes(*models: nn.Module) -> int:
    return sum(weights.nbytes for model in models for weights in model.parameters())


def apart(work: Callable[..., T], *arguments: Any) -> T:
    """Call `work` in a new process, as a stage is run. A crash there is no crash here."""
    with ProcessPoolExecutor(1, process_context(["guesswhat.cli.doctor"])) as pool:
        return pool.submit(work, *arguments).result()


def probe_apart(probe: Callable[..., Cost], *arguments: Any) -> Cost:
    """Return the probe's cost, with the most memory that a stage's process would hold for that work."""
    cost = apart(_with_peaks, probe, *arguments)
    # A forked process starts with few of its libraries' pages mapped, so the imports are counted here.
    return replace(cost, memory=cost.memory + psutil.Process().memory_info().rss)


def _with_peaks(probe: Callable[..., Cost], *arguments: Any) -> Cost:
    start, cost = psutil.Process().memory_info().rss, probe(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    on_gpu = torch.cuda.max_memory_reserved() if torch.cuda.is_initialized() else 0
    return replace(cost, memory=cost.memory + peak - start, gpu_memory=on_gpu)


_PHOTO_BYTES = 164_000  # COCO 2014's two zips hold 123,287 photos in 20.2 GB
_DETECTIONS_BYTES = 2500  # of a photo


def has_games(setup: Setup) -> bool:
    """Whether the project's own games can be had without a download."""
    if setup.data.source != "guesswhat" or setup.data.path:
        return True
    return all((Path(setup.download.folder) / NAMES[split][0]).exists() for split in SPLITS)


def probe_download(setup: Setup) -> Cost:
    """Generate or check the games, as the stage does. The time on the network is not known."""
    data = setup.data
    setup.raw.mkdir()
    if not has_games(setup):
        (invented := setup.scratch / "invented").mkdir()
        write_games(invented, min(GAMES, data.max_games or GAMES))
        data = replace(data, path=str(invented))
    elif data.source == "guesswhat":
        data = replace(data, path=data.path or setup.download.folder)
    source, seconds = clock(lambda: acquire(data, setup.download, setup.raw, with_pictures=False))
    source.save(setup.raw)
    return Cost(seconds, disk=size_of(setup.raw))


def bytes_to_fetch(setup: Setup) -> int:
    """Return what the `download` stage has yet to put into `download.folder`."""
    if setup.data.source != "guesswhat" or setup.data.path:
        return 0
    folder, needed = Path(setup.download.folder), 0
    if not has_games(setup):
        needed = size_of(setup.scratch / "invented") * max(1, GAMES // (setup.data.max_games or GAMES))
    if setup.features.backbone == "none":
        return needed
    if setup.data.max_games:
        present = PictureFolder(folder)
        return needed + _PHOTO_BYTES * sum(p.file_name not in present for p in read_pictures(setup.prepared))
    for part in ("train2014", "val2014"):
        have = sum(path.stat().st_size for path in folder.glob(f"{part}.zip*")) + size_of(folder / part)
        needed += max(0, getattr(setup.download, part).bytes - have)
    return needed


def probe_prepare(setup: Setup) -> Cost:
    _, seconds = clock(lambda: prepare(Source.load(setup.raw), setup.data, setup.prepared))
    return Cost(seconds, disk=size_of(setup.prepared))


def probe_features(setup: Setup) -> Cost:
    """Time the backbone with untrained weights, and leave random vectors of its size for the other probes."""
    pictures, settings = read_pictures(setup.prepared), setup.features
    seconds, size, weights, device = 0.0, 0, 0, pick_device(setup.device)
    if settings.backbone == DETECTIONS:
        seconds, size = len(pictures) * _detector_seconds(device), DETR_VECTOR
    elif settings.backbone != "none":
        from guesswhat.data.images.backbones import untrained_backbone  # torchvision takes seconds to import

        count = 16 * settings.batch_size if device.type == "cuda" else 8 * torch.get_num_threads()
        store, sample = PictureFolder(Path(Source.load(setup.raw).folder)), pictures[:count]
        if not all(picture.file_name in store for picture in sample):
            store, sample = PictureFolder(setup.scratch), [write_photo(setup.scratch)] * count
        backbone = untrained_backbone(settings)
        size = encode(sample[:1], store, backbone, settings, device, 0).shape[1]
        once = pace(lambda: encode(sample, store, backbone, settings, device, setup.workers), warm_up=0)
        seconds = once * len(pictures) / len(sample)
        weights = weights_bytes(backbone.network)
    ids = torch.tensor([picture.id for picture in pictures])
    Features(ids, torch.randn(len(ids), size), {"backbone_bytes": weights}).save(setup.vectors_path)
    disk = setup.vectors_path.stat().st_size
    return Cost(seconds, disk=disk, checkpoints=disk)


def probe_objects(setup: Setup, features: Cost) -> Cost:
    """A crop costs what a picture does."""
    share = len(read_boxes(setup.prepared)) / len(read_pictures(setup.prepared))
    return Cost(
        share * features.seconds, disk=round(share * features.disk), checkpoints=round(share * features.disk)
    )


def probe_detect(setup: Setup) -> Cost:
    count = len(read_pictures(setup.prepared, ("valid", "test")))
    return Cost(count * _detector_seconds(pick_device(setup.device)), disk=count * _DETECTIONS_BYTES)


@torch.no_grad()
def _detector_seconds(device: torch.device) -> float:
    """Time an untrained DETR on one photo. Whichever detector is named, only this one needs no download."""
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    network = DetrForObjectDetection(DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"])))
    network, pixels = network.eval().to(device), torch.rand(1, 3, 320, 427, device=device)
    return pace(lambda: network(pixels).logits.cpu())


# People's questions mostly begin alike, and the models read a shared beginning once.
_OPENINGS = ("is it", "is it", "is it a", "is it the", "is the", "")


def write_games(folder: Path, games: int) -> Source:
    """Write layout A: 2.3 games a picture, 8.6 objects with their outlines, 5.3 questions of 5.6 words."""
    rng, words = random.Random(0), [f"w{n}" for n in range(WORDS)]
    zipf = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def numbers(count: int) -> list[float]:
        return [round(rng.uniform(1, 300), 2) for _ in range(count)]

    def objects(count: int) -> str:
        kinds = enumerate(rng.choices(range(1, 81), k=count))
        return json.dumps(
            [
                {"id": n, "category": f"kind {kind}", "category_id": kind, "bbox": numbers(4), "area": 1000.5}
                | {"segment": [numbers(2 * rng.randint(8, 60))]}
                for n, kind in kinds
            ]
        )

    def turn() -> str:
        opening = rng.choice(_OPENINGS).split()
        rest = rng.choices(
            words, cum_weights=zipf, k=max(1, rng.choice((3, 3, 4, 4, 4, 5, 9)) - len(opening))
        )
        return json.dumps(
            {"id": 1, "question": " ".join(opening + rest) + "?", "answer": rng.choice(("Yes", "No"))}
        )

    # Pools far larger than gzip's window make the files quick to write, but no easier to read.
    scenes = [objects(int(rng.triangular(3, 21, 3.3))) for _ in range(2000)]
    turns, files = [turn() for _ in range(50_000)], {}
    for offset, (split, count) in enumerate(split_sizes(games).items()):
        files[split] = {"name": f"guesswhat.{split}.jsonl.gz", "sha256": "", "games": count}
        with gzip.open(folder / f"guesswhat.{split}.jsonl.gz", "wt", compresslevel=1) as file:
            for game in range(count):
                picture = offset * games + int(game / 2.3)
                image = {
                    "id": picture,
                    "file_name": f"COCO_train2014_{picture:012}.jpg",
                    "width": 640,
                    "height": 480,
                }
                qas = ", ".join(rng.choices(turns, k=1 + int(rng.expovariate(1 / 4.8))))
                status = "success" if rng.random() < 0.84 else "failure"
                file.write(
                    f'{{"id": {offset * games + game}, "status": "{status}", "object_id": 0, '
                    f'"image": {json.dumps(image)}, "objects": {rng.choice(scenes)}, "qas": [{qas}]}}\n'
                )
    return Source("guesswhat", str(folder), files)


def write_photo(folder: Path) -> Picture:
    """Write a JPEG that is about as large, and as slow to decode, as one of COCO's."""
    coarse = np.random.default_rng(0).integers(256, size=(120, 160, 3), dtype=np.uint8)
    picture = Picture(0, "invented.jpg", 640, 480)
    Image.fromarray(coarse).resize(picture.size).save(folder / picture.file_name, quality=85)
    return picture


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
