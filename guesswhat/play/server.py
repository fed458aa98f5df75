"""The page, and the requests that it makes."""

import io
import logging
import secrets
import threading
from http import HTTPStatus
from itertools import zip_longest
from typing import Annotated, Any, Literal

import msgspec
from flask import Flask, Response, abort, jsonify, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from guesswhat.analysis.published import title
from guesswhat.config.errors import GuessWhatError
from guesswhat.data.games.records import Game
from guesswhat.play.modes import Ask, BeTheOracle, InteractiveGame, OutOfTurn, Watch
from guesswhat.play.project import TrainedProject

LARGEST_REQUEST, GAMES_KEPT = 4096, 500
_LOOPBACK = ["127.0.0.1", "localhost"]


class _NewGame(msgspec.Struct, forbid_unknown_fields=True):
    mode: Literal["oracle", "watch", "ask"]
    scene: int
    target: int = 0
    methods: Annotated[list[str], msgspec.Meta(max_length=2)] = []
    seeds: Annotated[list[int], msgspec.Meta(max_length=2)] = []
    temperature: Annotated[float, msgspec.Meta(ge=0, le=10)] = 0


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


def create_app(project: TrainedProject, host: str = "127.0.0.1") -> Flask:
    app, lock, games = Flask(__name__), threading.Lock(), dict[str, InteractiveGame]()
    app.config.update(
        MAX_CONTENT_LENGTH=LARGEST_REQUEST, TRUSTED_HOSTS=_LOOPBACK if host in _LOOPBACK else None
    )

    def scene(number: int) -> Game:
        if not 0 <= number < len(project.scenes):
            abort(HTTPStatus.NOT_FOUND, f"there is no scene {number}; use 0 to {len(project.scenes) - 1}")
        return project.scenes[number]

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
            data=project.data,
            methods=list(project.seeds),
            titles={method: title(method) for method in project.seeds},
            seeds=project.seeds,
            max_questions=project.max_questions,
            scenes=len(project.scenes),
            file=project.saved.name,
        )

    @app.get("/api/scenes/<int:number>")
    def objects(number: int) -> Response:
        game = scene(number)
        return jsonify(
            size=game.picture.size, objects=[{"category": o.category, "box": o.bbox} for o in game.objects]
        )

    @app.get("/api/scenes/<int:number>/picture")
    def picture(number: int) -> Response:
        image, content = project.picture(scene(number)), io.BytesIO()
        image.thumbnail((1600, 1600))
        image.save(content, "JPEG", quality=92)
        return Response(content.getvalue(), mimetype="image/jpeg")

    @app.post("/api/games")
    def start() -> Response:
        wish, name = _body(_NewGame), secrets.token_urlsafe(12)
        with lock:
            if wish.mode == "watch":
                methods = wish.methods or [project.method]
                runs = list(zip_longest(methods, wish.seeds[: len(methods)]))
                games[name] = Watch(project, scene(wish.scene), wish.target, runs, wish.temperature)
            else:
                games[name] = (Ask if wish.mode == "ask" else BeTheOracle)(project, scene(wish.scene))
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
        too_large = error.code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE
        message = f"a request may have {LARGEST_REQUEST} bytes" if too_large else error.description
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


def listen(project: TrainedProject, host: str, port: int) -> BaseWSGIServer:
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    return make_server(host, port, create_app(project, host), threaded=True)
