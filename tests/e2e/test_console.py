"""What a claims team does in the console, in a real browser."""

import hashlib
import json
import re

import pytest
from e2e.console_tools import browser_fixture, console_fixture, reads, settled  # noqa: F401
from e2e.harness import archived, eventually, fetched, typed
from gate.test_signatures import SIGNED
from playwright.sync_api import expect

from scanledger.corpus import drawing, marks
from scanledger.schemas.views import JobPage

ALL_SECTIONS = ["Jobs", "Review", "Search", "Upload", "Lag"]


def sections(page):
    return page.get_by_role("navigation", name="Sections").get_by_role("link")


def decision(client, job, event):
    (record,) = [record for record in client.history(job.job).records if record.event == event]
    return record.reason


def test_a_token_signs_in_until_it_is_signed_out_or_revoked(plane, tenant, console):
    page, token = console.page, plane.token(tenant)
    page.goto(plane.url)
    page.get_by_label("Token").fill("sl_mistyped")
    console.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("unknown or was revoked")

    console.sign_in(token).reload()
    expect(sections(page)).to_have_text(ALL_SECTIONS)
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    console.button("Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0

    principal = console.sign_in(token).locator(".account strong").inner_text()
    plane.operator().call("DELETE", f"/v1/principals/{principal}", None)
    console.link("Review").click()
    expect(page.get_by_role("alert")).to_contain_text("no longer accepted")


def test_only_what_the_token_may_do_is_offered(plane, tenant, client, console):
    (job,) = settled(client, typed(), profile="claim")
    page = console.sign_in(plane.token(tenant, "observe"), f"jobs/{job.job}")
    expect(sections(page)).to_have_text(["Jobs", "Lag"])
    expect(page.get_by_text("This needs the scope retrieve-source.")).to_be_visible()
    console.link("Copies").click()
    expect(console.rows("Stored copies").first).to_be_visible()
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
    assert reads(client, job.job) == []

    console.button("Sign out").click()
    console.sign_in(plane.token(tenant, "submit"), "review")
    expect(sections(page)).to_have_text(["Upload"])
    expect(page.get_by_text("No such page")).to_be_visible()


def test_an_operator_picks_a_tenant(plane, tenant, client, console):
    job, other = archived(client), plane.add_tenant()
    page = console.sign_in(plane.home.token_file.read_text(), "jobs")
    page.get_by_label("Tenant").select_option(tenant)
    expect(console.rows("Jobs")).to_contain_text([job.document])
    page.get_by_label("Tenant").select_option(other)
    expect(page.get_by_text("No jobs yet")).to_be_visible()


def test_dropped_files_wait_out_a_429_and_are_followed_to_the_archive(plane, tenant, client, console):
    source, pause = typed(), f"/v1/tenants/{tenant}/pause"
    page = console.sign_in(plane.token(tenant), "upload")
    page.clock.install()
    plane.operator().call("PUT", pause, dict)
    console.drop({"note.pdf": source})
    expect(console.rows("Uploads")).to_contain_text([re.compile("The tenant is paused.*Next try in")])
    plane.operator().call("DELETE", pause, dict)
    page.clock.fast_forward(10_000)
    expect(console.rows("Uploads")).to_contain_text(["Archived"])

    console.drop({"same again.pdf": source, "list.txt": b"no scan", "cut.pdf": typed()[:300]})
    outcomes = ["Archived", "submitted before", "Not accepted", "RejectedTruncated"]
    expect(console.rows("Uploads")).to_contain_text(outcomes)
    (job,) = client.call("GET", "/v1/jobs", JobPage, {"state": "archived"}).jobs
    assert job.document == f"sha256-{hashlib.sha256(source).hexdigest()[:32]}"


def test_an_upload_shows_its_bytes_go_and_carries_its_terms(plane, tenant, client, console):
    page = console.sign_in(plane.token(tenant), "upload")
    page.get_by_label("Profile").select_option("report")
    page.get_by_label("Document id").fill("report-7")
    page.get_by_label("Metadata").fill('{"period": "2026-Q4"}')
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 200_000}
    console.context.new_cdp_session(page).send("Network.emulateNetworkConditions", slow)
    page.evaluate(
        """() => new MutationObserver(() => {
            const bar = document.querySelector("progress");
            if (bar) (window.shares ??= []).push(bar.value);
        }).observe(document.body, { childList: true, subtree: true })"""
    )
    padded = typed().replace(b"%%EOF", b"%%EOF\n" + b" " * 200_000)
    page.get_by_label("Choose files").set_input_files({"name": "r.pdf", "mimeType": "", "buffer": padded})
    expect(console.link("report-7")).to_be_visible()
    assert any(0 < share < 1 for share in page.evaluate("shares"))
    (job,) = client.call("GET", "/v1/jobs", JobPage).jobs
    assert job.profile == "report@1"
    assert json.loads(fetched(client, job.job, "metadata")) == {"period": "2026-Q4"}


