from .backprojection import fdk as fdk
from .filtering import Filter as Filter
from .orbit import Orbit as Orbit
from .scan import Grid as Grid
from .scan import Scan as Scan
from .scan import load_scan as load_scan
