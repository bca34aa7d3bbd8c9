"""Ids of operations, answers and runs."""

import base64
import os
import time


def new_id(prefix: str) -> str:
    # Time first, so that new rows go to the end of an index, however large it is.
    now = int(time.time() * 1000).to_bytes(6)[1:]
    return f"{prefix}_{base64.b32hexencode(now + os.urandom(10)).decode().lower()}"
