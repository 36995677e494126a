import io
from contextlib import ExitStack
from tempfile import TemporaryFile

import msgspec
import pikepdf
import pytest
from documents.making import annotate, context, edited, helvetica, look, typed_pdf
from pikepdf import Dictionary, Name

from scanledger.processors.contract import Bind, Bound, Finish
from scanledger.processors.documents import excerpts, ocr_output
from scanledger.schemas.profile import ActiveContent
from scanledger.schemas.results import Pages


def ocr_of(data):
    with pikepdf.open(io.BytesIO(data)) as pdf:
        records = [ocr_output.PageRecord(n, "own", 10**n, 1) for n in range(1, len(pdf.pages) + 1)]
    header = ocr_output.Header(ocr_output.FORMAT, "none", "test@1", len(records))
    return io.BytesIO(b"".join(map(ocr_output.encode, [header, *records])))


def bound(data, *bundles):
    """The PDF and OCR output of each bundle, given as its pages."""
    wanted = tuple(tuple((0, Pages(page, page)) for page in pages) for pages in bundles)
    with ExitStack() as stack:
        pdfs, ocrs, sizes = outputs = [stack.enter_context(TemporaryFile()) for _ in range(3)]
        excerpts.bind(*outputs, io.BytesIO(data), ocr_of(data), request=Bind(context(), wanted))
        for file in outputs:
            file.seek(0)
        made = msgspec.json.decode(sizes.read(), type=list[Bound])
        return [(pdfs.read(one.pdf), ocrs.read(one.ocr)) for one in made]


def everything(data):
    with pikepdf.open(io.BytesIO(data)) as pdf:
        objects = [one for one in pdf.objects if isinstance(one, pikepdf.Object)]
        return b"".join(
            one.stream_dict.unparse() + one.read_bytes()
            if isinstance(one, pikepdf.Stream)
            else one.unparse(resolved=True)
            for one in objects
        ).decode("latin-1")


DRAWN = ("image", "nested", "borrowed", "pattern", "mask", "look")
SAID = ("value", "note", "popup", "reply", "lone")
UNSEEN = ("bead", "tag", "private")


def entangled(with_form=True):
    """Three pages that share all they can. What is page N's bears a marker such as `image-of-N`."""
    pdf = pikepdf.new()
    new = lambda **entries: pdf.make_indirect(Dictionary(**entries))  # noqa: E731
    shared = new(XObject={}, Pattern={}, ExtGState={}, Font={"/Helv": helvetica()})
    parent, tree, thread = new(T="parent", Kids=[]), new(Type=Name.StructTreeRoot, K=[]), new()
    fields, notes, beads, links = [parent], [], [], []

    def form(content, **entries):
        return pdf.make_stream(content.encode(), Subtype=Name.Form, BBox=[0, 0, 99, 99], **entries)

    for index in range(3):
        n, page = index + 1, pdf.add_blank_page(page_size=(99, 99)).obj
        for kind in DRAWN:
            shared.XObject[f"/{kind} {n}"] = pdf.make_stream(
                f"{kind}-of-{n}".encode(),
                Subtype=Name.Image,
                Width=4,
                Height=1,
                BitsPerComponent=8,
                ColorSpace=Name.DeviceGray,
            )
        draw = {kind: f"q 9 0 0 9 {10 * at} 50 cm /{kind}#20{n} Do Q " for at, kind in enumerate(DRAWN)}
        shared.XObject[f"/Outer{n}"] = form(draw["nested"], Resources=shared)
        shared.XObject[f"/Bare{n}"] = form(draw["borrowed"])
        tiling = {"PatternType": 1, "PaintType": 1, "TilingType": 1, "XStep": 99, "YStep": 99}
        shared.Pattern[f"/P{n}"] = form(draw["pattern"], Resources=shared, **tiling)
        mask = form(draw["mask"], Resources=shared, Group=Dictionary(S=Name.Transparency, CS=Name.DeviceGray))
        shared.ExtGState[f"/G{n}"] = Dictionary(SMask=Dictionary(S=Name.Luminosity, G=mask))
        content = f"/Outer{n} Do /Bare{n} Do /Pattern cs /P{n} scn 0 0 99 99 re f 0 g /G{n} gs 0 0 99 99 re f"
        page.Contents = pdf.make_stream(f"{draw['image']} {content} )".encode())  # with a fault at its end
        del page.Resources
        page.PieceInfo = Dictionary(Editor=Dictionary(Private="private-of-1 private-of-2 private-of-3"))
        said = {"FT": Name.Tx, "Subtype": Name.Widget, "P": page, "F": 2}
        parent.Kids.append(annotate(pdf, index, T=f"kid{n}", V=f"value-of-{n}", Parent=parent, **said))
        fields.append(annotate(pdf, index, T=f"lone{n}", V=f"lone-of-{n}", **said))
        looks = Dictionary(N=form(draw["look"], Resources=shared))
        note = annotate(pdf, index, Subtype=Name.Stamp, Contents=f"note-of-{n}", P=page, AP=looks)
        note.Popup = annotate(pdf, index, Subtype=Name.Popup, Contents=f"popup-of-{n}", Parent=note)
        annotate(pdf, index, Subtype=Name.Text, Contents=f"reply-of-{n}", IRT=note, F=2)
        tree.K.append(new(S=Name.P, P=tree, Pg=page, ActualText=f"tag-of-{n}"))
        page.B = [bead := new(T=thread, P=page, R=[0, 0, 9, 9], Mark=f"bead-of-{n}")]
        notes.append(note)
        beads.append(bead)
        links.append(annotate(pdf, index, Subtype=Name.Link))
    for index, link in enumerate(links):
        other = index - 1
        beads[index].N = thread.F = beads[other]
        then = [Dictionary(S=Name.ResetForm, Fields=fields), Dictionary(S=Name.Thread, D=thread)]
        place = [pdf.pages[other].obj, Name.Fit]
        link.A = Dictionary(S=Name.GoTo, D=place, SD=[tree.K[other], Name.Fit], Next=then)
        annotate(pdf, index, Subtype=Name.Text, F=2, IRT=notes[other], Popup=notes[other].Popup, P=place[0])
    pdf.Root.Pages.Resources, pdf.Root.StructTreeRoot, pdf.Root.Threads = shared, tree, [thread]
    if with_form:
        pdf.Root.AcroForm = Dictionary(Fields=fields, DR=shared, DA="/Helv 9 Tf")
    pdf.save(out := io.BytesIO())
    return out.getvalue()


