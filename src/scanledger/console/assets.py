"""The console's files, and the policy that they are served under."""

import functools
import hashlib
from pathlib import Path
from typing import NamedTuple

import msgspec

from scanledger.schemas import checks, identity, reasons
from scanledger.schemas.fold.state import State
from scanledger.schemas.search import LONGEST_QUERY, READERS

_FOLDER = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With no policy allowed, the browser refuses to parse any string as markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Asset(NamedTuple):
    content: bytes
    media_type: str

    @property
    def etag(self) -> str:
        return f'"{hashlib.sha256(self.content).hexdigest()[:32]}"'


@functools.cache
def assets() -> dict[str, Asset]:
    """By path. A request is looked up here, so it never reaches the file system."""
    files = {
        file.relative_to(_FOLDER).as_posix(): Asset(file.read_bytes(), _MEDIA_TYPES[file.suffix])
        for file in _FOLDER.rglob("*")
        if file.suffix in _MEDIA_TYPES
    }
    return files | {"": files["index.html"], "js/vocabulary.js": _vocabulary()}


def _vocabulary() -> Asset:
    """A module of the server's own codes and advice, so that the console keeps no copy of them."""
    exports = {
        "ADVICE": {str(code): advice for code, advice in (reasons.ADVICE | checks.ADVICE).items()},
        "UNWAIVABLE": sorted(checks.UNWAIVABLE),
        "STATES": list(State),
        # Browsers want a literal hyphen in a class escaped.
        "CODE_PATTERN": identity.DOCUMENT_PATTERN.replace("-]", r"\-]"),
        "LONGEST_QUERY": LONGEST_QUERY,
        "SEARCHERS": sorted(set().union(*READERS.values())),
    }
    lines = (b"export const %b = %b;\n" % (k.encode(), msgspec.json.encode(v)) for k, v in exports.items())
    return Asset(b"".join(lines), _MEDIA_TYPES[".js"])