def test_jobs_are_filtered_and_their_lag_is_charted(plane, tenant, client, console):
    (waiting,), done = settled(client, typed(), profile="claim"), archived(client)
    page = console.sign_in(plane.token(tenant), "jobs")
    expect(console.rows("Jobs")).to_have_count(2)
    page.get_by_label("State").select_option("review")
    page.reload()
    expect(console.rows("Jobs")).to_have_text([re.compile(f"{waiting.document}In reviewField missing")])
    page.get_by_role("searchbox", name="Document").fill(done.document)
    console.press("Enter")
    expect(page.get_by_text("No job fits")).to_be_visible()
    page.get_by_label("State").select_option("")
    expect(console.rows("Jobs")).to_have_text([re.compile(f"{done.document}Archived")])

    console.link("Lag").click()
    expect(page.get_by_role("img", name="at worst")).to_have_count(4)
    expect(page.get_by_role("img", name="Upload to archive").locator(".bar").first).to_be_visible()
    expect(console.rows("Stages").locator("td:nth-child(4)")).to_have_text(["2", "2", "2", "1"])


def test_a_hit_opens_its_page_and_only_what_is_shown_is_read(plane, tenant, client, console):
    job = archived(client, typed("First sheet", "Second sheet", "Parcel SFL-4471-0928 was wet"))
    eventually(lambda: not client.call("GET", "/v1/search", dict, {"q": "absent"})["catching_up"])
    page = console.sign_in(plane.token(tenant), "search")
    page.get_by_label("Words to find").fill("sfl 44710928")
    console.press("Enter")
    expect(page.locator("mark")).to_have_text("SFL-4471-0928")
    console.link("Page 3").click()
    expect(page.get_by_role("img", name="Source, page 3")).to_be_visible()
    expect(page.get_by_role("img", name="Searchable copy, page 3")).to_be_visible()
    assert [read for read in reads(client, job.job) if read[1]] == [("page-image", 3), ("source-image", 3)]
    assert not any("44710928" in url for url in [page.url, *console.requests])
    console.press("[")
    expect(page.get_by_role("img", name="Source, page 2")).to_be_visible()


def test_failed_checks_doubtful_words_and_barcodes_are_marked_where_they_are(plane, tenant, client, console):
    # The profile doubts every word, and has no Cyrillic.
    lines = ["Crate I1O0l received", "Груз принят повреждённым", "Четыре коробки промокли и смяты"]
    sheet = drawing.sheet(lines, size=(4, 3))
    marks.print_barcode(sheet, "SFL44710928", (50, 380))
    (job,) = settled(client, drawing.encode([drawing.scanned(sheet)], "PNG"), profile="wary")
    (seen,) = json.loads(fetched(client, job.job, "evidence"))["pages"]
    page = console.sign_in(plane.token(tenant), f"jobs/{job.job}")
    copy = page.get_by_role("img", name="Searchable copy, page 1").bounding_box()
    source = page.get_by_role("img", name="Source, page 1").bounding_box()
    assert source["y"] == copy["y"] and source["x"] + source["width"] < copy["x"]

    def place(mark):
        at = mark.bounding_box()
        x, y = (at["x"] - copy["x"]) / copy["width"], (at["y"] - copy["y"]) / copy["height"]
        return pytest.approx(
            [x, y, x + at["width"] / copy["width"], y + at["height"] / copy["height"]], abs=0.005
        )

    word, marked = seen["text"]["doubtful"][0], page.locator(".sheet")
    assert place(marked.locator(".failed").first) == seen["failed"][0]["areas"][0]
    assert place(marked.get_by_title(word["text"], exact=True).first) == word["box"]
    assert place(marked.get_by_title("SFL44710928")) == seen["barcodes"][0]["box"]
    page.locator(".finding", has_text=word["text"]).last.click()
    assert page.get_by_role("img", name="Source, page 1").bounding_box()["width"] > 1.8 * source["width"]