@pytest.mark.filterwarnings("ignore:.*not reachable from /AcroForm")
@pytest.mark.parametrize("with_form", [True, False])
@pytest.mark.parametrize("pages", [[1], [3, 2], [2, 2]], ids=str)
def test_a_bundle_holds_all_of_its_pages_and_nothing_of_the_others(pages, with_form):
    source = entangled(with_form)
    ((pdf, _),) = bound(source, pages)
    held = everything(pdf)
    markers = {f"{kind}-of-{n}" for kind in DRAWN + SAID + UNSEEN for n in (1, 2, 3)}
    assert {one for one in markers if one in held} == {f"{k}-of-{n}" for k in DRAWN + SAID for n in pages}
    assert look(pdf).tobytes() == look(source, pages[0]).tobytes()
    with pikepdf.open(io.BytesIO(pdf)) as bundle:
        (reply,) = [one for one in bundle.pages[0].Annots if one.get("/Contents") == f"reply-of-{pages[0]}"]
        assert reply.IRT.Contents == f"note-of-{pages[0]}"
        if with_form:
            assert {str(field.value) for field in bundle.acroform.fields} == {
                f"{kind}-of-{n}" for kind in ("value", "lone") for n in pages
            }


def test_a_bundle_has_the_same_bytes_in_any_batch():
    source, bundles = entangled(), [[3], [1, 2], [2], [3, 1]]
    together = bound(source, *bundles)
    assert together == [bound(source, pages)[0] for pages in bundles]
    records = ocr_output.read_pages(io.BytesIO(together[-1][1]))
    assert [(record.page, record.width) for record in records] == [(1, 1000), (2, 10)]


def test_a_font_that_draws_with_itself_is_followed_once():
    def loop(pdf):
        page = pdf.pages[0].obj
        page.Resources = pdf.make_indirect(Dictionary(Font={}))
        page.Contents = pdf.make_stream(b"/Loop 9 Tf")
        glyphs = Dictionary(a=pdf.make_stream(b"/Loop 8 Tf"))
        page.Resources.Font.Loop = Dictionary(Subtype=Name.Type3, CharProcs=glyphs, Resources=page.Resources)

    assert "/Loop 8 Tf" in everything(bound(edited(typed_pdf(), loop), [1])[0][0])


@pytest.mark.parametrize(
    ("written", "saved_as"),
    [(b"/Im#231", b"/Im#1  "), (b"/Fourth1", b"/#CB#CE ")],
    ids=["stray-hash", "not-utf-8"],
)
def test_odd_names_cost_a_bundle_nothing(written, saved_as):
    def name_oddly(pdf):
        picture = pdf.make_stream(b"0 0 50 50 re f", Subtype=Name.Form, BBox=[0, 0, 99, 99])
        page = pdf.pages[0].obj
        page.Resources = Dictionary(XObject={"/Im#1": picture}, Fourth1=1)
        page.Contents = pdf.make_stream(b"/Im#231 Do")
        pdf.Root.AcroForm = Dictionary(Fields=[], DR=Dictionary(Font=Dictionary(Fourth1=helvetica())))

    clean = edited(typed_pdf(), name_oddly, compress_streams=False)
    assert written in clean
    assert look(bound(clean.replace(written, saved_as), [1])[0][0]).tobytes() == look(clean).tobytes()


def test_a_batch_ends_once_it_is_large(monkeypatch):
    monkeypatch.setattr(excerpts, "_BATCH_BYTES", 1)
    assert len(bound(typed_pdf(2), [1], [2])) == 1


@pytest.mark.parametrize(
    ("policy", "notes", "conformance"),
    [
        ("strip", ["javascript-left-out"], "pdf/a-2b"),
        ("keep", ["javascript-kept", "pdfa-active-content"], "pdf"),
    ],
)
def test_a_bundles_scripts_are_treated_as_its_own_profile_says(policy, notes, conformance):
    script = Dictionary(S=Name.JavaScript, JS="app.alert(1)")
    source = edited(typed_pdf(), lambda pdf: annotate(pdf, Subtype=Name.Link, A=script))
    ((pdf, ocr),) = bound(source, [1])
    request = Finish(context(active_content=ActiveContent(javascript=policy)))
    rendering = excerpts.finish(io.BytesIO(pdf), io.BytesIO(ocr), out := io.BytesIO(), request)
    assert [note.code for note in rendering.notes] == ["ocr-reused", *notes]
    assert rendering.conformance == conformance
    assert ("app.alert" in everything(out.getvalue())) == (policy == "keep")
