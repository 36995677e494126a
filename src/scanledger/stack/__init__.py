"""Kafka, PostgreSQL and S3 on this machine's loopback, installed and supervised for one home."""

from scanledger.stack.control import pids, running, services, start, stop
from scanledger.stack.errors import StackError
from scanledger.stack.home import Listener, LocalServices

__all__ = ["Listener", "LocalServices", "StackError", "pids", "running", "services", "start", "stop"]
