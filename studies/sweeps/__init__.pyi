from .designs import Design, designs_of
from .model import Sweep, load_sweep
from .ranking import RankedDesign
from .sweeping import SweepResult, sweep

__all__ = ["Design", "RankedDesign", "Sweep", "SweepResult", "designs_of", "load_sweep", "sweep"]
