"""Helpers for tests of the web page that `guesswhat play` serves: a photo to upload, and a browser tab."""

import io
import re

from PIL import ExifTags, Image

PHONE = {"width": 360, "height": 640}  # a small screen
MARKUP = "<img src=x onerror=alert(1)>"  # must be shown as text, and never run

_UPRIGHT = 1  # values of the EXIF orientation
_QUARTER_TURN = 6


def photo(turned=False):
    """Return the bytes of a JPEG that stores 400 x 300 pixels. If `turned`, its EXIF says to rotate them."""
    content = io.BytesIO()
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = _QUARTER_TURN if turned else _UPRIGHT
    Image.effect_mandelbrot((400, 300), (-2, -1, 1, 1), 50).save(content, "JPEG", exif=exif)
    return content.getvalue()


class Tab:
    """A Playwright page on the server at the address `home`. Tests can hold back or break its requests."""

    def __init__(self, page, home):
        self.page = page
        self.home = home

    def __getattr__(self, name):
        return getattr(self.page, name)

    def settle(self):
        """Wait until the page has drawn itself and is no longer busy."""
        self.page.evaluate("new Promise(requestAnimationFrame)")
        self.page.wait_for_selector("body[aria-busy=false]")

    def button(self, name):
        return self.page.get_by_role("button", name=name).first

    def press(self, *names):
        for name in names:
            self.button(name).click()
            self.settle()

    def set(self, label, value):
        control = self.page.get_by_label(label)
        if label == "Temperature":
            control.fill(value)
        else:
            control.select_option(value)
        self.settle()

    def ask(self, question):
        self.page.get_by_label("Your question").fill(question)
        self.page.keyboard.press("Enter")
        self.settle()

    def texts(self, selector):
        return self.page.locator(selector).all_inner_texts()

    def shown(self):
        """Return the address, pictures and texts on show, which together tell one game from another."""
        pictures = self.page.eval_on_selector_all("img", "all => all.map(image => image.src)")
        return self.page.url, pictures, self.texts("[aria-pressed=true], #prompt, main, footer")

    def held(self):
        """Return the game as the server holds it."""
        game_id = self.page.evaluate("history.state.id")
        return self.page.request.get(f"{self.home}api/games/{game_id}").json()

    def hold(self, path):
        """Keep the next request that matches `path` waiting. Return a function that lets it go on."""
        waiting = []
        self.page.route(re.compile(path), lambda route: waiting.append(route), times=1)

        def release():
            while not waiting:
                self.page.wait_for_timeout(10)
            with self.page.expect_request_finished(lambda request: request == waiting[0].request):
                waiting[0].continue_()
            self.settle()

        return release

    def fail(self, path, how="refused", times=1):
        """Make the next `times` requests that match `path` fail.

        `how` is "refused", "500" for an error page, or "lost": the server acts, but its reply is lost.
        """

        def handle(route):
            if how == "lost":
                route.fetch()
            if how == "500":
                route.fulfill(status=500, body="<h1>Oops</h1>")
            else:
                route.abort()

        self.page.route(re.compile(path), handle, times=times)

    def sees(self, selector):
        """Return whether the element's whole height is within the window."""
        box = self.page.locator(selector).first.bounding_box()
        window = self.page.viewport_size
        return box["y"] >= 0 and box["y"] + box["height"] <= window["height"]

    def overflows(self):
        """Return whether the page is wider than the window."""
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")
