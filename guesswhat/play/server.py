"""The web server of `guesswhat play`: the page in static/, and the JSON requests that the page makes.

`create_app` lists the routes. The `Arena` supplies the trained agents and the scenes, each of which is a
picture with its objects, known by a number. The rules of a game are in modes.py. Every refusal is JSON of the
form {"error": message}, with a message that the page shows to the player.
"""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from itertools import zip_longest
from typing import Any

import msgspec
from flask import Flask, Response, abort, current_app, jsonify, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.titles import title
from guesswhat.play import messages
from guesswhat.play.arena import Arena, Playable
from guesswhat.play.memory import ServerMemory
from guesswhat.play.modes import BeTheOracle, BeTheQuestioner, InteractiveGame, OutOfTurn, Watch
from guesswhat.play.photos import MAX_PHOTO_BYTES, TOO_LARGE, Photo

_MAX_REQUEST_BYTES = 4096
_MAX_EDIT_BYTES = 8 * _MAX_REQUEST_BYTES  # an edit lists all the objects of a photo
_MAX_NAME_LENGTH = 200  # an uploaded file's name is cut to this many characters
_UPLOADS_AT_ONCE = 2  # further uploads wait with their bodies unread, and so take no memory
_LOOPBACK = ["127.0.0.1", "localhost"]


def listen(arena: Arena, host: str, port: int) -> BaseWSGIServer:
    """Return a server that is bound to the port. Its `serve_forever` starts answering."""
    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # at INFO, it logs every request
    return make_server(host, port, create_app(arena, host), threaded=True)


def create_app(arena: Arena, host: str = "127.0.0.1") -> Flask:
    """Return the Flask application with all its routes."""
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = _MAX_REQUEST_BYTES
    if host in _LOOPBACK:
        # This prevents DNS rebinding, in which another site points its own host name at this machine.
        # A request with any other name in its Host header is refused.
        app.config["TRUSTED_HOSTS"] = _LOOPBACK

    api = _Api(arena)
    app.add_url_rule("/", view_func=_page)
    app.add_url_rule("/api/arena", view_func=api.describe_arena)
    app.add_url_rule("/api/photos", view_func=api.upload_photo, methods=["POST"])
    app.add_url_rule("/api/scenes/<int:number>", view_func=api.describe_scene)
    app.add_url_rule("/api/scenes/<int:number>", view_func=api.edit_scene, methods=["POST"])
    app.add_url_rule("/api/scenes/<int:number>/picture", view_func=api.send_picture)
    app.add_url_rule("/api/games", view_func=api.start_game, methods=["POST"])
    app.add_url_rule("/api/games/<game_id>", view_func=api.show_game)
    app.add_url_rule("/api/games/<game_id>", view_func=api.make_move, methods=["POST"])

    app.register_error_handler(HTTPException, _http_error_as_json)
    app.register_error_handler(GuessWhatError, _game_error_as_json)
    app.after_request(_add_security_policy)
    return app


