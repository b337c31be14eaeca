"""Builds the judge that the settings describe."""

import copy
import importlib
from pathlib import Path

from guardian_ros.core.errors import InputError, missing_extra
from guardian_ros.core.question import Question, View
from guardian_ros.core.settings import Settings
from guardian_ros.core.verdict import Kind
from guardian_ros.judges.base import Judge, Wrapper
from guardian_ros.judges.manifest import LOADERS, Manifest, OnTaughtViews
from guardian_ros.judges.vlm.authors_prompt import authors_prompt
from guardian_ros.judges.vlm.judge import SecondOpinion, VlmJudge
from guardian_ros.judges.vlm.prompt import PENDING, Prompt, jinja_prompt
from guardian_ros.judges.wrappers.calibration import Calibrated
from guardian_ros.judges.wrappers.cascade import Cascade
from guardian_ros.judges.wrappers.crop import CropJudge
from guardian_ros.judges.wrappers.plan_rules import PlanRules
from guardian_ros.runtimes.auto import choose_model
from guardian_ros.runtimes.base import Runtime, images_of
from guardian_ros.runtimes.gpu import find_gpu
from guardian_ros.runtimes.load import load_runtime
from guardian_ros.runtimes.presets import SMOLVLM

_NEAR_CHANCE = (
    "Untaught, {model} is close to chance at judging robots: it passes nearly every step. Teach a "
    "judge with `guardian teach`, or use model qwen3-vl on a GPU or a server, and measure it with "
    "`guardian evaluate` before it steers a robot."
)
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
        return PlanRules(load_vlm(settings, runtime))
    taught = Manifest.named(settings.judge)
    taught.check_cameras(settings)
    judge: Judge = Calibrated(load_taught(taught, settings), taught.calibration)
    if taught.method == "head":  # The other methods are the general model themselves.
        judge = Cascade(judge, load_vlm(settings, runtime) if _capable(settings) else None)
    return PlanRules(judge, taught.goals())


def load_taught(taught: Manifest, settings: Settings) -> Judge:
    """What the method learned, with no thresholds yet."""
    try:
        loader = importlib.import_module(LOADERS[taught.method])
    except ImportError as error:
        raise missing_extra(error, "cpu") from error
    return OnTaughtViews(loader.load(taught, settings), taught)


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
    runtime = runtime or load_runtime(settings)
    model = runtime.model.lower()
    small, guardian = "smolvlm" in model, "guardian" in model
    auto = "default" if not guardian else "guardian-thinking" if "think" in model else "guardian"
    judge: Judge = VlmJudge(
        runtime,
        {kind: prompts.get(kind) or jinja_prompt(auto, kind) for kind in Kind},
        explain=settings.explain,
        own_words=uses_own_words(settings, runtime),
        second_opinion=second_opinion,
    )
    if small and not settings.judge:
        judge.warnings += (_NEAR_CHANCE.format(model=runtime.model),)
    if guardian and Kind.SUBTASK not in prompts:
        judge.warnings += (_OUR_WORDING,)
    if settings.crop != "none":
        judge = CropJudge(judge, settings, runtime)
    return judge


def uses_own_words(settings: Settings, runtime: Runtime) -> bool:
    """Whether the model writes the reasoning. SmolVLM's is mostly invented."""
    if settings.reasoning == "auto":
        return "smolvlm" not in runtime.model.lower()
    return settings.reasoning == "model"


def noted(judge: Judge, text: str) -> Judge:
    """`judge`, shown `text` after the images. Only for the audit of misleading logs."""
    if isinstance(judge, VlmJudge):
        return judge.noting(text)
    if not isinstance(judge, Wrapper):
        raise InputError(f"{judge.name} reads no text but the instruction, so no log can reach it.")
    inner = noted(judge.inner, text)
    outer = copy.copy(judge)
    outer.inner, outer.fingerprint = inner, f"{judge.fingerprint}+{inner.fingerprint}"
    return outer


def _capable(settings: Settings) -> bool:
    """Whether the user chose a model, or `auto` would find one that is better than chance."""
    if settings.server_url or settings.model.strip().lower() != "auto":
        return True
    return settings.runtime != "cpu" and choose_model(find_gpu()).model != SMOLVLM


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
