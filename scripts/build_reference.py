"""Rebuild the reference that `sayso pull` fits a network from, out of the benchmark's three training sets.

    python scripts/build_reference.py BENCH [-o src/sayso/data/reference.sayso]

No network takes part. The file holds scores by the bundled model, so it must be rebuilt whenever that is.
"""

import argparse
import io
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile

from sayso import storage
from sayso.audio import is_narrow, load
from sayso.checks.protocol import Batch, Claim
from sayso.cli.progress import bars
from sayso.lists import Utterance, read_development
from sayso.recording import Recording
from sayso.runtime.runner import Runner
from sayso.runtime.shards import chunks, grouped, spread
from sayso.systems.filter_banks import RATE
from sayso.systems.panel import SOUNDS, Panel
from sayso.systems.whitened import speech_banks
from sayso.training.background import spare_speakers
from sayso.training.reference import Reference, pack
from sayso.verifier import BUNDLED, Model
from sayso.verifier import load as load_model

SYSTEMS = ("gmm_nap", "cepstral_nap")
SECONDS = (2.0, 3.6, 2.4, 3.0)  # Clips take these lengths in turn.
FEWEST_FRAMES = 96
IMPOSTORS = 100  # For each voice.
MOST_BYTES = 20_000_000


@dataclass(frozen=True)
class Excerpt:
    """parts: joined end to end. place: from 0 to 1, where in their speech it lies. enrols: with its session."""

    parts: tuple[Utterance, ...]
    place: float = 0.5
    enrols: bool = False

    @property
    def source(self) -> Utterance:
        return self.parts[0]

    def heard(self, seconds: float) -> Recording:
        sounds = [load(each.clip, RATE) for each in self.parts]
        rate = sounds[0].source_rate
        samples = np.concatenate([load(each.clip, rate).samples for each in self.parts])
        first, last = _recording(samples, rate).features.times[[0, -1]] / 100
        start = first + self.place * max(last - first - seconds, 0)
        return _recording(samples[int(start * rate) : int((start + seconds) * rate)], rate)


def _recording(samples: np.ndarray, rate: int) -> Recording:
    soundfile.write(file := io.BytesIO(), samples, rate, "FLOAT", format="WAV")
    return Recording.of(file.getvalue())


def sentences(lines: list[Utterance], wide: list[Utterance], spare: bool) -> list[Excerpt]:
    """Of one speaker, with no speech used twice. A spare speaker gives a whole call too, to enrol with."""
    if len(lines) == 1:
        return [Excerpt((lines[0],), 0, enrols=True), Excerpt((wide[0],), 1)]
    long = [n for n, each in enumerate(wide) if soundfile.info(str(each.clip.source)).duration > 2]
    call = [n for n in long if spare and lines[n].session == lines[long[0]].session]
    rest = spread([n for n in long if n not in call], 5)
    return [
        *(Excerpt((lines[n],), enrols=True) for n in call),
        *(Excerpt((lines[n],), enrols=place == 0 and not call) for place, n in enumerate(rest[::2])),
        *(Excerpt((wide[n],), enrols=place == 0) for place, n in enumerate(rest[1::2])),
    ]


def digits(takes: list[Utterance]) -> list[Excerpt]:
    """Two strings from a speaker with takes enough. Only these voices were heard on their own microphones."""
    return [Excerpt(tuple(takes[n::2][:3]), enrols=not n) for n in range(2)] if len(takes) >= 6 else []


def excerpts(bench: Path) -> tuple[list[Excerpt], set[str]]:
    """And the speakers that the bundled model's systems did not learn from."""
    lines, wide, words = (
        grouped(read_development(bench / name / "all.csv"), lambda each: each.speaker)
        for name in ("background", "background-wide", "en-digits")
    )
    spare = spare_speakers({speaker: {each.session for each in own} for speaker, own in lines.items()}, seed=0)
    chosen = [each for speaker in lines for each in sentences(lines[speaker], wide[speaker], speaker in spare)]
    return chosen + [each for speaker in words if speaker not in lines for each in digits(words[speaker])], spare


