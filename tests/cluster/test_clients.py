"""Where the defaults of Kafka's and Redis's clients would fail a service that runs for weeks."""

import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import msgspec
import pytest
from redis import Redis

from resight.bus.kafka import Sender
from resight.cluster.settings import Settings
from resight.errors import OutageError, ResightError
from tests.waiting import eventually

pytestmark = pytest.mark.cluster


def test_waiting_for_kafka_leaves_no_thread_behind():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        broker = Settings(kafka=f"127.0.0.1:{deaf.getsockname()[1]}").broker()
        broker = replace(broker, options=broker.options | {"bootstrap_timeout_ms": 50})
        before = set(threading.enumerate())
        for attempt in broker.consumer, lambda: broker.settle_topics(1, 1), lambda: Sender(broker):
            with pytest.raises(OutageError, match="Kafka does not answer"):
                attempt()
    assert set(threading.enumerate()) <= before


def test_a_sender_closes_while_kafka_is_silent(cluster, kafka, monkeypatch):
    monkeypatch.setattr("resight.bus.kafka._CLOSE_SECONDS", 0.1)
    broker = msgspec.convert(cluster.variables, Settings, strict=False).broker()
    eventually(lambda: broker.settle_topics(1, 1))
    before, sender = set(threading.enumerate()), Sender(broker)
    sender.send("files", 0, "gate", b"taken").get()
    kafka.child.send_signal(signal.SIGSTOP)
    try:
        untaken = [sender.send("files", 0, "gate", bytes(100_000)) for _ in range(2)]
        sender.close()
    finally:
        kafka.child.send_signal(signal.SIGCONT)
    assert untaken[-1].failed()
    assert set(threading.enumerate()) <= before


def test_many_threads_can_wait_on_a_slow_redis(redis, monkeypatch):
    monkeypatch.setattr("resight.registry.redis_store._TIMEOUT_SECONDS", 90)
    store = Settings(redis=redis.address, prefix="slow.").store()
    with Redis("127.0.0.1", redis.port) as raw, ThreadPoolExecutor(120) as pool:
        raw.client_pause(90_000, all=False)
        try:
            writes = [pool.submit(store.put, "keys", str(number), b"value") for number in range(120)]
            eventually(lambda: raw.info()["blocked_clients"] == 120 or any(each.done() for each in writes))
        finally:
            raw.client_unpause()
    assert [each.exception() for each in writes] == [None] * 120


def test_a_redis_user_without_rights_is_not_an_outage(redis):
    with Redis("127.0.0.1", redis.port) as raw:
        raw.execute_command("ACL SETUSER reader on >secret ~* +@read +@connection")
    store = Settings(redis=redis.address, redis_user="reader", redis_password="secret").store()
    with pytest.raises(ResightError, match=r"Redis refuses: .* no permissions"):
        store.put("keys", "key", b"value")