class _Api:
    """Has a method for each route under /api. Each request runs in a thread of its own."""

    def __init__(self, arena: Arena) -> None:
        self._arena = arena
        self._memory = ServerMemory()
        self._lock = threading.Lock()  # held while a game is played, or the memory is changed
        # Uploads are read in a fixed set of threads, because malloc keeps freed memory in a pool for each
        # thread. If each request's own thread read its upload, the server's memory would keep growing.
        self._upload_threads = ThreadPoolExecutor(_UPLOADS_AT_ONCE, thread_name_prefix="uploads")

    def describe_arena(self) -> Response:
        """Reply with the methods and seeds that can play, the Oracle's words, and the limits."""
        arena = self._arena
        return jsonify(
            data=arena.data,
            methods=list(arena.seeds),
            titles={method: title(method) for method in arena.seeds},
            seeds=arena.seeds,
            planners=sorted(arena.planners),
            max_questions=arena.max_questions,
            scenes=len(arena.scenes),
            file=arena.saved.name,
            categories=arena.vocabulary.categories[1:],  # without the placeholder for an unknown category
            words=arena.known_words,
            oracle_sees_pixels=arena.oracle_sees_pixels,
            largest_photo=MAX_PHOTO_BYTES,
        )

    def upload_photo(self) -> Response:
        """Detect the objects of the photo in the request's body, and reply with the new scene's number."""
        # Requiring this content type prevents cross-site request forgery: a browser lets another site's page
        # post a form here, but not this type. It also keeps the photo off the disk, where Flask would put
        # a large file that came in a form.
        if request.mimetype != "application/octet-stream":
            abort(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send the file itself, as application/octet-stream.")
        request.max_content_length = MAX_PHOTO_BYTES
        name = request.args.get("name", "the photo")[:_MAX_NAME_LENGTH]
        stream = request.stream  # `request` itself cannot be used in another thread

        def read_and_detect() -> Photo:
            return Photo.with_detections(name, stream.read(), self._arena.agent)

        photo = self._upload_threads.submit(read_and_detect).result()
        with self._lock:
            return jsonify(number=self._memory.add_photo(photo))

    def describe_scene(self, number: int) -> Response:
        """Reply with the scene's size and objects; for a user's photo, also with what its editor shows."""
        scene = self._scene(number)
        objects = [{"category": item.category, "box": item.bbox} for item in scene.objects]
        reply: dict[str, Any] = {"size": scene.picture.size, "objects": objects}
        if isinstance(scene, Photo):
            categories = [item.category for item in scene.objects]
            reply["photo"] = scene.picture.file_name
            reply["dropped"] = [{"category": category, "box": box} for category, box in scene.dropped]
            reply["fault"] = scene.problem
            reply["warning"] = self._arena.agent.category_warning(categories)
        return jsonify(reply)

    def edit_scene(self, number: int) -> Response:
        """Make a copy of a photo with other objects, and reply with the copy's scene number."""
        request.max_content_length = _MAX_EDIT_BYTES
        edit = _read_body(messages.EditedScene)
        scene = self._scene(number)
        if not isinstance(scene, Photo):
            raise GuessWhatError(
                "The objects of a test picture cannot be changed. Upload a photo to edit boxes."
            )
        objects = [(item.category, item.box) for item in edit.objects]
        with self._lock:
            edited = scene.with_objects(objects, self._arena.vocabulary)
            return jsonify(number=self._memory.add_photo(edited))

    def send_picture(self, number: int) -> Response:
        return Response(self._arena.preview(self._scene(number)), mimetype="image/jpeg")

    def start_game(self) -> Response:
        """Start a game, and reply with its id and its state."""
        options = _read_body(messages.NewGame)
        with self._lock:
            game = self._new_game(options)
            return _game_as_json(self._memory.add_game(game), game)

    def show_game(self, game_id: str) -> Response:
        with self._lock:
            return _game_as_json(game_id, self._game(game_id))

    def make_move(self, game_id: str) -> Response:
        """Make the move in the request's body, and reply with the game's new state."""
        move = _read_body(messages.AnyMove)
        with self._lock:
            game = self._game(game_id)
            # A move from a page that shows an earlier state, as after a double click, must not be made.
            if move.turn is not None and move.turn != game.turn:
                raise OutOfTurn("That move was not made, because the game had already gone on.")
            match move:
                case messages.AnswerMove():
                    game.answer(move.answer)
                case messages.AskMove():
                    game.ask(move.question)
                case messages.ChooseMove():
                    game.choose(move.object)
                case messages.SaveMove():
                    game.save()
                case messages.UndoMove():
                    game.undo()
            game.turn += 1
            return _game_as_json(game_id, game)

    def _new_game(self, options: messages.NewGame) -> InteractiveGame:
        """Return a game in the mode that was asked for."""
        scene = self._scene(options.scene)
        if options.mode == "oracle":
            return BeTheOracle(self._arena, scene)
        if options.mode == "ask":
            return BeTheQuestioner(self._arena, scene)
        methods = options.methods or [self._arena.method]
        runs = list(zip_longest(methods, options.seeds[: len(methods)]))  # a missing seed becomes None
        return Watch(self._arena, scene, options.target, runs, options.temperature)

    def _scene(self, number: int) -> Playable:
        """Return an uploaded photo, or one of the arena's scenes. Refuse any other number."""
        photo = self._memory.find_photo(number)
        if photo is not None:
            return photo
        count = len(self._arena.scenes)
        if not 0 <= number < count:
            advice = f"Use a number from 0 to {count - 1}, or upload a photo." if count else "Upload a photo."
            abort(HTTPStatus.NOT_FOUND, f"There is no scene {number}. {advice}")
        return self._arena.scene(number)

    def _game(self, game_id: str) -> InteractiveGame:
        game = self._memory.find_game(game_id)
        if game is None:
            abort(HTTPStatus.NOT_FOUND, "The server has no such game. Start a new one.")
        return game


def _page() -> Response:
    return current_app.send_static_file("index.html")


def _read_body(message_type: Any) -> Any:
    """Return the request's JSON as a type of messages.py, or refuse the request."""
    # This prevents cross-site request forgery: a browser lets another site's page post a form, but not JSON.
    if not request.is_json:
        abort(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send the request as application/json.")
    try:
        return msgspec.json.decode(request.get_data(), type=message_type)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        abort(HTTPStatus.BAD_REQUEST, str(error))


def _game_as_json(game_id: str, game: InteractiveGame) -> Response:
    return jsonify({"id": game_id} | game.view())


def _http_error_as_json(error: HTTPException) -> tuple[Response, int]:
    """Reply to a request that Flask or `abort` refused. If it was too large, say what the limit is."""
    if error.code != HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        message = error.description
    elif request.endpoint == "upload_photo":
        message = TOO_LARGE
    else:
        message = f"The request is too large. It may have {request.max_content_length} bytes at most."
    return jsonify(error=message), error.code or HTTPStatus.BAD_REQUEST


def _game_error_as_json(error: GuessWhatError) -> tuple[Response, int]:
    status = HTTPStatus.CONFLICT if isinstance(error, OutOfTurn) else HTTPStatus.BAD_REQUEST
    return jsonify(error=str(error)), status


def _add_security_policy(response: Response) -> Response:
    """Tell the browser to load nothing from elsewhere, and to let no other page frame this one."""
    policy = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"
    response.headers["Content-Security-Policy"] = policy
    return response
