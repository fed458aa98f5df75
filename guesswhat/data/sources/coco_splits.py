"""Divide the scenes of a user's export into the training, validation and test splits.

An *export* is a folder in COCO's format. A *scene* is one of its pictures with its objects, and is referred
to by its index in the export. Nearly identical pictures must stay in one split, or the test would be too
easy. coco_duplicates.py finds them, and gives two arguments of the functions here:

- `photo_of` has, for each scene, a number for the original *photo* that it shows. Copies of one photo, and
  tiles cut from it, have the same number, and stay together.
- `videos` has the scenes of each video, in the order of time. A video is kept whole where the sizes allow.
"""

import random
from collections import Counter, defaultdict
from itertools import accumulate

from guesswhat.config.errors import GuessWhatError
from guesswhat.data.records import SPLITS, split_sizes
from guesswhat.data.sources.coco_export import UNSPLIT
from guesswhat.data.sources.coco_scenes import MAX_OBJECTS, MIN_OBJECTS, ExportedScenes

# Validation and test, the *held-out* splits, usually get 15% of the photos each. To keep videos whole, either
# may shrink to half of that, or grow to this share.
_LARGEST_HELD_OUT = 0.35


def split_scenes(
    exported: ExportedScenes, photo_of: list[int], videos: list[list[int]], seed: int
) -> dict[str, list[int]]:
    """Return the scenes of each split.

    If the export has its own validation or test split, that split is kept. The other photos are shuffled,
    with the frames of each video kept together and in order. A missing test split is cut from the end of that
    list, a missing validation split from what is then the end, and training gets the rest.
    """
    splits: dict[str, list[int]] = {split: [] for split in SPLITS}
    pool: dict[int, list[int]] = defaultdict(list)  # the scenes of each photo that is yet to be given a split
    for index, split in enumerate(exported.splits):
        if split in (UNSPLIT, "train"):
            pool[photo_of[index]].append(index)
        else:
            splits[split].append(index)

    to_draw = [split for split in SPLITS if not splits[split]]  # always includes "train"
    if len(pool) < len(to_draw):
        what = "pictures" if UNSPLIT in exported.export.files else "training pictures"
        raise GuessWhatError(
            f"{exported.export.name}: {len(pool)} {what} hold {MIN_OBJECTS} to {MAX_OBJECTS} objects, "
            f"if copies and tiles count as one, "
            f"and each of {', '.join(to_draw)} needs at least one.{exported.describe_left_out()}"
        )

    videos_as_photos = [[photo_of[index] for index in video] for video in videos]
    sequences = _shuffled_sequences(list(pool), videos_as_photos, seed)
    shuffled = [photo for sequence in sequences for photo in sequence]
    # The positions in `shuffled` at which a cut divides no video.
    sequence_ends = list(accumulate(len(sequence) for sequence in sequences))
    held_out_size = split_sizes(len(pool))["test"]

    end = len(shuffled)
    for split in reversed(to_draw):
        start = 0 if split == "train" else _start_of_held_out(end, held_out_size, sequence_ends)
        splits[split] = sorted(index for photo in shuffled[start:end] for index in pool[photo])
        end = start
    return splits


def count_copies(
    photo_of: list[int], videos: list[list[int]], splits: dict[str, list[int]]
) -> dict[str, int]:
    """Count the copies, and the pictures that leak from one split into another. The report warns of leaks.

    Copies of a photo can lie in different splits only if the export's own splits put them there. A video can
    also be divided by `split_scenes`, when no cut between videos gives a split of an acceptable size.
    """
    photos_in = {split: {photo_of[index] for index in indices} for split, indices in splits.items()}
    splits_with_photo = Counter(photo for photos in photos_in.values() for photo in photos)
    train_photos = photos_in.get("train", set())
    train = set(splits.get("train", []))
    test = set(splits.get("test", []))
    counts = {
        # The scenes that are copies, not counting the first scene of each photo.
        "pictures": len(photo_of) - len(set(photo_of)),
        # The scenes whose photo occurs in more than one split.
        "across_splits": sum(splits_with_photo[photo] > 1 for photo in photo_of),
        "test_seen_in_training": sum(photo_of[index] in train_photos for index in test),
    }
    training_videos = [video for video in videos if not train.isdisjoint(video)]
    test_frames = sum(len(test.intersection(video)) for video in training_videos)
    if test_frames:
        counts["test_frames_of_training_videos"] = test_frames
    return counts


def _shuffled_sequences(photos: list[int], videos: list[list[int]], seed: int) -> list[list[int]]:
    """Group the photos into *sequences*, in random order. A sequence is a video, or any other photo alone.

    Videos that are too long for validation or test come first, since training takes the start of the list.
    """
    unplaced = set(photos)
    sequences = []
    for video in videos:
        frames = [photo for photo in dict.fromkeys(video) if photo in unplaced]  # each photo once, in order
        unplaced.difference_update(frames)
        if frames:
            sequences.append(frames)
    sequences += [[photo] for photo in photos if photo in unplaced]
    random.Random(seed).shuffle(sequences)

    longest_held_out = max(1, _LARGEST_HELD_OUT * len(photos))
    too_long = [sequence for sequence in sequences if len(sequence) > longest_held_out]
    others = [sequence for sequence in sequences if len(sequence) <= longest_held_out]
    return too_long + others


def _start_of_held_out(end: int, usual_size: int, sequence_ends: list[int]) -> int:
    """Return the position in the shuffled photos at which a held-out split starts, given where it ends.

    Of the boundaries between sequences that give an acceptable size, the one nearest to `usual_size` is used.
    If there is none, the split gets exactly its usual size, and starts within a video.
    """
    photo_count = sequence_ends[-1]
    largest = _LARGEST_HELD_OUT * photo_count
    acceptable = [start for start in sequence_ends if usual_size / 2 <= end - start <= largest]
    if not acceptable:
        return end - usual_size
    return min(acceptable, key=lambda start: abs(end - start - usual_size))