def test_signatures_are_shown(plane, tenant, client, console):
    page = console.sign_in(plane.token(tenant), f"jobs/{archived(client, SIGNED).job}")
    expect(page.get_by_label("Findings")).to_contain_text(re.compile("Carrier sealIntact.*Whole file"))


def test_each_decision_takes_a_reason_and_needs_only_the_keyboard(plane, tenant, client, console):
    jobs = settled(client, typed(), typed(), typed(), profile="claim")
    first, second, third = sorted(jobs, key=lambda job: job.review_by)
    page = console.sign_in(plane.token(tenant, "review"), "review")
    expect(console.rows("Review queue")).to_contain_text([re.compile(r"\d (s|min)Due in 3 d")] * 3)

    expect(console.link(first.document)).to_be_focused()
    console.press("j", "x", "Enter")
    expect(console.dialog).to_contain_text(f"Reject {second.document}?")
    assert client.status(second.job).state == "review"
    console.press("Space", "Enter")
    expect(console.link(third.document)).to_be_focused()
    assert decision(client, second, "Rejected") == "unreadable"

    console.press("k", "Enter")
    expect(console.button("Release")).to_be_visible()
    console.press("r", "Tab")
    page.keyboard.type("ticket-41\n")
    expect(page.get_by_text("Released with a waiver")).to_be_visible()
    waiver = client.status(first.job).waiver
    assert (waiver.checks, waiver.reason) == (("field-missing",), "ticket-41")

    console.press("n")
    expect(page.get_by_role("heading", name=third.document)).to_be_visible()
    console.press("t", "ArrowDown", "Enter")
    expect(page.get_by_text(f"Sent back {third.document}")).to_be_visible()
    assert decision(client, third, "Retried") == "cause-mended"
    console.go(f"jobs/{first.job}/timeline")
    expect(page.get_by_role("list", name="Timeline")).to_contain_text("ReleasedWaived: Field missingArchived")


def test_a_release_in_bulk_takes_only_the_jobs_with_that_reason(plane, tenant, client, console):
    alike = settled(client, typed(), typed(), profile="claim")
    (other,) = settled(client, typed(), metadata={"expected_pages": 2})
    console.sign_in(plane.token(tenant, "review"), "review")
    console.link("Field missing 2").click()
    console.button("Release all").click()
    expect(console.dialog).to_contain_text("Release 2 jobs?")
    assert {client.status(job.job).state for job in alike} == {"review"}
    console.confirm("False alarm", "Release all")
    expect(console.rows("Review queue")).to_have_text([re.compile(other.document)])
    assert {client.status(job.job).waiver.reason for job in alike} == {"false-alarm"}


def test_erasure_is_confirmed_and_shows_the_hold_that_blocks_it(plane, tenant, client, console):
    job = archived(client)
    page = console.sign_in(plane.token(tenant), f"jobs/{job.job}/copies")
    console.button("Place a hold").click()
    page.get_by_label("Name of the hold").fill("case-9")
    console.confirm("Litigation", "Place hold")
    expect(console.rows("Stored copies").first).to_contain_text("Held by case-9")

    console.button("Erase").click()
    expect(console.dialog).to_contain_text("Held by case-9.")
    page.get_by_label("Subject request").check()
    console.button("Erase when unblocked").click()
    assert client.status(job.job).erasure is None
    page.get_by_label("cannot be undone").check()
    console.button("Erase when unblocked").click()
    expect(page.get_by_text("Erasure is blocked")).to_be_visible()

    console.button("Release case-9").click()
    expect(console.dialog).to_contain_text("Erasure waits only for this hold")
    console.confirm("Matter closed", "Release hold")
    with page.expect_download() as saved:
        console.button("Erasure certificate").click()
    assert json.loads(saved.value.path().read_text())["requested"]["reason"] == "subject-request"
    assert set(console.rows("Stored copies").locator(".badge").all_inner_texts()) == {"Deleted"}


def test_a_failure_names_its_cause_and_can_be_tried_again(plane, tenant, console):
    page = console.sign_in(plane.token(tenant), f"jobs/{'0' * 64}")
    expect(page.get_by_role("alert")).to_contain_text("job")
    console.context.set_offline(True)
    console.link("Review").click()
    expect(page.get_by_role("alert")).to_have_text("The server cannot be reached.")
    console.context.set_offline(False)
    console.button("Try again").click()
    expect(page.get_by_text("Nothing to review")).to_be_visible()
