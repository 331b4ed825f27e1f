"""Development, enrolment, trial and score lists, in the forms that spreadsheets and other toolkits write."""

from sayso.lists.cells import SPOOF, Coded
from sayso.lists.clips import NAMES_ONLY
from sayso.lists.recordings import read_development, read_enrolled_trials, read_enrolment, read_trials
from sayso.lists.records import ScoreList, Take, Trials, Utterance
from sayso.lists.scores import read_scores, write_scores
from sayso.lists.table import Table, read_table

__all__ = [
    "NAMES_ONLY",
    "SPOOF",
    "Coded",
    "ScoreList",
    "Table",
    "Take",
    "Trials",
    "Utterance",
    "read_development",
    "read_enrolled_trials",
    "read_enrolment",
    "read_scores",
    "read_table",
    "read_trials",
    "write_scores",
]
