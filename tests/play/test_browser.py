"""The page in Chromium. What it shows must always be the game that the server holds."""

import json
import threading

import pytest

from guesswhat.data.images.pictures import PictureFolder
from guesswhat.data.sources.layouts import read_split
from guesswhat.data.table import read_oracle_table
from guesswhat.play import server
from guesswhat.play.photos import as_preview
from guesswhat.play.project import TrainedProject
from tests.support.exports import scenes_of
from tests.support.playing import MARKUP, PHONE, Tab, photo

pytestmark = pytest.mark.slow

MOVE, NEW_GAME = "/api/games/.", "/api/games$"


@pytest.fixture
def running(trained):
    running = server.listen(trained, "127.0.0.1", 0)
    threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
    yield running
    running.shutdown()


@pytest.fixture
def device_options():
    """The options of Playwright's browser context. A test overrides this fixture to get a touch screen."""
    return {}


@pytest.fixture
def open_tab(browser, running, device_options):
    """No tab may throw, open a dialog or ask for anything elsewhere. Only a failed request may be logged."""
    context = browser.new_context(**device_options)
    faults = []
    home = f"http://127.0.0.1:{running.port}/"
    context.set_default_timeout(10_000)
    for event in ("weberror", "dialog"):
        context.on(event, lambda what: faults.append(what))
    context.on("console", lambda line: line.text.startswith("Failed to load") or faults.append(line.text))
    context.on(
        "request", lambda request: request.url.startswith((home, "data:")) or faults.append(request.url)
    )

    def open_tab(mode="Be the Oracle", window=None):
        tab = Tab(context.new_page(), home)
        if window:
            tab.set_viewport_size(window)
        tab.goto(home + "#0")
        tab.settle()
        tab.press(mode)
        return tab

    yield open_tab
    context.close()
    assert faults == []


def saved(trained):
    return [game for _, game in read_split(trained.saved)]


def saved_lines(trained):
    return [json.loads(line) for line in trained.saved.read_text().splitlines()]


def answers(tab):
    shown = tab.texts("li b")
    assert shown == [answer for _, answer in tab.held()["boards"][0]["dialogue"]]
    return shown


def test_being_the_oracle_in_two_tabs(open_tab, trained):
    by_button, by_key = open_tab(), open_tab()
    before = by_button.texts(".objects small")
    while playing := [tab for tab in (by_button, by_key) if tab.locator("#answers").is_visible()]:
        for tab in playing:
            tab.press("Yes") if tab is by_button else tab.keyboard.press("n")
            tab.settle()
    assert before != by_button.texts(".objects small") != by_key.texts(".objects small")
    for tab in (by_button, by_key):
        assert tab.locator("main .box.guess").count() == 1
        tab.press(MARKUP)
        assert tab.inner_text("#prompt").startswith(f"The target was {MARKUP} 1. REINFORCE, seed 0, guessed")
        tab.press("Save to")
        assert not tab.locator("#undo").is_visible()
    assert [(g.id, g.target, set(g.answers)) for g in saved(trained)] == [(1, 0, {"Yes"}), (2, 0, {"No"})]


def test_watching_two_runs(open_tab, trained):
    tab = open_tab("Watch")
    tab.set("Second method", "dynamic")
    tab.locator("main .box").nth(1).click()
    tab.settle()
    assert tab.texts(".board h2") == ["REINFORCE, seed 0", "Dynamic-TPG, seed 0"]
    tab.set("First seed", "7")
    assert tab.texts(".board h2")[0] == "REINFORCE, seed 7"
    first, second = cold = tab.texts(".talk ol")
    assert first == second
    for _ in range(2):
        tab.locator(".objects button").nth(1).click()
        tab.settle()
        tab.press("Save to")
    tab.set("Temperature", "3")
    assert tab.texts(".talk ol") != cold
    assert tab.locator("main .box.guess").count() == tab.locator("main .box.target").count() == 2
    assert tab.eval_on_selector("img", "image => image.naturalWidth") == 256
    tab.press("Save to")
    lines = saved_lines(trained)
    assert [(line["seed"], line["temperature"]) for line in lines] == [(7, 0), (0, 0), (7, 3), (0, 3)]
    tab.set("First method", "single")
    assert (tab.get_by_label("First seed").input_value(), tab.inner_text("#error")) == ("0", "")


