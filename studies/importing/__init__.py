"""Sessions from other programs' files."""

from tomobench.studies.importing.session import Declared, import_session

__all__ = ["Declared", "import_session"]
