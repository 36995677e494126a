"""Lets a container's health check ask whether a worker lives."""

import asyncio
from contextlib import closing, suppress

from scanledger.services import SetupError

_ALIVE = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


async def answer_probes(port: int) -> asyncio.Server:
    """The worker's own event loop answers, so a frozen worker does not. An outage is no fault of its."""
    try:
        return await asyncio.start_server(_answer, "127.0.0.1", port)
    except OSError as error:
        raise SetupError(f"--health-port {port} cannot be used: {error.strerror}.") from None


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError):
        await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 5)
        writer.write(_ALIVE)