def test_the_planner_is_saved_without_the_temperature_of_the_other_run(
    open_tab, running, trained, folder_with_planner
):
    running.app = server.create_app(TrainedProject(folder_with_planner, trained.saved))
    tab = open_tab("Watch")
    assert not tab.locator("#planner-note").is_visible()
    tab.set("Second method", "planner")
    tab.set("Temperature", "2")
    tab.press("cat 1", "Save to")
    sampled, planned = saved_lines(trained)
    assert (sampled["questioner"], sampled["temperature"]) == ("reinforce", 2)
    assert (planned["questioner"], planned["temperature"], planned["sampling_seed"]) == ("planner", 0, None)
    assert tab.locator("#planner-note").is_visible()
    tab.set("First method", "planner")
    assert tab.get_by_label("Temperature").is_disabled()


def test_asking_tells_its_limit_and_keeps_typed_markup_as_text(open_tab, trained):
    markup_of_known_words = "<a is=it>is it on the left?"
    questions = [markup_of_known_words, *["is it on the left?"] * 7]
    tab = open_tab("Ask")
    assert "Like the agent, you have 8 questions" in tab.inner_text("#prompt")
    tab.ask(MARKUP)
    assert MARKUP in tab.inner_text("#error")
    assert tab.locator("img").count() == 1
    for question in questions:
        tab.ask(question)
    assert not tab.locator("#asking").is_visible()
    assert "the last of your 8 questions" in tab.inner_text("#prompt")
    assert tab.texts("li")[0].startswith(markup_of_known_words)
    assert (tab.locator("a").count(), tab.locator("main .box.target").count()) == (0, 0)
    tab.press(MARKUP, "Save to")
    [game] = saved(trained)
    assert (game.questions, game.status == "success") == (questions, game.target == 0)
    assert tab.inner_text(".result").endswith("right." if game.target == 0 else "wrong.")


def test_asking_shows_what_can_be_asked_and_an_unknown_word_costs_no_question(open_tab, folder):
    tab = open_tab("Ask")
    assert "learned model" in tab.inner_text("#prompt")
    assert "one fact at a time" in tab.inner_text("#prompt")
    games = read_oracle_table(folder / "data/games", "train")["questions"].to_pylist()
    examples = tab.texts("#examples button")
    assert len(set(examples)) >= 4
    assert set(examples) <= {question for questions in games for question in questions}
    assert any("apple" in example for example in examples)  # the picture has one
    tab.get_by_text("words that the Oracle knows").click()
    words = tab.inner_text("#words").split(", ")
    assert ("left" in words, "furry" in words, "<unk>" in words) == (True, False, False)

    tab.ask("is it furry?")
    assert 'does not know "furry"' in tab.inner_text("#error")
    assert answers(tab) == []
    tab.press(examples[0], "Send")
    assert tab.held()["boards"][0]["dialogue"][0][0] == examples[0]
    assert "7 of 8 questions left" in tab.inner_text("#prompt")
    tab.ask("Is it big? Is it a cat?")
    assert 'ignored "Is it a cat?"' in tab.inner_text("#prompt")


@pytest.mark.parametrize("window", [None, PHONE], ids=["desk", "phone"])
def test_no_question_is_answered_unseen_and_an_answer_can_be_taken_back(open_tab, window):
    tab = open_tab(window=window)
    tab.button("Yes").click()
    tab.settle()  # the server is quicker than the second click
    box = tab.button("Yes").bounding_box()
    tab.mouse.move(box["x"] + 9, box["y"] + 9)
    tab.mouse.down(click_count=2)
    tab.mouse.up(click_count=2)
    tab.settle()
    assert answers(tab) == ["Yes"]

    before, release = tab.shown(), tab.hold(MOVE)
    tab.button("No").click()
    tab.button("Yes").click()
    tab.keyboard.press("a")
    assert tab.locator("#pending").is_visible()
    release()
    assert (answers(tab), tab.locator("#pending").is_visible()) == (["Yes", "No"], False)
    tab.press("Undo")
    assert (answers(tab), tab.shown()) == (["Yes"], before)


