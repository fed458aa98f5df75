"""The page, and the requests that it makes."""

import logging
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from itertools import zip_longest
from typing import Annotated, Any, Literal

import msgspec
from flask import Flask, Response, abort, jsonify, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from guesswhat.agent.sight import unfamiliar
from guesswhat.config.errors import GuessWhatError
from guesswhat.config.titles import title
from guesswhat.play.arena import Arena, Playable
from guesswhat.play.modes import Ask, BeTheOracle, InteractiveGame, OutOfTurn, Watch
from guesswhat.play.photos import LARGEST, TOO_LARGE, Photo

LARGEST_REQUEST, GAMES_KEPT = 4096, 500
UPLOADS_KEPT, EDITS_KEPT = 20, 1000
UPLOADS_AT_ONCE = 2  # any others wait unread, and take no memory
_LOOPBACK = ["127.0.0.1", "localhost"]


class _NewGame(msgspec.Struct, forbid_unknown_fields=True):
    mode: Literal["oracle", "watch", "ask"]
    scene: int
    target: int = 0
    methods: Annotated[list[str], msgspec.Meta(max_length=2)] = []
    seeds: Annotated[list[int], msgspec.Meta(max_length=2)] = []
    temperature: Annotated[float, msgspec.Meta(ge=0, le=10)] = 0


class _Object(msgspec.Struct, forbid_unknown_fields=True):
    category: Annotated[str, msgspec.Meta(max_length=100)]
    box: tuple[float, float, float, float]


class _Edit(msgspec.Struct, forbid_unknown_fields=True):
    objects: Annotated[list[_Object], msgspec.Meta(max_length=50)]


class _Move(msgspec.Struct, tag_field="move", kw_only=True):
    turn: int | None = None


class _Answer(_Move, tag="answer"):
    answer: str


class _Question(_Move, tag="ask"):
    question: Annotated[str, msgspec.Meta(max_length=300)]


class _Choice(_Move, tag="choose"):
    object: int


class _Save(_Move, tag="save"):
    pass


class _Undo(_Move, tag="undo"):
    pass


