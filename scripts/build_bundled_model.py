"""Rebuild the bundled model from the benchmark's three training sets.

    python scripts/build_bundled_model.py BENCH [-o src/sayso/data/bundled.sayso]

The first stage learns the background and free speech from `background` and `background-wide`. The second learns the
English digits, and calibrates users' own phrases, from strings spliced out of `en-digits`.
"""

import argparse
import tempfile
import zlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from sayso.audio import Clip, load
from sayso.cli.printing import bars
from sayso.frontend.augment import new_session
from sayso.lists import Utterance, read_development
from sayso.runtime.runner import Runner
from sayso.runtime.shards import grouped
from sayso.text import DIGITS
from sayso.training import summary
from sayso.training.corpora.corpus import features_of, survey
from sayso.training.passes import train_hmm
from sayso.training.pipeline import train
from sayso.training.processes import open_processes
from sayso.training.recipe import read_recipe

RATE, HOP = 8000, 80
PASSWORDS = [
    ("five", "zero", "eight", "one"),
    ("one", "four", "two", "five"),
    ("zero", "one", "five"),
    ("eight", "zero", "one"),
]
MOST_TAKES = 5

Takes = dict[str, list[np.ndarray]]


def corpus_of(speaker: str) -> str:
    return speaker.split("-")[0]


def general_list(bench: Path) -> list[Utterance]:
    """Each sentence once: two calls in three over a line, and the third as the microphone heard it.

    The corpus joins the line's label, so that thresholds are set on impostors from the speaker's own corpus.
    """
    lines, wide = (read_development(bench / name / "all.csv") for name in ("background", "background-wide"))
    calls = {session: n for n, session in enumerate(dict.fromkeys(each.session for each in lines))}
    chosen = [
        replace(clean, session=sent.session) if calls[sent.session] % 3 == 2 else sent
        for sent, clean in zip(lines, wide, strict=True)
    ]
    return [replace(each, line=f"{corpus_of(each.speaker)} {each.line}") for each in chosen]


def digit_takes(bench: Path, work: Runner) -> dict[str, Takes]:
    """Each speaker's recordings of each digit. Those inside longer strings are cut out by forced alignment."""
    recordings = read_development(bench / "en-digits" / "all.csv")
    takes: dict[str, Takes] = defaultdict(lambda: defaultdict(list))
    for each in recordings:
        if each.text in DIGITS:
            takes[each.speaker][each.text].append(load(each.clip, RATE).samples)
    strings = survey(work, "en-digits", [each for each in recordings if " " in each.text], "telephone", True).items
    hmm = train_hmm(work, strings, frames_per_state=4.0, mixtures=2)
    for item in strings:
        features, samples = features_of(item, work.cache), load(item.clip, RATE).samples
        chain, places = hmm.chain(item.words), hmm.listen(features.frames).places(item.words)
        numbers = np.where(chain == 0, -1, np.cumsum(chain == 0) - 1)[places]
        for number, word in enumerate(item.words):
            if word in DIGITS and len(times := features.times[numbers == number]) >= 15:
                takes[item.speaker][word].append(samples[max(times[0] - 1, 0) * HOP : (times[-1] + 4) * HOP])
    return takes


def digit_list(takes: dict[str, Takes], folder: Path, passwords: bool) -> list[Utterance]:
    """Session k of a speaker is one string of their kth takes, so that no sound is heard twice in a trial.

    The string is the first of the `passwords` that those takes can make, or all of them in a random order.
    """
    recordings = []
    for speaker, own in takes.items():
        for k in range(MOST_TAKES):
            words = [word for word in DIGITS if len(own[word]) > k]
            seed = [zlib.crc32(speaker.encode()), k]
            random = np.random.default_rng(seed)
            password = next((each for each in PASSWORDS if set(each) <= set(words)), ())
            if len(text := password if passwords else tuple(random.permutation(words))) > 1:
                path = folder / f"{passwords}-{len(recordings)}.wav"
                samples = spliced([own[word][k] for word in text], random)
                if simulated := random.random() < 0.6:
                    samples = new_session(samples, RATE, random)
                soundfile.write(path, samples / np.abs(samples).max() / 2, RATE)
                line = f"{corpus_of(speaker)} {'simulated' if simulated else 'clean'}"
                recordings.append(Utterance(Clip(path), speaker, str(k), " ".join(text), line, ""))
    return [each for own in grouped(recordings, lambda each: each.speaker).values() for each in own]


def spliced(words: list[np.ndarray], random: np.random.Generator) -> np.ndarray:
    """The words with short gaps between, over a faint hiss."""
    parts = [np.zeros(RATE // 4, np.float32)]
    for word in words:
        fade = np.minimum(1, np.minimum(np.arange(len(word)), np.arange(len(word))[::-1]) / HOP)
        parts += [word * fade, np.zeros(int(random.uniform(0, 0.12) * RATE))]
    samples = np.concatenate([*parts, parts[0]])
    return (samples + random.normal(0, samples.std() / 150, len(samples))).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).parents[1] / "src/sayso/data/bundled.sayso")
    arguments = parser.parse_args()
    recipe = read_recipe("default").without_pulled()
    words = recipe.words.model_copy(update={"recordings": 2400, "mixtures": 8})
    digit_recipe = recipe.model_copy(update={"recordings": 2400, "cohort_size": 120, "words": words})
    with bars() as progress, open_processes(progress) as work, tempfile.TemporaryDirectory() as folder:
        general_recipe = recipe.model_copy(update={"recordings": 1800, "cohort_size": 130})
        general = train(general_list(arguments.bench), "free", background=None, recipe=general_recipe, work=work)
        takes = digit_takes(arguments.bench, work)
        model, phrases = (
            train(digit_list(takes, Path(folder), passwords), condition, background=general, recipe=each, work=work)
            for passwords, condition, each in ((False, "prompted", digit_recipe), (True, "speaker", recipe))
        )
    fused_systems = model.fused_systems | {"phrase": phrases.fused_systems["phrase"]}
    error_estimates = (
        model.origin["outlook"] | {"phrase": phrases.origin["outlook"]["phrase"]} | general.origin["outlook"]
    )
    origin = {
        **model.origin,
        "background": "none",
        "lists": {"sentences": general.origin["lists"]["development"], "digits": model.origin["lists"]["development"]},
        "outlook": error_estimates,
    }
    bundled = replace(model.with_fused_systems(fused_systems), condition="free", origin=origin)
    bundled.save(arguments.output)
    print(*summary.description(bundled), f"{arguments.output.stat().st_size / 1e6:.1f} MB", sep="\n")


if __name__ == "__main__":
    main()