@pytest.mark.parametrize(
    ("button", "path", "how"),
    [
        ("Ask", NEW_GAME, "refused"),
        ("New picture", NEW_GAME, "500"),
        ("New picture", r"/scenes/\d+$", "refused"),
        ("New picture", "/picture$", "500"),
    ],
)
def test_a_failed_change_leaves_the_game_as_it_was(open_tab, button, path, how):
    tab = open_tab()
    tab.press("Yes")
    before = tab.shown()
    tab.fail(path, how)
    tab.press(button)
    assert tab.shown() == before
    assert tab.inner_text("#error").startswith(("The server", "Picture"))
    tab.press("No")
    assert (answers(tab), tab.inner_text("#error")) == (["Yes", "No"], "")


def test_a_late_reply_does_not_replace_a_later_game(open_tab):
    tab = open_tab()
    release = tab.hold(NEW_GAME)
    with tab.expect_request("**/api/games"):
        tab.button("Ask").click()
    tab.press("Watch")
    before = tab.shown()
    release()
    assert (tab.shown(), tab.texts("[aria-pressed=true]")) == (before, ["Watch"])


def test_a_move_whose_reply_is_lost_is_made_once(open_tab):
    tab = open_tab()
    tab.fail(MOVE, "lost")
    tab.press("Yes")
    assert (answers(tab), tab.inner_text("#error")) == (["Yes"], "")
    tab.fail(MOVE, "lost", times=2)  # then the page cannot learn that the move was made
    tab.press("No", "No")
    assert answers(tab) == ["Yes", "No"]
    assert "had already gone on" in tab.inner_text("#error")


def test_a_typed_question_outlives_a_failure_but_not_its_game(open_tab):
    tab = open_tab("Ask")
    typed = tab.get_by_label("Your question")
    tab.fail(MOVE)
    tab.ask("is it big?")
    assert (typed.input_value(), answers(tab)) == ("is it big?", [])
    tab.press("Send")
    assert (typed.input_value(), len(answers(tab))) == ("", 1)
    typed.fill("is it")
    tab.press("New picture")
    assert (typed.input_value(), answers(tab)) == ("", [])


def test_questions_that_are_typed_while_a_reply_is_pending_stay_apart(open_tab):
    tab = open_tab("Ask")
    typed = tab.get_by_label("Your question")
    typed.focus()
    release = tab.hold(MOVE)
    tab.keyboard.type("is it big?\nis it furry?\nis it a cat?\nis it")
    release()
    assert [question for question, _ in tab.held()["boards"][0]["dialogue"]] == ["is it big?", "is it a cat?"]
    assert typed.input_value() == "is it"
    assert 'does not know "furry"' in tab.inner_text("#error")

    # A refused question comes back into an empty box, and the next question replaces it.
    tab.ask("is it furry?")
    assert typed.input_value() == "is it furry?"
    tab.keyboard.type("is it small?")
    assert typed.input_value() == "is it small?"


def test_a_reload_the_same_mode_and_back_keep_the_game(open_tab):
    tab = open_tab()
    tab.press("Yes", "No")
    before = tab.shown()
    tab.press("Be the Oracle")
    assert tab.shown() == before
    tab.reload()
    tab.settle()
    assert tab.shown() == before
    tab.press("New picture")
    assert tab.shown()[:2] != before[:2]
    tab.go_back()
    tab.settle()
    assert (tab.shown(), answers(tab)) == (before, ["Yes", "No"])


def test_after_back_or_a_failure_the_slider_its_label_and_the_game_agree(open_tab):
    tab = open_tab("Watch")
    tab.press(MARKUP)
    tab.set("Temperature", "3")
    before = tab.shown()
    tab.goto(tab.home + "static/play.css")
    tab.go_back()
    tab.settle()
    for _ in range(2):
        assert (tab.get_by_label("Temperature").input_value(), tab.inner_text("output")) == ("3", "3")
        assert (tab.shown(), tab.held()["boards"][0]["temperature"]) == (before, 3)
        tab.fail(NEW_GAME)
        tab.set("Temperature", "1")


def test_the_address_names_the_picture(open_tab):
    tab = open_tab("Ask")
    for address in ("#5", "#99999", "#five"):
        tab.goto(tab.home + address)
        tab.settle()
        assert tab.shown()[:2] == (tab.home + "#5", [tab.home + "api/scenes/5/picture"])
        assert ("There is no picture" in tab.inner_text("#error")) == (address != "#5")
    assert tab.texts("[aria-pressed=true]") == ["Ask"]


