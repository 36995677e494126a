"""A lost copy is rebuilt, and accepted only with the digest that was promoted."""

import os
import subprocess
import sys
from pathlib import Path

import pikepdf
from documents.making import add_field, copy_of, edited, paper, saved, scanned_pdf, typed_pdf, write_on

DIGESTS = """
import hashlib, sys
from documents.making import context, pipeline

for name in sys.argv[1:]:
    with open(name, "rb") as source, pipeline.make_copy(source, context(), {}) as copy:
        digests = (hashlib.sha256(file.read()).hexdigest() for file in (copy.pdf, copy.ocr))
        print(name, copy.rendering.conformance, *digests)
"""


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

    def digests(names, seed):
        env = {**os.environ, "PYTHONHASHSEED": seed, "PYTHONPATH": str(Path(__file__).parents[1])}
        command = [sys.executable, "-c", DIGESTS, *names]
        return sorted(subprocess.check_output(command, cwd=tmp_path, env=env, text=True).splitlines())

    first = digests(sources, "1")
    assert digests(reversed(sources), "2") == first
    assert {line.split()[-3] for line in first} == {"pdf", "pdf/a-2b"}
