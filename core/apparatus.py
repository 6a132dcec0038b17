"""The physical part of a bench file: all that analysis needs to know about a bench."""

from pydantic import Field

from tomobench.core.beam import Beam
from tomobench.core.geometry import Geometry, Mounting
from tomobench.core.panel import Panel
from tomobench.core.phantom import Phantom
from tomobench.core.settings import Name, Settings


class Apparatus(Settings):
    geometry: Mounting
    beam: Beam = Beam()
    panel: Panel
    phantoms: dict[Name, Phantom] = Field(default_factory=dict)
    """By the names that protocols use. A real bench need not describe its phantoms."""

    @property
    def frame_geometry(self) -> Geometry:
        """The geometry of a whole, uncropped frame."""
        return Geometry(
            sad_mm=self.geometry.sad_mm,
            sdd_mm=self.geometry.sdd_mm,
            pitch_mm=self.panel.frame_pitch_mm,
            row_offset_mm=self.geometry.row_offset_mm,
            column_offset_mm=self.geometry.column_offset_mm,
        )
