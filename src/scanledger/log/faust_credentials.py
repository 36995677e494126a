"""The same TLS and SASL settings, in the form that Faust takes."""

import ssl
from typing import Any

import faust

from scanledger.services import Kafka


def faust_credentials(kafka: Kafka) -> Any:
    context = ssl.create_default_context(cafile=kafka.ca_file) if kafka.tls else None
    if context and kafka.cert_file:
        context.load_cert_chain(kafka.cert_file, kafka.key_file)
    if kafka.username:
        return faust.SASLCredentials(
            username=kafka.username, password=kafka.password, mechanism=kafka.mechanism, ssl_context=context
        )
    return context