def test_a_restarted_server_gives_a_new_game_and_says_so(open_tab, running, trained):
    tab = open_tab()
    tab.press("Yes")
    running.app = server.create_app(trained)
    tab.press("No")
    assert (answers(tab), "no longer has that game" in tab.inner_text("#error")) == ([], True)
    tab.fail("/arena")
    tab.reload()
    tab.press("Try again", "Yes")
    assert answers(tab) == ["Yes"]


@pytest.mark.parametrize("mode", ["Watch", "Ask"])
def test_choosing_by_keyboard_keeps_the_focus(open_tab, mode):
    tab = open_tab(mode)
    tab.locator(".objects button").nth(2).focus()
    tab.keyboard.press("Enter")
    tab.settle()
    assert tab.held()["moves"] == []
    assert tab.locator(".objects button").nth(2).evaluate("button => button === document.activeElement")


def test_on_a_phone_long_words_wrap_and_the_result_is_in_view(open_tab, trained):
    scene = trained.scenes[0]
    trained.scenes[0] = scene._replace(objects=[o._replace(category="w" * 60) for o in scene.objects])
    tab = open_tab("Ask", PHONE)
    tab.ask("m" * 300)
    assert "m" * 300 in tab.inner_text("#error")
    assert not tab.overflows()
    tab.press("Watch", "w" * 60)
    tab.locator(".objects button").last.click()
    tab.settle()
    assert tab.evaluate("scrollY") > PHONE["height"] / 2
    assert (tab.sees("#prompt"), tab.inner_text("#prompt").count("guessed"), tab.overflows()) == (
        True,
        2,
        False,
    )
    assert all(word in tab.inner_text("#legend") for word in ("guess", "target", "likelier"))


HIDDEN_SHARES = """() => {
  const [boxes, labels] = ["main .box", ".label"].map((selector) =>
    [...document.querySelectorAll(selector)].map((each) => each.getBoundingClientRect()));
  const shared = (a, b, low, high) => Math.max(0, Math.min(a[high], b[high]) - Math.max(a[low], b[low]));
  const covered = (box) =>
    labels.reduce((sum, l) => sum + shared(box, l, "left", "right") * shared(box, l, "top", "bottom"), 0);
  return boxes.map((box) => covered(box) / box.width / box.height);
}"""


def test_the_numbers_leave_the_objects_of_crowded_photos_in_sight(open_tab, trained, real_data, monkeypatch):
    crowded = [scene for scene in scenes_of(real_data / "coco").scenes if len(scene.objects) >= 15][:8]
    pictures = PictureFolder(real_data / "coco")
    monkeypatch.setattr(trained, "preview", lambda scene: as_preview(pictures.open(scene.picture)))
    shares = []
    for number, (picture, objects) in enumerate(crowded):
        own = trained.scenes[number]
        trained.scenes[number] = own._replace(picture=picture._replace(id=own.picture.id), objects=objects)
    tab = open_tab(window=PHONE)
    for number in range(len(crowded)):
        tab.goto(f"{tab.home}#{number}")
        tab.settle()
        shares += tab.evaluate(HIDDEN_SHARES)
    assert len(shares) == sum(len(scene.objects) for scene in crowded)
    assert sum(shares) / len(shares) < 0.1
    assert max(shares) < 0.5
    tab.get_by_label("Show numbers").uncheck()
    assert not tab.locator(".label").first.is_visible()


def back(tab):
    tab.evaluate(
        "new Promise(done => { addEventListener('popstate', () => done(), {once: true}); history.back(); })"
    )
    tab.settle()


def test_in_watch_back_finds_each_earlier_game(open_tab):
    tab, seen = open_tab("Watch"), []
    for step in (
        lambda: tab.press(MARKUP),
        lambda: tab.locator(".objects button").nth(1).click(),
        lambda: tab.set("Temperature", "3"),
    ):
        step()
        tab.settle()
        seen.append((tab.shown(), tab.held()["id"]))
    for earlier in seen[1::-1]:
        back(tab)
        assert (tab.shown(), tab.held()["id"]) == earlier


def test_back_during_a_failed_request_erases_no_game(open_tab):
    tab = open_tab()
    tab.press("Yes")
    first = tab.shown()
    tab.press("New picture", "No")
    second = tab.shown()
    tab.fail(r"/scenes/\d+$")
    back(tab)
    assert (tab.shown(), tab.inner_text("#error").startswith("The server")) == (second, True)
    tab.press("No")
    back(tab)
    assert (tab.shown(), answers(tab)) == (first, ["Yes"])
    tab.go_forward()
    tab.settle()
    assert answers(tab) == ["No", "No"]


