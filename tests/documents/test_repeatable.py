"""A lost copy is rebuilt, and accepted only with the digest that was promoted."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import pikepdf
from documents.making import (
    add_field,
    context,
    copy_of,
    edited,
    paper,
    saved,
    scanned_pdf,
    typed_pdf,
    write_on,
)

from scanledger.corpus import pipeline


def digests(paths):
    for path in paths:
        with Path(path).open("rb") as source, pipeline.make_copy(source, context(), {}) as copy:
            made = (hashlib.sha256(file.read()).hexdigest() for file in (copy.pdf, copy.ocr))
            yield " ".join([str(path), copy.rendering.conformance, *made])


def busy(pdf):
    write_on(pdf, "Notice", 20, 152, mode=3)
    add_field(pdf, V="Żaneta Quay")
    pdf.attachments["notes.txt"] = b"notes"


def test_another_process_makes_the_same_bytes(tmp_path):
    sources = {
        "skewed": saved(paper().rotate(5, fillcolor=255), "JPEG"),
        "cmyk": saved(paper().convert("CMYK"), "JPEG"),
        "parts": saved([paper(["Sheet"])] * 5, "TIFF"),
        "scan": scanned_pdf(paper().rotate(90, expand=True)),
        "typed": typed_pdf(2),
        "busy": edited(scanned_pdf(), busy, encryption=pikepdf.Encryption(owner="b")),
        "was pdfa": edited(copy_of(scanned_pdf()).data, busy),
    }
    for name, source in sources.items():
        (tmp_path / name).write_bytes(source)
    paths = [tmp_path / name for name in sources]
    # The other process has another order of sets, has read nothing before, and takes the files backwards.
    env = {**os.environ, "PYTHONHASHSEED": "random", "PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-P", __file__, *reversed(paths)]
    here = sorted(digests(paths))
    assert sorted(subprocess.check_output(command, env=env, text=True).splitlines()) == here
    assert {line.split()[-3] for line in here} == {"pdf", "pdf/a-2b"}


if __name__ == "__main__":
    print(*digests(sys.argv[1:]), sep="\n")
