"""Which panels a model gets, and what trains each.

A recipe with no phrase check has one panel. One with it has up to three: `words` for texts that the development list
teaches, and `phrase` and `free` for anything else, which come from the background since the list has nothing to add.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace

from sayso.errors import TrainingError
from sayso.scoring.thresholds import FEWEST_SPEAKERS
from sayso.systems.lexicon import Lexicon
from sayso.systems.network import Network
from sayso.systems.panel import Mode, Panel, Scorer
from sayso.text import Words
from sayso.training import dvectors, passes, wording
from sayso.training.builders import build, build_network
from sayso.training.calibrating import Forecast, NoImpostors
from sayso.training.corpus import Corpus
from sayso.training.data import Estimator, TrainingData, hmm_items
from sayso.training.panels import train_panel
from sayso.training.recipe import BACKGROUND, DEVELOPMENT, Spec
from sayso.verifier import Condition, Model

SPARE = "spare development speakers"  # With no background, those that the background's parts did not learn from.
NETWORK_SHARE = 0.4
SAME_WORDS_RISE = 1.0  # In deviations: how much higher impostors score against a phrase's own words, unless measured.


@dataclass
class Assembly:
    """elder: the background, if it is a model."""

    data: TrainingData
    condition: Condition
    elder: Model | None
    network: Network | None
    far: float
    forecasts: dict[str, Forecast] = field(default_factory=dict)

    def model(self) -> Model:
        recipe, corpus = self.data.recipe, self.data.lists[DEVELOPMENT]
        if len(corpus.speakers) < FEWEST_SPEAKERS:
            raise TrainingError(
                f"training needs {FEWEST_SPEAKERS} development speakers with usable recordings, "
                f"and {corpus.name} has {len(corpus.speakers)}"
            )
        phrase = wording.shared_phrase(corpus) if self.condition == "global" else ()
        unnamed = wording.stand_in_words(corpus) if self.condition == "global" and not phrase else ()
        panels: dict[Mode, Panel] = {}
        lexicon = None
        if worded := self._worded(phrase or unnamed):
            builds = self._builds(worded, self.condition, words=True)
            with ThreadPoolExecutor(1) as beside:  # The perceptron trains on one core, so the panel takes the others.
                learning = beside.submit(self._lexicon, worded, unnamed)
                panels["words"], lexicon = self._panel("words", worded, builds), learning.result()
        if recipe.phrase_check:
            general = self._general()
            if self.condition == "free" and self.elder and "words" in self.elder.panels and not self.elder.phrase:
                general["words"], lexicon = self.elder.panels["words"], self.elder.lexicon
            panels |= general
        elif not panels:
            panels["free"] = self._panel("free", self.data, self._builds(self.data, self.condition))
        return Model(
            band=recipe.band,
            condition=self.condition,
            phrase=phrase,
            panels=panels,
            lexicon=lexicon,
            phrase_check=recipe.phrase_check,
            copies=recipe.simulation.enrolment_copies,
            default_far=self.far,
            background=self.data.background.stored(),
            origin={"outlook": self.forecasts},
        )

    def _worded(self, phrase: Words) -> TrainingData | None:
        """The data cut down to the recordings whose words can be learnt, if the recipe has a use for words."""
        recipe = self.data.recipe
        aligned = any(spec.kind == "hmm_nap" for spec in self._specs(self.condition, words=True).values())
        if self.condition == "free" or not (aligned or recipe.phrase_check):
            return None

        def teachable(corpus: Corpus) -> Corpus:
            texted = tuple(replace(item, words=item.words or phrase) for item in corpus.items)
            return wording.teachable(replace(corpus, items=texted))

        lists = {name: each if name == BACKGROUND else teachable(each) for name, each in self.data.lists.items()}
        if SPARE in lists:
            spare = set(self.data.lists[SPARE].speakers)
            lists[SPARE] = lists[DEVELOPMENT].only(lambda item: item.speaker in spare)
        if short := [each for name, each in lists.items() if name != BACKGROUND and not each.items]:
            if self.condition == "speaker" and recipe.phrase_check:
                return None
            raise TrainingError(
                f"the {self.condition} condition needs a text column whose words are each said by "
                f"{FEWEST_SPEAKERS} speakers or more, and no recording in {short[0].name} has such a text"
            )
        return self._with(lists)

    def _lexicon(self, data: TrainingData, unnamed: Words) -> Lexicon:
        vocabulary, phrases = wording.checkable(data.voices(DEVELOPMENT))
        specs = [spec for spec in self._specs(self.condition, words=True).values() if spec.kind == "hmm_nap"]
        if not data.recipe.phrase_check:
            return Lexicon(data.hmm(specs[0].aligner, specs[0].fnap), vocabulary, phrases, unnamed)
        hmm = passes.tighten_hmm(data.work, hmm_items(data), data.hmm())
        return Lexicon(hmm, vocabulary, phrases, unnamed, wording.train_checker(data, hmm))

    def _general(self) -> dict[Mode, Panel]:
        """The `free` and `phrase` panels."""
        data, lists = self.data, self.data.lists
        inherited = self.elder.panels if self.elder and "free" in self.elder.panels else {}
        if self.condition == "free" or not (inherited or (BACKGROUND in lists and SPARE not in lists)):
            free = self._panel("free", data, self._builds(data, "free"))
        elif inherited:
            free = inherited["free"]
        else:
            taught, spare = data.background.taught, lists[BACKGROUND]
            whole = replace(spare, items=(taught.items if taught else ()) + spare.items)
            general = self._with({DEVELOPMENT: whole, SPARE: spare, BACKGROUND: spare})
            free = self._panel("free", general, self._builds(general, "free", network=False))
        phrase = inherited.get("phrase") or replace(
            free, calibration=replace(free.calibration, centre=free.calibration.centre + SAME_WORDS_RISE)
        )
        if self.condition == "speaker":
            wanted = [name for name in self._specs("speaker", words=False) if name in phrase.scorers]
            members: dict[str, Estimator | Scorer] = {name: phrase.scorers[name] for name in wanted or phrase.scorers}
            texted = self._with({name: each.only(lambda item: bool(item.words)) for name, each in lists.items()})
            if len(texted.lists[SPARE if SPARE in lists else DEVELOPMENT].speakers) >= FEWEST_SPEAKERS:
                if self.network:
                    members["network"] = build_network(self.network, texted, self._network_weight(len(members)))
                with suppress(NoImpostors):  # If nobody shares a phrase, the background's calibration stands.
                    phrase = self._panel("phrase", texted, members, phrase)
        return {"phrase": phrase, "free": free}

    def _panel(
        self, mode: Mode, data: TrainingData, members: dict[str, Estimator | Scorer], prior: Panel | None = None
    ) -> Panel:
        if prior is None and self.elder:
            kin: tuple[Mode, ...] = (mode, "phrase", "free") if self.condition != "free" else ("free",)
            prior = next((self.elder.panels[each] for each in kin if each in self.elder.panels), None)
        tested = SPARE if SPARE in data.lists else DEVELOPMENT
        panel, self.forecasts[mode] = train_panel(mode, members, data, tested, prior, self.far)
        return panel

    def _specs(self, condition: Condition, words: bool) -> dict[str, Spec]:
        possible = {"hmm_nap": words, "dvector": not words and self.data.background.has_frame_network}
        systems = self.data.recipe.systems.items()
        return {n: s for n, s in systems if condition in s.conditions and possible.get(s.kind, True)}

    def _builds(
        self, data: TrainingData, condition: Condition, words: bool = False, network: bool = True
    ) -> dict[str, Estimator | Scorer]:
        specs = self._specs(condition, words)
        if not specs:
            unmet = any(condition in s.conditions and s.kind == "dvector" for s in data.recipe.systems.values())
            needs = "does not run on learnt words" if words else f"needs {dvectors.FEWEST_SPEAKERS} background speakers"
            why = f" but dvector, which {needs}" if unmet else ""
            raise TrainingError(f"the recipe has no system for the {condition} condition{why}")
        builds: dict[str, Estimator | Scorer] = {name: build(spec, data) for name, spec in specs.items()}
        if self.network and network:
            weight = self._network_weight(sum(spec.weight for spec in specs.values()))
            builds["network"] = build_network(self.network, data, weight)
        return builds

    def _network_weight(self, others: float) -> float:
        return others * NETWORK_SHARE / (1 - NETWORK_SHARE)

    def _with(self, lists: dict[str, Corpus]) -> TrainingData:
        return replace(self.data, lists=lists, _voices={})