def _body(kind: Any) -> Any:
    # Another site's page can post a form here, but not JSON.
    if not request.is_json:
        abort(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "send application/json")
    try:
        return msgspec.json.decode(request.get_data(), type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        abort(HTTPStatus.BAD_REQUEST, str(error))


def create_app(arena: Arena, host: str = "127.0.0.1") -> Flask:
    app, lock, games = Flask(__name__), threading.Lock(), dict[str, InteractiveGame]()
    app.config.update(
        MAX_CONTENT_LENGTH=LARGEST_REQUEST, TRUSTED_HOSTS=_LOOPBACK if host in _LOOPBACK else None
    )

    # Always the same threads read the uploads, because each thread's allocator keeps what it has freed.
    receivers = ThreadPoolExecutor(UPLOADS_AT_ONCE, "uploads")
    photos = dict[int, Photo]()  # uploads, and photos with other boxes. None ever changes under a game

    def scene(number: int) -> Playable:
        if number not in photos and not 0 <= number < len(arena.scenes):
            advice = f"use 0 to {len(arena.scenes) - 1}, or " * bool(arena.scenes)
            abort(HTTPStatus.NOT_FOUND, f"there is no scene {number}; {advice}upload a photo")
        return photos.get(number) or arena.scene(number)

    def add(photo: Photo) -> Response:
        """Its number cannot be guessed. The oldest photos are forgotten, and their games with them."""
        photos[number := 2**40 + secrets.randbits(48)] = photo
        while len(photos) > EDITS_KEPT or len({id(own.content) for own in photos.values()}) > UPLOADS_KEPT:
            oldest = photos.pop(next(iter(photos)))
            for name in [name for name, game in games.items() if game.scene is oldest]:
                del games[name]
        return jsonify(number=number)

    def game_named(name: str) -> InteractiveGame:
        if name not in games:
            abort(HTTPStatus.NOT_FOUND, "there is no such game; start a new one")
        games[name] = games.pop(name)  # the games left longest are the first to go
        return games[name]

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/arena")
    def describe() -> Response:
        return jsonify(
            data=arena.data,
            methods=list(arena.seeds),
            titles={method: title(method) for method in arena.seeds},
            seeds=arena.seeds,
            max_questions=arena.max_questions,
            scenes=len(arena.scenes),
            file=arena.saved.name,
            categories=arena.vocabulary.categories[1:],
            largest_photo=LARGEST,
        )

    @app.get("/api/scenes/<int:number>")
    def objects(number: int) -> Response:
        own = scene(number)
        about = {}
        if isinstance(own, Photo):
            warning = unfamiliar([each.category for each in own.objects], arena.vocabulary)
            about = {"photo": own.picture.file_name, "fault": own.fault, "warning": warning}
        listed = [{"category": each.category, "box": each.bbox} for each in own.objects]
        return jsonify(size=own.picture.size, objects=listed, **about)

    @app.post("/api/scenes/<int:number>")
    def edit(number: int) -> Response:
        request.max_content_length = 8 * LARGEST_REQUEST
        wish = _body(_Edit)
        if not isinstance(own := scene(number), Photo):
            raise GuessWhatError("a test picture keeps its objects; only a photo of yours can have others")
        with lock:
            return add(
                own.with_objects([(each.category, each.box) for each in wish.objects], arena.vocabulary)
            )

    @app.post("/api/photos")
    def upload() -> Response:
        # Another site's page cannot post this type either. And a form's file would be spooled to the disk.
        if request.mimetype != "application/octet-stream":
            abort(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "send the file itself, as application/octet-stream")
        request.max_content_length = LARGEST
        name = request.args.get("name", "the photo")[:200]
        stream = request.stream
        photo = receivers.submit(lambda: Photo.detected(name, stream.read(), arena.agent)).result()
        with lock:
            return add(photo)

    @app.get("/api/scenes/<int:number>/picture")
    def picture(number: int) -> Response:
        return Response(arena.preview(scene(number)), mimetype="image/jpeg")

    @app.post("/api/games")
    def start() -> Response:
        wish, name = _body(_NewGame), secrets.token_urlsafe(12)
        with lock:
            if wish.mode == "watch":
                methods = wish.methods or [arena.method]
                runs = list(zip_longest(methods, wish.seeds[: len(methods)]))
                games[name] = Watch(arena, scene(wish.scene), wish.target, runs, wish.temperature)
            else:
                games[name] = (Ask if wish.mode == "ask" else BeTheOracle)(arena, scene(wish.scene))
            if len(games) > GAMES_KEPT:
                del games[next(iter(games))]
            return jsonify(id=name, **games[name].view())

    @app.get("/api/games/<name>")
    def show(name: str) -> Response:
        with lock:
            return jsonify(id=name, **game_named(name).view())

    @app.post("/api/games/<name>")
    def play(name: str) -> Response:
        move = _body(_Answer | _Question | _Choice | _Save | _Undo)
        with lock:
            game = game_named(name)
            if move.turn not in (None, game.turn):
                raise OutOfTurn("that move was not made, because the game had already gone on")
            match move:
                case _Answer():
                    game.answer(move.answer)
                case _Question():
                    game.ask(move.question)
                case _Choice():
                    game.choose(move.object)
                case _Save():
                    game.save()
                case _Undo():
                    game.undo()
            game.turn += 1
            return jsonify(id=name, **game.view())

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> tuple[Response, int]:
        limit = (
            TOO_LARGE
            if request.endpoint == "upload"
            else f"a request may have {request.max_content_length} bytes"
        )
        message = limit if error.code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE else error.description
        return jsonify(error=message), error.code or HTTPStatus.BAD_REQUEST

    @app.errorhandler(GuessWhatError)
    def explain(error: GuessWhatError) -> tuple[Response, int]:
        status = HTTPStatus.CONFLICT if isinstance(error, OutOfTurn) else HTTPStatus.BAD_REQUEST
        return jsonify(error=str(error)), status

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = (
            "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"
        )
        return response

    return app


def listen(arena: Arena, host: str, port: int) -> BaseWSGIServer:
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    return make_server(host, port, create_app(arena, host), threaded=True)
