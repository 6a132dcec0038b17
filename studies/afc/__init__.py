"""Forced-choice reader studies (Gang et al. 2011, section II.C): building, reading and scoring them."""

from tomobench.studies.afc.models import Viewing
from tomobench.studies.afc.regions import regions_from_files, regions_from_session, regions_from_volume
from tomobench.studies.afc.room import Question, Reader, ReadingRoom, read_answers
from tomobench.studies.afc.scoring import ConditionScore, ModelScore, StudyScore, export_answers, score_study
from tomobench.studies.afc.study import Design, Regions, Study, build_study, open_study

__all__ = [
    "ConditionScore",
    "Design",
    "ModelScore",
    "Question",
    "Reader",
    "ReadingRoom",
    "Regions",
    "Study",
    "StudyScore",
    "Viewing",
    "build_study",
    "export_answers",
    "open_study",
    "read_answers",
    "regions_from_files",
    "regions_from_session",
    "regions_from_volume",
    "score_study",
]
