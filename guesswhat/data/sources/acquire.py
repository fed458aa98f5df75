"""Get the raw files of each source: generate them, download them, or find them in the user's folder."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from filelock import BaseFileLock
from tqdm import tqdm

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import ArchiveSettings, DataSettings, DownloadSettings
from guesswhat.data.images.decoding import BadPicture, measure
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import SPLITS, Picture, split_sizes
from guesswhat.data.sources.coco_export import WHOLE, Export
from guesswhat.data.sources.coco_scenes import read_scenes
from guesswhat.data.sources.download import Check, fetch
from guesswhat.data.sources.fingerprints import Fingerprints
from guesswhat.data.sources.layouts import read_split
from guesswhat.data.sources.source import NAMES, Source, games_file
from guesswhat.data.synthetic.scenes import generate_scenes
from guesswhat.storage.formats import sha256
from guesswhat.storage.locks import file_lock

_CONNECTIONS = 8
_SETS = ("train2014", "val2014")


def acquire(
    data: DataSettings, download: DownloadSettings | None, raw: Path, with_pictures: bool, home: Path = Path()
) -> Source:
    """Return where the files are. Generated ones go into `raw`; a folder of the user's is only read.

    The folders that the settings name are taken from `home`. Without `download`, nothing is fetched.
    """
    if data.source == "demo":
        generate_scenes(raw, data.scenes, data.seed)
        return Source("demo", raw.as_posix(), {WHOLE: _describe(raw / "instances.json", raw)})
    if data.path:
        download = None
    named = Path(download.folder if download else str(data.path))
    folder = home / named
    if data.source == "coco":
        return _own_export(Export.find(folder), with_pictures, Path() if named.is_absolute() else home)

    files, pictures = {}, set[Picture]()
    with lock(folder) if download else nullcontext():
        for split in SPLITS:
            if download:
                fetch_games(NAMES[split][0], folder, download)
            path = games_file(folder, split)
            listed = _pictures(path)
            files[split] = _describe(path, folder) | {"games": len(listed)}
            pictures.update(listed[: split_sizes(data.max_games)[split] if data.max_games else None])
        if with_pictures and download:
            _check_present_archives(folder, download)
            fetch_photos(pictures, folder, download, singly=data.max_games is not None)
    odd = PictureFolder(folder).check(pictures) if with_pictures else {}
    return Source("guesswhat", named.as_posix(), files, odd)


def lock(folder: Path) -> BaseFileLock:
    """Queued experiments share the folder of downloads."""
    return file_lock(folder / ".lock")


def _own_export(export: Export, with_pictures: bool, home: Path) -> Source:
    folder, odd = export.folder, {}
    if with_pictures:
        odd = PictureFolder(folder).check(scene.picture for scene in read_scenes(export).scenes)
    files = {key: _describe(path, folder) for key, path in export.files.items()}
    return Source("coco", (folder if home == Path() else folder.relative_to(home)).as_posix(), files, odd)


def _describe(path: Path, folder: Path) -> dict[str, str | int]:
    return {"name": path.relative_to(folder).as_posix(), "sha256": sha256(path)}


def _addresses(mirrors: str | list[str], below: str = "") -> list[str]:
    listed = [mirrors] if isinstance(mirrors, str) else mirrors
    return [f"{mirror.rstrip('/')}/{below}" for mirror in listed] if below else listed


def _pictures(path: Path) -> list[Picture]:
    """Return each game's picture. No checksum of the games is published, so reading them is their check."""
    return [game.picture for _, game in read_split(path)]


def fetch_games(name: str, folder: Path, download: DownloadSettings, check: Check = _pictures) -> None:
    fetch(_addresses(download.games_url, name), folder / name, check)


def fetch_photos(pictures: Iterable[Picture], folder: Path, download: DownloadSettings, singly: bool) -> None:
    """Fetch the photos that the folder lacks: one by one, or in COCO's zips."""
    present, names = PictureFolder(folder), {picture.file_name for picture in pictures}
    missing = {name: _coco_set(name) for name in sorted(names) if name not in present}
    if not singly:
        for part in sorted(set(missing.values())):
            archive = getattr(download, part)
            check = partial(_check_archive, archive)
            fetch(_addresses(archive.url), folder / f"{part}.zip", check, archive.bytes)
        return

    def fetch_one(name: str) -> None:
        below = f"{missing[name]}/{name}"
        fetch(_addresses(download.photos_url, below), folder / below, _check_photo, progress=False)

    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        list(tqdm(pool.map(fetch_one, missing), desc="photos", total=len(missing), delay=1, mininterval=1))


def _coco_set(name: str) -> str:
    for part in _SETS:
        if name.startswith(f"COCO_{part}_") and Path(name).name == name:
            return part
    raise GuessWhatError(f"picture {name!r} is not of COCO 2014; supply the pictures through data.path")


def _check_present_archives(folder: Path, download: DownloadSettings) -> None:
    """A zip that was supplied by hand must pass the same check as a downloaded one."""
    with Fingerprints(folder / "hashes.json") as prints:
        for path in filter(Path.exists, (folder / f"{part}.zip" for part in _SETS)):
            try:
                _check_archive(getattr(download, path.stem), path, prints.of_file)
            except GuessWhatError as error:
                raise GuessWhatError(
                    f"{path}: {error}. Delete it to have it fetched; or, if it is meant to differ, "
                    f"change download.{path.stem} or name the folder in data.path"
                ) from error


def _check_archive(archive: ArchiveSettings, path: Path, hash_of: Callable[[Path], str] = sha256) -> None:
    if (size := path.stat().st_size) != archive.bytes:
        raise GuessWhatError(f"it has {size} bytes, not {archive.bytes}")
    if (digest := hash_of(path)) != archive.sha256.lower():
        raise GuessWhatError(f"its sha256 is {digest}, not {archive.sha256}")


def _check_photo(path: Path) -> None:
    try:
        with path.open("rb") as file:
            measure(file)
    except BadPicture as error:
        raise GuessWhatError("it does not decode as a picture") from error
