"""Which of a job's records go into its receipt."""

from unit.history import History, accepted

from scanledger.ledger.audit.issuing import _up_to_promotion
from scanledger.schemas import codec, events
from scanledger.schemas.artifacts import Artifact, Kind
from scanledger.schemas.audit import Entry
from scanledger.schemas.fold.state import Document
from scanledger.schemas.messages import Origin


def story(history):
    entries = [Entry(n, n + 1, "applied", codec.encode(event)) for n, event in enumerate(history.log)]
    return [type(history.log[entry.ordinal].fact) for entry in _up_to_promotion(history.job, entries)]


def test_a_refusal_that_came_before_the_acceptance_is_left_out():
    history = History()
    history.document, history.log = Document(), []
    history.say(events.Answered(1, "The inbox folder is empty.", Origin(0, 0, None)))
    history.say(accepted())
    assert story(history.archive()) == story(History().archive())


def test_whoever_looked_at_a_page_before_the_promotion_is_left_out():
    history = History().do("validate", "render")
    assert history.say(events.Derived((Artifact(Kind.THUMBNAIL, "thumb", "", 1, 1),))) == "applied"
    assert story(history.archive()) == story(History().archive())
