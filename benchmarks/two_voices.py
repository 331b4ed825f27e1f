"""Two people on a call: mono recordings, echo, one caller alone, a take-over, and what a stream costs.

    python benchmarks/two_voices.py BENCH [--model FILE] [--network campplus.onnx] [--set NAME] [--seed 0]
        [--only PART...]

BENCH needs the rendered set `calls-free`, or `free`. It takes about six minutes of one core after `sayso pull`.
The seed draws the calls that enrol, the agents, the turns and the levels. The cost is measured only with --network.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
import soundfile
from conversations import ECHO_DB, RATE, UNEQUAL_DB, Row, beside, joined, mono, rows_by, with_echo
from measuring import print_header, print_row, publish
from threadpoolctl import threadpool_limits

import sayso
from sayso import accounts, lists
from sayso.accounts.enrolment import importing
from sayso.accounts.enrolment.enrolment import consent_to
from sayso.accounts.people import profiles, voiceprints
from sayso.frontend.augment import at_speed
from sayso.runtime.shards import grouped
from sayso.systems.pretrained.network import Network, open_network

PEOPLE, AGENTS, AGENTS_DRAWN = 25, 3, 12
PLACES = "before", "between", "after"
REPORTED_WITHIN = 10  # Seconds of the other voice's speech.
LONG_CALL = 300  # Seconds.
QUIET_DB = -12
COSTED = 12  # Calls.
LOOSE = 0.1  # The rate at which callers are accepted where only what follows matters, so that most of them are.

Call = Sequence[Row]  # Five sentences.
Figures = Iterator[tuple[str, str]]


class Calls:
    """The set's calls: several by each of `people`, and one by each of `others`."""

    def __init__(self, folder: Path, model: sayso.Model, seed: int, bare: Network | None = None) -> None:
        self.model, self.seed, self.bare, self.voiceprint = model, seed, bare, cache(self._enrolled)
        self.by_name = rows_by(folder / "enrol.csv", "model")
        names = [str(name) for name in self.random(9).permutation(list(self.by_name))]
        self.people = grouped([self.by_name[name] for name in names], lambda call: call[0]["model"].split("-")[1])
        if (folder / "dev-small.csv").exists():
            self.others = list(rows_by(folder / "dev-small.csv", "speaker").values())
        else:  # Those who never call twice over one kind of line.
            lone = [name for name, own in self.people.items() if len(by_line(own)) == len(own)]
            self.others = [self.people.pop(name)[0] for name in lone[:AGENTS_DRAWN]]
        self.matched, self.mismatched = (rows_by(folder / f"trials-{kind}matched.csv", "model") for kind in ("", "mis"))

    def random(self, part: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, part])

    def pairs(self) -> list[tuple[str, Call]]:
        """Return, for each person who has them, an enrolment's name and another call over the same kind of line."""
        groups = [same for own in self.people.values() for same in by_line(own)]
        return [(same[0][0]["model"], call) for same in groups for call in same[1:3]]

    def tests(self, name: str | None, label: str) -> list[str]:
        """Return the recordings that are tried against an enrolment with this label, over either kind of line."""
        rows = (*self.matched.get(name, ()), *self.mismatched.get(name, ()))
        return [row["path"] for row in rows if row["label"] == label]

    def other(self, random: np.random.Generator) -> np.ndarray:
        return joined(self.others[random.integers(len(self.others))])

    def _enrolled(self, name: str) -> sayso.Voiceprint:
        takes = self.model.enroller.members_speech([sayso.Recording.of(row["path"]) for row in self.by_name[name]])
        usable = [take for take in takes if isinstance(take, sayso.Recording) and not take.quality.problem]
        return self.model.enroller.voiceprint(list(self.model.enroller.observe_all(usable).values()))


def by_line(calls: Sequence[Call]) -> list[list[Call]]:
    return list(grouped(calls, lambda call: call[0]["model"].split("-")[2]).values())


def share(outcomes: Sequence[bool]) -> str:
    return f"{100 * np.mean(outcomes):.1f}% ({sum(outcomes)} of {len(outcomes):,})" if outcomes else "none"


