"""From raw files to the three splits in Parquet, the vocabulary and a summary."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import DataSettings
from guesswhat.data.games.records import SPLITS, Game, split_sizes
from guesswhat.data.games.table import SUMMARY, VOCABULARY, read_chunks, split_path, write_table
from guesswhat.data.games.vocabulary import Vocabulary
from guesswhat.data.sources.census import Census
from guesswhat.data.sources.coco import MAX_OBJECTS, MIN_OBJECTS, Scene, Scenes, read_scenes
from guesswhat.data.sources.layouts import read_split
from guesswhat.data.sources.source import Source
from guesswhat.data.synthetic.scripted import play_scripted
from guesswhat.storage.formats import write_json


def prepare(source: Source, settings: DataSettings, folder: Path) -> dict[str, Any]:
    """Write the prepared games into `folder` and return their summary."""
    if source.kind == "guesswhat":
        splits, left_out = _recorded(source, settings.max_games)
        groups = []
    else:
        scenes = read_scenes(source.path("instances"))
        if len(scenes.scenes) < len(SPLITS):
            raise GuessWhatError(
                f"{source.path('instances')}: {len(scenes.scenes)} pictures hold {MIN_OBJECTS} to "
                f"{MAX_OBJECTS} objects, and each of the three splits needs at least one"
            )
        splits, left_out = _scripted(scenes, settings), scenes.left_out
        groups = sorted(set(scenes.groups.values()))
    censuses = {split: Census() for split in SPLITS}
    for split, games in splits.items():
        write_table(split_path(folder, split), map(censuses[split].admit, games))
    vocabulary = _vocabulary(split_path(folder, "train"), settings.min_word_count)
    vocabulary.save(folder / VOCABULARY)
    summary = {
        "source": source.kind,
        "sha256": {file["name"]: file["sha256"] for file in source.files.values()},
        "super_categories": groups,
        "words": len(vocabulary.words),
        "splits": {split: census.summary() for split, census in censuses.items()},
        "left_out": left_out,
    }
    write_json(folder / SUMMARY, "summary", summary)
    return summary


def _recorded(source: Source, max_games: int | None) -> tuple[dict[str, Iterable[Game]], dict[str, int]]:
    split_of: dict[int, str] = {}

    def read(split: str, limit: int | None) -> Iterator[Game]:
        path = source.path(split)
        for line, game in islice(read_split(path), limit):
            if (other := split_of.setdefault(game.picture.id, split)) != split:
                raise GuessWhatError(f"{path}, line {line}: picture {game.picture.id} is in {other} too")
            yield game

    limits = split_sizes(max_games) if max_games else {}
    beyond = sum(max(0, source.files[split]["games"] - limit) for split, limit in limits.items())
    left_out = {"games past data.max_games": beyond} if beyond else {}
    return {split: read(split, limits.get(split)) for split in SPLITS}, left_out


def _scripted(scenes: Scenes, settings: DataSettings) -> dict[str, Iterable[Game]]:
    def play(numbered: list[tuple[int, Scene]]) -> Iterator[Game]:
        for number, scene in sorted(numbered):
            rng = random.Random(f"{settings.seed} {scene.picture.id}")
            for repeat in range(settings.games_per_picture):
                yield play_scripted(scene, scenes.groups, number * settings.games_per_picture + repeat, rng)

    numbered = list(enumerate(scenes.scenes))
    random.Random(settings.seed).shuffle(numbered)
    shuffled = iter(numbered)
    return {split: play(list(islice(shuffled, size))) for split, size in split_sizes(len(numbered)).items()}


def _count(values: Any) -> dict[Any, int]:
    counted = pc.value_counts(values)
    return dict(zip(counted.field("values").to_pylist(), counted.field("counts").to_pylist(), strict=True))


def _vocabulary(path: Path, min_count: int) -> Vocabulary:
    words, categories = Counter[str](), set[str]()
    for chunk in read_chunks(path, ["words", "objects"]):
        words.update(_count(pc.list_flatten(pc.list_flatten(chunk["words"]))))
        categories.update(_count(pc.struct_field(pc.list_flatten(chunk["objects"]), "category")))
    return Vocabulary.build(words, categories, min_count)
