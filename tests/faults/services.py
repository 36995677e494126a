"""The local stack's Kafka, PostgreSQL and S3, unsupervised, so that an outage lasts as long as is asked."""

import asyncio
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from string import Template

from confluent_kafka.admin import AdminClient
from faults.processes import Process
from msgspec.structs import replace

from scanledger import files
from scanledger.log.config import client_config
from scanledger.stack import kafka, postgres, programs, s3
from scanledger.stack.home import HOST, USER, Home

_CLUSTER = "ScanledgerFaultHarnesA"  # sixteen bytes in base64
# Later lines win. Replicas, not the disk, make a record durable here, and the timings are Kafka's own.
_REPLICATED = """
node.id={node}
controller.quorum.voters={voters}
log.flush.interval.messages=9223372036854775807
offsets.topic.replication.factor=3
offsets.topic.num.partitions=3
transaction.state.log.replication.factor=3
transaction.state.log.min.isr=2
controller.quorum.election.timeout.ms=1000
controller.quorum.election.backoff.max.ms=1000
broker.session.timeout.ms=9000
broker.heartbeat.interval.ms=2000
"""


class Service(Process):
    def __init__(self, part, name=None):
        super().__init__(name or part.name, part.argv, part.env, part.home.path, part.answers)
        self._part = part

    def start(self):
        asyncio.run(self._part.set_up())
        return super().start()


class Replica(kafka.KafkaPart):
    """One of three nodes, each both broker and controller."""

    def __init__(self, home, access, node, voters):
        super().__init__(home, access, programs.ensure("java"), programs.ensure("kafka"))
        self.settings = Template((kafka.HERE / "kafka.properties").read_text()).substitute(
            data=kafka.DATA,
            host=HOST,
            port=access.ports.kafka,
            controller_port=access.ports.controller,
            user=USER,
            password=access.passwords.kafka,
            controller_password=access.passwords.controller,
        ) + _REPLICATED.format(node=node, voters=voters)
        self.scram = f"SCRAM-SHA-256=[name={USER},password={access.passwords.kafka}]"

    async def set_up(self):
        if not (self.home.path / kafka.DATA).exists():
            files.make_folder(self.home.path / kafka.SCRATCH)
            (self.home.path / kafka.SETTINGS).write_text(self.settings)
            tool = [*self.argv[:-2], "kafka.tools.StorageTool", "format", "--config", kafka.SETTINGS]
            options = ["--cluster-id", _CLUSTER, "--add-scram", self.scram]
            where = {"cwd": self.home.path, "env": self.env}
            await asyncio.to_thread(subprocess.run, tool + options, check=True, capture_output=True, **where)


def _home(path):
    (home := Home(path)).create()
    return home, home.renew_access()


class Services:
    def __init__(self, folder, brokers):
        home, access = _home(folder)
        self.addresses = access.services()
        self.postgres = Service(postgres.PostgresPart(home, access, programs.ensure("postgresql")))
        self.s3 = Service(s3.part(home, access, programs.ensure("minio")))
        if brokers == 1:
            java, jars = programs.ensure("java"), programs.ensure("kafka")
            self.brokers = {1: Service(kafka.KafkaPart(home, access, java, jars))}
        else:
            self._replicate(folder, access.passwords)

    def _replicate(self, folder, passwords):
        nodes = {node: _home(folder / f"kafka-{node}") for node in (1, 2, 3)}
        voters = ",".join(f"{node}@{HOST}:{access.ports.controller}" for node, (_, access) in nodes.items())
        self.brokers = {
            node: Service(Replica(home, replace(access, passwords=passwords), node, voters), f"kafka-{node}")
            for node, (home, access) in nodes.items()
        }
        servers = ",".join(f"{HOST}:{access.ports.kafka}" for _, access in nodes.values())
        cluster = replace(self.addresses.kafka, servers=servers, replication=3)
        self.addresses = replace(self.addresses, kafka=cluster)

    def __iter__(self):
        return iter([*self.brokers.values(), self.postgres, self.s3])

    def start(self):
        # Every process has a session of its own, so only unwinding ends them.
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.default_int_handler)
        with ThreadPoolExecutor(5) as pool:
            list(pool.map(lambda service: service.start().until_ready(), self))

    def close(self):
        if self.postgres.pid:
            self.postgres.stop(signal.SIGQUIT)  # a kill would leave its shared memory behind
        for service in self:
            service.kill()

    def partitions(self):
        """Of each topic, as Kafka has them now."""
        topics = AdminClient(client_config(self.addresses.kafka)).list_topics(timeout=30).topics
        return {name: list(topic.partitions.values()) for name, topic in topics.items()}

    def replicated(self):
        """Whether every replica is in step, so that another broker can be lost."""
        return all(len(p.isrs) == len(p.replicas) for topic in self.partitions().values() for p in topic)
