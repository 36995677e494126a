"""Logs as JSON lines on stderr."""

import logging
import traceback
from datetime import UTC, datetime

import msgspec


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "part": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's message could quote a document, so only its type and frames are kept.
            line["error"] = type(error).__name__
            line["frames"] = [f"{f.filename}:{f.lineno}" for f in traceback.extract_tb(error.__traceback__)]
        return msgspec.json.encode(line).decode()


def configure_logs() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("scanledger").setLevel(logging.INFO)
    for chatty in ("urllib3", "psycopg.pool", "python_multipart"):  # the first and last quote what was sent
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
