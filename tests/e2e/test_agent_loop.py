"""Faust's defaults lose records. These hold the loop that all agents share to a real broker."""

import asyncio
from contextlib import closing

from confluent_kafka import Consumer, TopicPartition
from e2e.harness import eventually, unique

from scanledger.log.admin import Admin, Spec
from scanledger.log.config import client_config
from scanledger.processors.agents import Agent, run_agents
from scanledger.services import Outage


def test_nothing_is_committed_past_an_unfinished_record_and_a_failure_does_not_lose_one(plane):
    topic, handled, failures = unique("loop"), [], [Outage("for a moment"), *[KeyError("a bug")] * 3]
    Admin(plane.site.kafka).create([Spec(topic, 1, {})])
    for word in ("done", "flaky", "stuck", "later", "last"):
        plane.produce(topic, word.encode())

    def committed():
        with closing(Consumer(client_config(plane.site.kafka) | {"group.id": topic})) as consumer:
            return consumer.committed([TopicPartition(topic, 0)], 30)[0].offset

    async def decode(data):
        return data.decode()

    async def handle(arrival):
        if arrival.record == "flaky" and failures:
            raise failures.pop()
        if arrival.record == "stuck":
            await asyncio.Event().wait()
        handled.append(arrival.record)

    async def run(inside):
        async with run_agents([Agent(inside, "test", topic, topic, decode, handle, 4)]):
            await asyncio.to_thread(eventually, lambda: len(handled) == 4 and committed() >= 2)

    plane.inside(run)
    assert (handled, committed()) == (["done", "later", "last", "flaky"], 2)