@pytest.mark.parametrize("waiting_for", ["a move", "a game"])
def test_a_setting_that_is_changed_while_a_reply_is_pending_is_kept(open_tab, waiting_for):
    tab = open_tab("Watch")
    tab.press(MARKUP)
    release = tab.hold(MOVE if waiting_for == "a move" else NEW_GAME)
    with tab.expect_request(lambda request: request.method == "POST"):
        tab.button("Save to" if waiting_for == "a move" else MARKUP).click()
    tab.get_by_label("First seed").select_option("7")
    tab.get_by_label("Second method").select_option("dynamic")
    tab.get_by_label("Temperature").fill("2")
    release()
    assert tab.texts(".board h2") == ["REINFORCE, seed 7", "Dynamic-TPG, seed 0"]
    assert (tab.inner_text("output"), tab.held()["boards"][0]["temperature"]) == ("2", 2)


def test_quick_clicks_on_undo_each_take_an_answer_back(open_tab):
    tab = open_tab()
    tab.press("Yes", "No", "Yes", "No")
    tab.button("Undo").click(click_count=3)
    tab.settle()
    assert answers(tab) == ["Yes"]


def test_the_same_picture_can_be_played_again(open_tab):
    tab = open_tab()
    fresh = tab.shown()
    tab.press("Yes", "Same picture again")
    assert (tab.shown(), answers(tab)) == (fresh, [])
    back(tab)
    assert answers(tab) == ["Yes"]


def upload(tab, content, name="mine.jpg"):
    with tab.expect_file_chooser() as chooser:
        tab.button("Upload a photo").click()
    chooser.value.set_files({"name": name, "mimeType": "image/jpeg", "buffer": content})
    tab.settle()


def drag(tab, category):
    """Draw a box over a part of the picture."""
    tab.get_by_label("Category of a new box").fill(category)
    frame = tab.locator(".scene").bounding_box()
    for share, press in ((0.5, tab.mouse.down), (0.25, tab.mouse.up)):
        tab.mouse.move(frame["x"] + share * frame["width"], frame["y"] + share * frame["height"])
        press()
    tab.settle()


def test_an_upload_is_detected_corrected_played_and_saved(open_tab, trained, detector):
    tab = open_tab()
    upload(tab, photo(), f"{MARKUP}.jpg")
    assert tab.texts(".objects button") == ["Drop cat 1", "Drop car 2", "Drop sofa 3"]
    assert (MARKUP in tab.inner_text("footer"), tab.inner_text("#warning")) == (True, "")
    tab.press("Drop cat 1")
    assert "never saw sofa" in tab.inner_text("#warning")
    drag(tab, "")
    assert "has no category" in tab.inner_text("#error")
    drag(tab, "Fish")
    tab.press("Start the game", "Yes")
    tab.reload()
    tab.settle()
    assert answers(tab) == ["Yes"]
    tab.press("Watch", "fish 3")
    assert not list(trained.saved.parent.iterdir())
    tab.press("Save to")
    game = saved(trained)[0]
    assert [each.category for each in game.objects] == ["car", "sofa", "fish"]
    assert game.objects[game.target].bbox == pytest.approx((100, 75, 100, 75), abs=1)


def test_with_no_picture_the_page_asks_for_one_and_refuses_what_cannot_be_played(open_tab, trained, detector):
    tab = open_tab()
    trained.scenes.clear()
    tab.goto("about:blank")
    tab.goto(tab.home)
    tab.settle()
    assert tab.inner_text("#prompt").startswith("Upload a photo")
    for size, message in ((5, "not a picture"), (30_000_001, "too large")):
        (path := trained.saved.with_name(f"{size}.jpg")).write_bytes(bytes(size))
        tab.set_input_files("#photo", path)
        tab.settle()
        assert (message in tab.inner_text("#error"), tab.locator("img").count()) == (True, 0)
    del detector[1:]
    upload(tab, photo())
    tab.press("Ask")
    assert ("at least two objects" in tab.inner_text("#error"), tab.locator("#asking").is_visible()) == (
        True,
        False,
    )
    drag(tab, "bus")
    tab.press("Start the game")
    assert (tab.inner_text("#error"), tab.locator("#answers").is_visible()) == ("", True)


