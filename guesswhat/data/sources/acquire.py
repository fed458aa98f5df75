"""The work of the stage `download`: generate the raw files, download them, or find them in the user's folder.

Everything is checked here, the pictures too, so that a bad file is reported before any training. The result
is a `Source`, which records where the files are. refetch.py uses the `fetch_` functions to restore files
that were deleted later.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from filelock import BaseFileLock

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import ArchiveSettings, DataSettings, DownloadSettings
from guesswhat.data.images.decoding import BadPicture, measure
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import SPLITS, Picture, split_sizes
from guesswhat.data.sources.coco_export import UNSPLIT, Export
from guesswhat.data.sources.coco_scenes import read_scenes
from guesswhat.data.sources.download import Check, fetch
from guesswhat.data.sources.fingerprints import Fingerprints
from guesswhat.data.sources.layouts import read_split
from guesswhat.data.sources.source import GAME_FILE_NAMES, Source, games_file
from guesswhat.data.synthetic.scenes import generate_scenes
from guesswhat.progress import progress_bar
from guesswhat.storage.formats import sha256
from guesswhat.storage.locks import file_lock

_CONNECTIONS = 8  # parallel downloads, when photos are fetched as single files and not in zips
# GuessWhat?! is played on the photos of these two parts of COCO. Each is the name of a zip, and also of the
# setting under `download` in params.yaml that has the zip's URL, size and hash.
_COCO_SETS = ("train2014", "val2014")


def acquire(
    data: DataSettings, download: DownloadSettings | None, raw: Path, with_pictures: bool, home: Path = Path()
) -> Source:
    """Get and check the raw files of `data.source`, and return where they are.

    The demo's generated files go into the folder `raw`. If `data.path` names a folder of the user's, it is
    only read, and nothing is downloaded. Nor is anything downloaded if `download` is None. The pictures are
    fetched and checked only if `with_pictures`. Relative folders start from `home`, the project's root.
    """
    if data.source == "demo":
        generate_scenes(raw, data.scenes, data.seed)
        return Source("demo", raw.as_posix(), {UNSPLIT: _name_and_hash(raw / "instances.json", raw)})
    if data.source == "coco":
        return _acquire_export(Path(str(data.path)), with_pictures, home)
    return _acquire_recorded_games(data, None if data.path else download, with_pictures, home)


def fetch_games(name: str, folder: Path, download: DownloadSettings, check: Check) -> None:
    """Fetch one file of games into `folder`, unless it is there."""
    fetch(_urls(download.games_url, name), folder / name, check)


def fetch_photos(pictures: Iterable[Picture], folder: Path, download: DownloadSettings, singly: bool) -> None:
    """Fetch the photos that the folder lacks: one by one if `singly`, and otherwise in COCO's zips."""
    present = PictureFolder(folder)
    names = sorted({picture.file_name for picture in pictures})
    missing = {name: _coco_set_of(name) for name in names if name not in present}
    if singly:
        _fetch_single_photos([f"{coco_set}/{name}" for name, coco_set in missing.items()], folder, download)
        return
    for coco_set in sorted(set(missing.values())):
        archive = getattr(download, coco_set)
        check = partial(_check_archive, archive)
        fetch(_urls(archive.url), folder / f"{coco_set}.zip", check, size=archive.bytes)


def lock_downloads(folder: Path) -> BaseFileLock:
    """Return a lock on the folder of downloads. DVC's queued experiments share it, and may run at once."""
    return file_lock(folder / ".lock")


def _acquire_export(path: Path, with_pictures: bool, home: Path) -> Source:
    """Find and check the user's *export*: pictures with their boxes in COCO's format."""
    export = Export.find(home / path)
    unusual_counts = {}
    if with_pictures:
        picture_folder = PictureFolder(export.folder)
        unusual_counts = picture_folder.check(scene.picture for scene in read_scenes(export).scenes)
    files = {key: _name_and_hash(file, export.folder) for key, file in export.files.items()}
    # A relative path stays relative in the `Source`, so that the project can be moved.
    folder = export.folder if path.is_absolute() else export.folder.relative_to(home)
    return Source("coco", folder.as_posix(), files, unusual_counts)


