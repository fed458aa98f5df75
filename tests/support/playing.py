"""A tab on the game's server, whose requests a test can hold back or break."""

import io
import re

from PIL import ExifTags, Image

PHONE = {"width": 360, "height": 640}
MARKUP = "<img src=x onerror=alert(1)>"


def photo(turned=False):
    """A JPEG of 400 x 300 pixels, as they are stored."""
    content, exif = io.BytesIO(), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6 if turned else 1
    Image.effect_mandelbrot((400, 300), (-2, -1, 1, 1), 50).save(content, "JPEG", exif=exif)
    return content.getvalue()


class Tab:
    def __init__(self, page, home):
        self.page, self.home = page, home

    def __getattr__(self, name):
        return getattr(self.page, name)

    def settle(self):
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
        control.fill(value) if label == "Temperature" else control.select_option(value)
        self.settle()

    def ask(self, question):
        self.page.get_by_label("Your question").fill(question)
        self.page.keyboard.press("Enter")
        self.settle()

    def texts(self, selector):
        return self.page.locator(selector).all_inner_texts()

    def shown(self):
        """Return all that tells one game from another."""
        pictures = self.page.eval_on_selector_all("img", "all => all.map(image => image.src)")
        return self.page.url, pictures, self.texts("[aria-pressed=true], #prompt, main, footer")

    def held(self):
        """Return the game as the server holds it."""
        return self.page.request.get(f"{self.home}api/games/{self.page.evaluate('history.state.id')}").json()

    def hold(self, path):
        """Keep the next such request waiting. Return a function that lets it go on."""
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
        """With `lost`, the server does the work, and only its reply is lost."""

        def handle(route):
            if how == "lost":
                route.fetch()
            route.fulfill(status=500, body="<h1>Oops</h1>") if how == "500" else route.abort()

        self.page.route(re.compile(path), handle, times=times)

    def sees(self, selector):
        box, window = self.page.locator(selector).first.bounding_box(), self.page.viewport_size
        return box["y"] >= 0 and box["y"] + box["height"] <= window["height"]

    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")