def ratio(outcomes: Sequence[bool], baseline: Sequence[bool]) -> str:
    return f"{sum(outcomes) / max(sum(baseline), 1):.2f} ({sum(outcomes)} against {sum(baseline)}, of {len(baseline)})"


@contextmanager
def new_store() -> Iterator[tuple[accounts.Store, Path]]:
    with tempfile.TemporaryDirectory() as name, accounts.open_store(f"{name}/store", key_file=f"{name}/keys") as store:
        yield store, Path(name)


def enrolled(
    model: sayso.Model, people: dict[str, list[np.ndarray]], staff: Sequence[Call] = (), as_list: bool = False
) -> dict[str, sayso.Voiceprint]:
    """Return the voiceprints of those whom a new store enrols, one by one or `as_list`."""
    with new_store() as (store, folder):
        for n, call in enumerate(staff):
            accounts.enrol(
                store, model, f"agent {n}", [(joined(call), RATE)], consent=consent_to(store, "Yes"), staff=True
            )
        listed = defaultdict(list)
        for name, recordings in people.items():
            for n, samples in enumerate(recordings):
                soundfile.write(path := folder / f"{name}-{n}.wav", samples, RATE, "FLOAT")
                listed[name].append(lists.Take(sayso.Clip(path), None))
        for some in [listed] if as_list else [{name: takes} for name, takes in listed.items()]:
            list(importing.enrol_all(store, model, some))
        found = [profile for name in people if (profile := profiles.find(store, name))]
        return {profile.name: voiceprints.get(store, model, profile) for profile in found}


def moving_in(calls: Calls) -> Figures:
    """Each member has two mono recordings with the same agent.

    Another call of the agent's, from another day over the same kind of line, registers them as staff and is the attack.
    """
    model, random = calls.model, calls.random(0)
    passed, made, rejected, clean_rejected = (defaultdict(list) for _ in range(4))
    heard = cache(lambda path: sayso.Recording.of(path))
    names = [str(name) for name in random.permutation(list(calls.people))]
    desks = {name: max(by_line(calls.people[name]), key=len) for name in names}
    chosen = [name for name in names if len(desks[name]) > 1][:AGENTS]
    agents, members = [desks[name] for name in chosen], [calls.people[name] for name in names if name not in chosen]
    own = {f"m{n}": max(by_line(each), key=len)[0] for n, each in enumerate(members[:PEOPLE])}
    own |= {f"m{n}": calls.others[random.integers(len(calls.others))] for n in range(len(own), PEOPLE)}
    agent_of, mixed = {name: agents[n % AGENTS] for n, name in enumerate(own)}, {}
    for name, call in own.items():
        agent = agent_of[name][random.integers(1, len(agent_of[name]))]
        halves = (call[:3], agent[:2]), (call[3:], agent[2:])
        mixed[name] = [mono(joined(ours), joined(theirs), random).samples for ours, theirs in halves]
    clean = enrolled(model, {name: [joined(call[:3]), joined(call[3:])] for name, call in own.items()})
    attacks = {id(agent): sayso.Recording.of((joined(agent[0]), RATE)) for agent in agents}
    ways = {
        "staff voices": enrolled(model, mixed, staff=[agent[0] for agent in agents]),
        "a list": enrolled(model, mixed, as_list=True),
        "other staff only": enrolled(
            model, mixed, staff=[call for call in calls.others if call not in own.values()][:3]
        ),
        "no help, one recording": enrolled(model, {name: each[:1] for name, each in mixed.items()}),
    }
    for way, found in ways.items():
        for name, call in own.items():
            made[way].append(name in found)
            attack = attacks[id(agent_of[name])]
            passed[way].append(name in found and model.verify(found[name], attack).decision == "accept")
            for path in calls.tests(call[0].get("model"), "target") if name in found and name in clean else ():
                rejected[way].append(model.verify(found[name], heard(path)).decision != "accept")
                clean_rejected[way].append(model.verify(clean[name], heard(path)).decision != "accept")
    for way in passed:
        yield f"The agent passes as the member: {way}", share(passed[way])
    for way in ("staff voices", "a list"):
        yield f"Members enrolled from mixed recordings: {way}", share(made[way])
        yield f"Their false rejects, over clean recordings': {way}", ratio(rejected[way], clean_rejected[way])


