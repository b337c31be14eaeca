"""The goal judge's watcher: it finds an attempt's task and cameras, and starts a tracker."""

from collections.abc import Mapping
from dataclasses import dataclass

from guardian_ros.core.errors import Undecided
from guardian_ros.core.question import Question
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import Stop
from guardian_ros.core.verdict import Fault
from guardian_ros.judges.goal.arithmetic import on_one_thread
from guardian_ros.judges.goal.course.course import Course
from guardian_ros.judges.goal.course.tracker import GoalTracker
from guardian_ros.judges.goal.starts import Starts
from guardian_ros.judges.goal.task import Task
from guardian_ros.judges.instructions import Instructions
from guardian_ros.judges.manifest import in_taught_order
from guardian_ros.judges.watch.base import Tracker, Watcher

_NO_COURSE = (
    "'{}' was taught from recordings with no frames between the start and the end. To watch it, "
    "add five that have them, with `guardian teach --demos --add`."
)
_NOT_WATCHED = "'{}' is judged by the part in its place at the end, and is not watched."


@dataclass(frozen=True, eq=False)
class GoalWatcher(Watcher):
    """`tasks` and `courses` are by the task's key. Not every task has a course."""

    instructions: Instructions
    tasks: Mapping[str, Task]
    courses: Mapping[str, Course]
    starts: Starts

    def tracker(self, begun: Question, settings: Settings, stop: Stop, *, retry: bool) -> Tracker:
        if not (key := self.instructions.find(begun.subtask)):
            raise Undecided(Fault.NO_JUDGE, self.instructions.why_unknown(begun.subtask))
        if not (task := self.tasks.get(key)):
            raise Undecided(Fault.NO_JUDGE, _NOT_WATCHED.format(begun.subtask))
        if key not in self.courses:
            raise Undecided(Fault.NO_JUDGE, _NO_COURSE.format(task.instruction))
        views = in_taught_order(begun.views, [view.camera.name for view in task.views])
        with on_one_thread():
            starts = self.starts.of(task, views, stop)
        for view, taught, start in zip(views, task.views, starts, strict=True):
            change = start.condition.change
            if change and taught.camera.fixed:  # On a retry, a moving one may start anywhere.
                why = f"The scene has changed: in the {view.name} view, {change}."
                raise Undecided(Fault.UNFAMILIAR, why)
        course, encoder = self.courses[key], self.starts.encoder
        with on_one_thread():
            return GoalTracker(task, course, views, starts, encoder, settings, stop, retry=retry)
