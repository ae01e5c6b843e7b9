import shutil
from http.cookiejar import DefaultCookiePolicy

import pytest
from playwright.sync_api import sync_playwright

from policy import Scope
from tests.policy.sidecar.console.ledger import POLICY, fill
from tests.support import needs
from tests.support.servers import eventually
from tests.support.sidecar import Sidecar, write

QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


class Console(Sidecar):
    def reader(self, id="auditor", tenant="acme", *, also=(), **more):
        return self.token(id, Scope("*"), tenant=tenant, permissions={"audit.read", *also}, **more)


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """Two workers, so that any request may reach either. Tests add to tenants of their own."""
    folder = write(tmp_path_factory.mktemp("console"), {"policies/shop.toml": POLICY})
    with Console(folder, "--workers", "2") as started:
        started.http.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))
        eventually(lambda: len(started.workers()) == 2)
        fill(started.enforcer)
        yield started


@pytest.fixture(scope="module")
def chromium():
    """Playwright runs an event loop in this thread, which must be gone before other tests."""
    program = shutil.which("chromium-headless-shell") or needs.program("chromium")  # the lighter
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """Fails the test if a script ran, a policy was violated, or another site was asked."""
    with chromium.new_context() as context:
        page, faults = context.new_page(), []
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        own = ("http://127.0.0.1:", "file:", "data:")
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        yield page
    assert faults == []


@pytest.fixture
def sign_in(console, page):
    def sign_in(token, path=""):
        page.goto(f"{console.url}/console{path}")
        page.get_by_label("Token").fill(token)
        with page.expect_navigation():
            page.keyboard.press("Enter")

    return sign_in