def streamed(
    model: sayso.Model, voiceprint: sayso.Voiceprint, samples: np.ndarray, far: float | None = None
) -> sayso.Result:
    stream = model.stream(voiceprint, RATE, far=far)
    stream.feed(samples)
    return stream.finish()


def echo(calls: Calls) -> Figures:
    model, random, accepted = calls.model, calls.random(1), defaultdict(list)
    for name, call in calls.pairs():
        caller, voiceprint = joined(call[:3]), calls.voiceprint(name)
        tracks = {
            where: with_echo(caller, calls.other(random)[: 14 * RATE], where, random.uniform(*ECHO_DB), random).samples
            for where in PLACES
        }
        for where, samples in {None: caller, **tracks}.items():
            accepted["a call", where].append(streamed(model, voiceprint, samples).decision == "accept")
            accepted["a recording", where].append(model.verify(voiceprint, (samples, RATE)).decision == "accept")
    for kind in ("a call", "a recording"):
        for where in PLACES:
            yield (
                f"Genuine accepts with echo {where}, over without: {kind}",
                ratio(*(accepted[kind, w] for w in (where, None))),
            )


def shared_echo(calls: Calls) -> Figures:
    """Every enrolment has the start of one agent's call as echo, and every stranger has the rest."""
    model, random, accepted, voices, tests = calls.model, calls.random(2), [], {}, {}
    agent = calls.others[random.integers(len(calls.others))]

    def echoing(call: Call, theirs: Call) -> tuple[np.ndarray, int]:
        where, decibels = PLACES[random.integers(len(PLACES))], random.uniform(*ECHO_DB)
        return with_echo(joined(call), joined(theirs), where, decibels, random).samples, RATE

    for person, own in calls.people.items():
        with suppress(sayso.UnusableAudio):
            voices[person] = model.enrol([echoing(own[0], agent[:3])])
        tests[person] = echoing(own[-1][:2], agent[3:])
    for person, test in tests.items():
        results = model.identify([voices[name] for name in voices if name != person], test, searched=1)
        accepted += [result.decision == "accept" for result in results]
    yield "Strangers accepted when both sides have the same agent's echo", share(accepted)


def lengthened(call: Call, seconds: int, random: np.random.Generator) -> np.ndarray:
    """Return a call of any length. It has only five sentences, so each comes again at another speed and level."""
    sentences, said = [joined([row]) for row in call], []
    while sum(map(len, said)) < seconds * RATE:
        sentence = at_speed(sentences[random.integers(len(sentences))], random.integers(97, 104) / 100)
        said.append(sentence * np.float32(10 ** (random.uniform(-3, 3) / 20)))
    return np.concatenate(said)[: seconds * RATE]


def alone(calls: Calls) -> Figures:
    model, random, changed = calls.model, calls.random(3), []
    paths = sorted({path for name in calls.by_name for path in calls.tests(name, "target")})
    yield "One caller taken for two: a login", share([len(model.who_speaks(path).voices) > 1 for path in paths])
    whole = (sayso.Recording.of((joined(call), RATE)) for call in calls.by_name.values())
    refused = [isinstance(model.enroller.members_speech([each])[0], Exception) for each in whole]
    yield "One caller taken for two: a whole call as the only take", share(refused)
    for name, call in calls.pairs():
        result = streamed(model, calls.voiceprint(name), lengthened(call, LONG_CALL, random), LOOSE)
        if result.reason in (None, "voice_changed"):
            changed.append(result.reason == "voice_changed")
    yield "A false `voice_changed` in five minutes", share(changed)


