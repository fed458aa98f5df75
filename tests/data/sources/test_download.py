"""Downloads from a local server that fails in many ways, and folders that the user supplies."""

import gzip
import hashlib
import shutil
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from guesswhat.config.errors import GuessWhatError
from guesswhat.config.settings import ArchiveSettings, DataSettings, DownloadSettings
from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.sources import download, fingerprints
from guesswhat.data.sources.acquire import acquire
from guesswhat.storage.formats import sha256
from tests.support.files import fingerprint, jpeg, write_dataset, zipped
from tests.support.project import ONE_METHOD, Project, stages_in
from tests.support.tiny import make_game


def game(number, part):
    picture = make_game(picture=number).picture._replace(file_name=f"COCO_{part}_{number:012}.jpg")
    return make_game(number)._replace(picture=picture)


SPLITS = [[game(n, ("train2014", "val2014")[n % 2]) for n in range(at, at + 9)] for at in (0, 100, 200)]
PHOTOS = {
    f"{g.picture.file_name.split('_')[1]}/{g.picture.file_name}": jpeg(g.id)
    for games in SPLITS
    for g in games
}
ZIPS = {
    f"{part}.zip": zipped({name: photo for name, photo in PHOTOS.items() if name.startswith(part)})
    for part in ("train2014", "val2014")
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name, wanted = self.server, self.path[1:], self.headers.get("Range")
        server.requests.append((name, wanted))
        if server.acts.get(name):
            return server.acts[name].pop(0)(self)
        if name not in server.files or server.status != 200:
            return self.send_error(404 if name not in server.files else server.status)
        start = int(wanted.removeprefix("bytes=").rstrip("-")) if wanted and server.ranges else 0
        body = server.files[name][start:]
        if not body:
            return self.send_error(416)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.cut_once.pop(name, None)])

    def reply(self, status, body=b"", length=True, **headers):
        self.send_response(status)
        for name, value in (headers | ({"Content_Length": len(body)} if length else {})).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "PAUSE", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        games = write_dataset(tmp_path / "host", SPLITS).iterdir()
        server.files = {path.name: path.read_bytes() for path in games} | PHOTOS | ZIPS
        server.requests, server.cut_once, server.ranges, server.status = [], {}, True, 200
        server.acts = {}  # by name: what to do in place of the next replies
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "downloads"


@pytest.fixture
def get(server, folder, tmp_path):
    url = f"http://127.0.0.1:{server.server_port}"

    def get(pictures=True, mirrors=("",), **data):
        hosts = [url + mirror for mirror in mirrors]
        archives = [
            ArchiveSettings(
                [f"{host}/{name}" for host in hosts], len(content), hashlib.sha256(content).hexdigest()
            )
            for name, content in ZIPS.items()
        ]
        settings = DownloadSettings(str(folder), hosts, url + "/", *archives)
        return acquire(DataSettings(**data), settings, tmp_path / "raw", pictures)

    return get


def test_the_games_and_the_zips_are_fetched_once(get, server, folder, capsys):
    source = get()
    assert "train2014.zip: 100%" in capsys.readouterr().err
    assert source.files["valid"] == {
        "name": "guesswhat.valid.jsonl.gz",
        "sha256": hashlib.sha256(server.files["guesswhat.valid.jsonl.gz"]).hexdigest(),
        "games": 9,
    }
    assert PictureFolder(folder).open(SPLITS[1][1].picture).getpixel((0, 0)) == (101, 101, 101)
    assert get() == source
    assert len(server.requests) == 5


def test_mini_fetches_only_the_photos_of_its_games(get, server):
    get(max_games=10)
    photos = sorted(int(Path(name).stem[-3:]) for name, _ in server.requests[3:])
    assert photos == [0, 1, 2, 3, 4, 5, 100, 101, 200, 201]


def test_a_blind_run_fetches_no_photo(get, server):
    get(pictures=False)
    assert [name for name, _ in server.requests] == [
        f"guesswhat.{s}.jsonl.gz" for s in ("train", "valid", "test")
    ]


def test_a_cut_connection_is_resumed(get, server, folder):
    server.cut_once["train2014.zip"] = 1000
    get()
    assert ("train2014.zip", "bytes=1000-") in server.requests
    assert (folder / "train2014.zip").read_bytes() == ZIPS["train2014.zip"]


