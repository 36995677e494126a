"""Spoilt input ends in a result or a reason code: never in another error, a hang or a want of memory."""

import io
import re
import resource
import signal
import socket
import zlib
from contextlib import contextmanager, suppress
from functools import cache

import pikepdf
import psutil
import pytest
from documents import spoiling
from documents.making import context, saved
from documents.spoiling import mutated, whole
from gate.tools import copy_of, stored, verified
from hypothesis import example, given, settings
from hypothesis import strategies as st

from scanledger.corpus import pipeline
from scanledger.processors import child, sandbox
from scanledger.processors.contract import Part, Validation
from scanledger.processors.documents import ocr_output, pdf_source, pdf_streams
from scanledger.processors.documents.bounds import MEGABYTE
from scanledger.schemas import media
from scanledger.schemas.limits import Limits
from scanledger.schemas.reasons import Reason, Refusal
from scanledger.schemas.results import Pages

LIMITS = Limits(pages=8, megapixels=1, decompressed_megabytes=1)
CPU_SECONDS, SPARE_MEMORY = 20, 1500 * MEGABYTE
slow = settings(max_examples=max(1, settings().max_examples // 3))
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # the libraries' remarks on spoilt files


@contextmanager
def bounded():
    """As the sandbox does, but here, where an error keeps its traceback. A hang ends the process."""
    memory = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + SPARE_MEMORY, memory[1]))
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        resource.setrlimit(resource.RLIMIT_AS, memory)


def outcome(data, rendition):
    asked = context(LIMITS, renditions=(rendition,))
    with stored(data) as source, bounded():
        try:
            evidence = pipeline.process(source, asked, {}).evidence
        except Refusal as refusal:
            return refusal.reason
    assert evidence.verdict.failed or evidence.source_pages == evidence.output_pages == len(evidence.pages)
    return "review" if evidence.verdict.failed else "passed"


def test_the_files_that_are_spoilt_pass_when_whole():
    assert {outcome(data, "original") for data in spoiling.images()} == {"passed"}
    assert {outcome(data, "ocr") for data in spoiling.pdfs()} == {"passed"}


@given(mutated(whole(spoiling.images) | whole(spoiling.pdfs)) | st.binary(), st.binary())
def test_a_type_is_told_from_the_head_alone(data, tail):
    head = data[: media.HEAD_BYTES].ljust(media.HEAD_BYTES)
    assert media.sniff(head) == media.sniff(head + tail + b"%PDF-1.7")
    assert media.sniff(data) in (None, media.sniff(head))


@given(mutated(whole(spoiling.images)))
def test_an_image_with_spoilt_bytes_is_judged_or_refused(data):
    assert outcome(data, "original")


@given(spoiling.retagged())
def test_a_tiff_with_spoilt_tags_is_judged_or_refused(data):
    assert outcome(data, "original")


@slow
@given(mutated(whole(spoiling.pdfs)))
def test_a_pdf_with_spoilt_bytes_is_judged_or_refused(data):
    assert outcome(data, "ocr")


@slow
@given(spoiling.rewired())
def test_a_pdf_with_spoilt_objects_is_judged_or_refused(data):
    assert outcome(data, "ocr")


@slow
@given(spoiling.contents, spoiling.contents)
@example(b"q", b"[ q ] q [ q ] Do BT [ q ] TJ")
@example(b"[ q ] q", b"null Tr")
@example(b"[ q ] Do", b"q")
def test_any_operators_beside_an_old_layer_and_in_an_appearance_are_judged_or_refused(on_page, in_form):
    assert outcome(spoiling.drawn_with(on_page, in_form), "ocr")


ENCODERS = {"/FlateDecode": zlib.compress, "/ASCIIHexDecode": lambda data: data.hex().encode()}


def stream_refusal(data, filters):
    with pikepdf.new() as pdf:
        pdf.Root.Kept = pdf.make_stream(data, Filter=[pikepdf.Name(name) for name in filters])
        pdf.save(file := io.BytesIO(), **spoiling.AS_STORED)
    try:
        with bounded(), pdf_source.opened(file, LIMITS) as pdf:
            return pdf_streams.check(pdf, LIMITS)
    except Refusal as refusal:
        return refusal.reason


@given(st.lists(st.sampled_from(sorted(ENCODERS)), max_size=2), st.integers(-2, 2), st.data())
def test_a_stream_is_refused_only_past_the_limit_and_a_spoilt_one_for_nothing_else(outer, excess, data):
    encoded, filters = bytes(MEGABYTE + excess), [*outer, "/FlateDecode"]
    for name in reversed(filters):
        encoded = ENCODERS[name](encoded)
    assert stream_refusal(encoded, filters) == (Reason.DECOMPRESSION_LIMIT if excess > 0 else None)
    assert stream_refusal(data.draw(mutated(st.just(encoded))), filters) in (Reason.DECOMPRESSION_LIMIT, None)


@cache
def read_slip():
    source = saved(spoiling.slip(), "PNG")
    return source, copy_of(source, ("ocr",))


@st.composite
def misstated(draw):
    """OCR output that still parses, with an absurd number in it."""
    ocr = read_slip()[1][1]
    number = draw(st.sampled_from(list(re.finditer(rb"(?<=[:,\[])[\d.]+", ocr))))
    absurd = draw(st.sampled_from([b"0", b"-1", b"45", b"1e-300", b"1e300", b"9" * 19]))
    return ocr[: number.start()] + absurd + ocr[number.end() :]


@slow
@given(misstated() | mutated(st.builds(lambda: read_slip()[1][1])))
def test_ocr_output_that_can_be_read_can_be_judged(ocr):
    """It is the project's own file, so a fault in it fails the attempt, and does not refuse the document."""
    source, (pdf, _, pages, rendering) = read_slip()
    try:
        list(ocr_output.read_pages(io.BytesIO(ocr)))
    except ValueError:
        return
    with bounded():
        assert len(verified(source, (pdf, ocr, pages, rendering)).evidence.pages) == pages


REPLIES = [
    child.Done(Validation(media.PDF, 2, (Part(Pages(1, 2), 0),), {"kind": "loss"})),
    child.Stopped("refused", Reason.TRUNCATED, "the file stops early"),
]


def received(data, hang_up):
    ours, theirs = socket.socketpair()
    with ours, theirs, bounded():
        theirs.sendall(data)
        if hang_up:
            theirs.close()
        return sandbox.receive(ours, Validation, 0)


@given(st.sampled_from(REPLIES), st.data())
def test_a_childs_reply_is_taken_only_when_whole(reply, data):
    message = child.framed(reply)
    cut = message[: data.draw(st.integers(0, len(message) - 1))]
    assert received(message, hang_up=False) == reply
    assert received(cut, hang_up=False) is None
    with pytest.raises(ConnectionError):
        received(cut, hang_up=True)


@given(mutated(st.sampled_from(REPLIES).map(child.framed)))
def test_a_garbled_reply_is_of_the_right_type_or_counts_as_a_crash(message):
    with suppress(ConnectionError):
        reply = received(message, hang_up=True)
        assert isinstance(reply, child.Stopped) or isinstance(reply.result, Validation)
