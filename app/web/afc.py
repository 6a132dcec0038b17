"""The forced-choice page. Its handlers never yield once they touch the room, so they run one at a time."""

import base64
from typing import Any, TypeVar

from pydantic import Field
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tomobench.app.web.server import local_app
from tomobench.core.errors import InputError
from tomobench.core.settings import Settings, validated
from tomobench.studies.afc import Reader, ReadingRoom

_Message = TypeVar("_Message", bound=Settings)


class _Answer(Settings):
    reader: Reader
    number: int
    choice: int
    response_s: float = Field(ge=0)


def afc_app(room: ReadingRoom) -> Starlette:
    def question_for(reader: Reader) -> dict[str, Any] | None:
        asked = room.question(reader)
        if asked is None:
            return None
        # Bare pixels, since the length of a compressed image could hint at its content.
        return {**vars(asked), "shape": asked.grey.shape, "grey": base64.b64encode(asked.grey.tobytes()).decode()}

    async def question(request: Request) -> Response:
        return JSONResponse({"question": question_for(await _message(request, Reader))})

    async def answer(request: Request) -> Response:
        given = await _message(request, _Answer)
        feedback = room.answer(given.reader, number=given.number, choice=given.choice, response_s=given.response_s)
        return JSONResponse({"feedback": feedback, "question": question_for(given.reader)})

    routes = [Route("/question", question, methods=["POST"]), Route("/answer", answer, methods=["POST"])]
    return local_app("afc.html", routes)


async def _message(request: Request, kind: type[_Message]) -> _Message:
    try:
        table = await request.json()
    except (ValueError, RecursionError):
        raise InputError("The request is not JSON. Reload the page.") from None
    return validated(kind, table, "Please correct this")
