"""Logs as JSON lines on stderr."""

import logging
import traceback
from datetime import UTC, datetime

import msgspec

_REPEAT_SECONDS = 10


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


class _Sparing(logging.Filter):
    """While a broker is down, Kafka's clients would report it hundreds of times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._last: dict[tuple[str, str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.name.startswith(("kafka", "aiokafka")):
            return True
        source = (record.name, record.pathname, record.lineno)
        if heard := record.created >= self._last.get(source, 0) + _REPEAT_SECONDS:
            self._last[source] = record.created
        return heard


def configure_logs() -> None:
    handler = logging.StreamHandler()
    handler.addFilter(_Sparing())
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("scanledger").setLevel(logging.INFO)
    for chatty in ("urllib3", "psycopg.pool", "python_multipart"):  # the first and last quote what was sent
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
