"""A recording's random sample: the attempts that judges are measured on, and never learn from."""

import hashlib
from typing import Final

from guardian_ros.core.request import DEMONSTRATION
from guardian_ros.episodes.rows import Row

SAMPLED_ONE_IN: Final = 5
RANKS: Final = 16**12 // SAMPLED_ONE_IN


def verdict_in(row: Row) -> Row:
    """The node's; empty for an episode that no node recorded."""
    verdict = row.get("verdict")
    return verdict if isinstance(verdict, dict) else {}


def is_demonstration(row: Row) -> bool:
    return str(row.get("group")).startswith(DEMONSTRATION)


def sample_rank(name: str, row: Row) -> int | None:
    """None outside the sample. It depends on the id, so it is the same for everyone, for ever."""
    rank, part = divmod(int(hashlib.sha256(name.encode()).hexdigest()[:12], 16), SAMPLED_ONE_IN)
    return None if part or not verdict_in(row) or is_demonstration(row) else rank
