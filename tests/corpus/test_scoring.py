import pytest
from gate.tools import context, stored
from msgspec.structs import replace

from scanledger.corpus import examination, pipeline, scoring, texts
from scanledger.corpus.accuracy import Missed, runs_missed, words_missed
from scanledger.corpus.drawing import encode, scan
from scanledger.schemas.profile import RequiredField

LINES = texts.claim(1, items=2)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "[bold]claim.jpg").write_bytes(encode([scan(LINES, size=(4, 2))], "JPEG"))
    (tmp_path / "[bold]claim.txt").write_text("\r\n".join(LINES).upper(), "utf-8-sig")
    (tmp_path / "without-truth.jpg").write_bytes(b"")
    return tmp_path


@pytest.fixture(scope="module")
def drawn():
    return list(examination.cases(2))


def test_the_default_profile_passes_the_whole_examination():
    score = scoring.score_examination(context())
    assert score.passed, scoring.format_table(score)
    assert score.documents[-1].pages == 300


def test_a_profile_that_reads_nothing_fails_the_examination(drawn, monkeypatch):
    monkeypatch.setattr(examination, "cases", {2: drawn}.get)
    score = scoring.score_examination(context(renditions=("original",)), bundle_pages=2)
    assert not any(document.passed for document in score.documents)
    assert score.text.share == 1


def test_the_examination_is_the_same_every_time(drawn):
    assert list(examination.cases(2)) == drawn


def test_the_samples_are_written_where_asked(drawn, tmp_path):
    paths = examination.write_samples(tmp_path / "samples")
    assert sorted(paths) == sorted((tmp_path / "samples").iterdir())
    assert {path.read_bytes() for path in paths} < {case.content for case in drawn}


@pytest.mark.parametrize(
    ("truth", "text", "missed"),
    [
        ("TOTAL: 9.00", "9.00\ntotal:", Missed(0, 2)),
        ("TOTAL: 9.00", "total : 9.00", Missed(1, 2)),
        ("tea tea tea", "tea tea coffee", Missed(1, 3)),
        ("crème", "cre\u0300me", Missed(0, 1)),
        ("crème", "creme", Missed(1, 1)),
        ("", "anything", Missed(0, 0)),
    ],
)
def test_words_are_missed_as_a_multiset_whatever_their_case_and_order(truth, text, missed):
    assert words_missed(truth, text) == missed


def test_runs_are_missed_whatever_the_punctuation():
    assert runs_missed("TOTAL: 9.00 due", "9 ,00 total") == Missed(1, 4)


def test_two_profiles_are_compared_on_the_files_that_have_truth(folder):
    blind = replace(context(renditions=("original",)), profile_version="blind@1")
    comparison = scoring.compare(scoring.score_folder(folder, context()), scoring.score_folder(folder, blind))
    assert (comparison.better, comparison.worse) == ((), ("[bold]claim.jpg",))
    _, _, row, _, _, conclusion = scoring.format_table(comparison).splitlines()
    assert [row.split()[n] for n in (0, 1, 2, 5)] == ["[bold]claim.jpg", "passed", "0.0%", "100.0%"]
    assert conclusion == "blind@1 is better on 0 and worse on 1 of 1 documents."


def test_a_refused_file_misses_all_its_words(folder):
    (folder / "without-truth.txt").write_text("two words")
    refused = scoring.score_folder(folder, context()).documents[-1]
    assert (refused.outcome, refused.reasons, refused.text) == ("refused", ("empty",), Missed(2, 2))


def test_metadata_beside_a_file_is_held_to_the_profile(folder):
    strict = context(required_fields=(RequiredField("port", metadata="port"),))
    assert scoring.score_folder(folder, strict).passed
    (folder / "[bold]claim.json").write_text('{"port": "Lisbon"}')
    assert scoring.score_folder(folder, strict).documents[0].reasons == ("field-missing",)


def test_a_folder_without_truth_is_an_error_that_names_the_fix(tmp_path):
    with pytest.raises(ValueError, match=r"NAME\.txt"):
        scoring.score_folder(tmp_path, context())


def test_every_step_goes_through_the_given_runner():
    steps = []

    class Recording(pipeline.InProcess):
        async def run(self, step, files, request):
            steps.append(step.function.partition(":")[2])
            return await super().run(step, files, request)

    with stored(examination.bundle(1).content) as source:
        pipeline.process(source, context(), {}, Recording())
    assert steps == ["validate", "render", "assemble", "check", "judge"]
