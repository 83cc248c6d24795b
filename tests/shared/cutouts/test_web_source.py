"""Cutting from web images, against a local server on the loopback interface. No search engine is contacted."""

import html
import io
import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import cv2
import numpy as np
import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.cutouts.record import RejectedError, read_cutouts
from inhand.shared.cutouts.sources import web as web_source
from inhand.shared.cutouts.web import search
from inhand.shared.cutouts.web.download import Downloader, is_public_address
from inhand.shared.cutouts.web.settings import WebSettings
from inhand.shared.errors import InputError
from inhand.shared.imaging.components import label_components
from PIL import Image
from support.photos import compute_mask_iou, draw_part_photo, read_source_mask

WHITE = (255, 255, 255)
LOCAL_SETTINGS = {"trusted_hosts": ("127.0.0.1",), "per_second": 100}
LOCAL_OVERRIDES = ["web.trusted_hosts=[127.0.0.1]", "web.per_second=100", "web.least_kb=1"]
QUERY = "plate & 50% #2, é"


def encode_image(image, image_format="PNG"):
    Image.fromarray(image).save(file := io.BytesIO(), image_format)
    return file.getvalue()


def encode_cutout(seed, alpha_blur_px=1):
    """Return a PNG with a transparent background, which needs no segmentation."""
    photo, alpha = draw_part_photo(seed, background_colour=WHITE)
    return encode_image(np.dstack([photo, cv2.blur(alpha, (alpha_blur_px, alpha_blur_px))]))


class RequestHandler(BaseHTTPRequestHandler):
    """Serves `server.files`. `/slow` sends one byte at a time, `/endless` never ends, and `/moved?URL` redirects."""

    def do_GET(self):
        self.server.requests.append(SimpleNamespace(path=self.path, time=time.monotonic()))
        path, _, query = self.path.partition("?")
        with suppress(OSError):
            if path == "/slow":
                for byte in b"HTTP/1.0 200 OK\r\n" + b"A: b\r\n" * 100:
                    self.wfile.write(bytes([byte]))
                    time.sleep(0.02)
                return
            statuses = dict.fromkeys(self.server.files, 200) | {"/endless": 200, "/moved": 302}
            self.send_response(statuses.get(path, 404))
            self.send_header("Location", query or self.path)
            self.end_headers()
            self.wfile.write(self.server.files.get(path, b""))
            while path == "/endless":
                self.wfile.write(bytes(65536))

    def log_message(self, *_):
        pass


@contextmanager
def run_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), RequestHandler) as server:
        server.requests = []
        server.files = {"/a": b"abc"}
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def server():
    with run_server() as server:
        yield server


def write_url_list(server, directory, files):
    """Serve `files`, list their URLs as a Windows editor would, and return the `urls` and `out` overrides."""
    server.files |= files
    (directory / "plate.txt").write_text("\ufeff# mine\r\n" + "".join(f"{server.url}{path}\r\n" for path in files))
    return [f"urls={directory / 'plate.txt'}", f"out={directory / 'out'}"]


@pytest.fixture(scope="module")
def filtered_cut(tmp_path_factory):
    """The cut of one good image, and of one image for each filter."""
    directory = tmp_path_factory.mktemp("web")
    photo, alpha = draw_part_photo(0, background_colour=(250, 250, 250))
    files = {
        "/good.png": encode_image(photo),
        "/duplicate.jpg": encode_image(cv2.resize(photo[20:-20], None, fx=0.6, fy=0.6), "JPEG"),
        "/wood.png": encode_image(draw_part_photo(1)[0]),
        "/tiny.png": encode_image(photo[::40, ::40]),
        "/faded.png": encode_cutout(2, alpha_blur_px=25),
        "/page.png": b"<html>" * 400,
    }
    with run_server() as server:
        summary = execute("cut", [*write_url_list(server, directory, files), *LOCAL_OVERRIDES])
    reasons = {entry["file"].removeprefix(server.url): entry["reason"] for entry in summary["skipped"]}
    cutouts, _ = read_cutouts(directory / "out")
    return SimpleNamespace(url=server.url, reasons=reasons, cutouts=cutouts, true_mask=alpha > 127)


@pytest.mark.parametrize(
    ("path", "expected_reason"),
    [
        ("/duplicate.jpg", "same as"),
        ("/wood.png", "border"),
        ("/tiny.png", "kB"),
        ("/faded.png", "half"),
        ("/page.png", "not an image"),
    ],
)
def test_cut_web_images_reports_filtered_image(filtered_cut, path, expected_reason):
    assert expected_reason in filtered_cut.reasons[path]


def test_cut_web_images_records_class_and_url(filtered_cut):
    (cutout,) = filtered_cut.cutouts
    assert cutout.name == "plate"
    assert cutout.source == f"{filtered_cut.url}/good.png"


def test_cut_web_images_matches_true_mask(filtered_cut):
    mask = read_source_mask(filtered_cut.cutouts[0].path, filtered_cut.true_mask.shape)
    # Grey fittings on a white background may be taken for holes.
    assert compute_mask_iou(mask, filtered_cut.true_mask) > 0.94


def test_select_hand_uses_candidate_only_after_it_is_moved(server, tmp_path):
    overrides = write_url_list(server, tmp_path, {"/1.png": encode_cutout(1), "/2.png": encode_cutout(2)})
    execute("cut", [*overrides, *LOCAL_OVERRIDES, "web.select=hand"])
    assert read_cutouts(tmp_path / "out")[0] == []
    candidate, _ = (tmp_path / "out/_candidates/plate").iterdir()
    candidate.rename(tmp_path / "out/plate" / candidate.name)
    (cutout,), _ = read_cutouts(tmp_path / "out")
    assert cutout.source.startswith(server.url)


