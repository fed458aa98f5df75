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
    assert len(widths) == 13 + 14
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


def test_no_table_scrolls_sideways_on_a_phone_and_each_figure_keeps_its_heading(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert set(
        page.eval_on_selector_all(".scroll", "all => all.map(e => e.scrollWidth - e.clientWidth)")
    ) == {0}
    cell = page.locator("#table1 td", has_text="52.00 ± 2.00")
    assert cell.evaluate("e => getComputedStyle(e, '::before').content") == '"Test %"'


def test_the_first_screen_holds_the_result_and_its_figure(page):
    page.set_viewport_size({"width": 1280, "height": 720})
    for part in (
        page.get_by_text("for Dynamic-TPG (+20.0 points").first,
        page.locator("#result img"),
    ):
        box = part.bounding_box()
        assert box["y"] + box["height"] < 720
    assert page.locator("section").last.get_by_text("SHA-256").count() == 1


@pytest.mark.parametrize("width", [360, 1280])
def test_a_click_enlarges_a_plot_and_another_shrinks_it(page, width):
    page.set_viewport_size({"width": width, "height": 720})
    plot, widths = page.locator("#plots img").first, []
    for _ in range(3):
        widths.append(plot.bounding_box()["width"])
        plot.click(position={"x": 100, "y": 100})
    assert widths[0] == widths[2] < widths[1] / 2
