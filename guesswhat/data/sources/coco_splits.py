"""Share the scenes out among the three splits, and keep copies, tiles and video frames together.

What a picture's file name tells about the photo that it was made from.

Find the pictures of an export that are frames of one video.
"""

import random
import re
from collections import Counter, defaultdict
from itertools import accumulate, pairwise

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.images.decoding import Size
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import SPLITS, Box, Picture, Scene, split_sizes
from guesswhat.data.sources.coco_export import WHOLE
from guesswhat.data.sources.coco_scenes import MAX_OBJECTS, MIN_OBJECTS, Scenes

# To keep a video whole, validation or test may take from half its usual share up to this share of all photos.
_LARGEST_HELD_OUT = 0.35


def photos(scenes: Scenes) -> list[int]:
    """Return for each scene the index of the first one that shows the same photo."""
    folder, first = PictureFolder(scenes.export.folder), list(range(len(scenes.scenes)))
    sizes = {file: folder.bytes_of(file) for file in scenes.files if file}
    of_size, seen = Counter(sizes.values()), dict[tuple[str, ...], int]()

    tiled = [cut_from(scene.picture) for scene in scenes.scenes]
    wholes = set(tiled)

    def root(index: int) -> int:
        while first[index] != index:
            index = first[index]
        return index

    for index, (scene, split, file) in enumerate(
        zip(scenes.scenes, scenes.splits, scenes.files, strict=True)
    ):
        marks: list[tuple[str, ...]] = [("file", file) if file else ("name", split, scene.picture.file_name)]
        if file and of_size[sizes[file]] > 1 and (digest := folder.sha256(file)):
            marks.append(("bytes", digest))
        if source := AUGMENTED.search(scene.picture.file_name):
            marks.append(("source", source[1]))
        if (whole := tiled[index] or stem_of(scene.picture)) in wholes:
            marks.append(("tiles", whole))
        for mark in marks:
            low, high = sorted((root(seen.setdefault(mark, index)), root(index)))
            first[high] = low
    return list(map(root, range(len(first))))


def split_scenes(
    scenes: Scenes, photo_of: list[int], videos: list[list[int]], seed: int
) -> dict[str, list[int]]:
    """Return each split's scenes, by index. What the export lacks is drawn from its training pictures."""
    given, pool = {split: list[int]() for split in SPLITS}, defaultdict[int, list[int]](list)
    for index, split in enumerate(scenes.splits):
        (pool[photo_of[index]] if split in (WHOLE, "train") else given[split]).append(index)
    drawn = [split for split in SPLITS if not given[split]]
    if len(pool) < len(drawn):
        what = "pictures" if WHOLE in scenes.export.files else "training pictures"
        raise GuessWhatError(
            f"{scenes.export.name}: {len(pool)} {what} hold {MIN_OBJECTS} to {MAX_OBJECTS} objects, "
            f"if copies and tiles count as one, "
            f"and each of {', '.join(drawn)} needs at least one.{scenes.losses()}"
        )
    held_out = split_sizes(len(pool))["test"]
    sequences = _sequences(list(pool), [[photo_of[index] for index in video] for video in videos])
    random.Random(seed).shuffle(sequences)
    # A video that is too long for validation or test goes to the front, where training is.
    sequences.sort(key=lambda sequence: len(sequence) <= max(1, _LARGEST_HELD_OUT * len(pool)))
    in_order = [photo for sequence in sequences for photo in sequence]
    boundaries = list(accumulate(map(len, sequences)))

    end = len(in_order)
    for split in reversed(drawn):
        start = 0 if split == "train" else _start_of_split(end, held_out, boundaries)
        given[split] = sorted(index for photo in in_order[start:end] for index in pool[photo])
        end = start
    return given


def _sequences(photos: list[int], videos: list[list[int]]) -> list[list[int]]:
    """Return each video's photos in the order of time, and each other photo alone."""
    left = dict.fromkeys(photos)
    sequences = []
    for video in videos:
        frames = [photo for photo in dict.fromkeys(video) if photo in left]
        for photo in frames:
            del left[photo]
        if frames:
            sequences.append(frames)
    return sequences + [[photo] for photo in left]


def _start_of_split(end: int, size: int, boundaries: list[int]) -> int:
    """Return where a held-out split starts: between two sequences if any is near, and else within a video."""
    largest = _LARGEST_HELD_OUT * boundaries[-1]
    near = [boundary for boundary in boundaries if size / 2 <= end - boundary <= largest]
    return min(near, key=lambda boundary: abs(end - boundary - size), default=end - size)


def count_copies(
    photo_of: list[int], videos: list[list[int]], splits: dict[str, list[int]]
) -> dict[str, int]:
    shown = {split: {photo_of[index] for index in own} for split, own in splits.items()}
    in_splits = Counter(photo for own in shown.values() for photo in own)
    counts = {
        "pictures": len(photo_of) - len(set(photo_of)),  # beyond the first of each photo
        "across_splits": sum(in_splits[photo] > 1 for photo in photo_of),
        "test_seen_in_training": sum(photo_of[i] in shown.get("train", ()) for i in splits.get("test", ())),
    }
    train = set(splits.get("train", ()))
    test = set(splits.get("test", ()))
    if frames := sum(len(test.intersection(video)) for video in videos if not train.isdisjoint(video)):
        counts["test_frames_of_training_videos"] = frames
    return counts


AUGMENTED = re.compile(r"([^/\\]+)\.rf\.[0-9a-zA-Z]{8,}\.\w+$")  # Roboflow's SOURCE_jpg.rf.HASH.jpg
_SUFFIX = re.compile(r"[._](jpe?g|png|webp|avif|tiff?|gif|bmp)$", re.IGNORECASE)
_CORNERS = re.compile(r"(.+)_(\d+)_(\d+)_(\d+)_(\d+)")  # SAHI's PHOTO_X1_Y1_X2_Y2
_TILE = re.compile(
    r"(.+?)(?:__[\d.]+__\d+___\d+"  # DOTA's PHOTO__SCALE__X___Y
    r"|[-_](?:tile|patch|slice|crop)[-_]?\d+[-_]\d+"
    r"|(?<=\d)[-_](?:tile|patch|slice|crop)[-_]?\d+"  # but not floor_tile_7
    r"|(?:[-_](?:tile|patch|slice|crop))?[-_](?:x\d+[-_]?y|r\d+[-_]?c|row[-_]?\d+[-_]col[-_]?)\d+)",
    re.IGNORECASE,
)


def stem_of(picture: Picture) -> str:
    """Return the name without its folder, its suffix, and what Roboflow adds to a copy."""
    source = AUGMENTED.search(picture.file_name)
    return _SUFFIX.sub("", source[1] if source else re.split(r"[/\\]", picture.file_name)[-1])


def cut_from(picture: Picture) -> str | None:
    """Return the name of the photo that this picture is a tile of, if its own name tells one."""
    if corners := _CORNERS.fullmatch(stem := stem_of(picture)):
        x1, y1, x2, y2 = map(int, corners.groups()[1:])
        # Four numbers may also be a date, so they must have the picture's shape. Tiles may have been scaled.
        if (
            min(x2 - x1, y2 - y1) >= 32
            and abs((x2 - x1) / (y2 - y1) * picture.height / picture.width - 1) < 0.01
        ):
            return corners[1]
    return tile[1] if (tile := _TILE.fullmatch(stem)) else None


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
