"""Finding a person's own voice in enrolment recordings that hold an agent's too."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from sayso.diarisation import policy
from sayso.diarisation.samples import Comparer, Sample
from sayso.diarisation.voices import POSSIBLE, SUSPECT, TAKE, TRIAL, Diarisation, Scrutiny, diarise
from sayso.errors import UnusableAudio
from sayso.recording import Recording

Agents = Callable[[], Sequence[Sample]]  # Finds the voices that recur in other people's recordings.

TWO_VOICES = (
    "two_voices",
    "more than one voice was heard, and it is not clear which is this person's: give the channel that has only theirs, "
    "register the other as a staff voice, or add a recording of them alone or with someone else",
)


def members_speech(
    comparer: Comparer, takes: Sequence[Recording], earlier: Sequence[Recording | Sample] = (), agents: Agents = tuple
) -> list[Recording | UnusableAudio]:
    """Return each take with only the person's speech, or why that cannot be had.

    Their voice is that of their `earlier` takes and of any take with one voice, or else the one that all share.
    """
    diarised = [diarise(comparer, take, _scrutiny(take)) for take in takes]
    chosen = [each.voices[0] if len(each.voices) == 1 else None for each in diarised]
    is_mixed = any(len(each.voices) > 1 for each in diarised)
    if comparer.mode and (is_mixed or any(_may_be_mixed(comparer, take) for take in takes)):
        known = [each if isinstance(each, Sample) else comparer.sample(each) for each in earlier]
        comparer = replace(comparer, agents=tuple(agents()))
        # Where one of a person's recordings has two voices, the others probably have too.
        diarised = [diarise(comparer, take, SUSPECT if is_mixed else _scrutiny(take)) for take in takes]
        chosen = _chosen(comparer, diarised, known)
    return [
        speech or found.problem or UnusableAudio(*TWO_VOICES) for speech, found in zip(chosen, diarised, strict=True)
    ]


def mixed_voices(comparer: Comparer, recording: Recording) -> list[Sample]:
    """Return a sample of each voice in a recording that has more than one."""
    return [comparer.sample(each) for each in diarise(comparer, recording, _scrutiny(recording)).excerpts]


def recurring_voices(comparer: Comparer, heard: Sequence[tuple[str, Sample]]) -> tuple[Sample, ...]:
    """Return the voices that several people's recordings hold. `heard` names the person beside each voice."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(heard) < policy.AGENTS_PEOPLE:
        return ()
    samples = [sample for _, sample in heard]
    odds = comparer.table(samples, samples)[np.triu_indices(len(samples), 1)].astype(np.float64)
    top = max(odds.max(), policy.SURE)
    labels = fcluster(linkage(top - odds, "average"), top - policy.SURE, "distance")
    groups = [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]
    shared = [group for group in groups if len({heard[n][0] for n in group}) >= policy.AGENTS_PEOPLE]
    return tuple(comparer.pooled([samples[n] for n in group]) for group in shared)


def _scrutiny(take: Recording) -> Scrutiny:
    return TAKE if take.quality.speech_seconds >= policy.CONVERSATION else TRIAL


def _may_be_mixed(comparer: Comparer, take: Recording) -> bool:
    """Tell whether a take has a hint of a second voice, which a list's agents could confirm."""
    return _scrutiny(take) == TAKE and len(diarise(comparer, take, TAKE._replace(odds=POSSIBLE.odds)).voices) > 1


def _chosen(comparer: Comparer, diarised: Sequence[Diarisation], known: list[Sample]) -> list[Recording | None]:
    """Return the member's voice in each recording, or None where it is not clear. `known`: samples of that voice."""
    heard = [[comparer.sample(voice) for voice in each.excerpts] for each in diarised]
    mixed = [own for own in heard if own]
    alone = [n.speech for n in diarised if len(n.voices) == 1 and not _has_both(comparer, n.speech, mixed)]
    known = known or [comparer.sample(n) for n in alone if not n.quality.problem] or _in_common(comparer, mixed)
    member, chosen = comparer.pooled(known) if known else None, list[Recording | None]()
    for found, samples in zip(diarised, heard, strict=True):
        if found.speech in alone:
            chosen.append(found.speech)
        elif member and samples:
            odds = comparer.table([member], samples)[0]
            if odds.max() > 0 and np.count_nonzero(odds > odds.max() - policy.SURE) == 1:
                chosen.append(found.voices[odds.argmax()])
            else:  # If every voice is surely the member's, then there was only one after all.
                chosen.append(found.speech if odds.min() >= policy.SURE else None)
        else:
            chosen.append(None)
    return chosen


def _has_both(comparer: Comparer, speech: Recording, mixed: Sequence[Sequence[Sample]]) -> bool:
    """Tell whether speech that seemed to be one voice is like both of two different voices in another recording."""
    distinct = [own for own in mixed if comparer.table(own, own).min() < 0]
    return any(comparer.table([comparer.sample(speech)], own).min() > 0 for own in distinct)


def _in_common(comparer: Comparer, recordings: Sequence[Sequence[Sample]]) -> list[Sample]:
    """Return one voice of each recording, if those are surely one person, and what remains is surely not.

    The second condition matters: one agent may be in them all, while a new phone disguises the member.
    """
    if len(recordings) < 2:
        return []
    samples = [sample for own in recordings for sample in own]
    odds = comparer.table(samples, samples)
    places = np.split(np.arange(len(samples)), np.cumsum([len(own) for own in recordings])[:-1])

    def chains(among: list[list[int]]) -> list[tuple[float, list[int]]]:
        """Return, for each voice of the first recording, the nearest in each other one, and their mean log odds."""
        found = [[first, *(own[odds[first, own].argmax()] for own in among[1:])] for first in among[0]]
        return [(float(np.mean([odds[pair] for pair in combinations(chain, 2)])), chain) for chain in found]

    best, chain = max(chains([own.tolist() for own in places]))
    rest = [others for own in places if (others := [n for n in own.tolist() if n not in chain])]
    rival = max(chains(rest))[0] if len(rest) > 1 else -np.inf
    return [samples[n] for n in chain] if best >= policy.SURE and rival <= -policy.SURE else []
