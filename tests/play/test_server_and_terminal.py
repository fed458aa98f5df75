"""Playing with the warm project's agent: through the API and in a terminal."""

import gzip
import json
import re
import shutil
import subprocess
import sys
from http.client import HTTPConnection

import pytest
from click.testing import CliRunner

from guesswhat.cli import main
from guesswhat.data.sources.layouts import as_layout_a, read_games, read_split
from guesswhat.play import server
from guesswhat.play.examples import example_questions
from guesswhat.play.modes import BeTheOracle, BeTheQuestioner, Watch
from guesswhat.play.project import TrainedProject
from guesswhat.play.saved import add_games
from tests.support.tiny import make_game

pytestmark = pytest.mark.slow


@pytest.fixture
def client(trained):
    return server.create_app(trained).test_client()


def test_watching_at_temperature_zero_shows_the_reported_game(project, trained):
    scenes = {scene.id: scene for scene in trained.scenes[1:9]}
    assert {"supervised", "reinforce", "dynamic"} < set(trained.seeds)
    for method in trained.seeds:
        path = project.folder / f"data/evaluation/played/{method}-0.test.jsonl.gz"
        for game in (game for _, game in read_games(path) if game.id in scenes):
            [board] = Watch(trained, scenes[game.id], game.target, [(method, None)], 0).boards
            assert board.dialogue == list(zip(game.questions, game.answers, strict=True))
            assert (board.guess == game.target) == (game.status == "success")
    assert (
        len(
            {
                str(Watch(trained, trained.scenes[1], 0, [("dynamic", 0)], 3).boards[0].dialogue)
                for _ in range(5)
            }
        )
        > 1
    )


@pytest.mark.parametrize(
    ("path", "request_", "status", "message"),
    [
        ("", {"data": "{", "content_type": "application/json"}, 400, "truncated"),
        ("", {"data": b'{"mode": "\xff"}', "content_type": "application/json"}, 400, ""),
        ("", {"data": "mode=ask"}, 415, "application/json"),
        ("", {"json": []}, 400, "Expected `object`"),
        ("", {"json": {"mode": "cheat", "scene": 0}}, 400, "$.mode"),
        ("", {"json": {"mode": "ask", "scene": -1}}, 404, "no scene -1"),
        ("", {"json": {"mode": "watch", "scene": 0, "target": 99}}, 400, "object 99"),
        ("", {"json": {"mode": "watch", "scene": 0, "methods": ["../x"]}}, 400, "use one of reinforce"),
        ("", {"json": {"mode": "watch", "scene": 0, "temperature": -1}}, 400, "$.temperature"),
        (
            "",
            {"json": {"mode": "ask", "scene": 0}, "headers": {"Host": "elsewhere.invalid"}},
            400,
            "not trusted",
        ),
        ("/nothing", {"json": {"move": "save"}}, 404, "no such game"),
        ("/ID", {"json": {"move": "ask", "question": "a" * 5000}}, 413, "4096 bytes"),
        ("/ID", {"json": {"move": "ask", "question": "??"}}, 400, "no words"),
        ("/ID", {"json": {"move": "answer", "answer": "Yes"}}, 409, "waits for ask or choose"),
        ("/ID", {"json": {"move": "undo"}}, 409, "no answer to take back"),
        ("/ID", {"json": {"move": "choose", "object": 0, "turn": 1}}, 409, "already gone on"),
        ("/ID", {"json": {"move": "choose", "object": 0, "trun": 1}}, 400, "trun"),
        ("/ID", {"json": {"move": "save"}}, 409, "not over"),
    ],
)
def test_a_bad_request_gets_a_clear_refusal_and_the_game_goes_on(client, path, request_, status, message):
    game = client.post("/api/games", json={"mode": "ask", "scene": 1}).json
    refusal = client.post("/api/games" + path.replace("ID", game["id"]), **request_)
    assert (refusal.status_code, message in refusal.json["error"]) == (status, True)
    after = client.post(f"/api/games/{game['id']}", json={"move": "ask", "question": "a cat?"}).json
    assert (len(after["boards"][0]["dialogue"]), after["target"]) == (1, None)


def test_a_person_gets_the_answers_that_an_agent_gets_and_as_many_questions(trained):
    scene = trained.scenes[1]
    questions = [f"is it a {each.category}?" for each in scene.objects] + ["is it on the left?"] * 8
    game = BeTheQuestioner(trained, scene)
    for question in questions[:8]:
        game.ask(f"{question} Is it big?")  # only the first question of a text counts
    assert game.moves == ["choose"]
    game.choose(0)
    conversation = trained.start(scene, trained.method, trained.seed)
    target = game.view()["target"]
    assert game.boards[0].dialogue == [(text, conversation.oracle(text, target)) for text in questions[:8]]


def test_no_two_examples_get_the_same_answers_and_none_has_an_unknown_word(trained, monkeypatch):
    questions = ["Is it furry?", "?", "Is it on the left?", "is it on the left", "Is it on the right?"]
    monkeypatch.setattr(trained, "oracle_questions", lambda: questions)
    assert example_questions(trained, trained.scenes[0]) == ["Is it on the left?", "Is it on the right?"]


def test_a_run_is_chosen_by_its_seed(client):
    def watch(**wish):
        return client.post("/api/games", json={"mode": "watch", "scene": 1} | wish).json

    assert client.get("/api/arena").json["seeds"]["reinforce"] == [0, 7]
    copy, original = watch(methods=["reinforce", "dynamic"], seeds=[7])["boards"]
    assert (copy["seed"], copy["belief"]) == (7, original["belief"])
    assert watch()["boards"][0]["belief"] != copy["belief"]
    assert "no run with the seed 3; use one of 0, 7" in watch(seeds=[3])["error"]


