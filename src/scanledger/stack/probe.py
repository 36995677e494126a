"""Asks a listener on this machine how it is."""

import ssl
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection

from scanledger.stack.home import Listener


def status_of(listener: Listener, path: str, seconds: float) -> int:
    """Raises `OSError` or `HTTPException` if it does not answer."""
    with closing(_connection(listener, seconds)) as connection:
        connection.request("GET", path)
        return connection.getresponse().status


def _connection(listener: Listener, seconds: float) -> HTTPConnection:
    if not listener.tls:
        return HTTPConnection(listener.host, listener.port, timeout=seconds)
    # Nothing secret is sent, and the certificate is for the name that clients use.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return HTTPSConnection(listener.host, listener.port, timeout=seconds, context=context)
