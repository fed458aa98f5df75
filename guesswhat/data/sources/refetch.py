"""Download again the games or photos that a later stage needs and that are gone.

The downloads lie outside DVC's cache. So DVC considers the stage `download` done even after the user has
deleted them, or after `dvc pull` on another machine. A file of games that is fetched here must have the hash
that the stage recorded, so fetching it again changes no result.
"""

from functools import partial
from pathlib import Path

from PIL import Image

from guesswhat.config import paths
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.params import Params
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import Picture
from guesswhat.data.sources.acquire import fetch_games, fetch_photos, lock_downloads
from guesswhat.data.sources.source import Source
from guesswhat.data.table import read_pictures
from guesswhat.storage.formats import sha256


def restore_downloads(params: Params, acquired: Path, games: Path | None) -> None:
    """Fetch the raw files that a stage is about to read, if they are missing.

    `acquired` is the output folder of the stage `download`, whose source.json says where the files belong.
    `games` is the folder of prepared games. If it is None, the games are yet to be prepared, so the raw files
    of games are fetched. Otherwise the photos of those games are fetched, if the settings use pictures.
    """
    source = Source.load(acquired, paths.path_in_users_project())
    folder = Path(source.folder)
    with lock_downloads(folder):
        if games is None:
            for file in source.files.values():
                check = partial(_check_unchanged, file["sha256"])
                fetch_games(file["name"], folder, params.download, check)
        elif params.reads_pictures:
            # With `max_games`, the few photos are fetched as single files, and not in COCO's large zips.
            singly = params.data.max_games is not None
            fetch_photos(read_pictures(games), folder, params.download, singly)


def pictures_on_demand(params: Params, source: Source) -> PictureFolder:
    """Return the pictures for a stage that shows only a few.

    If the project downloads its data, a missing picture is fetched when it is opened.
    """
    if params.downloads:
        return _FetchingFolder(Path(source.folder), params)
    return PictureFolder(Path(source.folder))


class _FetchingFolder(PictureFolder):
    """A folder of downloaded photos that fetches a missing one when it is opened."""

    def __init__(self, folder: Path, params: Params) -> None:
        super().__init__(folder)
        self._params = params

    def open(self, picture: Picture, reduce: bool = True) -> Image.Image:
        """Return the picture as `PictureFolder.open` does, after fetching it if need be."""
        if picture.file_name in self:
            return super().open(picture, reduce)
        with lock_downloads(self.folder):
            try:
                fetch_photos([picture], self.folder, self._params.download, singly=True)
            except GuessWhatError:
                if self._params.data.max_games:  # such a project never downloads the large zips
                    raise
                # The mirror may serve no single photos, so fall back on the zip that holds this one.
                fetch_photos([picture], self.folder, self._params.download, singly=False)
        # A PictureFolder lists its subfolders and zips when it is made, so only a new one finds the photo.
        return PictureFolder(self.folder).open(picture, reduce)


def _check_unchanged(recorded_sha256: str, path: Path) -> None:
    if sha256(path) != recorded_sha256:
        raise GuessWhatError(
            "it is not the one that the `download` stage recorded. To start again from the games that are "
            "served now, run `guesswhat run --force download`"
        )
