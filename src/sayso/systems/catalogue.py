"""Every system and aligner that a model file can hold. Importing them registers their stored names."""

from sayso.systems.dvector import DvectorAligner
from sayso.systems.embedding import NetworkAligner
from sayso.systems.gendered import GenderedAligner, GenderedSystem
from sayso.systems.ivector import IvectorSystem
from sayso.systems.jfa import JfaSystem
from sayso.systems.nap import NapSystem
from sayso.systems.protocol import Aligner, System
from sayso.systems.soft_nap import SoftNapSystem
from sayso.systems.sounds import SoundsSystem
from sayso.systems.timbre import TimbreAligner
from sayso.systems.ubm import UbmAligner
from sayso.systems.words import HmmAligner, WordTimbreAligner

SYSTEMS: tuple[type[System], ...] = (GenderedSystem, IvectorSystem, JfaSystem, NapSystem, SoftNapSystem, SoundsSystem)
ALIGNERS: tuple[type[Aligner], ...] = (
    DvectorAligner,
    GenderedAligner,
    HmmAligner,
    NetworkAligner,
    TimbreAligner,
    UbmAligner,
    WordTimbreAligner,
)
