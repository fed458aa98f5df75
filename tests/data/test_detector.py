"""Detectors of several kinds, as their repositories hold them. These are tiny, and untrained."""

import sys
from subprocess import run

import pytest
import safetensors.torch
import torch
from PIL import Image

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.images.detector import Detector

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("detector")]

CPU = torch.device("cpu")
PHOTO = Image.radial_gradient("L").convert("RGB").resize((400, 300))


def save_detector(kind, folder, dtype=torch.float32):
    import transformers

    torch.manual_seed(0)
    small = {"num_labels": 2, "num_queries": 5, "d_model": 32, "decoder_layers": 1, "encoder_layers": 1}
    network = {"depths": [1] * 4, "hidden_sizes": [8] * 4, "embedding_size": 8}
    if kind == "DETR":
        backbone = transformers.ResNetConfig(**network, out_features=["stage4"])
        config = transformers.DetrConfig(backbone_config=backbone, **small)
        processor = transformers.DetrImageProcessor()
    else:
        backbone = transformers.RTDetrResNetConfig(**network, out_indices=[2, 3, 4])
        config = transformers.RTDetrConfig(
            backbone_config=backbone, encoder_hidden_dim=32, decoder_in_channels=[32] * 3, **small
        )
        processor = transformers.RTDetrImageProcessor(size={"height": 96, "width": 96})
    transformers.AutoModelForObjectDetection.from_config(config).to(dtype).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def shapes_seen(detector, image):
    shapes = []
    detector.model.register_forward_pre_hook(
        lambda _, arguments, named: shapes.append(named["pixel_values"].shape[2:]), with_kwargs=True
    )
    assert detector(image)
    return shapes


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("kind", "shape"), [("DETR", (320, 426)), ("RT-DETR", (96, 96))])
def test_a_detector_gets_the_size_that_suits_it_in_any_precision(tmp_path, kind, shape, dtype):
    assert shapes_seen(Detector(save_detector(kind, tmp_path, dtype), CPU), PHOTO) == [shape]


def test_a_strip_is_never_enlarged(tmp_path, monkeypatch):
    detector = Detector(save_detector("DETR", tmp_path), CPU)
    sizes = []
    resize = Image.Image.resize
    monkeypatch.setattr(Image.Image, "resize", lambda image, size: sizes.append(size) or resize(image, size))
    detector(Image.new("RGB", (70_000, 3)))
    detector(Image.new("RGB", (3, 70_000)))
    assert sizes == [(1600, 200), (200, 1600)]


@pytest.mark.parametrize("damage", ["missing", "of another shape"])
def test_a_checkpoint_without_its_head_is_refused(tmp_path, damage):
    file = tmp_path / "model.safetensors"
    save_detector("DETR", tmp_path)
    weights = safetensors.torch.load(file.read_bytes())
    del weights["class_labels_classifier.bias"]
    if damage == "of another shape":
        weights["class_labels_classifier.bias"] = torch.zeros(92)
    safetensors.torch.save_file(weights, file)
    with pytest.raises(GuessWhatError, match=r"weights for 1 of .* such as class_labels_classifier\.bias"):
        Detector(str(tmp_path), CPU)


def test_threads_that_need_the_detector_at_once_share_one(tmp_path):
    """It takes a new process, in which transformers has not been imported yet."""
    code = (
        "import sys; from concurrent.futures import ThreadPoolExecutor\n"
        "from guesswhat.data.images.detector import load_detector\n"
        "print(len(set(ThreadPoolExecutor(4).map(load_detector, [sys.argv[1]] * 4))))"
    )
    done = run([sys.executable, "-c", code, save_detector("DETR", tmp_path)], capture_output=True, text=True)
    assert done.stdout == "1\n", done.stderr


def test_a_repository_with_only_a_pickle_is_refused_before_transformers_sees_its_name(tmp_path, monkeypatch):
    import transformers

    save_detector("DETR", tmp_path)
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    loaded = []
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, allow_patterns: str(tmp_path))
    monkeypatch.setattr(
        transformers.AutoModelForObjectDetection, "from_pretrained", lambda name, **_: loaded.append(name)
    )
    with pytest.raises(GuessWhatError, match="someone/old has no weights in safetensors format"):
        Detector("someone/old", CPU)
    assert not loaded
