import time

from resight import ResightError


def eventually(condition, seconds=90):
    """The first true result. A ResightError counts as not yet."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if outcome := condition():
                return outcome
        except ResightError as error:
            outcome = error
        assert time.monotonic() < deadline, f"Still {outcome!r} after {seconds} s."
        time.sleep(0.1)
