"""The report in a real browser."""

import shutil

import pytest

from tests.support.simulated import MARKUP

pytestmark = pytest.mark.slow


@pytest.fixture
def page(browser, report, tmp_path):
    """The page alone in a folder. It must log nothing, open no dialog and ask for nothing else."""
    address = (tmp_path / "index.html").as_uri()
    shutil.copy(report / "index.html", tmp_path)
    page, events = browser.new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(what))
    page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
    page.goto(address)
    yield page
    page.close()
    assert events == [address]


def test_every_picture_loads(page):
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) == 12 + 14
    assert min(widths) > 400


def test_the_filter_shows_one_outcome(page):
    for label, count in (("agent wins", 5), ("agent loses", 5), ("disagree", 4)):
        page.get_by_role("radio", name=label).check()
        headings = page.locator(".sample:visible h3").all_inner_texts()
        assert [label in heading for heading in headings] == [True] * count
    page.get_by_role("radio", name="all (14)").check()
    assert page.locator(".sample:visible").count() == 14


def test_markup_in_the_data_is_shown_as_text(page):
    assert {f"{text} Yes" for text in MARKUP} < set(page.locator(".dialogue li").all_inner_texts())
    assert page.locator("script").count() == 0


def test_the_page_fits_a_phone_and_its_tables_fit_paper(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.set_viewport_size({"width": 720, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 720
