"""What is wrong with a recording's speech, as the speech detector hears it.

A flaw that two recordings share makes any two voices alike. The decision rule allows for that, so a recording is sent
back only if its voice cannot be judged at all.
"""

from dataclasses import dataclass

from sayso.errors import UnusableAudio
from sayso.storage import stored

NO_VOICE = "no voice was heard above the noise: find a quieter place and speak aloud"
NOT_SPEECH = "the recording holds a tone, a hum or music, not speech: speak again"


@stored("flaws")
@dataclass(frozen=True)
class Degradations:
    """Each number runs from 0 to about 1.

    intrusion: a tone, hum or music under the speech. masking: how loud that is, if it comes and goes as music does.
    slowed, hurried: played at the wrong rate. thin: much of the telephone band is missing. gaps: packets are.
    shape: how the mean spectrum departs from the usual one: broad resonances first, then narrow lines.
    """

    no_speech: float = 0.0
    intrusion: float = 0.0
    masking: float = 0.0
    whisper: float = 0.0
    slowed: float = 0.0
    hurried: float = 0.0
    thin: float = 0.0
    gaps: float = 0.0
    shape: tuple[float, ...] = ()

    @property
    def problem(self) -> UnusableAudio | None:
        if self.no_speech:
            return UnusableAudio("tone", NOT_SPEECH) if self.intrusion > 0.5 else UnusableAudio("noise", NO_VOICE)
        if self.slowed > 0.75 or self.hurried > 0.5:
            manner = "slowed down" if self.slowed > self.hurried else "speeded up"
            return UnusableAudio(
                "wrong_rate", f"the speech sounds {manner}: check the sample rate that the audio states"
            )
        if self.gaps > 0.8:
            return UnusableAudio("dropouts", "the sound keeps dropping out: try again on a better connection")
        if self.whisper > 0.6:
            return UnusableAudio("whisper", "a whisper cannot be judged: speak aloud")
        return None
