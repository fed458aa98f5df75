"""The work of the stage `prepare`: from raw files to three splits in Parquet, a vocabulary and a summary.

The source `guesswhat` has *recorded* games, which only need to be read. The sources `coco` and `demo` have
only *scenes*, that is pictures with their objects, in an *export*: a folder in COCO's format. Their games are
written by the *scripted players*, the rules in synthetic/scripted.py. Either way the games are produced one
at a time while they are stored, and are never all in memory.
"""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import DataSettings
from guesswhat.data.images.decoding import crop
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import SPLITS, Game, Scene, split_sizes
from guesswhat.data.sources.census import Census
from guesswhat.data.sources.coco_duplicates import find_copies, find_videos
from guesswhat.data.sources.coco_export import Export
from guesswhat.data.sources.coco_scenes import read_scenes
from guesswhat.data.sources.coco_splits import count_copies, split_scenes
from guesswhat.data.sources.layouts import read_split
from guesswhat.data.sources.source import Source
from guesswhat.data.synthetic.absent import TIMES_ASKED, absent_games
from guesswhat.data.synthetic.colours import name_colour
from guesswhat.data.synthetic.scripted import Names, play_scripted
from guesswhat.data.table import SUMMARY, VOCABULARY, absent_path, read_chunks, split_path, write_table
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.data.wording import tokenize
from guesswhat.storage.formats import write_json


class _SourceGames(NamedTuple):
    """What each kind of source hands to `prepare`."""

    splits: dict[str, Iterable[Game]]
    notes: dict[str, Any]  # further entries of the summary, such as what was left out
    category_wordings: dict[str, str]  # how scripted questions say each category; empty for recorded games
    # Given a split and the vocabulary, this writes questions about absent things. Only scripts can do that.
    absent: Callable[[str, Vocabulary], Iterable[Game]] | None = None


def prepare(source: Source, settings: DataSettings, folder: Path) -> dict[str, Any]:
    """Write the prepared games into `folder` and return their summary."""
    if source.kind == "guesswhat":
        games = _recorded_games(source, settings)
    else:
        games = _scripted_games(source, settings)

    # `Census.admit` counts each game for the summary as it passes, and cuts a dialogue that is too long.
    censuses = {split: Census() for split in SPLITS}
    for split, split_games in games.splits.items():
        write_table(split_path(folder, split), (censuses[split].admit(game) for game in split_games))

    vocabulary = _build_vocabulary(split_path(folder, "train"), settings, games.category_wordings)
    vocabulary.save(folder / VOCABULARY)
    if settings.absent_questions and games.absent:
        for split in TIMES_ASKED:
            write_table(absent_path(folder, split), games.absent(split, vocabulary))

    summary = {
        "source": source.kind,
        "sha256": {file["name"]: file["sha256"] for file in source.files.values()},
        "words": len(vocabulary.words),
        "splits": {split: census.summary() for split, census in censuses.items()},
        **games.notes,
    }
    write_json(folder / SUMMARY, "summary", summary)
    return summary


def _recorded_games(source: Source, settings: DataSettings) -> _SourceGames:
    """Read the first `data.max_games` games, or all, and refuse a picture that is in two splits."""
    # How many games of each split are read. Without `max_games` there is no limit, and `get` gives None.
    limits = split_sizes(settings.max_games) if settings.max_games else {}
    split_of_picture: dict[int, str] = {}

    def read_games(split: str) -> Iterator[Game]:
        path = source.path(split)
        for line, game in islice(read_split(path), limits.get(split)):
            first_split = split_of_picture.setdefault(game.picture.id, split)
            if first_split != split:
                raise GuessWhatError(
                    f"{path}, line {line}: picture {game.picture.id} is in {first_split} too"
                )
            yield game

    unread = sum(max(0, source.files[split]["games"] - limit) for split, limit in limits.items())
    left_out = {"games past data.max_games": unread} if unread else {}
    return _SourceGames(
        splits={split: read_games(split) for split in SPLITS},
        notes={"super_categories": [], "left_out": left_out},
        category_wordings={},
    )


def _scripted_games(source: Source, settings: DataSettings) -> _SourceGames:
    """Split the scenes of a COCO-format export, and have the scripted players play on each."""
    export = Export(Path(source.folder), {key: source.path(key) for key in source.files})
    exported = read_scenes(export)
    # Copies of one photo, and frames of one video, are kept in one split, or the test would be too easy.
    photo_of = find_copies(exported)
    videos = find_videos(exported)
    splits = split_scenes(exported, photo_of, videos, settings.seed)

    categories = {obj.category for scene in exported.scenes for obj in scene.objects}
    names = Names.of(categories, exported.super_categories)
    pictures = PictureFolder(export.folder) if settings.colours else None

    def play(scene_indices: list[int]) -> Iterator[Game]:
        for index in scene_indices:
            scene = exported.scenes[index]
            # Each picture has its own random generator, so its games do not depend on the other pictures.
            rng = random.Random(f"{settings.seed} {scene.picture.id}")
            colours = [] if pictures is None else _colours_of_objects(scene, pictures)
            first_id = index * settings.games_per_picture
            for game_id in range(first_id, first_id + settings.games_per_picture):
                yield play_scripted(scene, names, game_id, rng, colours=colours, ordinals=settings.ordinals)

    def absent(split: str, vocabulary: Vocabulary) -> Iterator[Game]:
        scenes = [exported.scenes[index] for index in splits[split]]
        rng = random.Random(f"{settings.seed} absent {split}")
        return absent_games(scenes, names, vocabulary, TIMES_ASKED[split], rng)

    return _SourceGames(
        splits={split: play(scene_indices) for split, scene_indices in splits.items()},
        notes={
            "super_categories": sorted(set(exported.super_categories.values())),
            "left_out": exported.left_out.counts,
            "odd": exported.odd.counts,  # the records that were kept after a repair
            # The splits that came with the export, and were not drawn at random.
            "own_splits": [split for split in SPLITS if split in exported.splits],
            "copies": count_copies(photo_of, videos, splits),
        },
        category_wordings=names.categories,
        absent=absent,
    )


def _colours_of_objects(scene: Scene, pictures: PictureFolder) -> list[str]:
    image = pictures.open(scene.picture)
    return [name_colour(crop(image, obj.bbox, scene.picture.size)) for obj in scene.objects]


def _build_vocabulary(train: Path, settings: DataSettings, category_wordings: dict[str, str]) -> Vocabulary:
    """Number the words and the categories of the training split."""
    word_counts: Counter[str] = Counter()
    categories: set[str] = set()
    for chunk in read_chunks(train, ["words", "objects"]):
        # The column has a list of words for each question of each game. Flatten both levels.
        words = pc.list_flatten(chunk["words"], recursive=True)
        word_counts.update(_value_counts(words))
        objects = pc.list_flatten(chunk["objects"])
        categories.update(pc.unique(pc.struct_field(objects, "category")).to_pylist())

    # The words that name a category get at least the count that the vocabulary requires. Otherwise the names
    # of rare categories would all become `<unk>`, and no question could tell those categories apart.
    for category in categories & category_wordings.keys():
        for word in tokenize(category_wordings[category]):
            word_counts[word] = max(word_counts[word], settings.min_word_count)
    return Vocabulary.build(word_counts, categories, settings.min_word_count, settings.ordinals)


def _value_counts(values: pa.ChunkedArray) -> dict[str, int]:
    return {row["values"]: row["counts"] for row in pc.value_counts(values).to_pylist()}
