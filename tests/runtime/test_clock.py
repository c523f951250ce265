"""A time limit counts the time for which code really ran."""

import threading

import pytest

from marl_teach.runtime.watchdog import TookTooLong, call_within
from tests.runtime.fake_time import FakeTime


@pytest.fixture
def time(monkeypatch):
    return FakeTime(monkeypatch)


@pytest.mark.parametrize(
    "seconds, share",
    [(1.75, 1), (1.75, 0), (1.75, 8), (15, 0.1), (30, 0.03)],
    ids=["computing", "asleep", "on eight cores", "busy machine", "very busy machine"],
)
def test_code_within_its_limit_is_left_alone(time, seconds, share):
    assert call_within(2, lambda: time.run(seconds, share) or "done") == "done"


@pytest.mark.parametrize(
    "share, stopped_at",
    [(1, 2), (0, 2), (0.25, 8), (0.03125, 40)],
    ids=["computing", "asleep", "busy machine", "dozing"],
)
def test_code_that_never_ends_is_stopped(time, share, stopped_at):
    with pytest.raises(TookTooLong):
        call_within(2, time.run, 1000, share)
    assert stopped_at <= time.wall <= stopped_at + 1


def test_a_suspension_costs_nothing(time):
    def work():
        time.run(0.5, share=0)
        time.jump(3600)
        time.run(0.5)
        return "done"

    assert call_within(2, work) == "done"


def test_one_long_call_that_keeps_the_waiter_from_looking_is_counted(time):
    with pytest.raises(TookTooLong):
        call_within(2, time.jump, 5, 1.0)


def test_code_that_blocks_is_stopped_by_the_real_clocks():
    never = threading.Event()
    with pytest.raises(TookTooLong):
        call_within(0.1, never.wait)
    never.set()
