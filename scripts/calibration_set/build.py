"""Rebuild the calibration set, which decision rules are fitted to, from the benchmark's three training sets.

    python scripts/calibration_set/build.py BENCH [-o src/sayso/data/reference.sayso]

No network takes part. The file holds scores by the bundled model's systems, so it must be rebuilt whenever those are.
Its music needs FluidSynth, its FluidR3 sound font and the package mido.
"""

import argparse
from pathlib import Path

import numpy as np
from clips import Clip, plan
from packing import pack
from threadpoolctl import threadpool_limits

from sayso import storage
from sayso.checks.voice import VOICE, VoiceCheck
from sayso.cli.printing import bars
from sayso.decision.quality import Qualities
from sayso.recording import Recording
from sayso.runtime.runner import Runner
from sayso.runtime.shards import chunks, grouped
from sayso.systems.pretrained.extractor import is_telephone_band, speech_banks
from sayso.training.calibration.calibration_set import CalibrationSet
from sayso.verifier import BUNDLED, load
from sayso.voiceprint import EnrolledTake

FEWEST_FRAMES = 80
# The shares of ordinary speech's impostor trials that are kept: on the enrolment's kind of line, and on another.
SAME_LINE, OTHER_LINE = 0.5, 0.08
MOST_BYTES = 19_800_000


def hear(some: list[Clip]) -> list[tuple[Clip, Recording]]:
    heard = [(clip, clip.recording()) for clip in some]
    return [(c, each) for c, each in heard if not each.quality.problem and len(each.features.times) >= FEWEST_FRAMES]


def numbered(labels: list[object]) -> np.ndarray:
    return np.unique(list(map(str, labels)), return_inverse=True)[1].astype(np.int16)


def enrolments(clips: list[Clip]) -> list[list[int]]:
    """Return the clips that enrol together. A disturbed speaker's first also enrols alone, to meet the second."""
    together = grouped(range(len(clips)), lambda n: (clips[n].speaker, clips[n].group, clips[n].enrolment)).values()
    return [takes[:3] for takes in together] + [
        takes[:1] for takes in together if clips[takes[0]].disturbance and takes[1:]
    ]


def trials(clips: list[Clip], voices: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    speakers, groups, lines = (
        numbered([getattr(each, name) for each in clips]) for name in ("speaker", "group", "line")
    )
    random, pairs = np.random.default_rng(0), []
    for voice, (first, *others) in enumerate(voices):
        shares = np.where(lines == lines[first], SAME_LINE, OTHER_LINE) if clips[first].line else 1.0
        kept = (groups == groups[first]) & ((speakers == speakers[first]) | (random.random(len(clips)) < shares))
        pairs += [(voice, test) for test in np.setdiff1d(np.flatnonzero(kept), [first, *others])]
    return tuple(np.array(pairs, np.int16).T)


def build(bench: Path, work: Runner) -> CalibrationSet:
    (planned, unseen), bundled = plan(bench), load(BUNDLED)
    shards = chunks(planned)
    heard = [each for some in work.progress(work.threads.map(hear, shards), "Hearing", len(shards)) for each in some]
    clips, recordings = (list(side) for side in zip(*heard, strict=True))
    voices, fused_system = enrolments(clips), bundled.fused_systems["free"]
    voice_of, test_of = trials(clips, voices)

    check = VoiceCheck({"free": fused_system}, None, bundled.voice_check.copies)
    observed = work.progress(
        work.threads.map(lambda each: check.observe(each, ()), recordings), "Enrolling", len(clips)
    )
    takes = [EnrolledTake((), 0.0, False, {VOICE: each}) for each in observed]
    enrolled = fused_system.voices([check.enrol([takes[n] for n in own])["free"] for own in voices])
    scores, overlap = fused_system.scores(
        enrolled, fused_system.tests([(each, ()) for each in recordings]), voice_of, test_of
    )

    speakers, groups = (numbered([getattr(each, name) for each in clips]) for name in ("speaker", "group"))
    sessions, first = (
        numbered([each.parts[0].session for each in clips]),
        np.array([own[0] for own in voices])[voice_of],
    )
    fresh = (speakers[first] == speakers[test_of]) & (sessions[first] != sessions[test_of])
    return CalibrationSet(
        packed=tuple(pack(next(speech_banks(recording))) for recording in recordings),
        qualities=Qualities.stack([Qualities.of(each.quality) for each in recordings]).as_type(np.float16),
        speakers=speakers,
        corpora=numbered([each.corpus for each in clips]),
        lines=numbered([each.line for each in clips]),
        groups=groups,
        narrow=np.array([is_telephone_band(recording) for recording in recordings]),
        shared_text=np.array([bool(each.text) for each in clips]),
        corpus_names=tuple(sorted({each.corpus for each in clips})),
        disturbances=tuple(clips[n].disturbance for n in np.unique(groups, return_index=True)[1]),
        takes=np.array([[*own, -1, -1][:3] for own in voices], np.int16),
        voice_of=voice_of,
        test_of=test_of,
        scores=dict(zip(fused_system.scorers, scores.T.astype(np.float16), strict=True)),
        overlap=overlap.astype(np.float16),
        fresh=fresh & np.array([each.speaker in unseen for each in clips])[test_of],
        systems=storage.digest(fused_system.members),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    default = Path(__file__).parents[2] / "src/sayso/data/reference.sayso"
    parser.add_argument("-o", "--output", type=Path, default=default)
    arguments = parser.parse_args()
    with bars() as progress, threadpool_limits(1):
        calibration_set = build(arguments.bench, Runner(progress=progress))
    data = storage.dumps(calibration_set)
    print(
        f"{len(calibration_set.packed)} clips of {calibration_set.speakers.max() + 1} speakers, "
        f"{len(calibration_set.test_of)} trials"
    )
    print(
        f"{calibration_set.qualities.seconds.sum(dtype=float) / 60:.0f} minutes of speech in {len(data) / 1e6:.2f} MB"
    )
    if len(data) > MOST_BYTES:
        raise SystemExit("that is too large to ship")
    arguments.output.write_bytes(data)


if __name__ == "__main__":
    main()
