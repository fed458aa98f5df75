"""Playing with the warm project's agent: through the API, in a browser and in a terminal."""

import json
import re
import subprocess
import threading
from http.client import HTTPConnection

import pytest
from click.testing import CliRunner

from guesswhat.cli import main
from guesswhat.data.sources.layouts import read_games, read_split
from guesswhat.play import server
from guesswhat.play.modes import Watch
from guesswhat.play.project import TrainedProject

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def trained(project, tmp_path):
    trained = TrainedProject(project.folder, tmp_path / "played.jsonl")
    first = trained.scenes[0]
    trained.scenes[0] = first._replace(
        objects=[first.objects[0]._replace(category=MARKUP), *first.objects[1:]]
    )
    return trained


@pytest.fixture
def client(trained):
    return server.create_app(trained).test_client()


def test_watching_at_temperature_zero_shows_the_reported_game(project, trained):
    scenes = {scene.id: scene for scene in trained.scenes[1:9]}
    assert {"supervised", "reinforce", "dynamic"} < set(trained.players)
    for method in trained.players:
        path = project.folder / f"data/evaluation/played/{method}-0.test.jsonl.gz"
        for game in (game for _, game in read_games(path) if game.id in scenes):
            [board] = Watch(trained, scenes[game.id], game.target, [method], 0).boards
            assert board.dialogue == list(zip(game.questions, game.answers, strict=True))
            assert (board.guess == game.target) == (game.status == "success")
    assert len({str(Watch(trained, trained.scenes[1], 0, ["dynamic"], 3).boards) for _ in range(5)}) > 1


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
        ("/ID", {"json": {"move": "save"}}, 409, "not over"),
    ],
)
def test_a_bad_request_gets_a_clear_refusal_and_the_game_goes_on(client, path, request_, status, message):
    game = client.post("/api/games", json={"mode": "ask", "scene": 1}).json
    refusal = client.post("/api/games" + path.replace("ID", game["id"]), **request_)
    assert (refusal.status_code, message in refusal.json["error"]) == (status, True)
    after = client.post(f"/api/games/{game['id']}", json={"move": "ask", "question": "a cat?"}).json
    assert (len(after["boards"][0]["dialogue"]), after["target"]) == (1, None)


@pytest.fixture
def tab(browser, trained):
    """Opens tabs on one server. None may log an error, open a dialog or ask for anything elsewhere."""
    running, context, faults = server.listen(trained, "127.0.0.1", 0), browser.new_context(), []
    threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
    home = f"http://127.0.0.1:{running.port}/"
    for event in ("console", "weberror", "dialog"):
        context.on(event, lambda what: faults.append(what))
    context.on(
        "request", lambda request: request.url.startswith((home, "data:")) or faults.append(request.url)
    )

    def open_tab(mode):
        page = context.new_page()
        page.goto(home + "#0")
        press(page, mode)
        return page

    yield open_tab
    context.close()
    running.shutdown()
    assert faults == []


def settle(page):
    page.wait_for_selector("body[aria-busy=false]")


def press(page, name):
    page.get_by_role("button", name=name).first.click()
    settle(page)


def saved(trained):
    return [game for _, game in read_split(trained.saved)]


def test_being_the_oracle_in_two_tabs(tab, trained):
    by_button, by_key = tab("Be the Oracle"), tab("Be the Oracle")
    before = by_button.locator(".box span").all_inner_texts()
    while playing := [page for page in (by_button, by_key) if page.locator("#answers").is_visible()]:
        for page in playing:
            press(page, "Yes") if page is by_button else page.keyboard.press("n")
            settle(page)
    beliefs = [page.locator(".box span").all_inner_texts() for page in (by_button, by_key)]
    assert before != beliefs[0] != beliefs[1]
    for page in (by_button, by_key):
        assert page.locator(".box.guess").count() == 1
        press(page, MARKUP)
        assert page.inner_text("#prompt") == f"The target was {MARKUP} 1."
        press(page, "Save to")
    assert [(game.id, game.target, set(game.answers)) for game in saved(trained)] == [
        (1, 0, {"Yes"}),
        (2, 0, {"No"}),
    ]


def test_watching_two_methods(tab, trained):
    page = tab("Watch")
    page.get_by_label("Second method").select_option("dynamic")
    settle(page)
    page.locator(".box").nth(1).click()
    settle(page)
    assert page.locator(".board h2").all_inner_texts() == ["reinforce", "dynamic"]
    cold = page.locator("li").all_inner_texts()
    page.get_by_label("Temperature").fill("3")
    settle(page)
    assert page.locator("li").all_inner_texts() != cold
    assert page.locator(".box.guess").count() == page.locator(".box.target").count() == 2
    page.wait_for_load_state("networkidle")
    assert page.eval_on_selector("img", "image => image.naturalWidth") == 256
    press(page, "Save to")
    assert [game.target for game in saved(trained)] == [1, 1]


def test_asking_keeps_typed_markup_as_text(tab, trained):
    page, questions = tab("Ask"), [MARKUP, *["is it on the left?"] * 7]
    for question in questions:
        page.get_by_label("Your question").fill(question)
        page.keyboard.press("Enter")
        settle(page)
    assert not page.locator("#asking").is_visible()
    assert page.locator("li").first.inner_text().startswith(MARKUP)
    assert (page.locator("img").count(), page.locator(".box.target").count()) == (1, 0)
    press(page, MARKUP)
    press(page, "Save to")
    [game] = saved(trained)
    assert (game.questions, game.status == "success") == (questions, game.target == 0)
    assert page.inner_text(".result").endswith("right." if game.target == 0 else "wrong.")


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
        "",
        "3",
        "y",
        "quit",
    ]
    command = ["play", "--terminal", "--save", str(tmp_path / "mine.jsonl")]
    result = CliRunner().invoke(main, command, input="\n".join(keys) + "\n")
    assert result.exit_code == 0, result.output
    assert "it does not know zebra" in result.output
    games = [json.loads(line) for line in (tmp_path / "mine.jsonl").read_text().splitlines()]
    assert [game["answerer"] for game in games] == ["you", "oracle", "oracle", "oracle"]
    assert games[-1]["qas"][0]["question"] == "a zebra?"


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
