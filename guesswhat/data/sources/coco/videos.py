"""Find the pictures of an export that are frames of one video."""

import re
from collections import defaultdict
from itertools import pairwise

from guesswhat.data.games.records import Box, Scene
from guesswhat.data.images.decoding import Size
from guesswhat.data.sources.coco.names import cut_from, stem_of
from guesswhat.data.sources.coco.scenes import Scenes

_FRAME_NUMBER = re.compile(r"(.*frame[-_ ]?)(\d{1,18})(.*)", re.IGNORECASE)
_LAST_NUMBER = re.compile(r"(|.*\D)(\d{1,18})(\D*)")
_OF_A_VIDEO = re.compile(r"(?<![a-z])(frames?|videos?|vid|clip|mp4|avi|mov|mkv|webm)(?![a-z])", re.IGNORECASE)
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio gives each file another
_SPLIT_FOLDER = re.compile(r"train|val|valid|test", re.IGNORECASE)  # a video may lie in several of them
_SHORTEST = 3  # two pictures in a row can look alike by chance


def find_videos(scenes: Scenes) -> list[list[int]]:
    """Return each video as the indices of its scenes, in the order of time.

    A series is the pictures of one size whose names differ only in a number. It is a video if the records or
    the names say so, or if most neighbours in it have their objects in the same places. Otherwise only each
    stretch of such neighbours is one, as with a camera's burst.
    """
    declared = defaultdict(list)
    # For each series and each of its photos, the scenes that are copies or tiles of that photo.
    series: dict[tuple[str, Size], dict[tuple[int, str], list[int]]] = defaultdict(dict)
    for index, (picture, _) in enumerate(scenes.scenes):
        *folders, _ = re.split(r"[/\\]", picture.file_name)
        folder = "/".join(name for name in folders if not _SPLIT_FOLDER.fullmatch(name))
        stem = _UPLOAD_PREFIX.sub("", cut_from(picture) or stem_of(picture))
        name = _FRAME_NUMBER.fullmatch(stem) or _LAST_NUMBER.fullmatch(stem)
        number = int(name[2]) if name else 0
        if frame := scenes.frames[index]:
            declared[frame.video].append((number if frame.number is None else frame.number, index))
        elif name:
            photos = series[f"{folder}/{name[1]}#{name[3]}", picture.size]
            photos.setdefault((number, "/".join(folders)), []).append(index)

    videos = [[index for _, index in sorted(frames)] for frames in declared.values()]
    for (pattern, _), photos in series.items():
        by_first_scene = {indices[0]: indices for _, indices in sorted(photos.items())}
        frames = list(by_first_scene)
        found = [frames] if _OF_A_VIDEO.search(pattern) else _videos_by_content(frames, scenes.scenes)
        for video in found:
            if len(video) > 1:
                videos.append([index for frame in video for index in by_first_scene[frame]])
    return [video for video in videos if len(video) > 1]


def _videos_by_content(frames: list[int], scenes: list[Scene]) -> list[list[int]]:
    stretches = [[frames[0]]]
    for previous, index in pairwise(frames):
        if _look_alike(scenes[previous], scenes[index]):
            stretches[-1].append(index)
        else:
            stretches.append([index])
    if 2 * len(stretches) <= len(frames):
        stretches = [frames]
    return [stretch for stretch in stretches if len(stretch) >= _SHORTEST]


def _look_alike(first: Scene, second: Scene) -> bool:
    """Return whether most objects stand in nearly the same place in both."""
    staying = sum(
        any(a.category == b.category and _overlap(a.bbox, b.bbox) > 0.5 for b in second.objects)
        for a in first.objects
    )
    return 2 * staying > max(len(first.objects), len(second.objects))


def _overlap(a: Box, b: Box) -> float:
    """Return the intersection over the union."""
    width = max(0, min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0]))
    height = max(0, min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1]))
    shared = width * height
    return shared / (a[2] * a[3] + b[2] * b[3] - shared) if shared else 0.0
