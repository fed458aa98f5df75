"""From raw files to the three splits in Parquet, the vocabulary and a summary."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.compute as pc

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import DataSettings
from guesswhat.data.images.decoding import crop
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import SPLITS, Game, split_sizes
from guesswhat.data.sources.census import Census
from guesswhat.data.sources.coco_export import Export
from guesswhat.data.sources.coco_scenes import read_scenes
from guesswhat.data.sources.coco_splits import count_copies, find_videos, photos, split_scenes
from guesswhat.data.sources.layouts import read_split
from guesswhat.data.sources.source import Source
from guesswhat.data.synthetic.colours import name_colour
from guesswhat.data.synthetic.scripted import Names, play_scripted
from guesswhat.data.table import SUMMARY, VOCABULARY, read_chunks, split_path, write_table
from guesswhat.data.vocabulary import Vocabulary
from guesswhat.data.wording import tokenize
from guesswhat.storage.formats import write_json


class _Read(NamedTuple):
    splits: dict[str, Iterable[Game]]
    about: dict[str, Any]  # for the summary
    wordings: dict[str, str]  # of the categories, in scripted questions


def prepare(source: Source, settings: DataSettings, folder: Path) -> dict[str, Any]:
    """Write the prepared games into `folder` and return their summary."""
    splits, about, wordings = (_recorded if source.kind == "guesswhat" else _scripted)(source, settings)
    censuses = {split: Census() for split in SPLITS}
    for split, games in splits.items():
        write_table(split_path(folder, split), map(censuses[split].admit, games))
    vocabulary = _vocabulary(split_path(folder, "train"), settings, wordings)
    vocabulary.save(folder / VOCABULARY)
    summary = {
        "source": source.kind,
        "sha256": {file["name"]: file["sha256"] for file in source.files.values()},
        "words": len(vocabulary.words),
        "splits": {split: census.summary() for split, census in censuses.items()},
    } | about
    write_json(folder / SUMMARY, "summary", summary)
    return summary


def _recorded(source: Source, settings: DataSettings) -> _Read:
    split_of: dict[int, str] = {}

    def read(split: str, limit: int | None) -> Iterator[Game]:
        path = source.path(split)
        for line, game in islice(read_split(path), limit):
            if (other := split_of.setdefault(game.picture.id, split)) != split:
                raise GuessWhatError(f"{path}, line {line}: picture {game.picture.id} is in {other} too")
            yield game

    limits = split_sizes(settings.max_games) if settings.max_games else {}
    beyond = sum(max(0, source.files[split]["games"] - limit) for split, limit in limits.items())
    about = {"super_categories": [], "left_out": {"games past data.max_games": beyond} if beyond else {}}
    return _Read({split: read(split, limits.get(split)) for split in SPLITS}, about, {})


def _scripted(source: Source, settings: DataSettings) -> _Read:
    found = read_scenes(Export(Path(source.folder), {key: source.path(key) for key in source.files}))
    photo_of = photos(found)
    videos = find_videos(found)
    splits = split_scenes(found, photo_of, videos, settings.seed)
    names = Names.of({each.category for scene in found.scenes for each in scene.objects}, found.groups)
    pictures = PictureFolder(Path(source.folder)) if settings.colours else None

    def play(numbers: list[int]) -> Iterator[Game]:
        for number in numbers:
            scene = found.scenes[number]
            rng = random.Random(f"{settings.seed} {scene.picture.id}")
            colours, first = [], number * settings.games_per_picture
            if pictures is not None:
                image = pictures.open(scene.picture)
                colours = [name_colour(crop(image, each.bbox, scene.picture.size)) for each in scene.objects]
            for game in range(first, first + settings.games_per_picture):
                yield play_scripted(scene, names, game, rng, colours, settings.ordinals)

    about = {
        "super_categories": sorted(set(found.groups.values())),
        "left_out": found.left_out.counts,
        "odd": found.odd.counts,
        "own_splits": [split for split in SPLITS if split in found.splits],
        "copies": count_copies(photo_of, videos, splits),
    }
    return _Read({split: play(numbers) for split, numbers in splits.items()}, about, names.categories)


def _count(values: Any) -> dict[Any, int]:
    counted = pc.value_counts(values)
    return dict(zip(counted.field("values").to_pylist(), counted.field("counts").to_pylist(), strict=True))


def _vocabulary(path: Path, settings: DataSettings, wordings: dict[str, str]) -> Vocabulary:
    words, categories = Counter[str](), set[str]()
    for chunk in read_chunks(path, ["words", "objects"]):
        words.update(_count(pc.list_flatten(pc.list_flatten(chunk["words"]))))
        categories.update(_count(pc.struct_field(pc.list_flatten(chunk["objects"]), "category")))
    for word in {word for name in categories & wordings.keys() for word in tokenize(wordings[name])}:
        words[word] = max(words[word], settings.min_word_count)  # or all the rare names would be `<unk>`
    return Vocabulary.build(words, categories, settings.min_word_count, settings.ordinals)
