"""The backbones, and the extraction of image features."""

import shutil
from dataclasses import replace

import huggingface_hub
import pytest
import safetensors.torch
import torch
import torchvision
from PIL import Image

from guesswhat.agent.sight import Sight
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import FeatureSettings
from guesswhat.data.images import backbones, extraction
from guesswhat.data.images.backbones import load_backbone
from guesswhat.data.images.extraction import encode_on_device, extract_features
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import Picture
from guesswhat.storage.checkpoints import Checkpoints

CPU = torch.device("cpu")
PICTURES = [
    Picture(9, "wide.png", 320, 200),
    Picture(2, "grey.png", 120, 160),
    Picture(5, "square.png", 64, 64),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, generator = tmp_path_factory.mktemp("pictures"), torch.Generator().manual_seed(0)
    for picture in PICTURES:
        coarse = Image.fromarray(torch.randint(256, (6, 6, 3), generator=generator).byte().numpy())
        image = coarse.resize((picture.width, picture.height)).convert(
            "L" if "grey" in picture.file_name else "RGB"
        )
        image.save(folder / picture.file_name)
    return folder


def in_order_of_id(folder, transform):
    return torch.stack([transform(Image.open(folder / p.file_name).convert("RGB")) for p in sorted(PICTURES)])


@pytest.fixture(scope="module")
def vgg16(tmp_path_factory):
    """VGG-16 with seeded weights, and the settings that read them from a file."""
    torch.manual_seed(0)
    network, path = torchvision.models.vgg16().eval(), tmp_path_factory.mktemp("weights") / "vgg16.pth"
    torch.save(network.state_dict(), path)
    yield network, FeatureSettings(weights=str(path), batch_size=2)
    path.unlink()


@pytest.mark.slow
@torch.no_grad()
def test_vgg16_fc8_is_a_direct_torchvision_call(folder, vgg16):
    network, settings = vgg16
    expected = network(in_order_of_id(folder, torchvision.models.VGG16_Weights.IMAGENET1K_V1.transforms()))
    features = extract_features(PICTURES, folder, settings, CPU, workers=2)
    assert features.picture_ids.tolist() == [2, 5, 9]
    assert (expected[0] - expected[1]).abs().max() > 0.01
    torch.testing.assert_close(features.vectors, expected, atol=1e-5, rtol=1e-4)


@pytest.mark.slow
@torch.no_grad()
def test_the_released_codes_image_vector(folder, vgg16):
    network, settings = vgg16
    steps = torchvision.transforms
    normalize = steps.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    pixels = in_order_of_id(folder, steps.Compose([steps.Resize((224, 224)), steps.ToTensor(), normalize]))
    fc7 = network.classifier[3](network.classifier[0](network.features(pixels).flatten(1)).relu()).relu()
    settings = replace(settings, layer="fc7", fit="squash", normalize=True)
    vectors = extract_features(PICTURES, folder, settings, CPU, workers=0).vectors
    torch.testing.assert_close(vectors, fc7 / fc7.norm(dim=1, keepdim=True))


@pytest.mark.slow
@pytest.mark.gpu
def test_the_gpu_agrees_with_the_cpu(folder, vgg16):
    cpu, gpu = (
        extract_features(PICTURES, folder, vgg16[1], torch.device(d), 2).vectors for d in ("cpu", "cuda")
    )
    assert (gpu - cpu).norm() < 0.01 * cpu.norm()


@pytest.fixture(scope="module")
def resnet(tmp_path_factory):
    import timm

    network, path = timm.create_model("resnet10t").eval(), tmp_path_factory.mktemp("weights") / "resnet.pth"
    torch.save(network.state_dict(), path)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    return network, transform, FeatureSettings("resnet10t", str(path), batch_size=2)


@pytest.mark.slow
@torch.no_grad()
def test_a_timm_model_gives_its_pooled_features(folder, resnet):
    network, transform, settings = resnet
    expected = network.forward_head(
        network.forward_features(in_order_of_id(folder, transform)), pre_logits=True
    )
    torch.testing.assert_close(extract_features(PICTURES, folder, settings, CPU, 0).vectors, expected)


@pytest.mark.slow
@pytest.mark.parametrize(("half", "error"), [(False, 1e-5), (True, 1e-2)])
def test_the_gpus_loader_gives_the_same_vectors(folder, resnet, half, error, device):
    settings = replace(resnet[2], half=half)
    expected = extract_features(PICTURES, folder, settings, CPU, 0).vectors
    vectors = encode_on_device(
        sorted(PICTURES), PictureFolder(folder), load_backbone(settings), settings, device, workers=2
    )
    assert (vectors - expected).norm() < error * expected.norm()


@pytest.mark.slow
def test_a_cpu_never_computes_in_half_precision(folder, resnet):
    full, found = (
        extract_features(PICTURES, folder, replace(resnet[2], half=own), CPU, 0) for own in (False, True)
    )
    assert torch.equal(found.vectors, full.vectors)
    assert found.recipe["half"] is False


def test_a_damaged_picture_is_named_without_a_workers_traceback(tmp_path, resnet):
    (tmp_path / "bad.jpg").write_bytes(b"no picture")
    settings, message = resnet[2], r"\A[^\n]*picture bad\.jpg cannot be read"
    with pytest.raises(GuessWhatError, match=message):
        extract_features([Picture(1, "bad.jpg", 9, 9)], tmp_path, settings, CPU, workers=1)
    with pytest.raises(GuessWhatError, match=message):
        encode_on_device(
            [Picture(1, "bad.jpg", 9, 9)],
            PictureFolder(tmp_path),
            load_backbone(settings),
            settings,
            CPU,
            workers=1,
        )


@pytest.mark.slow
def test_extraction_goes_on_from_its_last_chunk_and_gives_the_same_vectors(
    folder, resnet, tmp_path, monkeypatch
):
    monkeypatch.setattr(extraction, "CHUNK", 2)
    unbroken = [extract_features(PICTURES, folder, resnet[2], CPU, workers).vectors for workers in (0, 3)]
    own, (*first, last) = shutil.copytree(folder, tmp_path / "own"), sorted(PICTURES)
    file = next(own.rglob(last.file_name))
    file.rename(own / "away")
    with pytest.raises(GuessWhatError, match="missing"):
        extract_features(PICTURES, own, resnet[2], CPU, 0, Checkpoints(tmp_path / "progress"))
    (own / "away").rename(file)
    for picture in first:  # they are not read again
        next(own.rglob(picture.file_name)).unlink()
    resumed = extract_features(PICTURES, own, resnet[2], CPU, 0, Checkpoints(tmp_path / "progress")).vectors
    assert torch.equal(*unbroken)
    assert torch.equal(resumed, unbroken[0])


def test_weights_of_another_network_are_refused(folder, tmp_path):
    torch.save({"fc.weight": torch.zeros(1)}, tmp_path / "other.pth")
    with pytest.raises(GuessWhatError, match=r"features\.weights: .*other\.pth is not a state dict of vgg16"):
        extract_features(PICTURES, folder, FeatureSettings(weights=str(tmp_path / "other.pth")), CPU, 0)


def offline(*args, **kwargs):
    raise OSError("no route to host")


@pytest.fixture(scope="module")
def timms_vgg16(tmp_path_factory):
    """timm's own VGG-16 with seeded weights and biases, and its file as the hub would serve it."""
    import timm

    torch.manual_seed(0)
    network, path = timm.create_model("vgg16").eval(), tmp_path_factory.mktemp("hub") / "model.safetensors"
    for name, weights in network.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(weights, std=0.01)
    safetensors.torch.save_file(network.state_dict(), path)
    yield network, path
    path.unlink()


@pytest.mark.slow
@pytest.mark.parametrize(("layer", "from_hub"), [("fc8", True), ("fc8", False), ("fc7", False)])
@torch.no_grad()
def test_the_hubs_file_gives_what_timms_vgg16_does(folder, timms_vgg16, monkeypatch, layer, from_hub):
    network, path = timms_vgg16
    served = {("timm/vgg16.tv_in1k", "model.safetensors"): str(path)}
    monkeypatch.setattr(backbones, "hf_hub_download", lambda *name: served[name])
    monkeypatch.setattr(torchvision.models.VGG16_Weights, "get_state_dict", offline)
    pixels = in_order_of_id(folder, torchvision.models.VGG16_Weights.IMAGENET1K_V1.transforms())[:2]
    expected = network.forward_head(network.forward_features(pixels), pre_logits=layer == "fc7")
    settings = FeatureSettings(weights=None if from_hub else str(path), layer=layer)
    vectors = extract_features(sorted(PICTURES)[:2], folder, settings, CPU, 0).vectors
    assert (vectors - expected).norm() < 1e-3 * (expected[0] - expected[1]).norm()


@pytest.mark.slow
def test_torchvisions_host_serves_when_the_hub_does_not(vgg16, monkeypatch):
    state = vgg16[0].state_dict()
    monkeypatch.setattr(backbones, "hf_hub_download", offline)
    monkeypatch.setattr(torchvision.models.VGG16_Weights, "get_state_dict", lambda *_, **__: state)
    loaded = load_backbone(FeatureSettings()).network.state_dict()
    assert torch.equal(loaded["classifier.6.weight"], state["classifier.6.weight"])


@pytest.mark.full
def test_the_real_weights_know_a_zebra_a_pizza_and_broccoli(real_data):
    path = huggingface_hub.try_to_load_from_cache(backbones.VGG16_ON_THE_HUB, "model.safetensors")
    if not isinstance(path, str):
        pytest.skip(f"run `hf download {backbones.VGG16_ON_THE_HUB} model.safetensors` first")
    pictures = [Picture(number, f"{number:012}.jpg", 320, 320) for number in (34, 194, 62554)]
    features = extract_features(pictures, real_data / "coco", FeatureSettings(weights=path), CPU, 0)
    assert features.vectors.argmax(1).tolist() == [340, 963, 937]


def test_a_failed_download_is_an_error_and_no_fallback(folder, monkeypatch):
    monkeypatch.setattr(backbones, "hf_hub_download", offline)
    monkeypatch.setattr(torchvision.models.VGG16_Weights, "get_state_dict", offline)
    with pytest.raises(
        GuessWhatError,
        match=r"vgg16 .*huggingface\.co: no route to host; torchvision: no route"
        r".*features\.weights.*\n.*backbone=none$",
    ):
        extract_features(PICTURES, folder, FeatureSettings(), CPU, 0)


def test_a_blind_run_needs_no_picture(tmp_path):
    assert extract_features(PICTURES, tmp_path, FeatureSettings("none"), CPU, 0).vectors.shape == (3, 0)


@pytest.mark.slow
@pytest.mark.parametrize("crop_mode", ["center", "squash", "border"])
def test_a_network_is_given_pictures_as_timm_crops_them_for_it(folder, tmp_path, monkeypatch, crop_mode):
    import timm

    config = timm.data.resolve_model_data_config(network := timm.create_model("resnet18"))
    config |= {"crop_mode": crop_mode}
    monkeypatch.setattr(timm.data, "resolve_model_data_config", lambda _: config)
    torch.save(network.state_dict(), weights := tmp_path / "weights.pth")
    settings = FeatureSettings("resnet18", str(weights))
    network.reset_classifier(0)
    with torch.no_grad():
        expected = network.eval()(in_order_of_id(folder, timm.data.create_transform(**config)))
    features = extract_features(PICTURES, folder, settings, CPU, 0)
    assert torch.allclose(features.vectors, expected, atol=1e-3)

    def seen_by_agent(recipe):
        sight = Sight(recipe, "", lambda _, mode: load_backbone(settings, crop_mode=mode))
        return sight.image_features(Image.open(folder / "wide.png"), list)[0]

    assert torch.allclose(seen_by_agent(features.recipe), expected[2], atol=1e-3)
    # An agent from before the crop mode was followed goes on seeing the centre, as it did in training.
    earlier = {key: value for key, value in features.recipe.items() if key != "crop_mode"}
    assert torch.allclose(seen_by_agent(earlier), expected[2], atol=1e-3) == (crop_mode == "center")


@pytest.mark.slow
def test_of_a_strip_only_the_middle_is_enlarged(monkeypatch):
    resize = backbones.untrained_backbone(FeatureSettings("resnet18")).resize
    strip = Image.new("RGB", (20_000, 4))
    strip.paste("white", (9990, 0, 10_010, 4))
    sizes = []
    enlarge = Image.Image.resize
    monkeypatch.setattr(Image.Image, "resize", lambda *given: sizes.append(given[1]) or enlarge(*given))
    assert resize(strip).min() == 255
    assert sizes[0][0] < 10_000