def test_one_box_of_an_unknown_category_does_not_discredit_an_agent_for_photos(open_tab, trained, detector):
    trained.agent.card["source"] = "coco"
    detector[:] = [detection._replace(category="cat") for detection in detector[:2]]
    tab = open_tab()
    upload(tab, photo())
    drag(tab, "kite")
    assert tab.texts(".objects button") == ["Drop cat 1", "Drop cat 2", "Drop kite 3"]
    assert tab.inner_text("#warning") == ""
    tab.press("Drop cat 1")
    warning = tab.inner_text("#warning")
    assert "never saw kite" in warning
    assert "1 of the 2 objects" in warning
    assert "poorly" not in warning
    assert "preset mini" not in warning


def test_a_photo_and_a_test_picture_are_saved_with_the_datasets_category_ids(
    open_tab, trained, folder, detector
):
    categories = json.loads((folder / "data/acquired/instances.json").read_text())["categories"]
    dataset_ids = {category["name"]: category["id"] for category in categories}
    assert dataset_ids["cat"] != trained.vocabulary.category("cat")
    tab = open_tab("Watch")
    tab.press("cat", "Save to")
    upload(tab, photo())
    tab.press("Watch", "cat", "Save to")
    games = saved(trained)
    on_test_picture = {item.category: item.category_id for item in games[0].objects}
    on_photo = {item.category: item.category_id for item in games[-1].objects}
    assert on_test_picture["cat"] == dataset_ids["cat"]
    assert on_photo == {"cat": dataset_ids["cat"], "car": dataset_ids["car"], "sofa": -1}


def test_an_uploads_address_opens_in_a_second_tab_while_the_server_has_it(
    open_tab, running, trained, detector
):
    first = open_tab()
    upload(first, photo())
    first.press("Drop cat 1")
    second = Tab(first.context.new_page(), first.home)
    second.goto(first.url)
    second.settle()
    assert (second.shown(), second.inner_text("#error")) == (first.shown(), "")

    running.app = server.create_app(trained)
    second.reload()
    second.settle()
    assert "no longer has it" in second.inner_text("#error")
    assert second.inner_text("footer").startswith("Test picture")


def test_a_dropped_box_can_be_restored_even_after_a_reload(open_tab, detector):
    tab = open_tab()
    upload(tab, photo())
    car_box = tab.locator("main .box").nth(1).get_attribute("style")
    tab.press("Drop car 2", "Drop cat 1", "Drop sofa 1")
    tab.reload()
    tab.settle()
    assert tab.texts(".dropped button") == ["Restore sofa", "Restore cat", "Restore car"]
    tab.press("Restore car", "Restore sofa")
    assert tab.texts(".objects button") == ["Drop car 1", "Drop sofa 2"]
    assert tab.texts(".dropped button") == ["Restore cat"]
    assert tab.locator("main .box").first.get_attribute("style") == car_box


def swipe(tab, start, end):
    """Move a finger between two points of the photo, each given as shares of the photo's width and height."""
    frame = tab.locator(".scene").bounding_box()
    screen = tab.context.new_cdp_session(tab.page)  # Chromium takes these events as it would a touch screen's
    steps = 5
    for step in range(steps + 1):
        x_share, y_share = (low + (high - low) * step / steps for low, high in zip(start, end, strict=True))
        point = {"x": frame["x"] + x_share * frame["width"], "y": frame["y"] + y_share * frame["height"]}
        kind = "touchMove" if step else "touchStart"
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    tab.settle()


@pytest.mark.parametrize("device_options", [{"viewport": PHONE, "has_touch": True, "is_mobile": True}])
def test_a_finger_scrolls_over_the_photo_and_draws_only_when_asked_to(open_tab, detector):
    tab = open_tab()
    upload(tab, photo())
    tab.get_by_label("Category of a new box").fill("bus")
    tab.button("Draw a box").tap()
    swipe(tab, start=(0.5, 0.75), end=(0.25, 0.25))
    assert tab.evaluate("scrollY") == 0
    objects = tab.request.get(f"{tab.home}api/scenes/{tab.url.partition('#')[2]}").json()["objects"]
    assert [item["category"] for item in objects] == ["cat", "car", "sofa", "bus"]
    assert objects[-1]["box"] == pytest.approx([100, 75, 100, 150], abs=2)

    swipe(tab, start=(0.5, 0.75), end=(0.4, 0.25))
    assert tab.locator("main .box").count() == 4
    assert tab.evaluate("scrollY") > 0
