"""What the copy keeps of its source, what it leaves out, and what it claims to be."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

import pikepdf
import pytest
from documents.image_kinds import KINDS
from documents.making import (
    WORDS,
    add_field,
    annotate,
    appearance,
    copy_of,
    edited,
    look,
    paper,
    refusal,
    saved,
    scanned_pdf,
    typed_pdf,
    write_on,
)
from pikepdf import Dictionary, Name

from scanledger.schemas.profile import ActiveContent
from scanledger.schemas.reasons import Reason, Refusal
from scanledger.stack import programs

MARK = "payload-7731"
ACTIVE = {
    "javascript": lambda pdf: pdf.Root.__setitem__("/OpenAction", Dictionary(S=Name.JavaScript, JS=MARK)),
    "launch_actions": lambda pdf: annotate(pdf, Subtype=Name.Link, A=Dictionary(S=Name.Launch, F=MARK)),
    "attachments": lambda pdf: pdf.attachments.__setitem__("notes.txt", MARK.encode()),
}


def holds(copy, text):
    with copy.open() as pdf:
        objects = [o for o in pdf.objects if isinstance(o, pikepdf.Object)]
        streams = [o for o in objects if isinstance(o, pikepdf.Stream)]
        found = [o.unparse(resolved=True) for o in objects]
        found += [stream.read_bytes() for stream in streams if stream.get("/Subtype") != Name.Image]
    return any(text.encode() in data for data in found)


def navigate(pdf):
    annotate(pdf, Subtype=Name.Link, F=0, A=Dictionary(S=Name.URI, URI="https://example.org/"))
    annotate(pdf, Subtype=Name.Link, Dest=[pdf.pages[-1].obj, Name.Fit])
    annotate(pdf, Subtype=Name.Stamp, AP=appearance(pdf))
    pdf.Root.OpenAction = [pdf.pages[0].obj, Name.Fit]
    with pdf.open_outline() as outline:
        outline.root.append(pikepdf.OutlineItem("End", len(pdf.pages) - 1))


def sign(pdf):
    value = pdf.make_indirect(Dictionary(Type=Name.Sig, ByteRange=[0, 1, 2, 3], Contents=MARK))
    add_field(pdf, FT=Name.Sig, V=value, AP=appearance(pdf))
    pdf.Root.AcroForm.SigFlags = 3
    pdf.Root.Perms = Dictionary(DocMDP=value)


def fill_in_embedded_font(pdf):
    fonts = pdf.pages[0].Resources.Font
    content = f"BT {next(iter(fonts.keys()))} 10 Tf 2 6 Td <00010002> Tj ET".encode()
    add_field(pdf, V="No", AP=appearance(pdf, content, Font=fonts))


def tag_privately(pdf):
    packet = (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description rdf:about="" xmlns:own="urn:own" own:colour="red"/></rdf:RDF></x:xmpmeta>'
    )
    xmp = pdf.make_stream(packet.encode(), Type=Name.Metadata, Subtype=Name.XML)
    pdf.Root.StructTreeRoot = root = pdf.make_indirect(Dictionary(Type=Name.StructTreeRoot))
    root.K = pdf.make_indirect(Dictionary(S=Name.Figure, P=root, Metadata=xmp))


def tick(pdf):
    states = Dictionary(Yes=appearance(pdf).N, Off=appearance(pdf, b"").N)
    add_field(pdf, FT=Name.Btn, V=Name.Yes, AS=Name.Yes, AP=Dictionary(N=states, D=states))


@pytest.mark.parametrize("kind", ACTIVE)
def test_active_content_follows_the_profile(kind):
    source, note = edited(typed_pdf(), ACTIVE[kind]), kind.replace("_", "-")
    stripped, kept = copy_of(source), copy_of(source, active_content=ActiveContent(**{kind: "keep"}))
    assert (holds(stripped, MARK), list(stripped.notes)) == (False, [f"{note}-left-out"])
    assert (holds(kept, MARK), list(kept.notes)) == (True, [f"{note}-kept", "pdfa-active-content"])
    rejecting = ActiveContent(**{kind: "reject"})
    assert refusal(source, active_content=rejecting).reason == Reason.ACTIVE_CONTENT
    assert copy_of(edited(typed_pdf(), navigate), active_content=rejecting).notes == {}


def test_a_dynamic_form_is_not_refused():
    def make_dynamic(pdf):
        pdf.Root.AcroForm = Dictionary(Fields=[], XFA=pdf.make_stream(f"<script>{MARK}</script>".encode()))
        pdf.Root.NeedsRendering = True

    copy = copy_of(edited(typed_pdf(), make_dynamic))
    assert (holds(copy, MARK), list(copy.notes)) == (False, ["xfa-left-out"])


def test_links_annotations_and_outlines_survive_across_parts():
    source = edited(scanned_pdf(*[paper(["Sheet"])] * 5), navigate)
    copy = copy_of(source)
    assert look(copy.data) == look(source)
    with copy.open() as pdf:
        web, inner, stamp = pdf.pages[0].Annots
        assert (web.A.URI, stamp.Subtype) == ("https://example.org/", Name.Stamp)
        assert inner.Dest[0].objgen == pdf.Root.Outlines.First.Dest[0].objgen == pdf.pages[4].obj.objgen


def test_the_copy_keeps_a_signatures_picture_and_nothing_that_could_validate():
    source = edited(scanned_pdf(), sign)
    copy = copy_of(source)
    assert look(copy.data) == look(source) != look(scanned_pdf())
    assert not any(holds(copy, trace) for trace in (MARK, "/ByteRange", "/Sig", "/Perms"))
    assert "signatures-left-out" in copy.notes


def claim_pdfa(pdf):
    with pdf.open_metadata() as xmp:
        xmp["pdfaid:part"], xmp["pdfaid:conformance"] = "2", "B"


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda pdf: write_on(pdf, "Stamp", 9, 9), "pdfa-font-not-embedded"),
        (lambda pdf: pdf.pages[0].contents_add(b"1 0 0 0 k 0 0 9 9 re f"), "pdfa-colour"),
        (lambda pdf: annotate(pdf, Subtype=Name.Stamp, AP=appearance(pdf), F=2), "pdfa-hidden-annotation"),
        (lambda pdf: annotate(pdf, Subtype=Name.Stamp, AP=appearance(pdf), F=0), "pdfa-unprinted-annotation"),
        (lambda pdf: add_field(pdf, V="Quay"), "pdfa-form"),
    ],
)
def test_what_cannot_be_pdfa_stays_as_it_is_and_says_why(change, why):
    source = edited(edited(typed_pdf(), claim_pdfa), change)
    copy = copy_of(source)
    assert (copy.conformance, list(copy.notes)) == ("pdf", [why])
    assert look(copy.data) == look(source)
    with copy.open() as pdf:
        assert pdf.open_metadata().pdfa_status == ""


@cache
def copy_of_image(kind):
    return copy_of(KINDS[kind][1]())


@pytest.mark.parametrize("kind", KINDS)
def test_an_image_looks_the_same_and_is_read(kind):
    copy = copy_of_image(kind)
    assert copy.words() == WORDS
    assert copy.difference(KINDS[kind][0]()) < 2.5


def verapdf_failures(folder):
    prefix = programs.ensure("verapdf")
    command = [prefix / "bin" / "verapdf", "--flavour", "2b", "--format", "json", folder]
    environment = {**os.environ, "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    environment["JAVA_OPTS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"  # too short a run to repay more
    jobs = json.loads(subprocess.run(command, capture_output=True, env=environment).stdout)["report"]["jobs"]
    assert len(jobs) == len(list(folder.iterdir()))
    results = {Path(job["itemDetails"]["name"]).stem: job["validationResult"][0] for job in jobs}
    return {
        name: [r["clause"] for r in v["details"]["ruleSummaries"]]
        for name, v in results.items()
        if not v["compliant"]
    }


def test_verapdf_confirms_every_claim(tmp_path):
    changes = [navigate, sign, fill_in_embedded_font, tick, tag_privately, *ACTIVE.values()]
    sources = {f"typed {number}": edited(typed_pdf(), change) for number, change in enumerate(changes)}
    sources["sideways"] = scanned_pdf(paper().rotate(90, expand=True))
    sources["skewed"] = saved(paper().rotate(7, fillcolor=255), "PNG")
    sources["parts"] = saved([paper(["Sheet"])] * 5, "TIFF")
    sources["encrypted"] = edited(scanned_pdf(), id, encryption=pikepdf.Encryption(owner="b"))
    sources["read before"] = edited(scanned_pdf(), lambda pdf: write_on(pdf, "Notice", 20, 152, mode=3))
    copies = {kind: copy_of_image(kind) for kind in KINDS if "cmyk" not in kind}
    copies |= {name: copy_of(source) for name, source in sources.items()}
    for name, copy in copies.items():
        assert (name, copy.conformance) == (name, "pdf/a-2b")
        (tmp_path / f"{name}.pdf").write_bytes(copy.data)
    (tmp_path / "control.pdf").write_bytes(scanned_pdf())
    assert list(verapdf_failures(tmp_path)) == ["control"]


@pytest.mark.skipif("SCANLEDGER_DATA" not in os.environ, reason="SCANLEDGER_DATA is not set")
def test_awkward_files_give_their_expected_results():
    folder = Path(os.environ["SCANLEDGER_DATA"]) / "awkward"
    wrong = []
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        try:
            copy = copy_of((folder / name).read_bytes())
        except Refusal:
            wrong += [] if "rejected" in expected["outcome"] else [name]
            continue
        width, height = copy.size()
        shape = len(copy.records), width > height
        if expected["outcome"] == ["rejected"] or (
            expected["pages"] and shape != (expected["pages"], expected["landscape"])
        ):
            wrong.append(name)
        for page, words in expected["words"].items():
            wrong += [(name, word) for word in words if " ".join(copy.words(int(page))).count(word) != 1]
    assert wrong == []