@pytest.mark.parametrize("have", [500, len(ZIPS["val2014.zip"])])
@pytest.mark.parametrize("ranges", [True, False])
def test_an_earlier_runs_part_is_finished(get, server, folder, ranges, have):
    server.ranges = ranges
    folder.mkdir()
    (folder / "val2014.zip.part").write_bytes(ZIPS["val2014.zip"][:have])
    get()
    assert server.requests[-1] == ("val2014.zip", f"bytes={have}-")
    assert (folder / "val2014.zip").read_bytes() == ZIPS["val2014.zip"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("val2014.zip", ZIPS["val2014.zip"][::-1], "its sha256 is"),
        ("val2014.zip", b"short", "it has 5 bytes"),
        ("guesswhat.test.jsonl.gz", b"Moved", "line 1"),
    ],
    ids=["hash", "size", "text"],
)
def test_a_bad_file_is_refused_and_not_kept(get, server, folder, name, content, message):
    server.files[name] = content
    with pytest.raises(GuessWhatError, match=f"{name} sent a bad file: .*{message}"):
        get()
    assert not list(folder.glob(f"{name}*"))
    assert (folder / "guesswhat.train.jsonl.gz").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [(ZIPS["val2014.zip"][::-1], "its sha256 is"), (ZIPS["val2014.zip"][:99], "it has 99 bytes")],
    ids=["hash", "size"],
)
def test_a_bad_zip_that_was_supplied_by_hand_is_refused_and_kept(get, folder, content, message):
    folder.mkdir()
    (folder / "val2014.zip").write_bytes(content)
    with pytest.raises(GuessWhatError, match=rf"val2014\.zip: {message}.*download\.val2014"):
        get()
    assert (folder / "val2014.zip").read_bytes() == content


def test_a_good_zip_that_was_supplied_by_hand_is_hashed_once(get, server, folder, monkeypatch):
    folder.mkdir()
    for name, content in ZIPS.items():
        (folder / name).write_bytes(content)
    hashed = []
    monkeypatch.setattr(fingerprints, "sha256", lambda path: hashed.append(path.name) or sha256(path))
    assert get() == get()
    assert hashed == list(ZIPS)
    assert not ZIPS.keys() & dict(server.requests)


def downloading_project(server, folder):
    url, archives = f"http://127.0.0.1:{server.server_port}", {}
    for name, content in ZIPS.items():
        digest = hashlib.sha256(content).hexdigest()
        archives[f"download.{name[:-4]}"] = {"url": f"{url}/{name}", "bytes": len(content), "sha256": digest}
    changes = {"data.source": "guesswhat", "features.backbone": "resnet18.a1_in1k"}
    changes |= {"download.games_url": url, "download.photos_url": url}
    return Project.create(folder, ONE_METHOD | changes | archives)


@pytest.mark.full
def test_each_stage_fetches_again_what_it_needs_of_deleted_downloads(server, tmp_path):
    project = downloading_project(server, tmp_path / "project")
    project.set({"report.samples": 2})
    project.run("dvc", "repro")
    before = project.results()

    def fetched_by(stage, fails=False):
        shutil.rmtree(project.folder / "data/downloads")
        server.requests.clear()
        by_dvc = ("dvc", "repro", "--force", "--single-item", stage)
        project.run(
            *by_dvc if stage in ("download", "pages") else ("guesswhat", "run", "--force", stage), fails=fails
        )
        return [name for name, _ in server.requests]

    assert [Path(name).suffix for name in fetched_by("pages")] == [".jpg"] * 2
    assert fetched_by("features") == list(ZIPS)
    assert [Path(name).suffix for name in fetched_by("prepare")] == [".gz"] * 3
    assert len(fetched_by("download")) == 5
    assert project.results() == before
    server.files = {name: content for name, content in server.files.items() if name not in PHOTOS}
    assert ZIPS.keys() & set(fetched_by("pages"))
    server.files[GAMES] = server.files["guesswhat.test.jsonl.gz"]
    fetched_by("prepare", fails=True)
    assert "not the one that the `download` stage recorded" in project.log


