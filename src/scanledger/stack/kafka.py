"""Apache Kafka, as one durable node that lets nobody in without a password and a grant."""

import os
import secrets
import shutil
import socket
from pathlib import Path
from string import Template

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from scanledger import files
from scanledger.stack.home import HOST, USER, Access, Home
from scanledger.stack.part import Part, service_environment

HERE = Path(__file__).parent
# Paths that Kafka reads are relative to the home: its settings would split a path at a comma.
DATA, DRAFT = "data/kafka", "data/kafka.new"
SETTINGS, SCRATCH = "run/kafka.properties", "run/java"
JVM_OPTIONS = [
    "-Xms128m",
    "-Xmx768m",
    # The cores are for OCR: no concurrent collector, and only the cheap compiler.
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",
    "--sun-misc-unsafe-memory-access=allow",
    "--enable-native-access=ALL-UNNAMED",
    "-Djava.net.preferIPv4Stack=true",
    f"-Djava.io.tmpdir={SCRATCH}",
    f"-Dlog4j2.configurationFile={(HERE / 'log4j2.properties').as_uri()}",
]


class KafkaPart(Part):
    stop_seconds = 20.0

    def __init__(self, home: Home, access: Access, java: Path, kafka: Path) -> None:
        self._access = access
        jars = os.pathsep.join(sorted(map(str, (kafka / "jars").glob("*.jar"))))
        self._java = [str(java / "lib/jvm/bin/java"), *JVM_OPTIONS]
        env = service_environment(home) | {"CLASSPATH": jars}
        super().__init__(home, "kafka", [*self._java, "kafka.Kafka", SETTINGS], env)

    async def set_up(self) -> None:
        shutil.rmtree(self.home.path / SCRATCH, ignore_errors=True)
        files.make_folder(self.home.path / SCRATCH)
        if not any((self.home.path / DATA).glob("*")):
            await self._format()
        self._write_settings(DATA)

    def answers(self) -> bool:
        kafka = self._access.services().kafka
        settings: dict[str, str | int | float | bool] = {
            "bootstrap.servers": kafka.servers,
            "security.protocol": "SASL_PLAINTEXT",
            "sasl.mechanism": kafka.mechanism,
            "sasl.username": USER,
            "sasl.password": self._access.passwords.kafka,
            "log_level": 0,
        }
        try:
            socket.create_connection((HOST, self._access.ports.kafka), timeout=1).close()
            cluster = AdminClient(settings).list_topics(timeout=2)
        except (OSError, KafkaException):
            return False
        partitions = (each for topic in cluster.topics.values() for each in topic.partitions.values())
        return bool(cluster.brokers) and all(partition.leader >= 0 for partition in partitions)

    async def _format(self) -> None:
        """Format aside and rename, so that data that exists is whole and is never touched."""
        shutil.rmtree(self.home.path / DRAFT, ignore_errors=True)
        self._write_settings(DRAFT)
        scram = f"SCRAM-SHA-256=[name={USER},password={self._access.passwords.kafka}]"
        command = f"format --config {SETTINGS} --cluster-id {_new_cluster_id()} --add-scram {scram}"
        arguments = self.home.path / SCRATCH / "format"  # a file keeps the password off the command line
        files.write(arguments, f"kafka.tools.StorageTool {command}".encode())
        await self.run([*self._java, f"@{SCRATCH}/format"], quiet=True)  # it prints the SCRAM keys
        arguments.unlink()
        files.publish(self.home.path / DRAFT, self.home.path / DATA)

    def _write_settings(self, data: str) -> None:
        ports, passwords = self._access.ports, self._access.passwords
        settings = Template((HERE / "kafka.properties").read_text()).substitute(
            data=data,
            host=HOST,
            port=ports.kafka,
            controller_port=ports.controller,
            user=USER,
            password=passwords.kafka,
            controller_password=passwords.controller,
        )
        files.write(self.home.path / SETTINGS, settings.encode())


def _new_cluster_id() -> str:
    # Sixteen bytes in base64. With a leading dash it would be read as an option.
    return "S" + secrets.token_urlsafe(16)[1:]
