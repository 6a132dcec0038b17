"""Statistics of reader studies, in which the same readers see the same cases: ratings and forced choices."""

from tomobench.analysis.readers.choices import ChoicePerformance, forced_choice_performance
from tomobench.analysis.readers.mrmc import ReaderAuc, ReaderStudyResult, reader_study_auc
from tomobench.analysis.readers.ratings import Ratings, read_ratings

__all__ = [
    "ChoicePerformance",
    "Ratings",
    "ReaderAuc",
    "ReaderStudyResult",
    "forced_choice_performance",
    "read_ratings",
    "reader_study_auc",
]
