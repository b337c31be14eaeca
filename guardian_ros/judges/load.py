"""Builds the judge that the settings describe."""

import importlib
from dataclasses import replace
from pathlib import Path

from guardian_ros.core.errors import InputError, needing
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Kind
from guardian_ros.judges.base import Judge
from guardian_ros.judges.manifest import CELL, LOADERS, Manifest, OnTaughtViews
from guardian_ros.judges.signals.exemptions import WithExemptions
from guardian_ros.judges.unchanged import UnchangedJudge
from guardian_ros.judges.vlm.authors_prompt import authors_prompt
from guardian_ros.judges.vlm.judge import SecondOpinion, VlmJudge
from guardian_ros.judges.vlm.prompt import PENDING, Prompt, jinja_prompt
from guardian_ros.judges.vlm.references import References
from guardian_ros.judges.wrappers.calibration import Calibrated
from guardian_ros.judges.wrappers.cascade import Cascade
from guardian_ros.judges.wrappers.crop import CropJudge
from guardian_ros.judges.wrappers.guessing import Guessing
from guardian_ros.judges.wrappers.plan_rules import PlanRules
from guardian_ros.runtimes.auto import choose_model
from guardian_ros.runtimes.base import Runtime, images_of
from guardian_ros.runtimes.gpu import find_gpu
from guardian_ros.runtimes.load import load_runtime

_OUR_WORDING = (
    "Guardian was trained on its authors' prompt, and this is our wording. Set `prompt` to an "
    "internVL_dataset_execution_*.jsonl file of theirs to use it."
)


def load_judge(settings: Settings, runtime: Runtime | None = None) -> Judge:
    """Load the model, unless its `runtime` is given. The first use downloads and exports it.

    Raises:
        GuardianError: A setting is wrong, or the model cannot be made ready.
    """
    if not settings.judge:
        return PlanRules(_general(settings, runtime) or UnchangedJudge())
    taught = Manifest.of(settings)
    taught.check_inputs(settings)
    # The demo's judge is quick on any CPU, and there it starts sooner than CUDA does.
    demo = settings.judge.strip().lower() == CELL and settings.runtime == "auto"
    own = replace(settings, runtime="cpu") if demo else settings
    judge: Judge = Calibrated(load_taught(taught, own), taught.calibration)
    if taught.objections:
        judge.caveat = f"This judge did not pass its test. {' '.join(taught.objections)}"
        judge.warnings += (judge.caveat,)
    if taught.is_small:  # The others are the general model itself.
        # Not `auto`: on a GPU that would fetch many gigabytes before the taught judge could start.
        chosen = settings.server_url or _model_is_named(settings)
        judge = Cascade(judge, _general(settings, runtime) if chosen else None)
    return PlanRules(WithExemptions(judge, taught, settings), taught.goals())


def _general(settings: Settings, runtime: Runtime | None) -> Judge | None:
    """The untaught model's judge; None if it could only guess, and may not."""
    if runtime is None and would_guess(settings):
        return None
    judge = load_vlm(settings, runtime)
    # Only now is it known what a server runs, or what `auto` fell back to.
    if judge.runtime is None or not _is_small(judge.runtime.model):
        return judge
    if settings.allow_guess and (runtime or _model_is_named(settings)):
        return Guessing(judge, judge.runtime.model)
    judge.close()
    return None


def would_guess(settings: Settings) -> bool:
    """Whether the model is known to be at chance before it is loaded, and may not answer."""
    if settings.server_url:
        return False
    if _model_is_named(settings):
        return not settings.allow_guess and _is_small(Path(settings.model).name)
    on_cpu = settings.runtime == "cpu" or settings.precision == "int8"
    return on_cpu or _is_small(choose_model(find_gpu(), settings.runtime).model)


def load_taught(taught: Manifest, settings: Settings) -> Judge:
    """What the method learned, with no thresholds yet."""
    with needing("cpu"):
        loader = importlib.import_module(LOADERS[taught.method])
    judge = OnTaughtViews(loader.load(taught, settings), taught)
    if taught.signals and taught.cameras:
        from guardian_ros.judges.signals.judge import SignalJudge  # SciPy is slow to import.

        return SignalJudge(taught, settings, judge)
    return judge


def load_vlm(
    settings: Settings, runtime: Runtime | None = None, second_opinion: SecondOpinion | None = None
) -> Judge:
    """The model's judge, without the plan rules or any taught judge."""
    names = {Kind.SUBTASK: settings.prompt, Kind.PLAN: settings.plan_prompt}
    # A mistake in a template should not wait for a model to load.
    prompts = {
        kind: _prompt(name, kind, settings)
        for kind, name in names.items()
        if name.lower() != "auto"
    }
    shown = settings.reference_from
    references = References(Manifest.named(shown, settings.cache_dir)) if shown else None
    runtime = runtime or load_runtime(settings)
    model = runtime.model.lower()
    guardian = "guardian" in model
    auto = "default" if not guardian else "guardian-thinking" if "think" in model else "guardian"
    chosen = {kind: prompts.get(kind) or jinja_prompt(auto, kind) for kind in Kind}
    if references and "goal" not in chosen[Kind.SUBTASK].source:
        runtime.close()
        raise InputError(
            "reference_from is set, but the prompt has no place for a reference. Use prompt "
            "default, or a template with {{ view.goal }}."
        )
    judge: Judge = VlmJudge(
        runtime,
        chosen,
        explain=settings.explain,
        own_words=uses_own_words(settings, runtime),
        second_opinion=second_opinion,
        references=references,
    )
    if guardian and Kind.SUBTASK not in prompts:
        judge.warnings += (_OUR_WORDING,)
    if settings.crop != "none":
        judge = CropJudge(judge, settings, runtime)
    return judge


def uses_own_words(settings: Settings, runtime: Runtime) -> bool:
    """Whether the model writes the reasoning. SmolVLM's is mostly invented."""
    if settings.reasoning == "auto":
        return not _is_small(runtime.model)
    return settings.reasoning == "model"


def _model_is_named(settings: Settings) -> bool:
    return settings.model.strip().lower() != "auto"


def _is_small(model: str) -> bool:
    return "smolvlm" in model.lower()


def _prompt(name: str, kind: Kind, settings: Settings) -> Prompt:
    """The template, tried once on a question like the ones to come."""
    path = Path(name).expanduser()
    if path.suffix.lower() == ".jsonl":
        prompt = authors_prompt(path, kind)
        if not settings.cameras:  # It has wordings for some numbers of views only.
            return prompt
    else:
        prompt = jinja_prompt(name, kind)
    views = tuple(View(camera.name, PENDING) for camera in settings.cameras)
    views = views or (View("camera", PENDING),)
    if kind is Kind.PLAN:
        prompt.chat(Question("task", views=views[:1], plan=("step",)))
    elif len(images_of(prompt.chat(Question("task", "step", views))[0])) < len(views):
        raise InputError(f"The prompt {name} shows no image of a view. Use {{{{ view.end }}}}.")
    return prompt
