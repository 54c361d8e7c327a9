"""Against a server on this machine's loopback."""

import dataclasses
import hashlib
import io
import shutil
import socket
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from pipeline.datasets import Source, download
from pipeline.datasets.benchmarks import BENCHMARKS, Archive, Benchmark


@pytest.fixture
def archive(textures):
    return Path(shutil.make_archive("textures", "gztar", textures.parent, textures.name))


@pytest.fixture
def asked():
    return []


@pytest.fixture
def urls(archive, asked, monkeypatch):
    content, released = archive.read_bytes(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/silent":
                released.wait(5)
                return
            asked.append(self.path)
            if self.path == "/down" or (self.path == "/busy" and asked.count("/busy") < 3):
                return self.send_error(503)
            body = b"<html>Please log in</html>" if self.path == "/html" else content
            self.send_response(404 if self.path == "/missing" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: 1000 if self.path == "/cut" else None])

        def log_message(self, *_):
            pass

    monkeypatch.setattr(download, "TIMEOUT", 0.5)
    monkeypatch.setattr(download, "PAUSES", (0, 0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        served = {
            name: f"http://127.0.0.1:{server.server_port}/{name}"
            for name in ("cut", "html", "missing", "silent", "whole")
        }
        yield {"dead": f"http://127.0.0.1:{dead.getsockname()[1]}/", **served}
        released.set()
        server.shutdown()


@pytest.fixture
def offer(textures, monkeypatch):
    """Make the textures stand in for Scene-15, with these sources."""
    true = Source().read(textures)
    facts = "scene15", 30, 3, true.fingerprint, true.label_fingerprint
    return lambda *archives: monkeypatch.setitem(
        BENCHMARKS, "scene15", Benchmark(*facts, tuple((a,) for a in archives))
    )


@pytest.mark.parametrize("checked", [True, False])
def test_each_failing_source_gives_way_to_the_next(bovw, offer, urls, archive, checked):
    offer(
        *(Archive(url, hashlib.sha256(archive.read_bytes()).hexdigest() if checked else None) for url in urls.values())
    )
    result = bovw("data", "scene15")
    assert (result.status, result.err.count("Could not use")) == (0, 5)
    assert len(list(Path("data/scene15").glob("*/*.png"))) == 30


def test_when_all_fail_the_manual_steps_are_given_and_nothing_is_left(bovw, offer, urls):
    offer(Archive(urls["cut"]), Archive(urls["html"]))
    result = bovw("run", "dataset=scene15")
    assert result.status == 1
    assert "bovw data scene15 --from" in result.err
    assert not [path for path in Path("data").iterdir() if path.is_dir()]


@pytest.mark.parametrize("kind", ["folder", "archive", "folder of archives"])
def test_adopting_a_copy(bovw, offer, textures, archive, kind):
    offer()
    Path("downloads").mkdir()
    shutil.make_archive("downloads/textures", "zip", textures)
    source = {"folder": textures, "archive": archive, "folder of archives": "downloads"}[kind]
    assert "30 images" in bovw("data", "scene15", "--from", source).out
    assert len(list(textures.glob("*/*"))) == 30


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (Path.unlink, "29 images"),
        (lambda path: path.write_text("x"), "images differ"),
        (lambda path: path.rename(path.parent.with_name("grass") / "x.png"), "labels differ"),
    ],
)
def test_an_altered_copy_is_refused(bovw, offer, textures, change, cause):
    offer()
    change(textures / "brick/0.png")
    assert cause in bovw("data", "scene15", "--from", textures).err
    assert not Path("data/scene15").exists()


@pytest.mark.parametrize("name", ["../../../escaped", "/escaped-from-a-test"])
def test_paths_that_leave_the_folder_are_refused(bovw, offer, name):
    offer()
    with tarfile.open("bad.tar", "w") as tar, zipfile.ZipFile("bad.zip", "w") as zipped:
        tar.addfile(tarfile.TarInfo(name), io.BytesIO())
        zipped.writestr(name, "")
    for bad in ("bad.tar", "bad.zip"):
        assert "leaves the folder" in bovw("data", "scene15", "--from", bad).err
    assert not Path("escaped").exists()


def test_a_busy_host_is_tried_again(bovw, offer, urls):
    offer(Archive(urls["whole"].replace("whole", "busy")))
    assert bovw("data", "scene15").status == 0


def test_a_finished_archive_is_kept_and_the_failing_one_is_named(bovw, offer, urls, asked, monkeypatch):
    offer()
    down = urls["whole"].replace("whole", "down")
    both = dataclasses.replace(BENCHMARKS["scene15"], sources=((Archive(urls["whole"]), Archive(down)),))
    monkeypatch.setitem(BENCHMARKS, "scene15", both)
    for _ in range(2):
        assert f"{down}: HTTP 503" in bovw("data", "scene15").err
    assert asked == ["/whole", *["/down"] * 6]


def test_caltechs_unzipped_folder_is_adopted(bovw, offer, archive):
    offer()
    Path("caltech-101").mkdir()
    archive.rename("caltech-101/101_ObjectCategories.tar.gz")
    Path("outlines/Annotations/brick").mkdir(parents=True)
    shutil.make_archive("caltech-101/Annotations", "tar", "outlines")
    assert bovw("data", "scene15", "--from", "caltech-101").status == 0
