"""Methods that start from other dialogues, PPO, and a paid questioner, through the real pipeline."""

import json
import re
import shutil
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import guesswhat
from guesswhat.data.sources.layouts import read_games
from guesswhat.data.table import read_pictures, read_table, to_games
from tests.support.imports import ROOT
from tests.support.project import ONE_METHOD, runs_of

pytestmark = pytest.mark.slow

PLAIN = {"schedule": "single", "tau": 1.0}
QUESTIONS = ["Is it on the left?", "Is it at the top?"]


def curve_of(project, method):
    return [row for row in project.csv("reports/curves/rl.csv") if row["method"] == method]


def test_ppo_starts_from_the_planners_dialogues_and_the_report_says_so(project):
    entry = PLAIN | {"learner": "ppo", "start_from": "planner", "description": "Imitates <the> planner"}
    planner = {"ask": "planner", "decoding": {"stop_at": 0.9}}
    project.set({"methods.mine": entry, "questioners": {"planner": planner}})
    finished = project.finished_by()
    assert finished >= runs_of("mine") | {"dialogues@mine-0", "start@mine-0", "questioner@planner-0"}
    assert project.log.count("teacher-0: training on") == 1  # the row and the teacher are one planner

    dialogues = to_games(read_table(project.folder / "data/runs/mine/dialogues/0/dialogues.parquet"))
    training_pictures = set(read_pictures(project.folder / "data/games", ["train"]))
    assert {game.picture for game in dialogues} == training_pictures
    before_rl, first_epoch, *_ = curve_of(project, "mine")
    assert int(before_rl["games"]) == len(dialogues)
    assert int(first_epoch["games"]) == len(dialogues) + len(training_pictures)
    assert before_rl["valid_success"] != curve_of(project, "reinforce")[0]["valid_success"]
    assert float(first_epoch["value_loss"]) > 0

    page = (project.folder / "reports/index.html").read_text()
    assert "Imitates &lt;the&gt; planner." in page
    assert f"{len(dialogues):,} further games" in page
    assert re.search("<strong>mine</strong> .* by PPO, .* fine-tuned on the dialogues of planner", page)
    timed_stages = re.findall(
        r"^\| (learn|start\\_planner) \|", (project.folder / "reports/about.md").read_text(), re.M
    )
    assert len(timed_stages) == 1  # the one planner's time is counted once
    assert (project.folder / "reports/plots/logged-clip_fraction.png").exists()
    assert project.stale() <= {"check", "inputs"}


@pytest.mark.full
def test_a_start_survives_a_new_store_and_is_shared_with_a_renamed_method(project):
    entry = PLAIN | {"start_from": "planner", "fine_tune": {"games": 50}}
    project.set({"methods.mine": entry, "questioners": {"planner": {"ask": "planner"}}})
    project.run("dvc", "repro")
    assert curve_of(project, "mine")[0]["games"] == "50"
    shutil.rmtree(project.folder / "data/store")
    project.set({"methods.other": entry | {"rl": {"lr": 0.001}}, "methods.mine.description": "New words."})
    assert project.jobs_run_by("repro") == runs_of("other")
    assert guesswhat.load_agent(project.folder / "data/runs/mine/0").card["method"] == "mine"


def test_saved_games_are_a_start_only_if_they_are_on_training_pictures(project):
    file = project.folder / "my games.jsonl.gz"
    project.set({"methods.mine": PLAIN | {"start_from": file.name}})
    guesswhat.score(project.folder, games=5).save(file)
    failure = project.run("python", "-m", "stages.rl", "mine", "0", fails=True)
    assert f"{file.name}, line 1:" in failure
    assert "training pictures" in failure

    score = guesswhat.score(project.folder, split="train", games=40)
    score.save(file)
    saved = [game for _, game in read_games(file)]
    assert [list(zip(game.questions, game.answers, strict=True)) for game in saved] == list(
        score.games["dialogue"]
    )
    assert [game.status == "success" for game in saved] == list(score.games["won"])
    assert project.finished_by("rl@mine-0") == {"dialogues@mine-0", "start@mine-0", "rl@mine-0"}
    assert project.json("data/runs/mine/0/curve.json")["epochs"][0]["games"] == 40

    guesswhat.score(project.folder, split="train", games=41).save(file)
    assert "because of your dialogues" in project.run("guesswhat", "run", "--dry-run", "rl@mine-0")


class Endpoint(BaseHTTPRequestHandler):
    """Asks two questions. It fails at every fifth request, and at all once it has given `budget` replies."""

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests += 1
            fails = server.requests % 5 == 0 or len(server.answered) >= server.budget
            if not fails:
                server.answered.append(request)
        reply = [*QUESTIONS, "DONE"][len(request["messages"]) // 2]
        body = json.dumps({"choices": [{"message": {"content": reply}}]}).encode()
        self.send_response(503 if fails else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def endpoint(budget):
    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Endpoint) as server:
        server.lock, server.requests, server.answered, server.budget = threading.Lock(), 0, [], budget
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_paid_questioner_plays_only_the_sample_and_goes_on_after_an_outage(project):
    shutil.copy(ROOT / "examples/chat_endpoint.py", project.folder / "plugins")
    project.environment.pop("OPENAI_API_KEY", None)
    with endpoint(budget=3 * 16) as server:  # a game takes three replies, so two batches of eight are played
        url = f"http://127.0.0.1:{server.server_port}/v1"
        chat = {
            "ask": "plugins.chat_endpoint:ask",
            "url": url,
            "model": "any",
            "backoff": 0.001,
            "batch_size": 8,
        }
        project.set(ONE_METHOD | {"questioners": {"chat": chat}, "evaluate.games": 20})
        assert f"chat will be asked for at most {2 * 20 * 8} questions" in project.run(
            "guesswhat", "run", "--dry-run"
        )
        assert server.requests == 0
        assert "does not answer" in project.run("python", "-m", "stages.questioner", "chat", "0", fails=True)
        server.budget = 10_000
        project.finished_by()
    assert len(server.answered) == 3 * 2 * 20  # test and validation, with no reply asked for twice
    commonest = guesswhat.make_env(project.folder).oracle_questions[0]
    assert commonest in server.answered[0]["messages"][0]["content"]

    results = guesswhat.load_results(project.folder)
    assert set(results.runs["games"]) == {20}
    played = results.games("chat", 0)
    assert played["picture"].nunique() == 20
    assert [[question for question, _ in dialogue] for dialogue in played["dialogue"]] == [QUESTIONS] * 20
    assert list(played["game"]) == list(results.games("dynamic", 0)["game"])
    assert guesswhat.score(project.folder, games=20).games.equals(results.games("supervised", 0))
    assert "same random sample of 20 games" in (project.folder / "reports/table1.md").read_text()
    assert "its settings lack other_oracle: true" in (project.folder / "reports/index.html").read_text()
