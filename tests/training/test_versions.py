"""Each stage's seeded results, by version. In a job's key, shipped code counts as its version.

If a test here fails, the stage gives other results than before. Raise its version in guesswhat/versions.py,
and add a row for that version. Never change a row.
"""

import shutil
import zipfile
import zlib
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path

import pytest
import timm
import torch
from PIL import Image

from guesswhat.config.params import load_params
from guesswhat.config.presets import apply_preset
from guesswhat.config.settings import DETECTOR, FeatureSettings, FineTuneSettings
from guesswhat.data.features import Features
from guesswhat.data.images.backbones import save_backbone
from guesswhat.data.images.detector import Detector, load_detector
from guesswhat.data.images.extraction import extract_crops, extract_features
from guesswhat.data.sources.acquire import acquire
from guesswhat.data.sources.prepare import prepare
from guesswhat.data.table import read_boxes, read_pictures, read_table
from guesswhat.data.tensors import Games
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.evaluation.scoring import Scorer
from guesswhat.evaluation.teams import TextTeam
from guesswhat.game.functions import FunctionGuesser, guess_function
from guesswhat.storage.tensorfile import read_tensors
from guesswhat.training import planner as planner_training
from guesswhat.training.fine_tuning import fine_tune
from guesswhat.training.pretrain_guesser import train_guesser
from guesswhat.training.pretrain_oracle import train_oracle
from guesswhat.training.pretrain_qgen import train_qgen
from guesswhat.training.trainer import Trainer, TrainerSettings
from guesswhat.versions import VERSIONS
from tests.support.imports import ROOT
from tests.support.tiny import RULES, make_batch, make_players

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("versions")]

CPU = torch.device("cpu")
RESULTS = {
    ("download", 1): [54, 204.453],
    ("download", 2): [54, 204.453],
    ("prepare", 1): [133],
    ("prepare", 2): [133],
    ("backbone", 1): [188.925],
    ("features", 1): [80.2505, 80.79],
    ("features", 2): [80.2505, 80.79],
    ("objects", 1): [33.6588, 33.3734],
    ("objects", 2): [33.6588, 33.3734],
    ("detect", 1): [0.0, 0.0, 0.9997, 0.9955, 0.4691],
    ("detect", 2): [0.0, 0.0, 0.9997, 0.9955, 0.4691],
    ("learn", 1): [20, 1540.74],
    ("learn", 2): [20, 1536.66],
    ("dialogues", 1): [704, 923],
    ("start", 1): [1842.03, 3.82485],
    ("start", 2): [1842.15, 3.82624],
    ("oracle", 1): [1465.09, 0.881317],
    ("guesser", 1): [1469.71, 1.93204, 1407.22, 1.92918, 1477.6, 2.06306],
    ("qgen", 1): [1832.27, 3.94095, 1396.46, 3.97023, 2662.51, 3.82937],
    ("qgen", 2): [1832.49, 3.94015, 1396.46, 3.97023, 2662.27, 3.83058],
    ("rl", 1): [816.813, 406.143, 819.879, 405.005, 818.332, 405.199, 821.387, 420.806],
}