class FakeDetector:
    """Detects each connected component that is not white."""

    def __init__(self, weights, *, device):
        pass

    def detect(self, image, *, min_score):
        return range(1, label_components(image.min(axis=2) < 240)[0])


def test_select_detector_requires_one_detection(server, tmp_path, monkeypatch):
    monkeypatch.setattr(web_source, "Detector", FakeDetector)
    (tmp_path / "weights.pt").touch()
    two_parts = encode_image(np.hstack([draw_part_photo(2, background_colour=WHITE)[0]] * 2))
    overrides = write_url_list(server, tmp_path, {"/1.png": encode_cutout(1), "/2.png": two_parts})
    summary = execute(
        "cut", [*overrides, *LOCAL_OVERRIDES, "web.select=detector", f"web.weights={tmp_path / 'weights.pt'}"]
    )
    assert summary["images"] == 1
    assert summary["skipped"][0]["reason"] == "the detector finds 2 objects in it"


@pytest.fixture
def search_parameters(server, monkeypatch):
    """Replaces each engine by a page on `server`, and collects the parameters of its real URL. Baidu refuses."""
    parameters = []
    list_real_page_urls = search._list_page_urls

    def list_local_page_urls(engine, *arguments):
        parameters.append(parse_qs(urlsplit(list_real_page_urls(engine, *arguments)[0]).query))
        return [f"{server.url}/{engine}"]

    monkeypatch.setattr(search, "_list_page_urls", list_local_page_urls)
    bing_entry = html.escape(json.dumps({"murl": f"{server.url}/1.jpg"}, separators=",:"))
    server.files |= {
        "/bing": f'<div class="imgpt"><a m="{bing_entry}"></a></div>'.encode(),
        "/google": f'<script>["{server.url}/2.png", "{server.url}/1.jpg"]</script>'.encode(),
        "/baidu": b'{"antiFlag": 1}',
        "/1.jpg": encode_cutout(1),
        "/2.png": encode_cutout(2),
    }
    return parameters


def run_query(output_directory):
    return execute("cut", [f"query={QUERY}", f"out={output_directory}", *LOCAL_OVERRIDES])


def test_search_escapes_query_for_each_engine(tmp_path, search_parameters):
    run_query(tmp_path)
    assert [parameters.get("q") or parameters["word"] for parameters in search_parameters] == [[QUERY]] * 3


def test_search_continues_after_failed_engine(tmp_path, search_parameters):
    summary = run_query(tmp_path)
    assert summary["cutouts"] == {QUERY: 2}
    assert [entry["file"] for entry in summary["skipped"]] == ["baidu"]


def test_resumed_search_reports_failed_engine_without_searching_again(server, tmp_path, search_parameters):
    images = {path: server.files.pop(path) for path in ("/1.jpg", "/2.png")}
    with pytest.raises(InputError, match="404"):
        run_query(tmp_path)
    server.files |= images
    summary = run_query(tmp_path)
    assert len(search_parameters) == 3
    assert [entry["file"] for entry in summary["skipped"]] == ["baidu"]


def test_cut_web_images_retries_failed_download(server, tmp_path):
    overrides = [*write_url_list(server, tmp_path, {"/1.png": b""}), *LOCAL_OVERRIDES]
    del server.files["/1.png"]
    with pytest.raises(InputError, match="404"):
        execute("cut", overrides)
    server.files["/1.png"] = encode_cutout(1)
    assert execute("cut", overrides)["images"] == 1


def test_cut_web_images_never_contacts_untrusted_private_host(server, tmp_path):
    with pytest.raises(InputError, match="private network"):
        execute("cut", write_url_list(server, tmp_path, {"/b": b""}))
    assert server.requests == []


def test_downloader_follows_redirect_on_trusted_host(server):
    assert Downloader(WebSettings(**LOCAL_SETTINGS)).fetch_url(f"{server.url}/moved?/a") == b"abc"


def test_downloader_refuses_redirect_to_untrusted_private_host(server):
    untrusted_url = f"http://localhost:{server.server_port}/secret"  # the same server under another name
    with pytest.raises(RejectedError, match="private network"):
        Downloader(WebSettings(**LOCAL_SETTINGS)).fetch_url(f"{server.url}/moved?{untrusted_url}")
    assert "/secret" not in [request.path for request in server.requests]


@pytest.mark.parametrize(
    ("path", "reason"), [("/slow", "over 0.5 s"), ("/endless", "over 1 MB"), ("/moved", "redirects"), ("/no", "404")]
)
def test_downloader_stops_at_limit(server, path, reason):
    with pytest.raises(RejectedError, match=reason):
        Downloader(WebSettings(timeout_s=0.5, most_mb=1, **LOCAL_SETTINGS)).fetch_url(server.url + path)


def test_downloader_refuses_file_url(tmp_path):
    (tmp_path / "a.png").touch()
    with pytest.raises(RejectedError, match="not an http"):
        Downloader(WebSettings()).fetch_url((tmp_path / "a.png").as_uri())


def test_downloader_limits_request_rate(server):
    downloader = Downloader(WebSettings(**LOCAL_SETTINGS | {"per_second": 10}))
    start_time = time.monotonic()
    for _ in range(4):
        downloader.fetch_url(f"{server.url}/a")
    assert server.requests[-1].time - start_time >= 0.3


@pytest.mark.parametrize(
    "address",
    [
        *("10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "224.0.0.1"),
        *("::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
def test_is_public_address_is_false_for_private_range(address):
    assert not is_public_address(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2a00:1450::1"])
def test_is_public_address_is_true_for_global_range(address):
    assert is_public_address(address)
