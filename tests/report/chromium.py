"""Open a report in the headless Chromium that is on PATH."""

import contextlib
import shutil

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 375, "height": 720}


def executable():
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextlib.contextmanager
def launched():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable(), args=FLAGS)
        with contextlib.closing(browser):
            yield browser


def watch(tab, address):
    """A list that gathers errors, console messages, dialogues and requests for anything else."""
    troubles = []
    tab.on("pageerror", lambda error: troubles.append(f"error: {error}"))
    tab.on("console", lambda message: troubles.append(f"console: {message.text}"))
    tab.on("dialog", lambda dialog: (troubles.append("dialogue"), dialog.dismiss()))
    tab.on("request", lambda r: r.url.split("#")[0] == address or troubles.append(r.url))
    return troubles
