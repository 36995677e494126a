"""A real Chromium on the console, and what its tests have in common."""

import os
import shutil
from contextlib import contextmanager

import pytest
from e2e.harness import unique
from playwright.sync_api import expect, sync_playwright

_NAMES = ("chromium", "chromium-browser", "google-chrome")
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
_PATIENCE = 60_000  # it only ends a test that would hang


def find_chromium():
    names = [os.environ["SCANLEDGER_CHROMIUM"]] if os.environ.get("SCANLEDGER_CHROMIUM") else _NAMES
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return stop("The console's tests need Chromium: install it, or set SCANLEDGER_CHROMIUM to its path.")


@contextmanager
def chromium():
    path = find_chromium()
    expect.set_options(timeout=_PATIENCE)
    with sync_playwright() as playwright:
        # Chromium will not start as root with its sandbox on.
        yield playwright.chromium.launch(
            executable_path=path, args=_QUIET, chromium_sandbox=os.geteuid() != 0
        )


class Console:
    """One tab. It notes every script error and breach of the content security policy."""

    def __init__(self, browser, url, **options):
        self.url, self.faults, self.requests = url, [], []
        self.context = browser.new_context(**{"viewport": {"width": 1360, "height": 860}} | options)
        self.context.set_default_timeout(_PATIENCE)
        self.page = self.context.new_page()
        self.page.on("pageerror", self.faults.append)
        self.page.on("console", lambda said: "Security Policy" in said.text and self.faults.append(said.text))
        self.page.on("request", lambda request: self.requests.append(request.url))

    def sign_in(self, token, at=""):
        self.page.goto(f"{self.url}/#/{at}")
        self.page.get_by_label("Token").fill(token)
        self.page.keyboard.press("Enter")
        expect(self.button("Sign out")).to_be_visible()
        return self.page

    def go(self, at):
        self.page.goto(f"{self.url}/console/#/{at}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def rows(self, table):
        return self.page.get_by_role("table", name=table).locator("tbody tr")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    @property
    def dialog(self):
        return self.page.get_by_role("dialog")

    def confirm(self, reason, button):
        self.dialog.get_by_label(reason).check()
        self.dialog.get_by_role("button", name=button, exact=True).click()
        expect(self.dialog).to_have_count(0)

    def drop(self, files):
        """As when files, given by name and content, are dragged from the desktop."""
        transfer = self.page.evaluate_handle(
            """files => {
                const transfer = new DataTransfer();
                for (const [name, all] of files) transfer.items.add(new File([new Uint8Array(all)], name));
                return transfer;
            }""",
            [[name, list(content)] for name, content in files.items()],
        )
        self.page.get_by_text("Drop scans here").dispatch_event("drop", {"dataTransfer": transfer})


# For one module only: while Playwright runs, no other test could start an event loop.
@pytest.fixture(scope="module", name="browser")
def browser_fixture():
    with chromium() as running:
        yield running


@pytest.fixture(name="console")
def console_fixture(browser, plane):
    tab = Console(browser, plane.url)
    yield tab
    tab.context.close()
    assert tab.faults == []


def settled(client, *sources, **terms):
    """The status of each, once nothing more will happen to it."""
    jobs = [client.submit(source, unique("doc"), 1, **terms).job for source in sources]
    return [client.wait(job, 120) for job in jobs]


def reads(client, job):
    """The kind and page of each read that is on the job's log."""
    records = client.history(job).records
    return sorted((r.details["kind"], r.details["number"]) for r in records if r.event == "Retrieved")
