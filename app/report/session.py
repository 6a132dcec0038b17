"""The report of one session."""

from pathlib import Path

from tomobench.analysis.sessions import session_images
from tomobench.app.report.acquired import acquisition_section, dose_section, projections_section
from tomobench.app.report.detection import fourier_section, headline, hotelling_section
from tomobench.app.report.page import write_page
from tomobench.core.errors import InputError
from tomobench.core.progress import Progress, silent
from tomobench.core.session import open_session
from tomobench.studies.assessment import assess


def write_report(folder: str | Path, out: str | Path | None = None, *, progress: Progress = silent) -> Path:
    """Analyse a session, finished or not, and write one HTML file: by default, report.html in the session."""
    session = open_session(folder)
    path = Path(out or session.folder / "report.html")
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a report's name must end in .html.")
    has_images = any(len(series.projections) for series in session.series.values())
    images = session_images(session) if has_images else {}
    assessment = assess(images, progress=progress)
    sections = [
        acquisition_section(session),
        projections_section(images),
        dose_section(session),
        hotelling_section(images, assessment),
        fourier_section(assessment),
    ]
    return write_page(
        path,
        f"Lesion detectability: {session.header.title}",
        [section for section in sections if section.blocks],
        simulated=session.header.simulated,
        summary=headline(images, assessment),
    )
