"""The store of results: what enters it, what is reused, and what cleaning keeps."""

import errno
import os
from dataclasses import replace

import pytest

from guesswhat.storage.formats import write_json
from guesswhat.storage.hashing import digest
from guesswhat.storage.keys.origin import Origin
from guesswhat.storage.store import CHECKPOINTS, INPUTS, OUTPUT, TUNING, Store, mirror


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


def add(store, name, content="weights"):
    """Store a result, and return its key."""
    output = store.folder.parent / f"{name}-{content}"
    output.mkdir(exist_ok=True)
    (output / "model").write_text(content)
    timing = store.folder.parent / "timing.json"
    write_json(timing, "timing", {})
    origin = replace(Origin("rl", {"name": name}, {}, {}, {}, {}), output=digest(output))
    store.add(origin, output, timing, holds_origin=True)
    return origin.key


def test_the_first_result_of_a_key_stays(store):
    key = add(store, "a", "first")
    assert add(store, "a", "second") == key
    assert (store.result(key) / OUTPUT / "model").read_text() == "first"
    assert list(store.folder.glob("scratch/*")) == []


@pytest.mark.parametrize("file", ["output/model", "origin.json", "timing.json"])
@pytest.mark.parametrize("damage", ["deleted", "cut short"])
def test_a_damaged_result_is_not_reused(store, file, damage):
    key = add(store, "a")
    assert store.find(key).key == key
    path = store.result(key) / file
    if damage == "deleted":
        path.unlink()
    else:
        path.write_text("{")
    assert (store.find(key), store.result(key).exists()) == (None, False)


def test_without_hard_links_the_files_are_copied(store, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(os, "link", refuse)
    key = add(store, "a")
    (tmp_path / "placed").mkdir()
    (tmp_path / "placed/left over").touch()
    mirror(store.result(key) / OUTPUT, tmp_path / "placed")
    assert {file.name for file in (tmp_path / "placed").iterdir()} == {"model", "origin.json"}
    assert digest(tmp_path / "placed") == store.find(key).output


def test_cleaning_keeps_what_is_named_claimed_tuned_or_read_by_unfinished_work(store):
    keys = {name: add(store, name) for name in ("named", "claimed", "once claimed", "trial", "input", "old")}
    with store.claiming() as claim:
        claim(keys["once claimed"])
    with store.claiming(TUNING) as claim:
        claim(keys["trial"])
    checkpoint = store.work("unfinished") / CHECKPOINTS / "training"
    link = store.work("unfinished") / INPUTS / "data/games"
    for path in (checkpoint, link):
        path.parent.mkdir(parents=True)
    checkpoint.touch()
    link.symlink_to(store.result(keys["input"]) / OUTPUT)
    with store.claiming() as claim:
        claim(keys["claimed"])
        assert store.clean([keys["named"]]).deleted_results == 2
    assert {name for name, key in keys.items() if store.find(key)} == {"named", "claimed", "trial", "input"}
    assert checkpoint.exists()