@pytest.mark.full
def test_queued_experiments_download_nothing_again(server, tmp_path):
    project = downloading_project(server, tmp_path / "project")
    project.run("dvc", "repro")
    project.commit()
    assert len(server.requests) == 5
    for games in (10, 20):  # this setting makes `download` run in each copy
        project.run("dvc", "exp", "run", "--queue", "-n", f"first-{games}", "-S", f"data.max_games={games}")
    project.run("dvc", "exp", "run", "--run-all", "--jobs", "2")
    for games in (10, 20):
        ran = stages_in(project.run("dvc", "queue", "logs", f"first-{games}"))
        assert ran >= {"download", "features", "report"}
    assert project.run("dvc", "queue", "status").count("Success") == 2
    project.run("dvc", "queue", "stop")
    assert len(server.requests) == 5


def test_a_photo_that_does_not_decode_is_refused(get, server):
    server.files["train2014/COCO_train2014_000000000002.jpg"] = jpeg(2)[:300]
    with pytest.raises(GuessWhatError, match=r"0002\.jpg sent a bad file: it does not decode"):
        get(max_games=10)


@pytest.mark.parametrize(("status", "tries"), [(403, 1), (503, download.ATTEMPTS)])
def test_a_failing_host_is_named_with_the_way_round_it(get, server, status, tries):
    server.status = status
    with pytest.raises(GuessWhatError, match=rf"127\.0\.0\.1.*train\.jsonl\.gz: {status}.*by hand"):
        get()
    assert len(server.requests) == tries


@pytest.mark.parametrize("pictures", [ZIPS, PHOTOS], ids=["zips", "unpacked"])
def test_a_users_folder_is_read_in_place_and_never_changed(get, server, tmp_path, pictures):
    own = write_dataset(tmp_path / "own", SPLITS)
    for name, content in pictures.items():
        (own / name).parent.mkdir(exist_ok=True)
        (own / name).write_bytes(content)
    before = fingerprint(own)
    store = PictureFolder(Path(get(path=str(own)).folder))
    assert store.open(SPLITS[2][0].picture).getpixel((0, 0)) == (200, 200, 200)
    assert (fingerprint(own), server.requests) == (before, [])


def test_what_a_users_folder_lacks_is_named(get, tmp_path):
    with pytest.raises(GuessWhatError, match=r"data\.path: .* holds no guesswhat\.train\.jsonl\.gz"):
        get(path=str(tmp_path))
    with pytest.raises(GuessWhatError, match=r"27 pictures are missing.*\nCOCO_train2014_000000000000"):
        get(path=str(write_dataset(tmp_path / "own", SPLITS)))


ZIP, GAMES = ZIPS["val2014.zip"], "guesswhat.valid.jsonl.gz"
PAGE = b"\n<!DOCTYPE html><title>Sign in</title>"


def stall(handler):
    handler.reply(200, ZIP[:700], length=False, Content_Length=len(ZIP))
    threading.Event().wait(0.6)


PASSING_FAULTS = {
    "stall": [stall],
    "hang-up": [lambda h: None],
    "cut with no length": [lambda h: h.reply(200, ZIP[:700], length=False)],
    "cuts with Range ignored": [
        lambda h, n=n: h.reply(200, ZIP[:n], length=False, Content_Length=len(ZIP)) for n in (900, 300, 1500)
    ],
    "a range from too early": [
        lambda h: h.reply(200, ZIP[:700], length=False),
        lambda h: h.reply(206, ZIP[500:], Content_Range=f"bytes 500-{len(ZIP) - 1}/{len(ZIP)}"),
    ],
    "429 and 503": [lambda h: h.reply(429), lambda h: h.reply(503)],
    "redirect": [lambda h: h.reply(302, Location="/val2014.zip")],
    "compressed on the way": [lambda h: h.reply(200, gzip.compress(ZIP), Content_Encoding="gzip")],
}


@pytest.mark.parametrize("fault", PASSING_FAULTS)
def test_a_passing_fault_is_overcome(get, server, folder, monkeypatch, fault):
    monkeypatch.setattr(download, "TIMEOUT", 0.4 if fault == "stall" else 30)
    server.acts["val2014.zip"] = list(PASSING_FAULTS[fault])
    get()
    assert (folder / "val2014.zip").read_bytes() == ZIP
    assert not server.acts["val2014.zip"]
    offsets = [int(wanted[6:-1]) for name, wanted in server.requests if name == "val2014.zip" and wanted]
    assert offsets == sorted(offsets)  # nothing fetched is thrown away


