from cronium_lint.base.durations import HOUR, MINUTE, SECOND
from cronium_lint.base.instants import NEVER
from cronium_lint.base.sliding_window import SlidingWindow
from tests.support.clock import at

NOON = at("2027-03-01 12:00")


def test_an_event_counts_for_exactly_the_length_of_the_window():
    window = SlidingWindow(5, MINUTE)
    window.add(NOON, 3)
    window.add(NOON + 10 * SECOND, 2)
    assert window.room(NOON + 59 * SECOND) == 0
    assert window.next_expiry == NOON + MINUTE
    assert window.room(NOON + MINUTE) == 3
    assert window.room(NOON + 70 * SECOND) == 5
    assert window.next_expiry == NEVER


def test_a_clock_that_is_set_back_keeps_it_full_for_one_length_only():
    window = SlidingWindow(1, MINUTE)
    window.add(NOON)
    now = NOON - HOUR
    window.allow_for_clock_change(now)
    assert window.room(now) == 0
    assert window.room(now + MINUTE) == 1
