"""Fetch again the downloads that a job needs and that are gone.

They lie outside DVC's cache, so DVC takes `download` for done after they were deleted, or after `dvc pull`
on another machine. What is fetched here must be what `download` recorded, so it decides no result.
"""

from functools import partial
from pathlib import Path

from PIL import Image

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import Picture
from guesswhat.data.sources.acquire import fetch_games, fetch_photos, lock
from guesswhat.data.sources.source import Source
from guesswhat.data.table import read_pictures
from guesswhat.storage.formats import sha256


def restore_downloads(params: Params, acquired: Path, games: Path | None) -> None:
    """Fetch the missing photos of the prepared `games`, or without those, the missing files of games."""
    source = Source.load(acquired, paths.at_home())
    folder = Path(source.folder)
    with lock(folder):
        if games is None:
            for file in source.files.values():
                fetch_games(file["name"], folder, params.download, partial(_check_unchanged, file["sha256"]))
        elif params.reads_pictures:
            singly = params.data.max_games is not None
            fetch_photos(read_pictures(games), folder, params.download, singly)


def _check_unchanged(recorded: str, path: Path) -> None:
    if sha256(path) != recorded:
        raise GuessWhatError(
            "it is not the one that the `download` stage recorded. To start again from the games that are "
            "served now, run `guesswhat run --force download`"
        )


def some_pictures(params: Params, source: Source) -> PictureFolder:
    """Return the pictures for a stage that shows a few. Those that are gone are fetched one by one."""
    folder = Path(source.folder)

    class Fetching(PictureFolder):
        def open(self, picture: Picture, reduce: bool = True) -> Image.Image:
            if picture.file_name in self:
                return super().open(picture, reduce)
            with lock(folder):
                try:
                    fetch_photos([picture], folder, params.download, singly=True)
                except GuessWhatError:  # a mirror may hold the zips alone
                    if params.data.max_games:
                        raise
                    fetch_photos([picture], folder, params.download, singly=False)
            return PictureFolder(folder).open(picture, reduce)

    return Fetching(folder) if params.downloads else PictureFolder(folder)
