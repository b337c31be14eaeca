"""Readings as an operator would write them."""

import numpy as np


def plain(value: float, digits: int = 3, *, sign: bool = False) -> str:
    """To this many significant digits, and never with an exponent."""
    return np.format_float_positional(value + 0.0, digits, fractional=False, trim="-", sign=sign)
