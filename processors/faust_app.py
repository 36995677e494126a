"""How Faust is set up: no tables, no web server, raw records, and few timers."""

import asyncio
import logging

import faust
from aiokafka import AIOKafkaConsumer
from faust.transport.drivers import aiokafka as driver

from scanledger.ledger.plane import Site
from scanledger.log.faust_credentials import faust_credentials

logging.getLogger(__name__).setLevel(logging.WARNING)  # Faust logs under the module of a subclass

_SESSION_SECONDS = 9
_REBALANCE_SECONDS = 60
_FETCHER_SECONDS = 2  # longer than a fetch, whose answer wakes the fetcher anyway


class _Thread(driver.AIOKafkaConsumerThread):
    def _create_consumer(self, loop: asyncio.AbstractEventLoop) -> AIOKafkaConsumer:
        """Faust has no setting for `consumer_timeout_ms`, whose default wakes it five times a second."""
        consumer = super()._create_consumer(loop)
        consumer._consumer_timeout = _FETCHER_SECONDS
        return consumer


class _Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)


class _Transport(driver.Transport):
    Consumer = _Consumer


def faust_app(site: Site, group: str) -> faust.App:
    """One for each stage, since a full queue would block an app's other agents."""
    app = faust.App(
        group,
        broker=[f"kafka://{server.strip()}" for server in site.kafka.servers.split(",")],
        broker_credentials=faust_credentials(site.kafka),
        broker_session_timeout=_SESSION_SECONDS,
        broker_heartbeat_interval=_SESSION_SECONDS / 3,
        broker_rebalance_timeout=_REBALANCE_SECONDS,
        broker_request_timeout=_REBALANCE_SECONDS + 10,
        broker_max_poll_interval=1_000_000,  # passing it would hang the worker for good
        broker_max_poll_records=16,
        broker_commit_livelock_soft_timeout=1_000_000,
        stream_buffer_maxsize=64,
        stream_processing_timeout=1_000_000,
        stream_recovery_delay=0,
        table_standby_replicas=0,
        key_serializer="raw",
        value_serializer="raw",
        topic_allow_declare=False,
        topic_disable_leader=True,
        store="memory://",
        datadir=site.spool / "faust",
        web_enabled=False,
        loop=asyncio.get_running_loop(),
    )
    app.transport = _Transport(app.conf.broker, app)
    return app
