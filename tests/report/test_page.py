"""The report in a real browser."""

import csv
import re
import shutil

import pytest
from playwright.sync_api import expect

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


@pytest.fixture
def unfolded(page):
    for summary in page.locator("summary").all():
        summary.click()


def test_every_picture_loads(page):
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) == 13 + 14 + 1 + 1  # one game is also in front, and one shows where two agents differ
    assert min(widths) > 400


def test_the_filter_shows_one_outcome(page, unfolded):
    for label, count in (("agent wins", 5), ("agent loses", 5), ("disagree", 4)):
        page.get_by_role("radio", name=label).check()
        headings = page.locator("#dialogues .sample:visible h3").all_inner_texts()
        assert [label in heading for heading in headings] == [True] * count
    page.get_by_role("radio", name="all (14)").check()
    assert page.locator("#dialogues .sample:visible").count() == 14


def test_markup_in_the_data_is_shown_as_text(page):
    assert {f"{text} Yes" for text in MARKUP} < set(page.locator(".dialogue li").all_inner_texts())
    assert page.locator("script").count() == 0


def test_the_page_fits_a_phone_and_its_tables_fit_paper(page, unfolded):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.set_viewport_size({"width": 720, "height": 1000})  # A4 within its margins
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 720


def test_no_table_scrolls_sideways_on_a_phone_and_each_figure_keeps_its_heading(page, unfolded):
    page.set_viewport_size({"width": 360, "height": 700})
    assert set(
        page.eval_on_selector_all(".scroll", "all => all.map(e => e.scrollWidth - e.clientWidth)")
    ) == {0}
    cell = page.locator("#table1 td", has_text="52.00 ± 2.00")
    assert cell.evaluate("e => getComputedStyle(e, '::before').content") == '"Test success %"'


def test_the_page_opens_with_the_game_and_the_result_then_table_1_then_the_figure_and_folds_the_rest(
    page, report
):
    page.set_viewport_size({"width": 1280, "height": 720})
    sentence = page.locator("#result p")
    with (report / "tables/table1.csv").open() as file:
        [row] = [row for row in csv.DictReader(file) if row["Method"] == "Dynamic-TPG"]
    interval = [float(row[f"Minus REINFORCE: {end}"]) for end in ("low", "high")]
    assert interval == pytest.approx([18.758, 21.242], abs=0.001)  # 20 ± 4.303 * 0.5 / sqrt(3)
    numbers = [float(number) for number in re.findall(r"\d+\.\d+", sentence.inner_text())]
    assert "Dynamic-TPG" in sentence.inner_text()
    assert numbers == [72, 20, 18.76, 21.24]
    assert "18.76 to 21.24" in page.locator("#table1 table").inner_text()
    parts = (page.locator("#introduction"), sentence, page.locator("table"), page.locator("img"))
    tops = [part.first.bounding_box()["y"] for part in parts]
    assert tops == sorted(tops)
    assert tops[2] < 720  # Table 1 starts on the first screen
    assert len(page.inner_text("body").split()) < len(page.text_content("body").split()) / 2
    assert page.locator("details").last.get_by_text("SHA-256").count() == 1


def test_table_1_fits_768_pixels_even_with_long_titles(page):
    page.set_viewport_size({"width": 768, "height": 900})
    title = page.locator("#table1 tbody td").first
    title.evaluate("e => e.textContent = 'Dynamic-TPG with the exact gradient, under PPO, played twice'")
    assert page.locator("#table1 th").count() == 6
    assert page.locator("#table1 .scroll").evaluate("e => e.scrollWidth - e.clientWidth") == 0


def test_each_verdict_leads_to_its_evidence(page):
    links = page.locator("section a").all()
    assert len(links) >= 3
    for link in links:
        link.evaluate("e => e.click()")
        evidence = page.locator(":target")
        expect(evidence).to_be_in_viewport()
        assert evidence.locator(".verdict").inner_text() == link.inner_text()


def test_a_failure_looks_unlike_a_success(page):
    def look(kind):
        card = page.locator(f"#game .dialogue.{kind}").last
        style = card.evaluate("e => [getComputedStyle(e).borderStyle, getComputedStyle(e).borderColor]")
        return *style, card.locator("p").inner_text().split(":")[0]

    assert [right == wrong for right, wrong in zip(look("right"), look("wrong"), strict=True)] == [False] * 3


@pytest.mark.parametrize(("width", "height"), [(360, 700), (700, 360), (1280, 900), (2560, 1300)])
def test_an_enlarged_plot_fits_the_screen_and_closes_with_its_button_and_with_escape(page, width, height):
    page.set_viewport_size({"width": width, "height": height})
    page.locator("#plots summary").click()
    figure = page.locator("#plots figure").nth(3)
    enlarge = figure.get_by_role("button", name="Enlarge")
    close = figure.get_by_role("button", name="Close")
    plot = figure.locator("img")
    for way_to_close in (close.click, lambda: page.keyboard.press("Escape")):
        enlarge.scroll_into_view_if_needed()
        before = plot.bounding_box()
        expect(close).to_be_hidden()
        enlarge.click()
        expect(plot).to_be_in_viewport(ratio=1)
        expect(close).to_be_in_viewport(ratio=1)
        assert plot.bounding_box()["width"] == width
        assert plot.bounding_box()["height"] > 0.8 * height
        way_to_close()
        assert plot.bounding_box() == pytest.approx(before, abs=1)
