"""Frames of a video stay together, so that no test picture is nearly a training picture."""

import random
from itertools import pairwise

import pytest

from guesswhat.data.sources.inspection import inspect_path
from tests.support.exports import prepared, write


def export(names, is_steady=False, **keys):
    """Each picture has three boxes: at random places, or moving by a pixel from one picture to the next."""
    rng = random.Random(0)

    def box(number, kind):
        return [number + 200 * kind, 50, 40, 40] if is_steady else [*rng.choices(range(600), k=2), 40, 40]

    return {
        "images": [
            {"id": number, "file_name": name, "width": 900, "height": 700}
            | {key: values[number] for key, values in keys.items()}
            for number, name in enumerate(names)
        ],
        "categories": [{"id": kind, "name": name} for kind, name in enumerate(("key", "coin", "pen"))],
        "annotations": [
            {"id": 3 * number + kind, "image_id": number, "category_id": kind, "bbox": box(number, kind)}
            for number in range(len(names))
            for kind in range(3)
        ],
    }


def split_of_each(folder, content, seed=0):
    """Return the summary, and each picture's split in the order of the ids."""
    write(folder / "in", {"instances.json": content})
    summary, games, _ = prepared(folder / "in", folder / f"out{seed}", with_pictures=False, seed=seed)
    found = {game.picture.id: split for split, each in games.items() for game in each}
    return summary, [found[number] for number in sorted(found)]


IN_TIME = ["train"] * 42 + ["valid"] * 9 + ["test"] * 9


@pytest.mark.parametrize(
    "name",
    [
        "frame_{n:06}.PNG",  # CVAT
        "frame_{n:06}_1.PNG",  # its second video with the same names
        "frame{n}.jpg",  # OpenCV, with no zeros to sort by
        "images/{hash:.8}-kitchen_frame_{n}.jpg",  # Label Studio
        "kitchen_mp4-{n:04}_jpg.rf.{hash}.jpg",  # Roboflow
        "day1\\frames\\{n}.png",
        "clip7_{n:03}.jpg",
    ],
)
def test_one_video_is_split_by_time(tmp_path, name):
    names = [name.format(n=n, hash=f"{random.Random(n).getrandbits(128):032x}") for n in range(60)]
    summary, splits = split_of_each(tmp_path, export(names))
    assert splits == IN_TIME
    assert summary["copies"]["test_frames_of_training_videos"] == 9


@pytest.mark.parametrize("name", ["{n:06}.jpg", "out-{n}.png", "IMG_{n:04}.JPG"])
def test_plain_numbers_are_a_video_only_if_the_objects_stay_in_place(tmp_path, name):
    names = [name.format(n=n) for n in range(60)]
    assert split_of_each(tmp_path / "steady", export(names, is_steady=True))[1] == IN_TIME
    summary, splits = split_of_each(tmp_path / "stills", export(names))
    assert sum(a != b for a, b in pairwise(splits)) > 15
    assert "test_frames_of_training_videos" not in summary["copies"]


def test_the_keys_of_a_tracking_format_give_the_video_and_its_order(tmp_path):
    content = export([f"{n}.jpg" for n in range(60)], video_id=[1] * 60, frame_id=range(60, 0, -1))
    assert split_of_each(tmp_path, content)[1] == IN_TIME[::-1]


@pytest.mark.parametrize("lengths", [[20] * 3, [12] * 5, [6] * 20, [60, 14, 9, 7, 5, 5]])
@pytest.mark.parametrize("seed", range(3))
def test_each_of_several_videos_lies_in_one_split(tmp_path, lengths, seed):
    frames = [(video, n) for video, length in enumerate(lengths) for n in range(length)]
    content = export([f"task{video}/frame_{n:06}.png" for video, n in frames])
    summary, splits = split_of_each(tmp_path, content, seed)
    assert len({(video, split) for (video, _), split in zip(frames, splits, strict=True)}) == len(lengths)
    assert splits.count("train") >= max(splits.count("valid"), splits.count("test"))
    assert min(splits.count("valid"), splits.count("test")) >= 0.075 * len(frames)
    assert "test_frames_of_training_videos" not in summary["copies"]


def test_a_long_video_among_photos_goes_to_training(tmp_path):
    names = [f"frame_{n}.png" for n in range(30)] + [f"photo{n}.png" for n in range(30)]
    _, splits = split_of_each(tmp_path, export(names))
    assert set(splits[:30]) == {"train"}
    assert [splits.count(split) for split in ("train", "valid", "test")] == [42, 9, 9]


def test_an_exports_own_split_is_kept_and_its_shared_video_is_counted(tmp_path):
    files = {
        f"{split}/_annotations.coco.json": export(
            [f"{split}/a_mp4-{n}_jpg.rf.0123456789abcdef.jpg" for n in range(start, 12, 3)]
        )
        for start, split in enumerate(("train", "valid", "test"))
    }
    found = inspect_path(write(tmp_path, files))
    assert (found["videos"], found["video_frames"]) == (1, 12)
    assert found["copies"]["test_frames_of_training_videos"] == 4


@pytest.mark.parametrize(("photo", "videos"), [("shelf{n}", 0), ("frame_{n}", 1)])
def test_the_tiles_of_one_photo_are_not_frames_of_a_video(tmp_path, photo, videos):
    content = export([f"{photo.format(n=n)}_r0_c{tile}.png" for n in range(10) for tile in range(4)])
    for box in content["annotations"]:  # the objects stay in place within a photo, and move between photos
        box["bbox"] = [60 * (box["image_id"] // 4), 200 * box["category_id"], 40, 40]
    found = inspect_path(write(tmp_path, {"instances.json": content}))
    assert (found["videos"], found["video_frames"]) == (videos, 40 * videos)
