"""What the endpoints answer."""

import json

# Every answer holds this, so that a load can tell the real one from an error.
MARK = "TABLE-7431"


def answer(slots: int) -> str:
    rows = [
        {"id": 1000 + n, "start": f"2027-03-04T{n % 24:02}:30:00+01:00", "seats": n % 7 + 2, "area": "garden terrace"}
        for n in range(slots)
    ]
    return json.dumps({"slots": rows, "table": MARK}, separators=(",", ":"))


def answer_of(size: int) -> str:
    """One of nearly `size` bytes."""
    longest_slot = len(answer(2)) - len(answer(1)) + 2
    return answer(size // longest_slot)


ANSWERS = {"small": answer(2), "large": answer(170)}
