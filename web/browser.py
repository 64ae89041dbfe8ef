"""Uses the page in dist/web as a person would, in Chromium. The tests, the benchmark and the screenshot share it."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Locator, sync_playwright

SITE = Path(__file__).resolve().parents[1] / "dist/web"
PATIENCE_MS = 120_000


@contextmanager
def chromium() -> Iterator[Browser]:
    """The system's own Chromium, so that Playwright downloads no browser."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def served(folder: Path = SITE) -> Iterator[tuple[str, list[str]]]:
    """A plain static host on this machine. Gives its address, and a list that grows by each request's path."""
    requests: list[str] = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_: object) -> None:
            requests.append(self.path)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), lambda *call: Handler(*call, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", requests
        finally:
            server.shutdown()


class Visit:
    """One tab with the page. Each step returns when the page has finished its work."""

    def __init__(self, browser: Browser, address: str, **settings: Any) -> None:
        settings.setdefault("viewport", {"width": 1280, "height": 860})
        self.page = browser.new_page(**settings)
        self.page.set_default_timeout(PATIENCE_MS)
        self.faults: list[str] = []  # uncaught exceptions, and what the policy blocked
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("console", lambda message: self.faults.append(message.text) if message.type == "error" else None)
        self.page.goto(address)
        self.wait_for("#loading:empty, #loading .notice")

    def __getitem__(self, selector: str) -> Locator:
        return self.page.locator(selector)

    def wait_for(self, selector: str) -> None:
        self[selector].first.wait_for(state="attached")

    def give(self, kind: str, *paths: Path) -> None:
        """Chooses files, or one folder, as the "model" or the "data"."""
        self[f"#{kind}-{'folder' if paths[0].is_dir() else 'files'}"].set_input_files(paths)

    def open(self, *paths: Path) -> str:
        """Without paths, opens the example. Returns the headline above the table, or the error."""
        if paths:
            self.give("model", *paths)
        else:
            self["#example"].click()
        return self.survey()

    def survey(self) -> str:
        self.wait_for("#survey-status :is(h2, .notice)")
        return self["#survey-status"].text_content() or ""

    def choose(self, target: str) -> None:
        self[f"[data-target={target}] button"].click()
        self.wait_for_check()

    def wait_for_check(self) -> None:
        self.wait_for("#target-verdict .pill, #check-status .notice")

    def convert(self) -> str:
        """Returns what the page says of the result."""
        self["#convert"].click()
        self.wait_for("#result .notice")
        return self["#result"].inner_text()

    def download(self, folder: Path) -> list[Path]:
        paths = []
        for link in self["#result a[download]"].all():
            with self.page.expect_download() as started:
                link.click()
            paths.append(folder / started.value.suggested_filename)
            started.value.save_as(paths[-1])
        return paths
