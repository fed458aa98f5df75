"""Many large uploads at once, to a real server with the real detector."""

import io
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests
from PIL import Image

from tests.support.slurm import free_port, until

pytestmark = [pytest.mark.full, pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")]

LARGEST = 30_000_000  # bytes


def photo(kind, mode, size, **options):
    """Bytes after a picture's end are ignored, so each file is filled up to the limit."""
    content = io.BytesIO()
    Image.radial_gradient("L").resize(size).convert(mode).save(content, kind, **options)
    return content.getvalue().ljust(LARGEST, b"\0")


def kilobytes(process, name):
    return int(re.search(rf"{name}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def largest_of_each_kind():
    return [
        photo("JPEG", "RGB", (9248, 6936)),
        photo("JPEG", "RGB", (16320, 12240), progressive=True),
        photo("WEBP", "RGB", (9248, 6936), method=0),
        photo("PNG", "RGBA", (9248, 6936), compress_level=1),
        photo("PNG", "L", (70_000, 3)),
    ]


def largest_that_are_not_reduced():
    return [photo("JPEG", "RGB", (6000, 4100))] * 4 + [photo("PNG", "RGBA", (6000, 4100), compress_level=1)]


@pytest.mark.parametrize("make_photos", [largest_of_each_kind, largest_that_are_not_reduced])
def test_twenty_large_first_uploads_all_succeed_within_two_gigabytes(folder, tmp_path, make_photos):
    photos = make_photos()
    port = free_port("127.0.0.1")
    address = f"http://127.0.0.1:{port}/api"
    command = [
        sys.executable,
        "-m",
        "guesswhat",
        "play",
        "--agent",
        folder / "data/agent",
        "--port",
        str(port),
    ]

    def is_up():
        try:
            return requests.get(f"{address}/arena").ok
        except requests.ConnectionError:
            return False

    def upload_and_show(content):
        sent = requests.post(
            f"{address}/photos", content, headers={"Content-Type": "application/octet-stream"}
        )
        assert sent.ok, sent.text
        return requests.get(f"{address}/scenes/{sent.json()['number']}/picture").status_code

    with subprocess.Popen(command, cwd=tmp_path) as server:
        try:
            until(is_up, 60)
            at_rest = kilobytes(server, "VmRSS")  # before the detector is loaded
            with ThreadPoolExecutor(20) as pool:
                assert list(pool.map(upload_and_show, photos * 4)) == [200] * 20
            growth = (kilobytes(server, "VmHWM") - at_rest) * 1024 / 1e9
        finally:
            server.kill()
    print(f"The peak is {growth:.2f} GB above the server at rest")
    assert growth <= 2