def test_the_first_seed_is_watched_though_another_is_exported(folder, tmp_path):
    shutil.copytree(folder / "data", tmp_path / "data")
    card = json.loads((path := tmp_path / "data/agent/agent.json").read_text())
    path.write_text(json.dumps(card | {"seed": 7}))
    trained = TrainedProject(tmp_path, tmp_path / "played.jsonl")
    assert (BeTheOracle(trained, trained.scenes[0]).boards[0].seed, trained.seed_of("reinforce")) == (7, 0)


def test_a_saved_game_can_be_played_again_from_its_seeds(trained):
    Watch(trained, trained.scenes[1], 0, [("dynamic", 0)], 1.5).save()
    line = json.loads(trained.saved.read_text())
    again = trained.start(
        trained.scenes[1], *(line[key] for key in ("questioner", "seed", "temperature", "sampling_seed"))
    )
    for turn in line["qas"]:
        assert again.ask() == turn["question"]
        again.listen(turn["answer"])
    assert again.ask() is None


def test_servers_that_share_a_file_lose_no_game_and_save_none_twice(tmp_path):
    code = (
        "import sys, json, pathlib; from guesswhat.play.saved import add_games; input(); "
        "[add_games(pathlib.Path(sys.argv[1]), [game]) for game in json.loads(sys.argv[2])]"
    )
    games = [as_layout_a(make_game(picture=number)) for number in range(60)]
    commands = [
        [sys.executable, "-c", code, tmp_path / "a.jsonl", json.dumps(own)]
        for own in (games[:40], games[:19:-1])
    ]
    servers = [subprocess.Popen(command, stdin=subprocess.PIPE) for command in commands]
    for each in servers:
        each.stdin.write(b"\n")
        each.stdin.close()
    assert [each.wait() for each in servers] == [0, 0]
    assert sorted(game.picture.id for _, game in read_split(tmp_path / "a.jsonl")) == list(range(60))


def test_the_terminal_plays_each_mode(project, tmp_path, monkeypatch):
    monkeypatch.chdir(project.folder)
    keys = [
        "oracle",
        *"n" * 8,
        "2",
        "y",
        "watch",
        "1",
        "",
        "",
        "0.5",
        "y",
        "ask",
        "a zebra?",
        "?",
        "a cat? a bus?",
        "",
        "3",
        "y",
        "quit",
    ]
    command = ["play", "--terminal", "--save", str(tmp_path / "mine.jsonl")]
    result = CliRunner().invoke(main, command, input="\n".join(keys) + "\n")
    assert result.exit_code == 0, result.output
    assert 'does not know "zebra"' in result.output
    assert 'ignored "a bus?"' in result.output
    assert "one fact at a time" in result.output
    assert re.search(r"questions like these:\n  \w.*\?\n", result.output)
    assert re.search(r"knows these words: .*\bleft\b", result.output)
    games = [json.loads(line) for line in (tmp_path / "mine.jsonl").read_text().splitlines()]
    assert [game["answerer"] for game in games] == ["you", "oracle", "oracle", "oracle"]
    assert [turn["question"] for turn in games[-1]["qas"]] == ["a cat?"]


def test_the_terminal_gives_the_planner_no_temperature(folder_with_planner, tmp_path, monkeypatch):
    monkeypatch.chdir(folder_with_planner)
    beside_another_run = ["watch", "1", "planner", "dynamic", "2", "y"]
    planner_alone = ["watch", "1", "planner", "planner", "n"]
    keys = [*beside_another_run, *planner_alone, "quit"]
    command = ["play", "--terminal", "--save", str(tmp_path / "mine.jsonl")]
    result = CliRunner().invoke(main, command, input="\n".join(keys) + "\n")
    assert result.exit_code == 0, result.output
    assert result.output.count("Sampling temperature") == 1
    planned, sampled = [json.loads(line) for line in (tmp_path / "mine.jsonl").read_text().splitlines()]
    assert (planned["temperature"], planned["sampling_seed"], sampled["temperature"]) == (0, None, 2)


def test_the_command_serves_on_the_loopback_address(project):
    command = ["python", "-c", "from guesswhat.cli import main; main()", "play", "--port", "0"]
    with subprocess.Popen(
        command, cwd=project.folder, env=project.environment, stdout=subprocess.PIPE
    ) as job:
        try:
            port = int(re.fullmatch(rb"Play at http://127\.0\.0\.1:(\d+)/ .*\n", job.stdout.readline())[1])
            connection = HTTPConnection("127.0.0.1", port)
            connection.request("GET", "/")
            assert b"Be the Oracle" in connection.getresponse().read()
        finally:
            job.kill()


def test_with_no_agent_it_says_which_command_makes_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["play"])
    assert (result.exit_code, "`dvc repro agent` makes one" in result.output) == (1, True)


@pytest.mark.parametrize("name", ["games.jsonl", "games.jsonl.gz"])
def test_saving_into_a_gzipped_file_keeps_its_games_its_form_and_its_mode(tmp_path, name):
    first, second = (as_layout_a(make_game(picture=number)) for number in (1, 2))
    (path := tmp_path / name).write_bytes(gzip.compress(json.dumps(first).encode()))
    path.chmod(0o640)
    add_games(path, [second])
    assert [json.loads(line)["image"]["id"] for line in gzip.decompress(path.read_bytes()).splitlines()] == [
        1,
        2,
    ]
    assert path.stat().st_mode & 0o777 == 0o640
