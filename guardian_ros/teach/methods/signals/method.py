"""Learns a task from its signals, and keeps only those that cross-validation shows to help."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Final

import numpy as np
from scipy import stats

from guardian_ros.core.errors import InputError, Undecided
from guardian_ros.core.verdict import Judgement, Outcome
from guardian_ros.judges.signals.features import Layout
from guardian_ros.judges.signals.model import Felt, SignalModel
from guardian_ros.teach.lesson import HeldOut, Kind, Lesson, TaughtTask
from guardian_ros.teach.methods.signals.fitting import fit, layout_of
from guardian_ros.teach.synthesis.subtasks import group_of

SIGNALS: Final = "signals"

_FOLDS: Final = 5
_LEAST_FAILURES: Final = 5  # With fewer, they only test what the successes taught.
_CHANCE: Final = 0.07  # Four verdicts put right, and none put wrong, are just enough.
_IDLE_EXAMPLES: Final = 5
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
    SignalModel.remove(lesson.folder)
    doubted = {suspect.episode.id for suspect in seen.suspects} if seen else set()
    lesson = replace(
        lesson, demonstrations=[e for e in lesson.demonstrations if e.id not in doubted]
    )
    layouts, notes = _layouts(lesson)
    if not layouts:
        if seen is None:
            raise InputError(
                f"'{lesson.instruction}' has no camera and no usable signal. {' '.join(notes)}"
            )
        return replace(seen, notes=[*seen.notes, *notes])
    each = {layout.name: _held_out(lesson, [layout]) for layout in layouts}
    telling = [layout for layout in layouts if _tells(each[layout.name])] or layouts
    felt = each[telling[0].name] if len(telling) == 1 else _held_out(lesson, telling)
    alone, verdicts = True, felt
    if seen:
        cameras = {(held.kind, held.episode.id): held for held in seen.held_out}
        both = {
            key: felt[key] if key in felt and not felt[key].judgement else held
            for key, held in cameras.items()
        }
        # A clock could tell whole attempts from cut ones. Only real failures can excuse a camera.
        tested, keys = len(lesson.failures) >= _LEAST_FAILURES, felt.keys() & cameras
        alone = tested and _accuracy(felt, keys) > _accuracy(both, keys)
        verdicts = felt if alone else both
        if not _improves(verdicts, cameras):
            return replace(seen, notes=[*seen.notes, *notes, _NO_HELP])
    model = _fit(lesson, telling, _felt(lesson, telling), set())
    replace(model, alone=alone).save(lesson.folder)
    notes += [
        f"Signal '{one.name}' is not used: it did not tell success from failure."
        for one in layouts
        if one not in telling
    ]
    names = ", ".join(layout.name for layout in telling)
    notes.append(f"It judges by {names}{' alone' if alone else ', and by the cameras'}.")
    if seen:
        return replace(seen, held_out=[*verdicts.values()], notes=[*seen.notes, *notes])
    return TaughtTask(
        learned_from=len(lesson.demonstrations), suspects=(), held_out=[*felt.values()], notes=notes
    )


def _layouts(lesson: Lesson) -> tuple[list[Layout], list[str]]:
    """The signals that can be used, and why the others cannot."""
    examples = {
        e.id: {s.name: s for s in e.signals} for e in (*lesson.demonstrations, *lesson.failures)
    }
    layouts, notes = [], []
    for name in dict.fromkeys(name for own in examples.values() for name in own):
        if lacking := [id_ for id_, own in examples.items() if name not in own]:
            notes.append(f"Signal '{name}' is not used: {lacking[0]} lacks it.")
        elif layout := layout_of(name, [own[name].read() for own in examples.values()]):
            layouts.append(layout)
        else:
            notes.append(f"Signal '{name}' is not used: no channel changes and is always finite.")
    return layouts, notes


def _felt(lesson: Lesson, layouts: Sequence[Layout]) -> dict[str, Felt]:
    return {e.id: Felt.of(e.signals, layouts) for e in (*lesson.demonstrations, *lesson.failures)}


def _fit(
    lesson: Lesson, layouts: Sequence[Layout], felt: Mapping[str, Felt], left_out: set[str]
) -> SignalModel:
    successes = [e for e in lesson.demonstrations if e.id not in left_out]
    failures = [felt[e.id] for e in lesson.failures if e.id not in left_out]
    if len(lesson.failures) < _LEAST_FAILURES or not failures:
        return fit(layouts, [felt[e.id] for e in successes], ())
    # Whatever the recorded failures did, hardly beginning is one too.
    for episode in successes[:_IDLE_EXAMPLES]:
        begun = [
            s.holding((own := s.read()).rows(slice(2 + len(own.times) // 8)))
            for s in episode.signals
        ]
        failures.append(Felt.of(begun, layouts))
    return fit(layouts, [felt[e.id] for e in successes], failures)


def _held_out(lesson: Lesson, layouts: Sequence[Layout]) -> _Verdicts:
    """Each example's verdict, and its first part's, by a model that saw nothing of its group."""
    examples, felt = [*lesson.demonstrations, *lesson.failures], _felt(lesson, layouts)
    groups = {e.id: group_of(e) or e.id for e in examples}
    if len({groups[e.id] for e in lesson.demonstrations}) < _FOLDS:
        groups = {e.id: e.id for e in examples}
    # The successes' groups are dealt first, so that every fold leaves some to learn from.
    dealt = {groups[e.id]: not e.success for e in reversed(examples)}
    order = sorted(dealt, key=lambda g: (dealt[g], hashlib.sha256(g.encode()).digest()))
    found: dict[_Key, HeldOut] = {}
    for fold in (set(order[n::_FOLDS]) for n in range(min(_FOLDS, len(order)))):
        held = [e for e in examples if groups[e.id] in fold]
        model = _fit(lesson, layouts, felt, {e.id for e in held})
        for episode in held:
            kind: Kind = "success" if episode.success else "failure"
            found[kind, episode.id] = HeldOut(
                kind, episode, episode.question(), model.judge(felt[episode.id])
            )
            if cut := lesson.cut_short.get(episode.id):
                try:
                    judgement: Judgement = model.judge(Felt.of(cut.signals, layouts))
                except Undecided:  # Too short to cut.
                    continue
                found["cut_short", episode.id] = HeldOut("cut_short", episode, cut, judgement)
    return found


def _tells(verdicts: _Verdicts) -> bool:
    """Whether it ranks successes above real failures or, without those, above cut ones."""
    kinds = [kind for kind, _ in verdicts]
    against = "failure" if kinds.count("failure") >= _LEAST_FAILURES else "cut_short"
    good, bad = (
        [h.judgement.p_success for h in verdicts.values() if h.kind == k]
        for k in ("success", against)
    )
    return bool(bad) and stats.mannwhitneyu(good, bad, alternative="greater").pvalue < 0.01


def _right(held: HeldOut) -> bool:
    return held.judgement.outcome is (Outcome.PASS if held.kind == "success" else Outcome.FAIL)


def _accuracy(verdicts: _Verdicts, keys: set[_Key]) -> float:
    """The mean over the kinds of test, so that a common kind does not outweigh a rare one."""
    kinds = {kind for kind, _ in keys}
    return float(
        np.mean([np.mean([_right(verdicts[k]) for k in keys if k[0] == kind]) for kind in kinds])
    )


def _improves(new: _Verdicts, old: _Verdicts) -> bool:
    keys = {key for key in new.keys() & old.keys() if key[0] != "suspect"}
    changes = [_right(new[key]) for key in keys if _right(new[key]) != _right(old[key])]
    unlikely = (
        bool(changes)
        and stats.binomtest(sum(changes), len(changes), alternative="greater").pvalue < _CHANCE
    )
    return unlikely and _accuracy(new, keys) > _accuracy(old, keys)