def test_retry_after_is_obeyed_within_reason(get, server, monkeypatch):
    pauses = []
    monkeypatch.setattr(download, "time", SimpleNamespace(sleep=pauses.append))
    server.acts[GAMES] = [lambda h, wait=wait: h.reply(429, Retry_After=wait) for wait in (7, 99999)]
    get(pictures=False)
    assert pauses == [7, download.LONGEST_PAUSE]


def test_retry_after_can_be_a_date(get, server, monkeypatch):
    pauses, soon = [], datetime.now(UTC) + timedelta(seconds=100)
    monkeypatch.setattr(download, "time", SimpleNamespace(sleep=pauses.append))
    monkeypatch.setattr(download, "PAUSE", 1)
    dates = (format_datetime(soon, usegmt=True), "Sun Nov  6 08:49:37 1994", "tomorrow")
    server.acts[GAMES] = [lambda h, date=date: h.reply(503, Retry_After=date) for date in dates]
    get(pictures=False)
    assert pauses == [pytest.approx(90, abs=10), 0, 8]


@pytest.mark.parametrize("told", [True, False], ids=["size told", "size unknown"])
@pytest.mark.parametrize("name", ["val2014.zip", GAMES])
def test_a_server_that_sends_short_ranges_is_asked_for_the_rest(get, server, folder, monkeypatch, name, told):
    content, pauses = server.files[name], []
    monkeypatch.setattr(download, "time", SimpleNamespace(sleep=pauses.append))

    def short(handler):
        start = int(handler.headers.get("Range", "bytes=0-")[6:-1])
        if not (body := content[start : start + len(content) // 9]):
            return handler.reply(416)
        extent = f"bytes {start}-{start + len(body) - 1}/{len(content) if told else '*'}"
        handler.reply(206, body, Content_Range=extent)

    server.acts[name] = [short] * 12
    get()
    assert ((folder / name).read_bytes(), pauses) == (content, [])
    assert server.acts[name]  # nothing was fetched twice


@pytest.mark.parametrize("again", [False, True])
def test_a_gz_sent_with_content_encoding_gzip_is_stored_as_it_is_on_the_host(get, server, folder, again):
    body = gzip.compress(server.files[GAMES]) if again else server.files[GAMES]
    server.acts[GAMES] = [lambda h: h.reply(200, body, Content_Encoding="gzip")]
    get(pictures=False)
    assert (folder / GAMES).read_bytes() == server.files[GAMES]


@pytest.mark.parametrize(
    "act",
    [
        lambda h: h.reply(404),
        lambda h: h.reply(503),
        lambda h: h.reply(200, PAGE),
        lambda h: h.reply(200, ZIP[::-1]),
        lambda h: h.reply(302, Location=h.path),
    ],
    ids=["404", "503", "page", "checksum", "redirect loop"],
)
def test_the_next_mirror_is_tried_and_each_failure_is_named(get, server, folder, act):
    server.acts = {f"{mirror}/val2014.zip": [act] * 99 for mirror in "ab"}
    server.files |= {f"a/{name}": content for name, content in server.files.items()}
    with pytest.raises(GuessWhatError, match=r"/a/val2014\.zip.*/b/val2014\.zip.*at .*val2014\.zip by hand"):
        get(mirrors=("/a", "/b"))
    get(mirrors=("/a", ""))
    assert (folder / "val2014.zip").read_bytes() == ZIP


def test_a_web_page_does_not_spoil_what_was_fetched(get, server, folder):
    server.acts["val2014.zip"] = [
        lambda h: h.reply(200, ZIP[:700], length=False),
        lambda h: h.reply(200, PAGE),
    ]
    with pytest.raises(GuessWhatError, match="sent a web page"):
        get()
    assert (folder / "val2014.zip.part").read_bytes() == ZIP[:700]


def test_a_part_of_another_file_is_replaced(get, folder):
    folder.mkdir()
    (folder / "val2014.zip.part").write_bytes(b"something else")
    get()
    assert (folder / "val2014.zip").read_bytes() == ZIP


def test_too_little_disk_is_said_before_anything_is_written(get, folder, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2000))
    with pytest.raises(
        GuessWhatError, match=r"train2014\.zip needs [\d,]+ more bytes, and the disk has 2,000"
    ):
        get()
    assert not list(folder.glob("*.zip*"))
