"""The live view of a session."""

import base64
from typing import Any

import numpy as np
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tomobench.app.terminal import to_json
from tomobench.app.web.server import local_app
from tomobench.core.units import dose_text, duration_text
from tomobench.studies.watching import Watcher

_LEVELS = 65535


def watch_app(watcher: Watcher) -> Starlette:
    def status(request: Request) -> Response:
        facts = watcher.status()
        doses = {name: _doses(series) for name, series in facts["series"].items()}
        times = {key: facts[key] and duration_text(facts[key]) for key in ("left_s", "last_entry_s")}
        return _json({**facts, "words": {**times, "doses": doses, "total": dose_text(facts["total_air_kerma_ugy"])}})

    def picture(request: Request) -> Response:
        latest = watcher.picture()
        if latest is None or request.query_params.get("shown") == str(latest.serial):
            return _json(None)
        pixels = latest.pixels
        low, step = float(pixels.min()), float(np.ptp(pixels)) / _LEVELS or 1.0
        return _json(
            {
                **vars(latest),
                "pixels": base64.b64encode(np.rint((pixels - low) / step).astype("<u2").tobytes()).decode(),
                "low": low,
                "step": step,
                "shape": pixels.shape,
                "usual_range": np.percentile(pixels[::3, ::3], [0.5, 99.5]),
            }
        )

    routes = [Route("/status", status), Route("/picture", picture), Route("/snr", lambda request: _json(watcher.snr()))]
    return local_app("watch.html", routes)


def _doses(series: dict[str, Any]) -> list[str]:
    """Measured, asked for, and the difference."""
    measured, target = (series[f"{kind}air_kerma_per_realization_ugy"] or np.nan for kind in ("", "requested_"))
    error = f"{measured / target - 1:+.1%}" if measured / target > 0 else "-"
    return [*(dose_text(ugy) if ugy > 0 else "-" for ugy in (measured, target)), error]


def _json(content: Any) -> Response:
    return Response(to_json(content), media_type="application/json")
