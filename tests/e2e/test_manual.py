"""The manual is true: its examples run, and all that the docs name is there."""

import json
import re
import shlex
from functools import reduce
from urllib.parse import urlsplit

import pypdfium2 as pdfium
import pytest
from e2e.harness import Running, fetched, typed
from e2e.manual import PAGES, ROOT, Reader, examples, prose

from scanledger import stack
from scanledger.cli.parser import build_parser
from scanledger.corpus.examination import barcode_across_a_fold
from scanledger.settings import FILE, Settings, load_settings

MANUAL = [
    "docs/publishers.md",
    "docs/subscribers.md",
    "docs/auditors.md",
    "docs/operators.md",
    "docs/architecture.md",
    "docs/fidelity.md",
    "docs/guarantees.md",
    "docs/performance.md",
]
"""The other pages are reference. Their examples need a history of their own, and are only parsed."""
NOT_EXAMPLES = {"text", "http", "output"}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture
def reader(tmp_path):
    yield Reader(tmp_path)
    for services in tmp_path.rglob("services.json"):
        stack.stop(services.parent)


def text_of(pdf):
    return pdfium.PdfDocument(pdf)[0].get_textpage().get_text_range()


def test_a_new_user_can_follow_it_from_the_first_scan_to_a_restore(reader):
    folder, sample = reader.folder, barcode_across_a_fold()
    (folder / "scans").mkdir()
    (folder / "scans" / sample.name).write_bytes(sample.content)
    (folder / "scan.pdf").write_bytes(source := typed("Two crates arrived dented"))

    printed = {page: reader.follow(page) for page in ["README.md", *MANUAL]}

    assert "CLM-46154" in text_of(*folder.glob("searchable/*.pdf"))
    assert "page 1: Damage claim CLM-46154" in printed["README.md"]
    restored = Running(folder / "restored")
    jobs = {job["document"]: job for job in restored.json("jobs")}
    assert sorted(job["state"] for job in jobs.values()) == ["archived"] * 4 + ["erased"]
    with restored.operator() as client:
        for document in ("claim-1042", "claim-1043", "claim-1044"):
            job = jobs[document]["job"]
            published, subscribed = (folder / f"{name}.pdf" for name in (document, job))
            assert published.read_bytes() == subscribed.read_bytes() == fetched(client, job)
            assert "Two crates arrived dented" in text_of(published)
        backfilled = jobs["claim-0007"]["job"]
        assert fetched(client, backfilled, "source") == source
        assert json.loads(fetched(client, backfilled, "metadata")) == {"branch": "Leeds"}


@every_page
def test_every_example_is_of_a_known_kind_and_parses(page, tmp_path, monkeypatch):
    for example in examples(page):
        if example.language in ("sh", "console"):
            for command in example.commands:
                parse(command)
        elif example.language == "toml":
            load(example.text, page, tmp_path, monkeypatch)
        elif example.language == "python":
            compile(example.text, example.place, "exec")
        elif example.language == "json":
            assert list(map(json.loads, re.split(r"\n(?=\{)", example.text)))
        else:
            assert example.language in NOT_EXAMPLES or example.file, f"{example.place} is never checked"


def parse(command):
    """Compose's containers have `scanledger` for their entry point."""
    words = shlex.split(re.sub(r"^docker compose run --rm setup", "scanledger", command), comments=True)
    if "scanledger" in words:
        given = shlex.join(words[words.index("scanledger") + 1 :])
        build_parser().parse_args(shlex.split(re.split(r" '(?:>|>>|<|\||&&)'", given)[0]))


def load(settings, page, home, monkeypatch):
    """With the secrets that the page says to put in the environment."""
    (home / FILE).write_text(settings)
    with monkeypatch.context() as patch:
        for variable, table in re.findall(r"`(SCANLEDGER__(\w+?)__\w*(?:PASSWORD|KEY))`", prose(page)):
            if f"[{table.lower()}]" in settings:
                patch.setenv(variable, "secret")
        load_settings(home)


@every_page
def test_the_commands_and_options_in_its_sentences_exist(page, capsys):
    for mention in set(re.findall(r"`scanledger ([a-z][^`]*)`", prose(page))):
        command = re.match(r"[a-z][\w-]*( [a-z][\w-]*)?", mention)[0]
        with pytest.raises(SystemExit) as ended:
            build_parser().parse_args([*command.split(), "--help"])
        offered = re.findall(r"--[\w-]+", capsys.readouterr().out)
        assert ended.value.code == 0 and set(re.findall(r"--[\w-]+", mention)) <= set(offered), mention


@every_page
def test_the_settings_in_its_sentences_exist(page):
    for table, key in re.findall(r"`(api|limits|intake|work|custody)\.([a-z_]+)`", prose(page)):
        assert hasattr(getattr(Settings(), table), key), f"{table}.{key}"


def test_the_limits_have_the_defaults_of_the_code():
    rows = re.findall(r"\| ([\d,]+) \| `([\w.]+)` \|", prose(ROOT / "docs/guarantees.md"))
    stated = {name: int(default.replace(",", "")) for default, name in rows}
    assert stated == {name: reduce(getattr, name.split("."), Settings()) for name in stated}
    for table in ("limits", "intake"):
        assert {f"{table}.{key}" for key in getattr(Settings(), table).__struct_fields__} <= stated.keys()


def links(page):
    return [urlsplit(link) for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page)))]


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_its_links_and_anchors_resolve(page):
    for link in (link for link in links(page) if not link.scheme):
        target = page.parent / link.path if link.path else page
        assert target.exists() and (not link.fragment or link.fragment in anchors(target)), link.geturl()


def test_the_readme_lists_the_manual_in_order_and_then_every_other_page():
    index = prose(ROOT / "README.md").partition("## Manual")[2]
    listed = re.findall(r"\]\((docs/[\w-]+\.md)\)", index)
    assert listed[: len(MANUAL)] == MANUAL
    assert sorted(ROOT / page for page in listed) == PAGES[1:]
