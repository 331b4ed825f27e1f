"""Whether a recording can be judged at all.

Each limit lies between the values of real speech, clean and noisy, and those of the sounds that it is there to stop.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from sayso.arrays import Bools, Floats
from sayso.errors import UnusableAudio
from sayso.frontend.cepstra import FRAMES_PER_SECOND
from sayso.frontend.degradations import NO_VOICE, NOT_SPEECH, Degradations
from sayso.frontend.speech import Activity, percentile
from sayso.storage import stored

MIN_SPEECH_SECONDS = 0.5
LOUD_DB = 15  # Frames this near the speech's level are the ones examined.
SAMPLED = 64  # Frames are sampled, so that these measurements cost the same at any length.
RUN = 5  # Frames averaged, so that chance and the phase of a low hum do not pass for change.
LOW_BINS = 15  # The band's first 470 Hz, where a soft high voice can be as pure as a tone.
FLOOR = 1.0  # More power than a frame of digital silence has, and far less than any sound.
PERIODIC = 0.22
PITCH_STEP = 0.08  # The most that a voice's log pitch moves in one frame.


@stored("quality", degradations="flaws")
@dataclass(frozen=True)
class Quality:
    """Measurements of one recording.

    periodic_seconds: how much of the speech holds a pitch for three frames on end, which noise does only by chance.
    level_db: RMS against full scale.
    clipped: the share of the speech's samples stuck at the extremes.
    peakiness: the median share of a frame's upper band in its ten strongest bins. A tone or two have nearly all of it.
    variety: how far the spectrum's shape moves among the loud frames. Speech moves; a hiss does not.
    narrow: telephone-band sound where the wide band was expected.
    purity: the share of what stands above the noise that lies in one peak, in three loud frames out of four.
    steadiness: the median cosine between a loud spectrum and the usual one. A buzz or a hum has nearly 1.
    """

    speech_seconds: float
    periodic_seconds: float
    snr_db: float
    level_db: float
    clipped: float
    peakiness: float
    variety: float
    pitch_hz: float
    narrow: bool = False
    purity: float = 0.0
    steadiness: float = 0.0
    degradations: Degradations = field(default_factory=Degradations)

    @property
    def problem(self) -> UnusableAudio | None:
        """Why the speaker should try again, or None if the recording can be judged."""
        if self.level_db < -90 or (not self.speech_seconds and self.level_db < -55):
            return UnusableAudio("silence", "no speech was heard: check the microphone and speak again")
        if 0 < self.speech_seconds < MIN_SPEECH_SECONDS:
            return UnusableAudio("too_short", "there is under half a second of speech: say the whole phrase")
        if self.purity > (0.7 if self.peakiness > 0.98 else 0.92) or self.steadiness > 0.97:
            return UnusableAudio("tone", NOT_SPEECH)
        if self.clipped > 0.25:
            return UnusableAudio("clipped", "the recording is badly clipped: lower the input level and speak again")
        if self.periodic_seconds < 0.015 * max(self.speech_seconds, 1) or self.variety < 2.3:
            return UnusableAudio("noise", NO_VOICE)
        if self.narrow:
            return UnusableAudio("narrow_band", "this is telephone-band audio, and the model needs the wide band")
        return self.degradations.problem

    @property
    def problem_as_test(self) -> UnusableAudio | None:
        """A faint voice is common, and lifts strangers only if a take has one too. No such take enrols."""
        whisper = self.degradations.whisper * (self.degradations.whisper > 0.85)
        return replace(self, degradations=replace(self.degradations, whisper=whisper)).problem


def pooled(pieces: Sequence[Quality]) -> Quality:
    """Return the measurements of several pieces heard as one. Lengths add, and the rest are means over the speech."""
    weights = np.array([each.speech_seconds for each in pieces]) + 1e-6

    def means(parts: Sequence[Any]) -> dict[str, Any]:
        names = [each.name for each in fields(parts[0]) if each.type is float]
        table = [[getattr(part, name) for name in names] for part in parts]
        return dict(zip(names, np.average(table, 0, weights).tolist(), strict=True))

    graded = [each.degradations for each in pieces]
    shapes, shaped = [each.shape for each in graded if each.shape], [bool(each.shape) for each in graded]
    shape = tuple(np.average(shapes, 0, weights[shaped]).tolist()) if shapes else ()
    degradations = Degradations(**means(graded) | {"no_speech": min(each.no_speech for each in graded)}, shape=shape)
    lengths = {name: sum(getattr(each, name) for each in pieces) for name in ("speech_seconds", "periodic_seconds")}
    return Quality(**means(pieces) | lengths, narrow=all(each.narrow for each in pieces), degradations=degradations)


def assess(
    activity: Activity,
    frames: tuple[Floats, Floats, Floats],
    voicing: Floats,
    is_speech: Bools,
    level_db: float,
    clipped: float,
    narrow: bool,
) -> Quality:
    """frames: every frame's MFCCs, power spectrum and level.

    voicing: the log pitch and periodicity of the frames that were kept. is_speech: which of those are speech.
    """
    mel, power, level = frames
    spoken = int(activity.speech.sum())
    log_pitch, periodicity = voicing[:, 0], voicing[:, 1]
    periodic = is_speech & (periodicity > PERIODIC) & bool(spoken)
    held = periodic[1:] & periodic[:-1] & (np.abs(np.diff(log_pitch)) < PITCH_STEP)
    loud = np.flatnonzero(level >= min(activity.speech_db - LOUD_DB, level.max()))
    starts = np.arange(0, max(len(loud) - RUN + 1, 1), 1 + len(loud) // SAMPLED)
    runs = loud[np.minimum(starts[:, None] + np.arange(RUN), len(loud) - 1)]
    spectra = power[runs]
    # A fifth of a noise bin's powers lie under 0.22 of its mean, and under one in a hundred pass five times the mean.
    some = np.sort(power[:: 1 + len(power) // (2 * SAMPLED)], axis=0)
    ceiling = some[len(some) // 5] * np.float32(5 / 0.22)
    excess = np.maximum(spectra - ceiling, np.float32(1e-9))
    purity = _strongest(excess[:, 0], 5) / (excess[:, 0] + 0.005 * spectra[:, 0]).sum(axis=1)
    upper = spectra[:, 0, LOW_BINS:]
    steadiness = _steadiness(excess)  # Where this is low, a steady spectrum is only a whine behind the speech.
    clearest = is_speech & (periodicity >= percentile(periodicity[is_speech], 50))
    return Quality(
        speech_seconds=spoken / FRAMES_PER_SECOND,
        periodic_seconds=int((held[1:] & held[:-1]).sum()) / FRAMES_PER_SECOND,
        snr_db=activity.speech_db - activity.noise_db,
        level_db=level_db,
        clipped=min(clipped * len(level) / (spoken or len(level)), 1.0),
        peakiness=percentile(_strongest(upper, 10) / upper.sum(axis=1), 50),
        variety=float(np.sqrt(mel[runs, 1:].mean(axis=1).var(axis=0).sum())),
        pitch_hz=float(np.exp(percentile(log_pitch[clearest], 50))),
        narrow=narrow,
        purity=float(np.sort(purity)[len(purity) // 4]),
        steadiness=max(steadiness, _steadiness(spectra)) if steadiness > 0.8 or not spoken else steadiness,
    )


def _strongest(spectra: Floats, bins: int) -> Floats:
    return np.sort(spectra, axis=1)[:, -bins:].sum(axis=1)


def _steadiness(runs: Floats) -> float:
    """runs: (runs, frames, bins). Frames with no power have no shape, and are left out."""
    totals = runs.sum(axis=2)
    shapes = np.einsum("rfb,rf->rb", runs, (totals > FLOOR) / totals)
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-9
    usual = np.sort(shapes, axis=0)[len(shapes) // 2]
    return float(percentile(shapes @ usual, 50) / (np.linalg.norm(usual) + 1e-9))