def take_over(calls: Calls) -> Figures:
    """The other voice is one of the caller's own strangers: of the same gender, over the same kind of line."""
    model, random, results = calls.model, calls.random(4), defaultdict(list)
    call_of = {row["path"]: name for name, own in calls.matched.items() for row in own if row["label"] == "target"}
    for (name, call), decibels in product(calls.pairs(), (0, None, QUIET_DB)):
        caller, stream = joined(call), model.stream(calls.voiceprint(name), RATE, far=LOOSE)
        strangers = [row["path"] for row in calls.matched.get(name, ()) if row["label"] != "target"]
        known = sorted({call_of[path] for path in strangers if path in call_of})
        if stream.feed(caller).decision != "accept" or not known:
            continue
        other = joined(calls.by_name[known[random.integers(len(known))]])
        other = beside(other, caller, random.uniform(-UNEQUAL_DB, UNEQUAL_DB) if decibels is None else decibels)
        other = np.append(other, at_speed(other, 1.02))  # Some say too little in one call.
        features = sayso.Recording.of((other, RATE)).features
        if len(spoken := features.times[features.speech] * RATE // 100) > 100 * REPORTED_WITHIN:
            results[decibels == QUIET_DB].append(stream.feed(other[: spoken[100 * REPORTED_WITHIN]]))
    reported = [each.reason == "voice_changed" for each in results[False]]
    yield "A take-over reported within 10 s of its speech", share(reported)
    withdrawn = [each.decision != "accept" for each in results[True]]
    yield f"The accept withdrawn as soon, if that voice is {-QUIET_DB} dB quieter", share(withdrawn)


def cost(calls: Calls) -> Figures:
    """The CPU time of genuine calls at the default rate, whether they are accepted or not, in chunks of 20 ms."""
    random, times = calls.random(5), []
    for name, call in calls.pairs()[:COSTED] if calls.bare else ():
        samples, stream = lengthened(call, 120, random), calls.model.stream(calls.voiceprint(name), RATE)
        start = time.process_time()
        for chunk in samples.reshape(-1, RATE // 50):
            stream.feed(chunk)
        stream.finish()
        middle = time.process_time()
        calls.bare.embed(samples[: len(samples) // 4], RATE)  # It takes 30 s at a time, so each quarter costs the same.
        times.append((middle - start, 4 * (time.process_time() - middle)))
    if times:
        ours, bare = np.array(times).T
        figure = f"{ours.sum() / bare.sum():.2f} (from {min(ours / bare):.2f} to {max(ours / bare):.2f})"
        yield "CPU time of a two-minute call, over the bare network's for all of it", figure


PARTS: dict[str, Callable[[Calls], Figures]] = {
    each.__name__: each for each in (moving_in, echo, shared_echo, alone, take_over, cost)
}
IN_THE_MANUAL = (
    "Members enrolled from mixed recordings",
    "The agent passes as the member: a list",
    "Genuine accepts with echo before, over without: a call",
    "One caller taken for two: a login",
    "A false",
    "A take-over",
    "CPU time",
)


@contextmanager
def embedding_once() -> Iterator[None]:
    """The same speech is enrolled in several ways, and the network is most of the cost."""
    embed, known = Network.embed_banks, {}

    def remembered(network: Network, pieces: Iterator[np.ndarray]) -> np.ndarray:
        pieces = list(pieces)
        if (key := hash(b"".join(each.tobytes() for each in pieces))) not in known:
            known[key] = embed(network, pieces)
        return known[key]

    with mock.patch.object(Network, "embed_banks", remembered):
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bench", type=Path)
    parser.add_argument("--model", help="A model's file, or `bundled`.")
    parser.add_argument("--network", help="The float32 network whose cost a stream's is set against.")
    parser.add_argument("--set", default="calls-free", choices=["calls-free", "free"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS))
    arguments = parser.parse_args()
    bare = open_network(arguments.network) if arguments.network else None
    calls, rows = Calls(arguments.bench / arguments.set, sayso.load(arguments.model), arguments.seed, bare), []
    print_header("Measure", "Result")
    for part in arguments.only:
        with threadpool_limits(1), nullcontext() if part == "cost" else embedding_once():
            for row in PARTS[part](calls):
                print_row(*row)
                rows.append(row)
    publish("two-voices", ("Measure", "Result"), [row for row in rows if row[0].startswith(IN_THE_MANUAL)])


if __name__ == "__main__":
    main()
