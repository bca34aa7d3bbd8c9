"""Ids of operations, answers and runs."""

import os
import time


def new_id(prefix: str) -> str:
    # Time first, so that new rows go to the end of an index, however large it is.
    now = int(time.time() * 1000).to_bytes(6)[1:]
    return f"{prefix}_{(now + os.urandom(10)).hex()}"