def _acquire_recorded_games(
    data: DataSettings, download: DownloadSettings | None, with_pictures: bool, home: Path
) -> Source:
    """Download or find the three files of games in the GuessWhat?! format, and their photos."""
    folder_as_written = Path(download.folder if download else str(data.path))
    folder = home / folder_as_written
    # How many games of each split are used. Without `max_games` there is no limit, and `get` gives None.
    limits = split_sizes(data.max_games) if data.max_games else {}
    files = {}
    pictures: set[Picture] = set()
    with lock_downloads(folder) if download else nullcontext():
        for split in SPLITS:
            if download:
                # No checksum of the games is published, so a download is checked by parsing every game.
                fetch_games(GAME_FILE_NAMES[split][0], folder, download, check=_picture_of_each_game)
            path = games_file(folder, split)
            game_pictures = _picture_of_each_game(path)
            files[split] = _name_and_hash(path, folder) | {"games": len(game_pictures)}
            pictures.update(game_pictures[: limits.get(split)])
        if with_pictures and download:
            _check_present_archives(folder, download)
            # With `max_games`, only some photos are needed, so COCO's large zips are not worth fetching.
            fetch_photos(pictures, folder, download, singly=data.max_games is not None)
    unusual_counts = PictureFolder(folder).check(pictures) if with_pictures else {}
    return Source("guesswhat", folder_as_written.as_posix(), files, unusual_counts)


def _name_and_hash(path: Path, folder: Path) -> dict[str, str | int]:
    return {"name": path.relative_to(folder).as_posix(), "sha256": sha256(path)}


def _picture_of_each_game(path: Path) -> list[Picture]:
    return [game.picture for _, game in read_split(path)]


def _urls(mirrors: str | list[str], file: str = "") -> list[str]:
    """Return the URL of `file` on each mirror, or the mirrors' own URLs if no file is given."""
    if isinstance(mirrors, str):
        mirrors = [mirrors]
    if not file:
        return mirrors
    return [f"{mirror.rstrip('/')}/{file}" for mirror in mirrors]


def _coco_set_of(name: str) -> str:
    """Return the part of COCO that a photo belongs to.

    A name with a folder in it is refused, since the download could be written outside the data's folder.
    """
    for coco_set in _COCO_SETS:
        if name.startswith(f"COCO_{coco_set}_") and Path(name).name == name:
            return coco_set
    raise GuessWhatError(f"picture {name!r} is not of COCO 2014; supply the pictures through data.path")


def _fetch_single_photos(files: list[str], folder: Path, download: DownloadSettings) -> None:
    """Fetch files such as `val2014/COCO_val2014_000000000042.jpg`, several at a time."""

    def fetch_one(file: str) -> None:
        fetch(_urls(download.photos_url, file), folder / file, _check_photo, progress=False)

    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        fetched = pool.map(fetch_one, files)
        # The loop waits for the downloads, and raises their errors. They can take an hour, so `disable=False`
        # shows the bar even when the output is a log file.
        for _ in progress_bar("photos", fetched, total=len(files), disable=False, leave=True, mininterval=1):
            pass


def _check_present_archives(folder: Path, download: DownloadSettings) -> None:
    """Check the zips that are there already: one supplied by hand must be as good as a downloaded one."""
    # `Fingerprints` caches hashes in this file, so that later runs need not read the large zips again.
    with Fingerprints(folder / "hashes.json") as fingerprints:
        for coco_set in _COCO_SETS:
            path = folder / f"{coco_set}.zip"
            if not path.exists():
                continue
            try:
                _check_archive(getattr(download, coco_set), path, hash_of=fingerprints.of_file)
            except GuessWhatError as error:
                raise GuessWhatError(
                    f"{path}: {error}. Delete it to have it fetched; or, if it is meant to differ, "
                    f"change download.{coco_set} or name the folder in data.path"
                ) from error


def _check_archive(archive: ArchiveSettings, path: Path, hash_of: Callable[[Path], str] = sha256) -> None:
    """Refuse a zip whose size or hash is not the one in params.yaml."""
    size = path.stat().st_size
    if size != archive.bytes:
        raise GuessWhatError(f"it has {size} bytes, not {archive.bytes}")
    digest = hash_of(path)
    if digest != archive.sha256.lower():
        raise GuessWhatError(f"its sha256 is {digest}, not {archive.sha256}")


def _check_photo(path: Path) -> None:
    try:
        with path.open("rb") as file:
            measure(file)
    except BadPicture as error:
        raise GuessWhatError("it does not decode as a picture") from error