def size_of(*models):
    """Another processor rounds otherwise, so the weights are summed and not hashed."""
    return sum(
        float(weights.detach().double().abs().sum()) for model in models for weights in model.parameters()
    )


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    apply_preset("smoke", file := Path(shutil.copy(ROOT / "params.yaml", folder)))
    params = load_params(file)
    source = acquire(data := replace(params.data, scenes=30), params.download, folder / "raw", True)
    with zipfile.ZipFile(folder / "raw/images.zip") as archive:
        pixels = Image.open(BytesIO(archive.read(min(archive.namelist())))).convert("L").tobytes()
    found = {
        "download": [
            zlib.crc32((folder / "raw/instances.json").read_bytes()) % 1000,
            sum(pixels) / len(pixels),
        ]
    }

    prepare(source, data, folder)
    found["prepare"] = [zlib.crc32(repr(read_table(folder / "train.parquet").to_pylist()).encode()) % 1000]

    torch.manual_seed(0)
    torch.save(timm.create_model("resnet18").state_dict(), weights := folder / "weights.pth")
    pictures = read_pictures(folder)
    saved = folder / "backbone.safetensors"
    with torch.random.fork_rng():  # the figures below were recorded without this draw
        save_backbone(FeatureSettings("resnet18.a1_in1k", str(weights)), saved)
    found["backbone"] = [float(read_tensors(saved, "backbone")[0]["conv1.weight"].abs().sum())]
    found["features"] = [
        float(
            extract_features(pictures[:2], folder / "raw", settings, CPU, 0, saved=saved).vectors.abs().sum()
        )
        for fit in ("crop", "squash")
        for settings in [FeatureSettings("resnet18.a1_in1k", str(weights), fit=fit, normalize=False)]
    ]

    vocabulary = Vocabulary.load(folder / "vocabulary.json")
    games = *(Games.load(folder, split, vocabulary) for split in ("train", "valid")), vocabulary
    features = Features(torch.tensor([each.id for each in pictures]), torch.randn(len(pictures), 4), {})
    decoders = [{}, {"model": "lstm"}, {"decoder": "bidirectional", "second_pass": 1}]
    for stage, train, kinds in (
        ("oracle", train_oracle, [{}]),
        ("guesser", train_guesser, [{"model": model} for model in ("memory", "lstm", "belief")]),
        ("qgen", partial(train_qgen, features=features), decoders),
    ):
        for kind in kinds:
            settings = replace(getattr(params, stage), epochs=2, batch_size=32, lr=0.003, **kind)
            model, curve = train(*games, settings=settings, device=CPU)
            found.setdefault(stage, []).extend([size_of(model), curve.epochs[-1]["train_loss"]])

    settings = FeatureSettings("resnet18.a1_in1k", str(weights))
    crops = extract_crops(read_boxes(folder)[:2], folder / "raw", settings, CPU, 0)
    found["objects"] = crops.vectors.abs().sum(1).tolist()

    belief = train_guesser(*games, replace(params.guesser, model="belief", epochs=1), CPU)[0]
    with pytest.MonkeyPatch.context() as briefly:
        briefly.setattr(planner_training, "TEACHER", replace(planner_training.TEACHER, epochs=1))
        briefly.setattr(planner_training, "MIN_TEACHING_STEPS", 0)
        planner = planner_training.learn_planner(*games, belief, 0)
    found["learn"] = [len(planner.texts), size_of(planner.guesser)]

    # The job `dialogues` is a sample of the training games, as a questioner plays them.
    guesser = FunctionGuesser(guess_function(planner.guesser, vocabulary), print, {}, None)
    oracle = train_oracle(*games, replace(params.oracle, epochs=2), CPU)[0]

    def ask(games):
        return [planner.texts[len(game.dialogue)] for game in games]

    team = TextTeam(oracle, RULES, False, ask, guesser, 64, print, {})
    [played] = Scorer(folder, vocabulary, 0, limit=10).play(team, "train")
    found["dialogues"] = [
        sum(game.id for game in played.chunk.games),
        zlib.crc32(repr([list(map(tuple, dialogue)) for dialogue in played.dialogues]).encode()) % 1000,
    ]

    qgen = train_qgen(*games, features, replace(params.qgen, epochs=1, lr=0.003), CPU)[0]
    recorded = read_table(folder / "train.parquet")
    inputs = {"dialogues": recorded, "recorded": recorded, "vocabulary": vocabulary, "features": features}
    curve = fine_tune(qgen, FineTuneSettings(), **inputs)
    found["start"] = [size_of(qgen), curve.epochs[-1]["train_loss"]]

    rl = replace(params.rl, epochs=2, batch_size=6, optimizer="sgd", lr=0.05, guesser_lr=0.05)
    for name in ("single", "parallel", "dynamic", "plus"):
        method = replace(params.methods[name], rl=None)
        players = make_players(guesser=method.guesser or "memory")
        Trainer(players, TrainerSettings(method, RULES, rl), train=make_batch(), valid=make_batch()).run()
        found.setdefault("rl", []).extend(map(size_of, players[1:]))
    return found


@pytest.mark.parametrize("stage", [stage for stage in VERSIONS if stage not in ("detect", "detector")])
def test_a_stage_gives_the_results_of_its_version(results, stage):
    expected = RESULTS.get((stage, VERSIONS[stage]), [])
    assert results[stage] == pytest.approx(expected, rel=1e-4), f"it now gives {results[stage]}"


@pytest.mark.full
def test_the_detector_gives_the_results_of_its_version(tmp_path):
    Detector(DETECTOR, CPU).save(tmp_path)
    surest = load_detector(str(tmp_path))(Image.radial_gradient("L").convert("RGB"))[0]
    found = [*surest.box, surest.confidence]
    assert found == pytest.approx(RESULTS.get(("detect", VERSIONS["detect"]), []), abs=2e-3), (
        f"it now gives {found}"
    )
