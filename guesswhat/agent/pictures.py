"""Open a project's picture files, for a user's players, the Gymnasium environment and `guesswhat play`."""

from functools import cached_property
from pathlib import Path

from PIL import Image

from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import Picture
from guesswhat.data.sources.source import Source
from guesswhat.storage import layout


class ProjectPictures:
    """The pictures that a project's games are played on.

    A user's questioner is handed the bound method `open`, and could reach this object through it. So this
    object must hold nothing about the games, or the questioner could look up the target.
    """

    def __init__(self, project: Path, project_root: Path | None = None) -> None:
        """`project` is the folder whose record of the acquired data says where the pictures are.

        A pipeline job works in a folder that holds only its inputs, and passes that folder as `project`. It
        passes the real project as `project_root`, because a relative path to the pictures starts there.
        """
        self._project = project
        self._project_root = project_root or project

    @cached_property
    def _folder(self) -> PictureFolder:
        """The folder is found on first use, so a player that never opens a picture works without it."""
        source = Source.load(layout.acquired_folder(self._project), self._project_root)
        return PictureFolder(Path(source.folder))

    def __contains__(self, picture: Picture) -> bool:
        return picture.file_name in self._folder

    def open(self, picture: Picture) -> Image.Image:
        """Return the picture at its full size, so that the game's boxes fit it."""
        return self._folder.open(picture, reduce=False)

    def open_reduced(self, picture: Picture) -> Image.Image:
        """Return the picture as the image network is given it. A very large picture is scaled down."""
        return self._folder.open(picture)
