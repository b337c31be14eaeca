"""The console's routes. Each translates a request, and decides nothing."""

import sqlite3
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from guardian_ros.console import attempts, history, lesson, review
from guardian_ros.console.access import Access
from guardian_ros.console.console import Console
from guardian_ros.core.errors import GuardianError, InputError
from guardian_ros.core.question import MAX_TEXT_CHARS
from guardian_ros.core.request import MAX_ID_CHARS
from guardian_ros.episodes.label_log import Label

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


class Started(BaseModel):
    task: Text


class Ended(BaseModel):
    success: bool
    labeller: Name = ""


class Deployed(BaseModel):
    name: Name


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
        console.demonstrations.start(asked.task)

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

    @app.get("/api/rates")
    def rates(chosen: Chosen) -> Json:
        return history.rates(console.index, chosen)

    @app.get("/api/attempt")
    def attempt(id: str) -> Json:
        return attempts.details_of(console.index, id)

    @app.get("/api/frame")
    def frame(
        id: str, camera: str, number: int = -1, side: Annotated[int, Query(ge=16, le=1920)] = 960
    ) -> Response:
        picture = attempts.as_jpeg(attempts.frame_of(console.index, id, camera, number), side)
        kept = {"Cache-Control": "private, max-age=600"}
        return Response(picture, headers=kept, media_type="image/jpeg")

    @app.get("/api/traces")
    def traces(id: str) -> Json:
        return {"traces": attempts.traces_of(console.index, id)}

    @app.get("/api/review")
    def waiting(queue: review.Queue = "doubtful") -> Json:
        return review.waiting(console.index, queue)

    @app.post("/api/label")
    def label(asked: Labelled) -> Json:
        given = Label(asked.id, asked.success, asked.category, asked.labeller, asked.suggested_by)
        return review.give(console.index, given, asked.replacing)


def _teaching(app: FastAPI, console: Console) -> None:
    @app.get("/api/lesson")
    def readiness(task: str = "") -> Json:
        node = console.link.status()
        base = lesson.base_for(console.index, node.judge_folder) if node else None
        return {"tasks": lesson.readiness(console.index, task, base)}

    @app.get("/api/judges")
    def judges() -> Json:
        return {"judges": console.judges.listed(), "deployed": console.judges.deployed()}

    @app.post("/api/teach")
    def teach() -> None:
        console.teach()

    @app.post("/api/teach/cancel")
    def cancel() -> None:
        if console.teaching:
            console.teaching.cancel()

    @app.post("/api/deploy")
    def deploy(asked: Deployed) -> None:
        console.judges.deploy(asked.name)

    @app.post("/api/roll_back")
    def roll_back() -> None:
        console.judges.roll_back()


def _in_words(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        error = InputError(f"'{first['loc'][-1]}': {first['msg']}.")
    message = str(error).encode(errors="replace").decode()
    return JSONResponse({"error": message}, 400 if isinstance(error, InputError) else 503)
