"""Nothing that another site or a document holds can act in the console."""

import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pikepdf
import pytest
from e2e.console_tools import browser_fixture, console_fixture, find_chromium, settled  # noqa: F401
from e2e.harness import archived, eventually, typed
from playwright.sync_api import expect

from scanledger.corpus import drawing, marks

MARKUP = "<img src=x onerror=alert(1)>"


class _Blank(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<!doctype html><body>Another site")

    def log_message(self, *_):
        pass


@pytest.fixture
def elsewhere():
    """Another origin on the same host, to which even a SameSite cookie would be no bar."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Blank) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_another_origin_can_neither_post_for_a_signed_in_user_nor_frame_them(
    plane, tenant, client, console, elsewhere
):
    (job,), token = settled(client, typed(), profile="claim"), plane.token(tenant)
    page, history = console.sign_in(token), client.history(job.job)
    assert console.context.cookies() == []
    rejection = f"/v1/jobs/{job.job}/reject?reason=unreadable"
    for path in (rejection, f"/v1/jobs/{job.job}/erasure"):
        page.goto(elsewhere)
        with page.expect_navigation() as posted:
            page.evaluate(
                """action => document.body
                    .appendChild(Object.assign(document.createElement("form"), { method: "post", action }))
                    .submit()""",
                plane.url + path,
            )
        assert posted.value.status == 401
    assert client.history(job.job) == history

    console.go("jobs")
    expect(console.link(job.document)).to_be_visible()  # so it was signed in all along
    assert plane.http(tenant).post(rejection).status_code == 200  # and only the token was missing

    page.goto(elsewhere)
    with page.expect_console_message(lambda said: "frame-ancestors" in said.text):
        page.set_content(f'<iframe src="{plane.url}/console/"></iframe>')
    console.faults.clear()


def test_the_browser_refuses_markup_inline_scripts_and_other_origins(plane, console, elsewhere):
    page = console.page
    page.goto(plane.url)
    refused = page.evaluate(
        """async other => {
            const attempts = [
                () => (document.body.innerHTML = "<b>markup</b>"),
                () => (document.createElement("script").text = "1"),
                () => fetch(other, { mode: "no-cors" }),
            ];
            const outcomes = await Promise.allSettled(attempts.map(async (attempt) => attempt()));
            return outcomes.map(({ status }) => status);
        }""",
        elsewhere,
    )
    assert refused == ["rejected"] * 3
    console.context.close()
    console.faults.clear()


def test_file_names_metadata_text_and_barcodes_stay_text(plane, tenant, client, console):
    page = console.sign_in(plane.token(tenant), "upload")

    def shown_as_text(where):
        expect(page.locator(where).filter(has_text=MARKUP).first).to_be_visible()
        assert page.get_by_role("main").locator("img").count() == 0

    sheet = drawing.sheet([], size=(3, 2))
    marks.print_barcode(sheet, MARKUP, (50, 50), symbology="QRCode", module=8)
    page.get_by_label("Profile").select_option("plain")
    page.get_by_label("Metadata").fill(f'{{"{MARKUP}": "{MARKUP}", "claim": 12345678901234567890}}')
    console.drop({f"{MARKUP}.png": drawing.encode([sheet], "PNG")})
    shown_as_text("td")
    console.rows("Uploads").get_by_role("link").click()
    shown_as_text(".finding")
    console.link("Metadata").click()
    shown_as_text("dt")
    expect(page.locator("dd").filter(has_text="12345678901234567890")).to_be_visible()
    shown_as_text("dd")

    archived(client, typed(f"Crate {MARKUP} arrived"))
    eventually(lambda: client.call("GET", "/v1/search", dict, {"q": "crate"})["hits"])
    console.link("Search").click()
    page.get_by_label("Words to find").fill("crate onerror")
    console.press("Enter")
    shown_as_text(".hit")
    assert all(url.startswith(plane.url) for url in console.requests if not url.startswith("blob:"))


def test_an_uploaded_file_is_saved_and_never_opened(plane, tenant, client, console):
    with pikepdf.open(io.BytesIO(typed())) as pdf:
        pdf.Root.OpenAction = pikepdf.Dictionary(S=pikepdf.Name.JavaScript, JS="app.alert(1)")
        pdf.save(source := io.BytesIO())
    job = archived(client, source.getvalue())
    page = console.sign_in(plane.token(tenant), f"jobs/{job.job}")
    expect(page.get_by_role("img", name="Source, page 1")).to_be_visible()
    page.evaluate(
        """() => {
            const create = URL.createObjectURL;
            URL.createObjectURL = (blob) => ((window.offered = blob.type), create(blob));
        }"""
    )
    with page.expect_download() as saved:
        console.button("Download Source").click()
    assert saved.value.suggested_filename == f"{job.document}-r1-source.pdf"
    assert saved.value.path().read_bytes() == source.getvalue()
    assert page.evaluate("offered") == "application/octet-stream"
    assert page.locator("iframe, embed, object, [src^='blob:'], [href^='blob:']").count() == 0
    assert (len(console.context.pages), page.url) == (1, f"{plane.url}/console/#/jobs/{job.job}")


def test_only_the_consoles_own_files_are_served(plane, tenant):
    http = plane.http(tenant)
    script = http.get("/console/js/main.js")
    assert script.headers["content-type"].startswith("text/javascript")
    assert http.get(script.url, headers={"If-None-Match": script.headers["etag"]}).status_code == 304
    assert http.get("/console/..%2Fassets.py").status_code == 404


def test_a_token_learns_only_of_its_own_tenant_and_profiles(plane, tenant):
    plane.add_tenant()
    me = plane.http(tenant, "submit", profiles=["claim"]).get("/v1/me").json()
    assert (me["tenants"], me["profiles"], me["scopes"]) == ([tenant], ["claim"], ["submit"])


@pytest.mark.parametrize(("ci", "outcome"), [("true", pytest.fail.Exception), ("", pytest.skip.Exception)])
def test_no_browser_is_a_failure_in_ci_and_a_skip_elsewhere(monkeypatch, tmp_path, ci, outcome):
    monkeypatch.setenv("SCANLEDGER_CHROMIUM", str(tmp_path / "absent"))
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as stopped:
        find_chromium()
    assert stopped.type is outcome
