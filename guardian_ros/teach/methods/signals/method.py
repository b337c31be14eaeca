"""Learns a task from its signals, and keeps only those that cross-validation shows to help."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Final

import numpy as np
from scipy import stats

from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.verdict import Judgement
from guardian_ros.judges.signals.felt import Felt
from guardian_ros.judges.signals.model import SignalModel
from guardian_ros.judges.signals.sensor import Sensor
from guardian_ros.judges.signals.storage import save_model
from guardian_ros.teach.lesson import HeldOut, Kind, Lesson, TaughtTask
from guardian_ros.teach.methods.signals.fitting import fit, fit_band, layout_of

SIGNALS: Final = "signals"

_FOLDS: Final = 5
_LEAST_FAILURES: Final = 5  # With fewer, they cannot show what a signal is worth.
_CHANCE: Final = 0.07  # Four verdicts put right, and none put wrong, are just enough.
_NAMED: Final = 10
_NO_HELP: Final = "No signal is used: none improved on the cameras. Real failures may show one to."

_Key = tuple[Kind, str]
_Verdicts = Mapping[_Key, HeldOut]


def teach_signals(lesson: Lesson, seen: TaughtTask | None) -> TaughtTask:
    """Write the task's signal model, if it is to have one.

    Args:
        seen: What the cameras learned, if there are any.

    Raises:
        InputError: There is no camera, and no usable signal.
    """
    doubted = {suspect.episode.id for suspect in seen.suspects} if seen else set()
    lesson = replace(
        lesson, demonstrations=[e for e in lesson.demonstrations if e.id not in doubted]
    )
    sensors, notes = _sensors(lesson)
    if not sensors:
        if seen is None:
            raise InputError(
                f"'{lesson.instruction}' has no camera and no usable signal. {' '.join(notes)}"
            )
        return replace(seen, notes=[*seen.notes, *notes])
    # Against cut attempts a forest would find even noise telling, by its length.
    tested = len(lesson.failures) >= _LEAST_FAILURES
    each = {n: _held_out(lesson, [s], fit if tested else fit_band) for n, s in sensors.items()}
    names = [name for name in sensors if _tells(each[name])] or [*sensors]
    telling = [sensors[name] for name in names]
    felt = each[names[0]] if tested and len(names) == 1 else _held_out(lesson, telling, fit)
    alone, verdicts = True, felt
    if seen:
        cameras = {(held.kind, held.episode.id): held for held in seen.held_out}
        both = {
            key: felt[key] if key in felt and not felt[key].judgement else held
            for key, held in cameras.items()
        }
        # A clock could tell whole attempts from cut ones. Only real failures can excuse a camera.
        keys = felt.keys() & cameras
        alone = tested and _accuracy(felt, keys) > _accuracy(both, keys)
        verdicts = felt if alone else both
        if not _improves(verdicts, cameras):
            return replace(seen, notes=[*seen.notes, *notes, _NO_HELP])
    examples = _felt(lesson, telling)
    save_model(
        replace(fit(telling, *_learned(lesson, examples, set())), alone=alone), lesson.folder
    )
    notes += [
        f"Signal '{name}' is not used: it did not tell success from failure."
        for name in sensors
        if name not in names
    ]
    if odd := [id_ for id_, own in examples.items() if own.doubt]:
        notes.append(
            f"These are unlike the other examples, and are left out: {', '.join(odd[:_NAMED])}. "
            f"In {odd[0]}: {examples[odd[0]].doubt}"
        )
    notes.append(f"It judges by {', '.join(names)}{' alone' if alone else ', and by the cameras'}.")
    if seen:
        caught = {id_ for (kind, id_), held in felt.items() if kind == "failure" and held.right}
        return replace(
            replace(seen, objections=(), requests=()) if alone else seen,
            held_out=[*verdicts.values()],
            suspects=[one for one in seen.suspects if one.episode.id not in caught],
            uncaught=[id_ for id_ in seen.uncaught if id_ not in caught],
            notes=[*seen.notes, *notes],
        )
    return TaughtTask(
        learned_from=len(lesson.demonstrations), suspects=(), held_out=[*felt.values()], notes=notes
    )


def _sensors(lesson: Lesson) -> tuple[dict[str, Sensor], list[str]]:
    """The signals that can be used, and why the others cannot."""
    examples = {
        e.id: {s.name: s for s in e.signals} for e in (*lesson.demonstrations, *lesson.failures)
    }
    sensors, notes, good = {}, [], len(lesson.demonstrations)
    for name in dict.fromkeys(name for own in examples.values() for name in own):
        if lacking := [id_ for id_, own in examples.items() if name not in own]:
            notes.append(f"Signal '{name}' is not used: {lacking[0]} lacks it.")
        elif layout := layout_of(name, read := [own[name].read() for own in examples.values()]):
            sensors[name] = Sensor.learn(layout, read[:good], read[good:])
        else:
            notes.append(f"Signal '{name}' is not used: no channel changes and is always finite.")
    return sensors, notes


def _felt(lesson: Lesson, sensors: Sequence[Sensor]) -> dict[str, Felt]:
    return {e.id: Felt.of(e.signals, sensors) for e in (*lesson.demonstrations, *lesson.failures)}


def _learned(
    lesson: Lesson, felt: Mapping[str, Felt], left_out: set[str]
) -> tuple[list[Felt], list[Felt]]:
    """The successes and the failures. Faulty ones are left out too, while enough others remain."""
    successes, failures = (
        [felt[e.id] for e in own if e.id not in left_out]
        for own in (lesson.demonstrations, lesson.failures)
    )
    sound = [one for one in successes if not one.doubt]
    return sound if len(sound) > 1 else successes, [one for one in failures if not one.doubt]


def _held_out(
    lesson: Lesson, sensors: Sequence[Sensor], learn: Callable[..., SignalModel]
) -> _Verdicts:
    """Each example's verdict, and its first part's, by a model that saw nothing of its group."""
    examples, felt = [*lesson.demonstrations, *lesson.failures], _felt(lesson, sensors)
    groups = {e.id: e.group or e.id for e in examples}
    if len({groups[e.id] for e in lesson.demonstrations}) < _FOLDS:
        groups = {e.id: e.id for e in examples}
    # The successes' groups are dealt first, so that every fold leaves some to learn from.
    dealt = {groups[e.id]: not e.success for e in reversed(examples)}
    order = sorted(dealt, key=lambda g: (dealt[g], hashlib.sha256(g.encode()).digest()))
    found: dict[_Key, HeldOut] = {}
    for fold in (set(order[n::_FOLDS]) for n in range(min(_FOLDS, len(order)))):
        held = [e for e in examples if groups[e.id] in fold]
        model = learn(sensors, *_learned(lesson, felt, {e.id for e in held}))
        for episode in held:
            kind: Kind = "success" if episode.success else "failure"
            found[kind, episode.id] = HeldOut(
                kind, episode, episode.question(), model.judge(felt[episode.id])
            )
            if cut := lesson.cut_short.get(episode.id):
                try:
                    judgement: Judgement = model.judge(Felt.of(cut.signals, sensors))
                except Undecided:  # Too short to cut.
                    continue
                found["cut_short", episode.id] = HeldOut("cut_short", episode, cut, judgement)
    return found


def _tells(verdicts: _Verdicts) -> bool:
    """Whether it ranks successes above real failures or, without those, above cut ones."""
    kinds = [kind for kind, _ in verdicts]
    against = "failure" if kinds.count("failure") >= _LEAST_FAILURES else "cut_short"
    good, bad = (
        [h.judgement.p_success or 0 for h in verdicts.values() if h.kind == k]
        for k in ("success", against)
    )
    return bool(bad) and stats.mannwhitneyu(good, bad, alternative="greater").pvalue < 0.01


def _accuracy(verdicts: _Verdicts, keys: set[_Key]) -> float:
    """The mean over the kinds of test, so that a common kind does not outweigh a rare one."""
    kinds = {kind for kind, _ in keys}
    return float(
        np.mean([np.mean([verdicts[k].right for k in keys if k[0] == kind]) for kind in kinds])
    )


def _improves(new: _Verdicts, old: _Verdicts) -> bool:
    keys = new.keys() & old.keys()
    changes = [new[key].right for key in keys if new[key].right != old[key].right]
    if not changes:
        return False
    chance = stats.binomtest(sum(changes), len(changes), alternative="greater").pvalue
    return chance < _CHANCE and _accuracy(new, keys) > _accuracy(old, keys)
