"""Why a job was rejected, retried or sent to review. The gate's reasons are in `checks`."""

from enum import StrEnum


class Reason(StrEnum):
    EMPTY = "empty"
    NOT_A_DOCUMENT = "not-a-document"
    TRUNCATED = "truncated"
    DAMAGED = "damaged"
    PASSWORD_PROTECTED = "password-protected"
    TOO_LARGE = "too-large"
    TOO_MANY_PAGES = "too-many-pages"
    TOO_MANY_PIXELS = "too-many-pixels"
    DECOMPRESSION_LIMIT = "decompression-limit"
    ACTIVE_CONTENT = "active-content"
    INVALID_METADATA = "invalid-metadata"
    UNUSUAL_CODEC = "unusual-codec"
    PROCESSING_ERROR = "processing-error"
    TIMED_OUT = "timed-out"
    WORKER_CRASHED = "worker-crashed"
    LEASE_LOST = "lease-lost"
    ARTIFACT_LOST = "artifact-lost"
    OUTAGE = "outage"


ADVICE: dict[str, str] = {
    Reason.EMPTY: "The file is empty. Export or scan it again.",
    Reason.NOT_A_DOCUMENT: "Send a PDF, TIFF, JPEG, PNG, HEIC, WebP, BMP or GIF file.",
    Reason.TRUNCATED: "The file ends early. Copy or download it again, then send it as a new revision.",
    Reason.DAMAGED: "The file cannot be read whole. Export or scan it again, then send it as a new revision.",
    Reason.PASSWORD_PROTECTED: "Save a copy without the password and send it as a new revision.",
    Reason.TOO_LARGE: "Split the document, or raise limits.megabytes.",
    Reason.TOO_MANY_PAGES: "Split the document, or raise limits.pages.",
    Reason.TOO_MANY_PIXELS: "Scan at a lower resolution, or raise limits.megapixels.",
    Reason.DECOMPRESSION_LIMIT: "Export the file again, or raise limits.decompressed_megabytes.",
    Reason.ACTIVE_CONTENT: "The profile refuses scripts, launch actions or attachments. Send a plain copy.",
    Reason.INVALID_METADATA: "Correct the metadata to fit the profile's schema and send a new revision.",
    Reason.UNUSUAL_CODEC: "The file looks valid, but its images cannot be decoded here. Export it again.",
    Reason.PROCESSING_ERROR: "Every attempt failed. Retry the job once the cause is mended, or reject it.",
    Reason.TIMED_OUT: "Every attempt ran out of time. Raise work.task_seconds and retry, or reject the job.",
    Reason.WORKER_CRASHED: "It kills its worker. Raise work.memory_megabytes and retry, or reject the job.",
    Reason.LEASE_LOST: "Workers kept vanishing during this job. Check their hosts, then retry it.",
    Reason.ARTIFACT_LOST: "A stored object is missing or altered. Run `scanledger ledger check`.",
    Reason.OUTAGE: "A service is unreachable. Work goes on when it is back.",
}


class Refusal(Exception):
    """Bad input: trying again cannot help. `detail` goes on the log, so it never quotes the document."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason = reason
        self.detail = detail
