"""The one reader of other programs' image files, for analysis, `import` and the watched folder."""

from tomobench.core.formats.flat import RawLayout, write_his
from tomobench.core.formats.opening import read_stack, sorted_by_kind
from tomobench.core.formats.stack import LazyPixels, Stack

__all__ = ["LazyPixels", "RawLayout", "Stack", "read_stack", "sorted_by_kind", "write_his"]
