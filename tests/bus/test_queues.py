import threading
from contextlib import closing
from types import SimpleNamespace

import pytest

from resight.bus.queues import Line


def stage(function):
    return SimpleNamespace(process=lambda events: [function(event) for event in events])


def test_events_pass_every_stage_in_order():
    results, done = [], threading.Event()

    def deliver(event):
        results.append(event)
        if len(results) == 500:
            done.set()

    with closing(Line([stage(lambda n: n + 1), stage(lambda n: n * 2)], deliver)) as line:
        for number in range(500):
            line.put(number)
        line.wait_for(done)
    assert results == [(number + 1) * 2 for number in range(500)]


def test_a_sender_never_runs_far_ahead_of_a_slow_stage():
    sent, leads, pause = [], [], threading.Event()

    def slow(number):
        pause.wait(0.001)
        leads.append(len(sent) - number)

    with closing(Line([stage(slow)], lambda _: None)) as line:
        for number in range(300):
            line.put(number)
            sent.append(number)
    assert 16 <= max(leads) <= 33


def test_a_stages_failure_reaches_whoever_waits_or_sends():
    with closing(Line([stage(int), stage(lambda n: 1 / n)], lambda _: None)) as line:
        line.put(0)
        with pytest.raises(ZeroDivisionError):
            line.wait_for(threading.Event())
        with pytest.raises(ZeroDivisionError):
            line.put(1)
