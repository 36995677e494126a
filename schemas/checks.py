"""Why the gate held an output back, and what it only remarks on."""

from enum import StrEnum


class Check(StrEnum):
    """Worst first."""

    MISSING_PAGES = "missing-pages"
    EXTRA_PAGES = "extra-pages"
    PAGES_OUT_OF_ORDER = "pages-out-of-order"
    PAGE_BLANKED = "page-blanked"
    PAGE_RESIZED = "page-resized"
    PAGE_ROTATED = "page-rotated"
    PAGE_DIFFERS = "page-differs"
    DYNAMIC_FORM = "dynamic-form"
    COPY_LOOKS_SIGNED = "copy-looks-signed"
    TEXT_MISSING = "text-missing"
    TEXT_MISPLACED = "text-misplaced"
    TEXT_ALTERED = "text-altered"
    TEXT_DOUBLED = "text-doubled"
    PRINT_UNREAD = "print-unread"
    UNEXPECTED_PAGE_COUNT = "unexpected-page-count"
    FIELD_MISSING = "field-missing"
    SIGNATURE_BROKEN = "signature-broken"
    SIGNATURE_REQUIRED = "signature-required"


class Note(StrEnum):
    BLANK_PAGE = "blank-page"
    NO_TEXT = "no-text"
    PARTLY_READ = "partly-read"
    DUPLICATED_PAGE = "duplicated-page"
    SIGNED = "signed"
    CHANGED_AFTER_SIGNING = "changed-after-signing"


UNWAIVABLE: frozenset[str] = frozenset({Check.MISSING_PAGES})

ADVICE: dict[str, str] = {
    Check.MISSING_PAGES: "The copy lacks pages of its source and cannot be released. Retry or reject it.",
    Check.EXTRA_PAGES: "The copy has more pages than its source. Retry the job, or reject it.",
    Check.PAGES_OUT_OF_ORDER: "These pages show other pages of the source. Retry the job, or reject it.",
    Check.PAGE_BLANKED: "These pages are blank in the copy only. Retry the job, or reject it.",
    Check.PAGE_RESIZED: "These pages are clipped or stretched. Release the job only if nothing is cut off.",
    Check.PAGE_ROTATED: "These pages are not turned the way they were read. Retry the job, or reject it.",
    Check.PAGE_DIFFERS: "Compare the marked areas with the source. Release the job only if nothing is lost.",
    Check.DYNAMIC_FORM: "The form's content exists only as XFA. Print it to PDF and send a new revision.",
    Check.COPY_LOOKS_SIGNED: "The copy carries a signature that belongs to the source. Retry or reject it.",
    Check.TEXT_MISSING: "The marked print cannot be searched. Rescan it, or release the job without it.",
    Check.TEXT_MISPLACED: "The searchable text does not lie on the print. Retry the job, or reject it.",
    Check.TEXT_ALTERED: "The searchable text is not what was read or sent. Retry the job, or reject it.",
    Check.TEXT_DOUBLED: "Words would be found and copied twice. Retry the job, or release it as it is.",
    Check.PRINT_UNREAD: "Add the marked print's language to the profile, or rescan, and send a new revision.",
    Check.UNEXPECTED_PAGE_COUNT: "The sender declared another page count. Ask for the whole document.",
    Check.FIELD_MISSING: "A required field was not found. Release the job if you can see it on the page.",
    Check.SIGNATURE_BROKEN: "A signature does not match the bytes it signs. Ask the signer for a fresh copy.",
    Check.SIGNATURE_REQUIRED: "No trusted signature covers the whole file. Ask for a signed copy.",
}
