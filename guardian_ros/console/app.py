"""The console's routes. Each translates a request, and decides nothing."""

import asyncio
import contextlib
import sqlite3
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, StreamingResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from guardian_ros.console import attempts, failures, history, lesson, review, steps, trust
from guardian_ros.console.access import UPLOAD, Access
from guardian_ros.console.console import Console
from guardian_ros.core.errors import GuardianError, InputError
from guardian_ros.core.question import MAX_TEXT_CHARS
from guardian_ros.core.request import MAX_ID_CHARS
from guardian_ros.episodes.label_log import Label
from guardian_ros.evaluate.gallery import as_jpeg
from guardian_ros.teach.lesson import Box

Json = dict[str, Any]
Name = Annotated[str, Field(max_length=MAX_ID_CHARS)]
Text = Annotated[str, Field(max_length=MAX_TEXT_CHARS)]
Chosen = Annotated[history.Filter, Depends()]


class Labelled(BaseModel):
    id: Text
    success: bool | None
    category: Name = ""
    labeller: Name = ""
    suggested_by: Text = ""
    replacing: Name = ""
    picked: bool = False


class Started(BaseModel):
    task: Text
    failing: bool = False


class Ended(BaseModel):
    success: bool
    labeller: Name = ""


class Wanted(BaseModel):
    """`marks` has the boxes of each view whose regions, or parts to ignore, were drawn anew."""

    title: Name = ""
    marks: dict[Literal["region", "ignore"], dict[Name, list[Box]]] = {}

    def flags(self) -> list[str]:
        return [
            f"--{kind}={view}={sides}"
            for kind, views in self.marks.items()
            for view, boxes in views.items()
            for sides in [",".join(map(str, box)) for box in boxes] or ["none"]
        ]


class Named(BaseModel):
    pattern: Text
    wanted: bool = True


class Signed(BaseModel):
    by: Name = ""


class Deployed(Signed):
    name: Text
    losing: list[Text] = []


def create_app(console: Console, access: Access) -> FastAPI:
    app = FastAPI(openapi_url=None)  # Its documentation pages would load from the internet.
    app.middleware("http")(access)
    for kind in (GuardianError, OSError, sqlite3.Error, RequestValidationError):
        app.add_exception_handler(kind, _in_words)
    for add_routes in (_live, _recording, _teaching):
        add_routes(app, console)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _live(app: FastAPI, console: Console) -> None:
    @app.get("/api/state")
    def state(signals: bool = False) -> Json:
        return console.state() | {"signals": console.link.readings() if signals else {}}

    @app.get("/api/camera")
    def camera(name: str) -> Response:
        picture = console.picture(name)
        return Response(picture, 200 if picture else 204, media_type="image/jpeg")

    @app.post("/api/demonstration/start")
    def start(asked: Started) -> None:
        console.demonstrations.start(asked.task, asked.failing)

    @app.post("/api/demonstration/end")
    def end(asked: Ended) -> Json:
        return {"id": console.demonstrations.end(asked.success, asked.labeller)}

    @app.post("/api/demonstration/discard")
    def discard() -> None:
        console.demonstrations.discard()


