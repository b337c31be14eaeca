"""What an evaluation's figures mean, in words."""

from guardian_ros.evaluate.controls import OTHER_END, OTHER_INSTRUCTION
from guardian_ros.evaluate.statistics import Figures, gains
from guardian_ros.evaluate.tables import figure, p_value

_ENOUGH = 30  # Episodes of each class. With fewer, the figures say little.


def headline(figures: Figures) -> str | None:
    """`macro`; `pooled` when no one source has both classes; None when nothing can be scored."""
    scored = (k for k in ("macro", "pooled") if figures[f"{k}_balanced_accuracy"] is not None)
    return next(scored, None)


def beats_control(figures: Figures) -> bool | None:
    """Whether it beats both controls that hide the end, and guessing.

    A coin would beat a control that answers UNKNOWN.
    """
    kind = headline(figures)
    if kind is None or figures[f"{kind}_gain"] is None:
        return None
    if figures["controls"][OTHER_END]["beaten"] is False:
        return False
    return gains(figures, f"{kind}_gain") and not _guesses(figures, kind)


def _guesses(figures: Figures, kind: str) -> bool:
    return figures[f"{kind}_balanced_accuracy_interval"][0] <= 0.5


def ignores_instructions(figures: Figures) -> str:
    """A sentence, if there are several instructions and it does no worse under the wrong ones."""
    shuffled = figures["controls"][OTHER_INSTRUCTION]
    if shuffled["beaten"] is not False:
        return ""
    return (
        "These episodes do not show that it reads the instruction: under other episodes' "
        f"instructions it scores {figure(shuffled, 'control_balanced_accuracy')}."
    )


def conclusion(figures: Figures) -> str:
    kind = headline(figures)
    if kind is None:
        return (
            "There is no balanced accuracy, because it needs labelled successes and failures. "
            f"These episodes have {figures['successes']} and {figures['failures']}. "
            "Labels go under `success`, in the episodes or in a file given by --labels."
        )
    score = f"{kind} balanced accuracy is {figure(figures, f'{kind}_balanced_accuracy')}"
    if (beats := beats_control(figures)) is None:
        return f"The judge's {score}. A plan has no end frame, so there is no control."
    control = figure(figures, f"control_{kind}_balanced_accuracy")
    words = (
        f"The judge {'beats' if beats else 'does not beat'} its control: {score}, against "
        f"{control} when it is shown the start frame twice. The gain is "
        f"{figure(figures, f'{kind}_gain')}, {p_value(figures[f'{kind}_gain_p_value'])}."
    )
    if (other := figures["controls"][OTHER_END])["gain"] is not None:
        words += (
            f" With another episode's end it scores {figure(other, 'control_balanced_accuracy')}, "
            f"a gain of {figure(other, 'gain')}, {p_value(other['gain_p_value'])}."
        )
    if _guesses(figures, kind):
        words += " Guessing scores 0.5, which it must beat too."
    return words if beats else f"{words} {_what_it_sees(figures, kind)}"


def _what_it_sees(figures: Figures, kind: str) -> str:
    """A judge can rank episodes well, and lose it all where it draws its lines."""
    name = "macro_auroc" if kind == "macro" else "auroc"
    ours, control = (figures.get(f"{who}{name}_interval") for who in ("", "control_"))
    ranks = ours and control and ours[0] > max(0.5, control[1])
    # An AUROC above the start frame's proves nothing of a judge that only fails equal frames.
    at_thresholds = not gains(figures, f"{kind}_gain") or _guesses(figures, kind)
    if not ranks or not at_thresholds or min(figures["successes"], figures["failures"]) < _ENOUGH:
        return "These episodes do not show that it can see what the robot did."
    return (
        f"Its probabilities do tell success from failure: AUROC is {figure(figures, name)}, "
        f"against {figure(figures, f'control_{name}')} for the control. "
        "It loses that in its thresholds or its UNKNOWNs."
    )


def cautions(figures: Figures) -> list[str]:
    """Whatever else a reader must know before trusting the figures."""
    notes = []
    labelled = figures["successes"] + figures["failures"]
    if figures["skipped"]:
        notes.append(f"{figures['skipped']} skipped, because they could not be read.")
    if figures["faults"]:
        faults = ", ".join(f"{fault} {count}" for fault, count in figures["faults"].items())
        notes.append(
            f"UNKNOWN counts as wrong: {figures['verdicts']['unknown']} for the judge and "
            f"{figures['control_unknown'] or 0} for the start-frame control (over all calls: "
            f"{faults}). "
            "A rerun asks again after any fault but invalid_answer."
        )
    for outcome in ("pass", "fail"):
        count, total = figures["verdicts"][outcome], figures["episodes"]
        if count >= 0.95 * total and headline(figures):
            notes.append(f"The judge said {outcome.upper()} to {count} of {total} episodes.")
    if headline(figures):
        sources = figures["sources"].items()
        if left_out := [name for name, group in sources if group["balanced_accuracy"] is None]:
            names = ", ".join([*left_out[:10], "..."] if len(left_out) > 10 else left_out)
            notes.append(f"Not in the macro figure, for lack of one class: {names}.")
        if (fewest := min(figures["successes"], figures["failures"])) < _ENOUGH:
            notes.append(f"The smaller class has only {fewest}, so the intervals are wide.")
    if sentence := ignores_instructions(figures):
        notes.append(sentence)
    if labelled and not figures["with_probability"]:
        notes.append("The judge gave no probabilities, so there is no AUROC or calibration.")
    elif figures["with_probability"] < labelled:
        notes.append(
            f"AUROC and calibration cover the {figures['with_probability']} of {labelled} "
            "labelled episodes that have a probability."
        )
    return notes
