"""Rejecting and restoring cut-outs in the browser loses no earlier decision."""

import json

import pytest
from playwright.sync_api import expect
from support.studio import launch_chromium, open_page, select_option, serve_studio


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, discs):
    with serve_studio(discs) as url, open_page(browser, url) as page:
        expect(page.locator(".card")).to_have_count(10)
        yield page


def read_rejected_files(directory):
    decisions = json.loads((directory / "_review/review.json").read_text())["cutouts"]
    return sorted(decision["file"] for decision in decisions.values() if decision["rejected"])


def test_restore_page_keeps_individual_rejections(page, discs):
    page.locator(".card").nth(2).click()
    expect(page.locator(".card.rejected")).to_have_count(1)
    page.click("button:has-text('Reject this page')")
    expect(page.locator(".card.rejected")).to_have_count(10)
    page.click("button:has-text('Restore this page')")
    expect(page.locator(".card.kept")).to_have_count(9)
    assert read_rejected_files(discs) == ["green/2.png"]


def test_double_click_rejects_one_cutout(page, discs):
    select_option(page, "State", "kept")
    page.locator(".card").first.hover()
    for click_count in (1, 2):
        page.mouse.down(click_count=click_count)
        page.mouse.up(click_count=click_count)
        expect(page.locator(".card")).to_have_count(9)  # the next card has moved under the pointer
    page.locator(".card").last.click()  # actions run in order, so the double click is over after this one
    expect(page.locator(".card[title='red/4.png']")).to_have_count(0)
    assert read_rejected_files(discs) == ["green/0.png", "red/4.png"]
