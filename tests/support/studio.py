"""Drives the studio as a user does: starts the command, and operates its page in headless Chromium."""

import base64
import io
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
TIMEOUT_MS = 120_000
VIEWPORT = {"width": 1100, "height": 700}
_CONTAINS_CONTROL_XPATH = ".//input or .//*[contains(@class, 'multi-slider')]"

expect.set_options(timeout=TIMEOUT_MS)


@contextmanager
def launch_chromium():
    """Yield the system's Chromium as a Playwright browser."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "Chromium is not installed; `make browser` installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@contextmanager
def serve_studio(run_directory, cwd=None):
    """Run `inhand studio`, yield its URL, and stop it as Ctrl-C does."""
    command = [Path(sys.executable).with_name("inhand"), "studio", f"run={run_directory}", "port=0", "workers=1"]

    def restore_sigint_handler():  # a shell's background job ignores SIGINT
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with subprocess.Popen(
        command, cwd=cwd, stdout=subprocess.PIPE, text=True, preexec_fn=restore_sigint_handler
    ) as process:
        try:
            yield re.search(r"http\S+", process.stdout.readline())[0]
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def open_page(browser, url):
    """Load the studio in a new page, whose `requested_urls` records every request."""
    page = browser.new_page(viewport=VIEWPORT)
    page.set_default_timeout(TIMEOUT_MS)
    page.requested_urls = []
    page.on("request", lambda request: page.requested_urls.append(request.url))
    page.on("websocket", lambda websocket: page.requested_urls.append(websocket.url))
    page.goto(url)
    page.add_style_tag(content=".mantine-Notifications-root { display: none }")  # viser's warning of software WebGL
    page.wait_for_selector(".menu")
    return page


def get_tab_titles(page):
    return page.locator(".menu button").all_inner_texts()


def open_tab(page, title, ready_selector):
    """Click a tab, and wait until `ready_selector` matches."""
    page.click(f".menu button:text-is('{title}')")
    page.wait_for_selector(f".menu button.primary:text-is('{title}')")
    page.wait_for_selector(ready_selector)


def find_control(page, label, selector="input"):
    """Locate the elements that match `selector` in the row of a viser control."""
    row = page.locator(f"label:text-is('{label}'):visible").locator(
        f"xpath=ancestor::div[{_CONTAINS_CONTROL_XPATH}][1]"
    )
    return row.locator(selector).locator("visible=true")


def select_option(page, label, option):
    find_control(page, label).click()
    page.get_by_role("option", name=option, exact=True).click()


def decode_data_uri(uri):
    """Return the pixels of an embedded image."""
    return np.array(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))))


def take_screenshot(page):
    """Return the page's RGB pixels as signed integers, so that channels can be subtracted."""
    return np.array(Image.open(io.BytesIO(page.screenshot())).convert("RGB")).astype(int)


def get_overlay_boxes(figure):
    """Return the [x, y, width, height] of each overlay in a figure."""
    return figure.locator("rect").evaluate_all(
        "rects => rects.map(rect => ['x', 'y', 'width', 'height'].map(name => Number(rect.getAttribute(name))))"
    )
