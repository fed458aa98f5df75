"""Share the scenes out among the three splits, and keep copies, tiles and video frames together."""

import random
from collections import Counter, defaultdict
from itertools import accumulate

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.games.records import SPLITS, split_sizes
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.sources.coco.export import WHOLE
from guesswhat.data.sources.coco.names import AUGMENTED, cut_from, stem_of
from guesswhat.data.sources.coco.scenes import MAX_OBJECTS, MIN_OBJECTS, Scenes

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
