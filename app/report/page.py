"""A report as data (sections of text, tables and figures), and its rendering as one HTML file."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

from matplotlib.figure import Figure

from tomobench.app.templating import render


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""


@dataclass(frozen=True)
class Picture:
    figure: Figure
    caption: str

    @property
    def data_url(self) -> str:
        png = io.BytesIO()
        self.figure.savefig(png, format="png", dpi=130, metadata={"Software": None})
        return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode("ascii")


Block: TypeAlias = str | Table | Picture
"""A string is a paragraph. All text is escaped."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def write_page(path: Path, title: str, sections: Sequence[Section], *, simulated: bool, summary: str = "") -> Path:
    """Write a report that needs no other file. `simulated` puts a notice at its top."""
    page = render(
        "report.html",
        title=title,
        summary=summary,
        sections=sections,
        simulated=simulated,
        version=version("tomobench"),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8")
    return path
