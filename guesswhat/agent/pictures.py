"""Open a project's pictures, for the players and the environment that ask to see them."""

from functools import cached_property
from pathlib import Path

from PIL import Image

from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.records import Picture
from guesswhat.data.sources.source import Source
from guesswhat.storage import layout


class ProjectPictures:
    """A user's questioner can reach this object through its view, so it must know nothing of the games."""

    def __init__(self, project: Path, project_root: Path | None = None) -> None:
        """A job passes the folder of its inputs as `project`, and the user's project as `project_root`.

        A relative path to the user's own pictures starts from the latter.
        """
        self._project = project
        self._project_root = project_root or project

    @cached_property
    def _folder(self) -> PictureFolder:
        """The pictures are looked for on first use, so a blind player needs none."""
        source = Source.load(layout.acquired(self._project), self._project_root)
        return PictureFolder(Path(source.folder))

    def __contains__(self, picture: Picture) -> bool:
        return picture.file_name in self._folder

    def open(self, picture: Picture) -> Image.Image:
        """Return the picture at its full size, so that the game's boxes fit it."""
        return self._folder.open(picture, reduce=False)

    def open_reduced(self, picture: Picture) -> Image.Image:
        """Return the picture as the image network is given it. A very large one is scaled down."""
        return self._folder.open(picture)