def _recording(app: FastAPI, console: Console) -> None:
    @app.get("/api/history")
    def listed(
        chosen: Chosen, shown: history.Shown = "", page: Annotated[int, Query(ge=0, le=10**9)] = 0
    ) -> Json:
        found = history.page_of(console.index, chosen, shown, page)
        return found | {"tasks": history.tasks(console.index)}

    @app.get("/api/history.csv")
    def exported(chosen: Chosen, shown: history.Shown = "") -> Response:
        rows = history.as_csv(console.index, chosen, shown)
        saved = {"Content-Disposition": 'attachment; filename="attempts.csv"'}
        return StreamingResponse(rows, headers=saved, media_type="text/csv")

    @app.get("/api/rates")
    def rates(chosen: Chosen) -> Json:
        return history.rates(console.index, chosen)

    @app.get("/api/failures")
    def failed(chosen: Chosen) -> Json:
        return failures.over_time(console.index, chosen)

    @app.get("/api/trust")
    def trusted(task: str = "") -> Json:
        return {"steps": trust.errors(console.index, task)}

    @app.get("/api/attempt")
    def attempt(id: str) -> Json:
        return attempts.details_of(console.index, id)

    @app.get("/api/frame")
    def frame(
        id: str, camera: str, number: int = -1, side: Annotated[int, Query(ge=16, le=1920)] = 960
    ) -> Response:
        picture = as_jpeg(attempts.frame_of(console.index, id, camera, number), side)
        kept = {"Cache-Control": "private, max-age=600"}
        return Response(picture, headers=kept, media_type="image/jpeg")

    @app.get("/api/traces")
    def traces(id: str) -> Json:
        return {"traces": attempts.traces_of(console.index, id)}

    @app.get("/api/review")
    def waiting(
        queue: review.Queue = "doubtful",
        window: Annotated[str, Query(max_length=MAX_ID_CHARS)] = "",
        count: Annotated[int, Query(ge=1)] = 1,
    ) -> Json:
        found = review.waiting(console.index, queue)
        if window:
            found["ids"] = console.reviewers.share(found["ids"], window, count)
        return found

    @app.post("/api/label")
    def label(asked: Labelled) -> Json:
        given = Label(**asked.model_dump(exclude={"replacing"}))
        return review.give(console.index, given, asked.replacing)


def _teaching(app: FastAPI, console: Console) -> None:
    @app.get("/api/lesson")
    def readiness(task: str = "") -> Json:
        node = console.link.status()
        base = lesson.base_for(console.index, node) if node else None
        return lesson.readiness(console.index, task, base, steps.named_in(console.judges.folder))

    @app.post("/api/step")
    def name_step(asked: Named) -> None:
        steps.name(console.judges.folder, asked.pattern, wanted=asked.wanted)

    @app.get("/api/judges")
    def judges() -> Json:
        own, node = console.judges, console.link.status()
        back, shadow = own.way_back(), node and node.shadow_folder
        return {
            "judges": own.listed(),
            "running": node and own.about(node.judge_folder),
            "way_back": None if back is None else own.about(back),
            "history": own.restorable(),
            "imported": list(map(own.about, own.imported())),
            "shadow": own.about(shadow) | trust.shadow_against_live(console.index, shadow)
            if shadow
            else None,
        }

    @app.get(UPLOAD)
    def exported(name: str) -> Response:
        saved = {"Content-Disposition": 'attachment; filename="judge.zip"'}
        return StreamingResponse(console.judges.packed(name), 200, saved, "application/zip")

    @app.post(UPLOAD)
    async def imported(request: Request) -> None:
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(console.judges.importing())
            async for block in request.stream():
                file.write(block)
            await asyncio.to_thread(stack.close)  # Checking it is slow.

    @app.post("/api/shadow")
    def shadow(asked: Deployed) -> None:
        console.judges.shadow(asked.name)

    @app.post("/api/teach")
    def teach(asked: Wanted) -> None:
        console.teach(asked.title, asked.flags())

    @app.post("/api/teach/cancel")
    def cancel() -> None:
        if console.teaching:
            console.teaching.cancel()

    @app.post("/api/deploy")
    def deploy(asked: Deployed) -> None:
        console.judges.deploy(asked.name, asked.by, asked.losing)

    @app.post("/api/roll_back")
    def roll_back(asked: Signed) -> None:
        console.judges.roll_back(asked.by)


def _in_words(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = InputError(f"'{first['loc'][-1]}': {first['msg']}.")
    message = str(error).encode(errors="replace").decode()
    return JSONResponse({"error": message}, 400 if isinstance(error, InputError) else 503)
