"""Get the raw files of each source: generate them, download them, or find them in the user's folder."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from guesswhat.data.download import fetch
from guesswhat.data.layouts import read_games
from guesswhat.data.pictures import PictureFolder, decode
from guesswhat.data.records import SPLITS, split_sizes
from guesswhat.data.scenes import generate_scenes
from guesswhat.data.source import INSTANCES, Source
from guesswhat.errors import GuessWhatError
from guesswhat.formats import sha256
from guesswhat.settings import ArchiveSettings, DataSettings, DownloadSettings

_CONNECTIONS = 8


def acquire(data: DataSettings, download: DownloadSettings, raw: Path, with_pictures: bool) -> Source:
    """Return where the files are. Generated ones go into `raw`; a folder of the user's is only read."""
    if data.source == "demo":
        generate_scenes(raw, data.scenes, data.seed)
        return _scenes_source("demo", raw)
    if data.source == "coco":
        return _scenes_source("coco", Path(data.path or "."))

    folder = Path(data.path or download.folder)
    files, pictures = {}, set[str]()
    for split in SPLITS:
        if data.path:
            path = _find_games(folder, split)
        else:
            path = folder / f"guesswhat.{split}.jsonl.gz"
            fetch(f"{download.games_url.rstrip('/')}/{path.name}", path, _picture_names)
        names = _picture_names(path)
        files[split] = {"name": path.name, "sha256": sha256(path), "games": len(names)}
        pictures.update(islice(names, split_sizes(data.max_games)[split] if data.max_games else None))
    if with_pictures:
        if not data.path:
            _fetch_photos(pictures, folder, download, singly=data.max_games is not None)
        PictureFolder(folder).require(pictures)
    return Source("guesswhat", folder.as_posix(), files)


def _scenes_source(kind: str, folder: Path) -> Source:
    if not (folder / INSTANCES).is_file():
        raise GuessWhatError(f"data.path: {folder} holds no {INSTANCES}; it needs that file and images/")
    return Source(
        kind, folder.as_posix(), {"instances": {"name": INSTANCES, "sha256": sha256(folder / INSTANCES)}}
    )


def _find_games(folder: Path, split: str) -> Path:
    for suffix in (".jsonl.gz", ".jsonl"):
        if (path := folder / f"guesswhat.{split}{suffix}").is_file():
            return path
    raise GuessWhatError(f"data.path: {folder} holds no guesswhat.{split}.jsonl.gz")


def _picture_names(path: Path) -> list[str]:
    """Return each game's picture. No checksum of the games is published, so reading them is their check."""
    names = [game.picture.file_name for _, game in read_games(path)]
    if not names:
        raise GuessWhatError(f"{path}: holds no game")
    return names


def _fetch_photos(names: set[str], folder: Path, download: DownloadSettings, singly: bool) -> None:
    present = PictureFolder(folder)
    missing = {name: _coco_set(name) for name in sorted(names) if name not in present}
    if not singly:
        for part in sorted(set(missing.values())):
            archive = getattr(download, part)
            fetch(archive.url, folder / f"{part}.zip", partial(_check_archive, archive))
        return

    def fetch_one(name: str) -> None:
        url = f"{download.photos_url.rstrip('/')}/{missing[name]}/{name}"
        fetch(url, folder / missing[name] / name, _check_photo, progress=False)

    with ThreadPoolExecutor(_CONNECTIONS) as pool:
        list(tqdm(pool.map(fetch_one, missing), desc="photos", total=len(missing), mininterval=1))


def _coco_set(name: str) -> str:
    for part in ("train2014", "val2014"):
        if name.startswith(f"COCO_{part}_") and Path(name).name == name:
            return part
    raise GuessWhatError(f"picture {name!r} is not of COCO 2014; supply the pictures through data.path")


def _check_archive(archive: ArchiveSettings, path: Path) -> None:
    if (size := path.stat().st_size) != archive.bytes:
        raise GuessWhatError(f"it has {size} bytes, not {archive.bytes}")
    if (digest := sha256(path)) != archive.sha256.lower():
        raise GuessWhatError(f"its sha256 is {digest}, not {archive.sha256}")


def _check_photo(path: Path) -> None:
    try:
        decode(path.read_bytes())
    except OSError as error:
        raise GuessWhatError("it does not decode as a picture") from error
