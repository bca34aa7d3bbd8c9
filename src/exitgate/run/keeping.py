"""What a run keeps for later: checkpoints, caches and vector stores."""

from __future__ import annotations

from exitgate.run.base import RunBase


class Keeping(RunBase):
    pass
