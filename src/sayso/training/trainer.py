"""Which fused systems and checks a model gets, and what trains each.

`words` is learnt from the development list. `phrase` and `free` come from the background, unless they are what the
condition is about, since a list of one phrase has nothing to teach them.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from sayso.checks.lexicon import Lexicon
from sayso.checks.phrase import PHRASE, PhraseCheck
from sayso.checks.protocol import Check
from sayso.checks.voice import VOICE, VoiceCheck
from sayso.decision.quality import SHARED_TEXT, Linear
from sayso.decision.tail import FEWEST_SPEAKERS
from sayso.errors import TrainingError
from sayso.systems.estimator import Estimator
from sayso.systems.fused import Condition, FusedSystem, Mode, Scorer
from sayso.text import Words
from sayso.training import passes
from sayso.training.calibration.fitting import NoImpostors
from sayso.training.calibration.held_out import ErrorEstimate
from sayso.training.corpora.corpus import BACKGROUND, DEVELOPMENT, SPARE, Corpus
from sayso.training.estimators.data import TrainingData, hmm_items
from sayso.training.estimators.nap import Nap
from sayso.training.fused_systems import known_effects, train_fused_system
from sayso.training.recipe import Recipe, Spec
from sayso.training.vocabulary import checkable, learnable, placeholder_words, shared_phrase, train_phrase_perceptron
from sayso.verifier import Model


@dataclass
class Trainer:
    """Trains a model. `prior` is the background, if that is a model. `error_estimates` gains each trained mode's."""

    recipe: Recipe
    data: TrainingData
    condition: Condition
    prior: Model | None
    far: float
    error_estimates: dict[str, ErrorEstimate] = field(default_factory=dict)

    def model(self) -> Model:
        recipe, corpus = self.recipe, self.data.lists[DEVELOPMENT]
        if len(corpus.speakers) < FEWEST_SPEAKERS:
            raise TrainingError(
                f"training needs {FEWEST_SPEAKERS} development speakers with usable recordings, "
                f"and {corpus.name} has {len(corpus.speakers)}"
            )
        phrase = shared_phrase(corpus) if self.condition == "global" else ()
        fused_systems: dict[Mode, FusedSystem] = {}
        lexicon = None
        if "words" in self._listed and (learnt := self._words(phrase)):
            fused_systems["words"], lexicon = learnt
        if "phrase" in self._listed:
            fused_systems["phrase"] = self._phrase()
        if "free" in self._listed:
            fused_systems["free"] = self._free
        if not fused_systems:
            raise TrainingError("the recipe lists only the words panel, and there are no words to learn")
        checks = self._checks({mode: self._with_pretrained(each) for mode, each in fused_systems.items()}, lexicon)
        background = self.data.background.stored()
        return Model(
            recipe.band, self.condition, phrase, checks, self.far, background, origin={"outlook": self.error_estimates}
        )

    def _checks(self, fused_systems: dict[Mode, FusedSystem], lexicon: Lexicon | None) -> dict[str, Check]:
        copies = self.recipe.simulation.enrolment_copies
        checks: dict[str, Check] = {VOICE: VoiceCheck(fused_systems, lexicon, copies)}
        if self.recipe.phrase_check:
            fitted = self.prior.phrase_check if self.prior else None
            checks[PHRASE] = replace(fitted, lexicon=lexicon, copies=copies) if fitted else PhraseCheck(lexicon, copies)
        return checks

    @property
    def _listed(self) -> list[Mode]:
        return self.recipe.modes_for(self.condition)

    @property
    def _inherited(self) -> dict[Mode, FusedSystem]:
        """The background model's fused systems, if it is a general one."""
        return self.prior.fused_systems if self.prior and "free" in self.prior.fused_systems else {}

    def _words(self, phrase: Words) -> tuple[FusedSystem, Lexicon | None] | None:
        """Return the fused system for learnt words and its lexicon. A free-speech model keeps its background's."""
        if self.condition == "free":
            if self.prior and "words" in self.prior.fused_systems and not self.prior.phrase:
                return self.prior.fused_systems["words"], self.prior.lexicon
            return None
        corpus = self.data.lists[DEVELOPMENT]
        unnamed = placeholder_words(corpus) if self.condition == "global" and not phrase else ()
        if (data := self._learnable(phrase or unnamed)) is None:
            return None
        specs = self._specs(self.condition, on_learnt_words=True)
        members = _estimators(specs, data)
        with ThreadPoolExecutor(1) as beside:  # The perceptron trains on one core and the systems on the others.
            lexicon = beside.submit(_lexicon, data, specs, unnamed)
            return self._train("words", data, members), lexicon.result()

    def _learnable(self, phrase: Words) -> TrainingData | None:
        """Return the data with only the recordings whose words can be learnt. Users' own phrases need not have any."""

        def with_words(corpus: Corpus) -> Corpus:
            texted = tuple(replace(item, words=item.words or phrase) for item in corpus.items)
            return learnable(replace(corpus, items=texted))

        lists = {name: each if name == BACKGROUND else with_words(each) for name, each in self.data.lists.items()}
        if SPARE in lists:
            spare = set(self.data.lists[SPARE].speakers)
            lists[SPARE] = lists[DEVELOPMENT].only(lambda item: item.speaker in spare)
        if not (short := [each for name, each in lists.items() if name != BACKGROUND and not each.items]):
            return self.data.on(lists)
        if self.condition == "speaker" and self._listed != ["words"]:
            return None
        raise TrainingError(
            f"the {self.condition} condition needs a text column whose words are each said by "
            f"{FEWEST_SPEAKERS} speakers or more, and no recording in {short[0].name} has such a text"
        )

    @cached_property
    def _free(self) -> FusedSystem:
        data, lists = self.data, self.data.lists
        if self.condition == "free" or self._listed == ["free"]:
            return self._train("free", data, _estimators(self._specs(self.condition), data))
        if self._inherited:
            return self._inherited["free"]
        if BACKGROUND in lists and SPARE not in lists:
            training, spare = data.background.training, lists[BACKGROUND]
            whole = replace(spare, items=(training.items if training else ()) + spare.items)
            data = data.on({DEVELOPMENT: whole, SPARE: spare, BACKGROUND: spare})
        return self._train("free", data, _estimators(self._specs("free"), data))

    def _phrase(self) -> FusedSystem:
        """Return the background's system for own phrases, or else a stricter free one, recalibrated if the list can."""
        if (fused_system := self._inherited.get("phrase")) is None:
            shift = Linear(0.0, {SHARED_TEXT: known_effects("phrase").mean.weights[SHARED_TEXT]})
            fused_system = replace(self._free, rule=self._free.rule.shifted(shift))
        data = self.data.on({name: each.only(lambda item: bool(item.words)) for name, each in self.data.lists.items()})
        if self.condition != "speaker" or len(data.lists[data.held_out].speakers) < FEWEST_SPEAKERS:
            return fused_system
        specs, scorers = self._specs("speaker"), fused_system.scorers
        kept = {name: scorers[name] for name in specs if name in scorers and name not in self._pretrained}
        members = {**(kept or scorers), **_estimators(self._pretrained, data)}
        with suppress(NoImpostors):  # If nobody shares a phrase, the background's calibration stands.
            return self._train("phrase", data, members, fused_system)
        return fused_system

    @property
    def _pretrained(self) -> dict[str, Spec]:
        systems = self.recipe.systems.items()
        return {name: spec for name, spec in systems if spec.pretrained and self.condition in spec.conditions}

    @cached_property
    def _pretrained_alone(self) -> dict[str, FusedSystem]:
        """Each pretrained system as a fused system of its own, calibrated on the development list."""
        estimators = _estimators(self._pretrained, self.data).items()
        return {n: train_fused_system("free", {n: each}, self.data, None, self.far)[0] for n, each in estimators}

    def _with_pretrained(self, fused_system: FusedSystem) -> FusedSystem:
        """Add the recipe's pretrained systems to a fused system that lacks them, as the background's does."""
        for name, spec in self._pretrained.items():
            if name not in fused_system.scorers:
                fused_system = fused_system.joined(self._pretrained_alone[name], spec.weight / (1 + spec.weight))
        return fused_system

    def _train(
        self, mode: Mode, data: TrainingData, members: dict[str, Estimator | Scorer], prior: FusedSystem | None = None
    ) -> FusedSystem:
        if prior is None and self.prior:
            kin: tuple[Mode, ...] = (mode, "phrase", "free") if self.condition != "free" else ("free",)
            prior = next((self.prior.fused_systems[each] for each in kin if each in self.prior.fused_systems), None)
        fused_system, self.error_estimates[mode] = train_fused_system(mode, members, data, prior, self.far)
        return fused_system

    def _specs(self, condition: Condition, on_learnt_words: bool = False) -> dict[str, Spec]:
        """Return the recipe's systems that can run on one fused system."""
        wanted = {name: spec for name, spec in self.recipe.systems.items() if condition in spec.conditions}
        obstacles = {name: why for name, spec in wanted.items() if (why := spec.obstacle(self.data, on_learnt_words))}
        if len(obstacles) == len(wanted):
            but = "".join(f" but {wanted[name].kind}, which {why}" for name, why in list(obstacles.items())[:1])
            raise TrainingError(f"the recipe has no system for the {condition} condition{but}")
        return {name: spec for name, spec in wanted.items() if name not in obstacles}


def _estimators(specs: dict[str, Spec], data: TrainingData) -> dict[str, Estimator | Scorer]:
    return {name: spec.estimator(data) for name, spec in specs.items()}


def _lexicon(data: TrainingData, specs: dict[str, Spec], unnamed: Words) -> Lexicon:
    vocabulary, phrases = checkable(data.voices(DEVELOPMENT))
    if data.recipe.phrase_check:
        hmm = passes.tighten_hmm(data.work, hmm_items(data), data.hmm())
        return Lexicon(hmm, vocabulary, phrases, unnamed, train_phrase_perceptron(data, hmm))
    following = [spec for spec in specs.values() if isinstance(spec, Nap) and spec.kind == "hmm_nap"]
    hmm = data.hmm(following[0].aligner, following[0].fnap) if following else data.hmm()
    return Lexicon(hmm, vocabulary, phrases, unnamed)
