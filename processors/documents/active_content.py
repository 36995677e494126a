"""Scripts, launch actions and attachments, treated as the profile says."""

from collections.abc import Callable
from typing import NamedTuple

from pikepdf import Name, Object, Pdf, sanitize
from pikepdf._core import _holders  # finds direct dictionaries too, which `Pdf.objects` does not list

from scanledger.processors.documents.objects import child, drop
from scanledger.schemas.profile import ActiveContent, ContentPolicy
from scanledger.schemas.reasons import Reason, Refusal


class _Kind(NamedTuple):
    name: str
    policy: ContentPolicy
    remove: Callable[[Pdf], None]


def check(pdf: Pdf, policies: ActiveContent) -> None:
    if "reject" not in (policies.javascript, policies.launch_actions, policies.attachments):
        return
    if refused := [kind.name for kind in _present(pdf, policies) if kind.policy == "reject"]:
        raise Refusal(Reason.ACTIVE_CONTENT, f"the PDF has {' and '.join(refused)}")


def apply(pdf: Pdf, policies: ActiveContent) -> list[str]:
    """Returns a note for each kind that the document has."""
    notes = []
    for kind in _present(pdf, policies):
        if kind.policy != "keep":
            _plain_types(pdf)
            kind.remove(pdf)
        notes.append(f"{kind.name}-{'kept' if kind.policy == 'keep' else 'left-out'}")
    return notes


def _present(pdf: Pdf, policies: ActiveContent) -> list[_Kind]:
    kinds = []
    if _holders(pdf, ["/JS"]):
        kinds.append(_Kind("javascript", policies.javascript, sanitize.remove_javascript))
    if "/XFA" in child(pdf.Root, "/AcroForm"):
        # XFA can hold scripts, but is no reason to refuse: its fields are also in the ordinary form.
        kinds.append(_Kind("xfa", "keep" if policies.javascript == "keep" else "strip", _remove_xfa))
    if any(action.get("/S") == Name.Launch for action in _holders(pdf, ["/S"])):
        kinds.append(_Kind("launch-actions", policies.launch_actions, _remove_launch_actions))
    if _holders(pdf, ["/EF", "/RichMediaContent", "/3DD", "/Sound", "/Movie"]):
        kinds.append(_Kind("attachments", policies.attachments, _remove_attachments))
    return kinds


def _plain_types(pdf: Pdf) -> None:
    """pikepdf looks the type of an action or annotation up in a set, which only a direct name can be."""
    for key in ("/S", "/Subtype"):
        for holder in _holders(pdf, [key]):
            kind = holder.get(key)
            if isinstance(kind, Name):
                if kind.is_indirect:
                    holder[key] = Object.parse(kind.unparse(resolved=True))
            elif key == "/S" and "/JS" in holder:  # elsewhere, /S may be a glyph or the state of a box
                del holder[key]


def _remove_xfa(pdf: Pdf) -> None:
    drop(pdf.Root.AcroForm, "/XFA")
    drop(pdf.Root, "/NeedsRendering")


def _remove_launch_actions(pdf: Pdf) -> None:
    sanitize._sanitize_actions(pdf, frozenset({Name.Launch}))  # the public function takes links too


def _remove_attachments(pdf: Pdf) -> None:
    sanitize.remove_attachments(pdf)
    sanitize.remove_multimedia(pdf)
    sanitize.remove_collection(pdf)
    for specification in _holders(pdf, ["/EF"]):
        drop(specification, "/EF", "/RF")