def scoring_model() -> Model:
    """The bundled model cut down to the systems that join a network, with the overlap of sounds as one more."""
    bundled = load_model(BUNDLED)
    free = bundled.panels["free"]
    scorers = {name: free.members[name] for name in (*SYSTEMS, SOUNDS)}
    return bundled.with_panels({"free": Panel(scorers, replace(free.calibration, weights=np.ones(len(scorers))))})


def hear(some: list[tuple[Excerpt, float]]) -> list[tuple[Excerpt, Recording]]:
    heard = [(excerpt, excerpt.heard(seconds)) for excerpt, seconds in some]
    return [(e, each) for e, each in heard if not each.quality.problem and len(each.features.times) >= FEWEST_FRAMES]


def numbered(labels: list[object]) -> np.ndarray:
    return np.unique(list(map(str, labels)), return_inverse=True)[1].astype(np.int16)


def build(bench: Path, work: Runner) -> Reference:
    (chosen, spare), model, random = excerpts(bench), scoring_model(), np.random.default_rng(0)
    shards = chunks(list(zip(chosen, cycle(SECONDS))))
    heard = [each for some in work.progress(work.threads.map(hear, shards), "Hearing", len(shards)) for each in some]
    sources, recordings = [excerpt.source for excerpt, _ in heard], [recording for _, recording in heard]
    speakers, sessions, lines, sexes = (
        numbered([getattr(each, label) for each in sources]) for label in ("speaker", "session", "line", "gender")
    )
    corpora = numbered([each.speaker.split("-")[0] for each in sources])
    voices = list(grouped([n for n, (each, _) in enumerate(heard) if each.enrols], lambda n: sessions[n]).values())
    enrolling = work.threads.map(lambda takes: model.enrol([recordings[n] for n in takes]).compact(), voices)
    claims = [Claim(voiceprint) for voiceprint in work.progress(enrolling, "Enrolling", len(voices))]
    trials = []
    for voice, (first, *_) in enumerate(voices):
        own = speakers == speakers[first]
        rivals = np.flatnonzero(~own & (corpora == corpora[first]) & (sexes == sexes[first]))
        tests = [*np.setdiff1d(np.flatnonzero(own), voices[voice]), *random.permutation(rivals)[:IMPOSTORS]]
        trials += [(voice, test) for test in sorted(tests)]
    voice_of, test_of = np.array(trials).T
    columns = model.voice_check.evidence(Batch(claims, recordings, voice_of, test_of)).columns
    enrolled = np.array([takes[0] for takes in voices])[voice_of]
    fresh = (speakers[enrolled] == speakers[test_of]) & (sessions[enrolled] != sessions[test_of])
    return Reference(
        packed=tuple(pack(next(speech_banks(recording))) for recording in recordings),
        speakers=speakers,
        corpora=corpora,
        lines=lines,
        narrow=np.array([is_narrow(recording.speech(RATE)) for recording in recordings]),
        speech_frames=np.array([recording.features.speech.sum() for recording in recordings], np.int16),
        snr_db=np.array([recording.quality.snr_db for recording in recordings], np.float16),
        takes=np.array([[*takes, -1, -1][:3] for takes in voices], np.int16),
        voice_of=voice_of.astype(np.int16),
        test_of=test_of.astype(np.int16),
        scores={name: columns[name].astype(np.float16) for name in SYSTEMS},
        overlap=columns[SOUNDS].astype(np.float16),
        fresh=fresh & np.array([each.speaker in spare for each in sources])[test_of],
        model=load_model(BUNDLED).id,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    default = Path(__file__).parents[1] / "src/sayso/data/reference.sayso"
    parser.add_argument("-o", "--output", type=Path, default=default)
    arguments = parser.parse_args()
    with bars() as progress:
        reference = build(arguments.bench, Runner(progress=progress))
    data = storage.dumps(reference)
    print(f"{len(reference.packed)} clips of {reference.speakers.max() + 1} speakers, {len(reference.test_of)} trials")
    print(f"{reference.speech_frames.sum() / 6000:.0f} minutes of speech in {len(data) / 1e6:.2f} MB")
    if len(data) > MOST_BYTES:
        raise SystemExit("that is too large to ship")
    arguments.output.write_bytes(data)


if __name__ == "__main__":
    main()
