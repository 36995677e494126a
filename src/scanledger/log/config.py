"""librdkafka's settings, made in one place so that TLS and SASL reach every client."""

import logging
from typing import Any

from scanledger.services import Kafka

TIMEOUT = 10.0


def client_config(kafka: Kafka) -> dict[str, Any]:
    protocol = ("SASL_" if kafka.username else "") + ("SSL" if kafka.tls else "PLAINTEXT")
    config: dict[str, Any] = {
        "bootstrap.servers": kafka.servers,
        "security.protocol": protocol,
        "reconnect.backoff.max.ms": 1000,
        "enable.metrics.push": False,
        "logger": logging.getLogger("kafka"),
        "log_level": 3,
    }
    if kafka.username:
        config |= {
            "sasl.mechanism": kafka.mechanism,
            "sasl.username": kafka.username,
            "sasl.password": kafka.password,
        }
    files = {"ca": kafka.ca_file, "certificate": kafka.cert_file, "key": kafka.key_file}
    return config | {f"ssl.{name}.location": path for name, path in files.items() if path}


def producer_config(kafka: Kafka) -> dict[str, Any]:
    return client_config(kafka) | {
        "enable.idempotence": True,
        "partitioner": "murmur2_random",  # as Java's and aiokafka's clients hash keys
        "linger.ms": 0,
        "delivery.timeout.ms": int(TIMEOUT * 1000),
    }
