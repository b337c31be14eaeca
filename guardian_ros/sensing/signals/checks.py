"""Whether a signal can be trusted."""

from dataclasses import replace
from typing import Final

import numpy as np

from guardian_ros.core.errors import Undecided
from guardian_ros.core.settings import Settings, SignalSource
from guardian_ros.core.timeline import Samples, Signal
from guardian_ros.core.timeline.signal import Numbers
from guardian_ros.core.verdict import Fault
from guardian_ros.sensing.signals.buffer import DOUBLED, FLICKER_S, least_jump, missing_joint

_LEAST_TO_BE_FROZEN: Final = 10  # Samples.


def usable_signals(
    signals: tuple[Signal, ...], settings: Settings, *, needs_one: bool
) -> tuple[Signal, ...]:
    """`signals` without their absent channels, and without optional ones that are faulty.

    One that the settings do not list is left as it is.

    Raises:
        Undecided: A required signal is missing or faulty or, with `needs_one`, the last one is.
    """
    found = {signal.name: signal for signal in signals}
    for source in settings.signals:
        try:
            if source.name not in found:
                raise Undecided(Fault.STALE_SIGNAL, "It has no samples for this attempt.")
            signal = found[source.name]
            found[source.name] = signal.holding(checked(signal.read(), source))
        except Undecided as error:
            found.pop(source.name, None)
            if source.required or (needs_one and not found):
                raise Undecided(error.fault, f"Signal '{source.name}': {error}") from error
    return tuple(found.values())


def checked(samples: Samples, source: SignalSource) -> Samples:
    """`samples` without the channels that are NaN throughout, as an unmeasured effort is.

    Raises:
        Undecided: They are not finite, are constant, or come from two publishers.
    """
    measured = ~np.isnan(samples.values).all(axis=0)
    if not measured.any():
        raise Undecided(Fault.BAD_SIGNAL, "It has no finite value.")
    names, columns = np.array(samples.channels, str)[measured], samples.values[:, measured]
    samples = replace(samples, channels=tuple(names.tolist()), values=columns)
    if source.role:  # Only its position matters, and that may rightly stay still.
        names = np.array([source.joint or "its position"])
        columns = position_of(samples, source)[:, None]
    if (broken := ~np.isfinite(columns).all(axis=0)).any():
        listed = ", ".join(names[broken][:4])
        raise Undecided(Fault.BAD_SIGNAL, f"Some values are missing or not finite, in {listed}.")
    if source.role == "gripper":
        _check_one_publisher(samples.times, columns, least_jump(source))
    elif not source.role:
        positions = columns[:, np.char.endswith(names, ".position")]
        _check_one_publisher(samples.times, positions, least_jump(source))
        constant = len(columns) >= _LEAST_TO_BE_FROZEN and not np.ptp(columns, axis=0).any()
        if constant and source.detect_frozen:
            raise Undecided(
                Fault.FROZEN_SIGNAL,
                "It is constant. Restart its driver or, if that is as it should be, set "
                f"signal.{source.name}.detect_frozen to false.",
            )
    return samples


def position_of(samples: Samples, source: SignalSource) -> Numbers:
    return samples.values[:, samples.channels.index(position_channel(samples, source))]


def position_channel(samples: Samples, source: SignalSource) -> str:
    """The one channel that says how a gripper stands.

    Raises:
        Undecided: There is no such channel, or there are several.
    """
    channels = list(samples.channels)
    named = [c for c in (f"{source.joint}.position", source.joint) if c in channels]
    positions = [c for c in channels if c.rpartition(".")[2].lower() == "position"]
    # A file that holds one joint need not name it.
    unnamed = [
        c
        for c in positions or channels
        if not source.joint or c.lower() == "position" or (len(channels) == 1 and not positions)
    ]
    if not named and len(unnamed) != 1:
        raise missing_joint(source.joint, channels)
    return (named or unnamed)[0]


def _check_one_publisher(times: Numbers, positions: Numbers, least: float) -> None:
    zero = np.count_nonzero(positions, axis=1) == 0
    jumps = np.abs(np.diff(positions, axis=0)).max(axis=1, initial=0) > least
    switches = times[1:][jumps & (zero[1:] != zero[:-1])]
    if np.sum(np.diff(switches) < FLICKER_S) >= 2:
        raise Undecided(Fault.BAD_SIGNAL, DOUBLED)
