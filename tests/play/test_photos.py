"""Playing on the user's own photos: through the API, in a terminal, and with the real detector."""

import io
import json
import shutil

import pytest
from click.testing import CliRunner
from PIL import Image

import guesswhat
from guesswhat.cli import main
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.sources.layouts import read_split
from guesswhat.play import memory, photos, server
from guesswhat.play.arena import Arena
from tests.support.playing import photo

pytestmark = pytest.mark.slow


def upload(client, content, kind="application/octet-stream"):
    return client.post("/api/photos?name=mine.jpg", data=content, content_type=kind)


@pytest.fixture
def client(folder, tmp_path, monkeypatch, detector):
    """It has the exported agent alone, in an empty working folder."""
    agent = guesswhat.load_agent(shutil.copytree(folder / "data/agent", tmp_path / "sent"))
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    return server.create_app(Arena(agent, tmp_path / "here/played.jsonl")).test_client()


def test_an_upload_is_written_only_with_a_saved_game_and_without_its_exif(client, tmp_path):
    number = upload(client, photo(turned=True)).json["number"]
    assert client.get(f"/api/scenes/{number}").json["size"] == [300, 400]
    game = client.post("/api/games", json={"mode": "watch", "scene": number, "target": 1}).json
    assert not list((tmp_path / "here").iterdir())
    client.post(f"/api/games/{game['id']}", json={"move": "save"})
    [(_, saved)] = read_split(tmp_path / "here/played.jsonl")
    assert [each.category for each in saved.objects] == ["cat", "car", "sofa"]
    assert [each.category_id for each in saved.objects] == [-1, -1, -1]  # there is no dataset to ask
    assert PictureFolder(tmp_path / "here").open(saved.picture).size == saved.picture.size == (300, 400)
    assert not Image.open(tmp_path / "here" / saved.picture.file_name).getexif()


def test_with_no_project_the_examples_are_the_agents_own_questions(client):
    number = upload(client, photo()).json["number"]
    examples = client.post("/api/games", json={"mode": "ask", "scene": number}).json["examples"]
    asked = []
    for target in range(3):
        game = client.post("/api/games", json={"mode": "watch", "scene": number, "target": target}).json
        asked += [question for question, _ in game["boards"][0]["dialogue"]]
    assert examples[0] in asked
    assert set(examples) <= set(asked)


@pytest.mark.parametrize(
    ("content", "kind", "status", "message"),
    [
        (b"%PDF-1.7", None, 400, "mine.jpg: cannot be read as a picture"),
        (photo()[:400], None, 400, "mine.jpg: cannot be read as a picture"),
        (photos.MAX_PHOTO_BYTES + 1, None, 413, "a photo may have 30 MB"),
        (photo(), "text/plain", 415, "application/octet-stream"),
    ],
    ids=["no picture", "cut short", "too large", "from a form"],
)
def test_a_bad_upload_is_refused(client, content, kind, status, message):
    refusal = upload(client, bytes(content), *filter(None, [kind]))
    assert (refusal.status_code, message in refusal.json["error"]) == (status, True)


def test_no_game_starts_with_fewer_than_two_objects_or_with_a_wrong_box(client, detector):
    del detector[1:]
    number = upload(client, photo()).json["number"]
    for mode in ("oracle", "watch", "ask"):
        refusal = client.post("/api/games", json={"mode": mode, "scene": number})
        assert "at least two objects, and mine.jpg has 1" in refusal.json["error"]
    for own, message in (
        ({"category": " "}, "no category"),
        ({"box": [0, 0, 900, 9]}, "no box in a picture"),
    ):
        wish = {"objects": [{"category": "cat", "box": [0, 0, 9, 9]} | own]}
        assert message in client.post(f"/api/scenes/{number}", json=wish).json["error"]


def test_the_oldest_upload_is_forgotten_with_its_games(client, monkeypatch):
    monkeypatch.setattr(memory, "UPLOADS_KEPT", 2)
    first = upload(client, photo()).json["number"]
    game = client.post("/api/games", json={"mode": "ask", "scene": first}).json["id"]
    paths = [f"games/{game}", f"scenes/{first}"]
    paths += [f"scenes/{upload(client, photo()).json['number']}" for _ in range(2)]
    assert [client.get(f"/api/{path}").status_code for path in paths] == [404, 404, 200, 200]


def test_the_terminal_plays_on_a_photo_with_other_boxes(folder, tmp_path, monkeypatch, detector):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.JPG").write_bytes(photo())
    keys = [
        "ask",
        "restore",
        "9",
        "1",
        "2",
        "restore",
        "bus 90 50 80 20",
        "Fish 50 50 10 20",
        "",
        "",
        "3",
        "y",
        "quit",
    ]
    command = ["play", "--terminal", "--agent", str(folder / "data/agent"), "."]
    result = CliRunner().invoke(main, command, input="\n".join(keys) + "\n")
    assert result.exit_code == 0, result.output
    assert "does not fit into the picture" in result.output
    assert "no dropped object to restore" in result.output
    objects = json.loads((tmp_path / "played.jsonl").read_text())["objects"]
    assert [each["category"] for each in objects] == ["car", "sofa", "fish"]
    assert objects[1]["bbox"] == pytest.approx([280, 30, 80, 60])
    assert objects[2]["bbox"] == pytest.approx([180, 120, 40, 60])


def test_the_command_refuses_what_is_no_photo(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    (tmp_path / "notes.txt").write_text("hello")
    for path, message in ((tmp_path, "holds no photo"), (tmp_path / "notes.txt", "it is not a picture")):
        result = CliRunner().invoke(main, ["play", str(path)])
        assert (result.exit_code, message in result.output) == (1, True)


@pytest.mark.full
def test_the_real_detector_gives_the_same_game_in_python_and_in_the_page(folder, real_data, tmp_path):
    path, agent = real_data / "photos/images/000000000009.jpg", guesswhat.load_agent(folder / "data/agent")
    game, client = agent.start(path), server.create_app(Arena(agent, tmp_path / "a")).test_client()
    assert {"bowl", "broccoli"} <= {category for category, _ in game.objects}
    number = upload(client, path.read_bytes()).json["number"]
    scene = client.get(f"/api/scenes/{number}").json
    assert [(each["category"], tuple(each["box"])) for each in scene["objects"]] == game.objects
    assert "guesswhat preset mini" in scene["warning"]
    assert Image.open(io.BytesIO(client.get(f"/api/scenes/{number}/picture").data)).size == tuple(
        scene["size"]
    )
