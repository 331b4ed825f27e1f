"""The text-independent parts: taken from a trained model, or learnt from a list when first asked for."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import numpy as np

from sayso.arrays import Floats, Ints
from sayso.errors import TrainingError
from sayso.frontend.pitch import HIGH_VOICE_HZ
from sayso.models import frame_lda, jfa, subspace
from sayso.models.factors import TotalVariability
from sayso.models.fnap import FeatureNap
from sayso.models.gmm import Gmm
from sayso.models.neural.dvector import FrameNetwork
from sayso.models.speakers import means_and_deviations, number
from sayso.models.statistics import Statistics, stack
from sayso.models.supervectors import supervectors
from sayso.runtime.runner import Runner
from sayso.runtime.shards import grouped
from sayso.systems.aligners.protocol import UbmAligner
from sayso.systems.aligners.timbre import TimbreAligner
from sayso.systems.gendered import GenderedAligner
from sayso.training import passes, steps
from sayso.training.corpora import sampling
from sayso.training.corpora.corpus import Corpus, Item, by_speaker, key_of
from sayso.training.parts import dvectors
from sayso.training.parts.settings import TIMBRE_RANK, Options, Sizes, require_speech, suited

T = TypeVar("T")
FeatureKind = Literal["cepstra", "timbre"]

FEWEST_SPARE, MOST_SPARE, FEWEST_TRAINING = 6, 100, 3
MOST_PERTURBED = 4000  # Recordings that are also played slower and faster.
MOST_IVECTORS = 4000
NAP_RECORDINGS, NAP_RANK, NAP_SPEAKER_RANK, NAP_RELEVANCE = 2500, 32, 5, 2.0


def spare_speakers(sessions: dict[str, set[str]], seed: int) -> set[str]:
    """Choose the speakers whom no part learns from. Those with two sessions come first, as they give target trials."""
    order = sorted(sessions, key=lambda speaker: (len(sessions[speaker]) < 2, zlib.crc32(f"{seed}{speaker}".encode())))
    return set(order[: min(max(len(order) // 4, FEWEST_SPARE), MOST_SPARE)])


@dataclass
class Background:
    """The text-independent parts, each of which is trained when it is first asked for.

    training: the recordings that the parts learn from. spare: other speakers' recordings, for cohorts and calibration.
    Both are None where the parts came from a model. perturb: whether to add slower and faster voices.
    """

    work: Runner
    sizes: Sizes
    parts: dict[str, Any] = field(default_factory=dict)
    training: Corpus | None = None
    spare: Corpus | None = None
    perturb: bool = False
    seed: int = 0

    @staticmethod
    def of_list(work: Runner, corpus: Corpus, recipe: Options, seed: int) -> "Background":
        people = grouped(corpus.items, lambda item: item.speaker)
        if len(people) < FEWEST_SPARE + FEWEST_TRAINING:
            raise TrainingError(
                f"learning a background needs {FEWEST_SPARE + FEWEST_TRAINING} speakers with usable recordings, "
                f"and {corpus.name} has {len(people)}"
            )

        spare = spare_speakers({speaker: {item.session for item in own} for speaker, own in people.items()}, seed)
        training = corpus.only(lambda item: item.speaker not in spare)
        held = corpus.only(lambda item: item.speaker in spare)
        return Background(
            work, suited(recipe.background, training.items), {}, training, held, recipe.simulation.voices, seed
        )

    @staticmethod
    def of_model(work: Runner, parts: dict[str, Any], recipe: Options) -> "Background":
        sizes = Sizes(**parts["sizes"])
        for name, asked in recipe.background.model_dump(exclude={"passes", "complete"}, exclude_none=True).items():
            if asked != getattr(sizes, name):
                raise TrainingError(
                    f"the recipe asks for {name} = {asked} and the background model has {getattr(sizes, name)}: "
                    "give --background a list, or none to learn everything from the development list"
                )
        return Background(work, sizes, dict(parts))

    def stored(self) -> dict[str, Any]:
        """Return the parts that a model keeps, so that it can be another model's background."""
        if self.sizes.complete and self.training:
            self.ivectors("cepstra"), self.ivectors("timbre"), self.jfa(), self.nap(), self.fnap(), self.pooled()
            if self.has_frame_network:
                self.frame_network()
        return dict(sorted({**self.parts, "sizes": self.sizes.model_dump()}.items()))

    def ubms(self) -> tuple[Gmm, ...]:
        """Return the one UBM, or one for each gender."""

        def train(items: list[Item]) -> Gmm:
            require_speech(items, self.sizes.gaussians or 0, "a gender" if self.sizes.gendered else "the background")
            return passes.train_ubm(self.work, items, self.sizes.gaussians or 0)

        return self._part("ubm", lambda: tuple(map(train, self._genders())))

    def aligner(self, features: FeatureKind) -> UbmAligner | GenderedAligner | TimbreAligner:
        if features == "timbre":
            return self._part("timbre", self._train_timbre)
        made = GenderedAligner(self.ubms()) if self.sizes.gendered else UbmAligner(self.ubms()[0])
        return self.parts.setdefault("aligner", made)

    def ivectors(self, features: FeatureKind) -> tuple[tuple[TotalVariability, Floats, Ints], ...]:
        """Return for each UBM an extractor, and a sample of i-vectors with their speakers to learn a back end from."""

        def train() -> tuple[tuple[TotalVariability, Floats, Ints], ...]:
            if isinstance(aligner := self.aligner(features), TimbreAligner):
                return (self._train_extractor(self._perturbed(), aligner, self.sizes.timbre_factors or 0),)
            pairs = zip(self._genders(), self.ubms(), strict=True)
            return tuple(self._train_extractor(items, UbmAligner(ubm), self.sizes.factors or 0) for items, ubm in pairs)

        return self._part(f"ivectors of {features}", train)

    def common_voices(self, rank: int) -> Floats:
        """Return the (rank, Gaussians, timbre) directions in which voices differ most, each scaled by its deviation."""
        ((extractor, _, _),) = self.ivectors("timbre")
        _, turns = np.linalg.eigh(extractor.matrix.T @ extractor.matrix)
        return (extractor.matrix @ turns[:, ::-1][:, :rank]).T.reshape(-1, *extractor.loadings.shape[:2])

    def jfa(self) -> jfa.Jfa:
        def train() -> jfa.Jfa:
            ranks = self.sizes.speaker_factors or 0, self.sizes.channel_factors or 0
            model = passes.train_jfa(self.work, self._items(), UbmAligner(self.ubms()[0]), ranks, self.seed)
            return replace(model, speaker=_halved(model.speaker), channel=_halved(model.channel))

        return self._part("jfa", train)

    def nap(self) -> tuple[Floats, Floats]:
        """Return the within-speaker directions under the UBM and the between-speaker ones, each strongest first."""

        def train() -> tuple[Floats, Floats]:
            means, deviations = means_and_deviations(*self._supervectors(None))
            within = subspace.principal_directions(deviations, NAP_RANK, self.seed)
            rest = subspace.remove_subspace(means, within)
            between = subspace.common_speaker_subspace(rest, min(NAP_SPEAKER_RANK, len(means) // 4), self.seed)
            return within.astype(np.float16), between.astype(np.float16)

        return self._part("nap", train)

    def fnap(self) -> FeatureNap:
        def train() -> FeatureNap:
            ubm = self.ubms()[0]
            basis = subspace.within_speaker_subspace(*self._supervectors(ubm.weights), NAP_RANK, self.seed)
            return FeatureNap(ubm, basis.astype(np.float16), NAP_RELEVANCE)

        return self._part("fnap", train)

    @property
    def has_frame_network(self) -> bool:
        """It is learnt only from many speakers, so a small background has none."""
        return "frame network" in self.parts or bool(
            self.training and len(self.training.speakers) >= dvectors.FEWEST_SPEAKERS
        )

    def frame_network(self) -> FrameNetwork:
        return self._part("frame network", lambda: dvectors.train_frame_network(self.work, self._items(), self.seed))

    def pooled(self) -> Statistics:
        """Return each gender's statistics pooled as one recording, for Rnorm."""

        def pool(items: list[Item]) -> Statistics:
            aligning = steps.keyed(self.aligner("cepstra"))
            shards = passes.factor_shards(items, len(self.ubms()[0].weights))
            return stack(self.work.sum("Pooling", steps.pooled, shards, aligning)).pooled()

        return self._part("pooled", lambda: stack([pool(items) for items in self._genders()]))

    def nap_sample(self) -> list[Item]:
        return sampling.sample(self._items(), NAP_RECORDINGS)

    def _part(self, name: str, train: Callable[[], T]) -> T:
        if name not in self.parts:
            if self.training is None:
                raise TrainingError(f"the background model has no {name}: give --background a list, or none")
            key = name, self.sizes.model_dump(exclude={"complete"}), self.perturb, self.seed, key_of(self._items())
            self.parts[name] = self.work.once((key, [item.gender for item in self._items()]), train)
        return self.parts[name]

    def _items(self) -> list[Item]:
        return list(self.training.items if self.training else ())

    def _genders(self) -> list[list[Item]]:
        """Return the recordings of each gender, by the list's own two labels, or else by pitch."""
        items = self._items()
        if not self.sizes.gendered:
            return [items]
        labelled = grouped(items, lambda item: item.gender)
        if len(labelled) > 2 or "" in labelled:
            people = grouped(items, lambda item: item.speaker)
            high = {speaker: sampling.pitch_of(own) > HIGH_VOICE_HZ for speaker, own in people.items()}
            labelled = grouped(items, lambda item: "high" if high[item.speaker] else "low")
        return [labelled[gender] for gender in sorted(labelled)]

    def _perturbed(self) -> list[Item]:
        """Return the recordings, plus slower and faster copies as more speakers, half of them in a simulated session.

        A speaker with one session has all of theirs simulated twice, to show what a change of session does.
        """
        items = self._items()
        sessions = {name: {item.session for item in own} for name, own in grouped(items, lambda i: i.speaker).items()}
        chosen = set(sampling.sample(items, MOST_PERTURBED))
        varied = []
        for place, item in enumerate(items):
            varied.append(item)
            for turn, speed in enumerate(sampling.SPEEDS if self.perturb else (1.0,)):
                lone = len(sessions[item.speaker]) < 2
                copies = (1, 2) if lone else ((place + turn) % 2,) if self.perturb else ()
                varied += [replace(item, speed=speed, copy=copy, seed=self.seed) for copy in copies if item in chosen]
        return varied

    def _train_timbre(self) -> TimbreAligner:
        require_speech(self._items(), self.sizes.timbre_gaussians or 0, "the background")
        ubm = passes.train_ubm(self.work, self._items(), self.sizes.timbre_gaussians or 0)
        aligning, shards = steps.keyed(TimbreAligner(ubm)), by_speaker(self._perturbed(), 64)
        total = stack(self.work.sum("Measuring timbre", steps.pooled, shards, aligning)).pooled()
        means = total.first[0] / (total.occupancy[0, :, None] + 1e-3)
        projection = frame_lda.projection(
            self.work.sum("Timbre", steps.timbre_sums, shards, aligning, means), TIMBRE_RANK
        )
        return TimbreAligner(ubm, projection, means @ projection)

    def _train_extractor(
        self, items: list[Item], aligner: UbmAligner | TimbreAligner, rank: int
    ) -> tuple[TotalVariability, Floats, Ints]:
        extractor = _halved(passes.train_extractor(self.work, items, aligner, rank, self.sizes.passes, self.seed))
        shards = passes.factor_shards(items, len(extractor.loadings))[:: 1 + len(items) // (3 * MOST_IVECTORS)]
        vectors = np.concatenate(
            list(self.work.map("I-vectors", steps.ivectors, shards, steps.keyed(aligner), extractor))
        )
        voices, _ = number([item.voice for shard in shards for item in shard])
        kept = voices % (1 + len(voices) // (MOST_IVECTORS + 1)) == 0
        return extractor, vectors[kept].astype(np.float16), voices[kept].astype(np.int32)

    def _supervectors(self, weights: Floats | None) -> tuple[Floats, list[str]]:
        items = self.nap_sample()
        statistics = steps.gather(self.work, self.aligner("cepstra"), items)
        return supervectors(statistics, NAP_RELEVANCE, weights), [item.speaker for item in items]


def _halved(model: TotalVariability) -> TotalVariability:
    return TotalVariability(model.loadings.astype(np.float16))
