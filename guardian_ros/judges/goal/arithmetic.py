"""The goal judge's matrix products are small, and come between runs of the encoder."""

import functools
from contextlib import AbstractContextManager

from threadpoolctl import ThreadpoolController

_controller = functools.cache(ThreadpoolController)


def on_one_thread() -> AbstractContextManager[object]:
    """NumPy's other threads would spin after each product, and take the encoder's cores."""
    return _controller().limit(limits=1, user_api="blas")
