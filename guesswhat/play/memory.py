"""What server.py remembers between requests: the games in progress, and the uploaded photos.

Both are limited in number, so that a server that runs for long does not fill the machine's memory. Python's
dicts keep their order, so the first item of a dict is the one to forget first.
"""

import secrets

from guesswhat.play.modes import InteractiveGame
from guesswhat.play.photos import Photo

GAMES_KEPT = 500
UPLOADS_KEPT = 20
# Editing a photo's boxes makes a new `Photo`, so that a game in progress keeps the objects that it began
# with. All versions of one upload share the same bytes, so many versions take little memory.
PHOTO_VERSIONS_KEPT = 1000
_FIRST_PHOTO_NUMBER = 2**40  # far above the numbers of the scenes that the server starts with


class ServerMemory:
    """Holds games by id, and uploaded photos by *scene number*, which is how the page names a picture.

    The ids and the numbers are random, so that nobody can guess those of another person's game or photo.
    This class is not thread-safe. The server holds its own lock whenever it changes anything here.
    """

    def __init__(self) -> None:
        self._games: dict[str, InteractiveGame] = {}
        self._photos: dict[int, Photo] = {}

    def add_game(self, game: InteractiveGame) -> str:
        """Remember the game, and return its id. If there are too many, forget the least recently used."""
        game_id = secrets.token_urlsafe(12)
        self._games[game_id] = game
        if len(self._games) > GAMES_KEPT:
            del self._games[next(iter(self._games))]
        return game_id

    def find_game(self, game_id: str) -> InteractiveGame | None:
        """Return the game if it is still remembered, and count it as just used."""
        if game_id not in self._games:
            return None
        game = self._games.pop(game_id)
        self._games[game_id] = game  # now it is the last to be forgotten
        return game

    def add_photo(self, photo: Photo) -> int:
        """Remember the photo, and return its scene number. If there are too many, forget the oldest."""
        number = _FIRST_PHOTO_NUMBER + secrets.randbits(48)
        self._photos[number] = photo
        while len(self._photos) > PHOTO_VERSIONS_KEPT or self._count_uploads() > UPLOADS_KEPT:
            self._forget_oldest_photo()
        return number

    def find_photo(self, number: int) -> Photo | None:
        return self._photos.get(number)

    def _count_uploads(self) -> int:
        """Count the distinct files. The versions of one upload hold the very same bytes object."""
        return len({id(photo.content) for photo in self._photos.values()})

    def _forget_oldest_photo(self) -> None:
        """Forget the oldest photo, and also the games on it, which would keep its bytes in memory."""
        oldest = self._photos.pop(next(iter(self._photos)))
        self._games = {game_id: game for game_id, game in self._games.items() if game.scene is not oldest}
