"""What an enrolment and a stranger's login can share other than a voice. Each takes and gives samples at 8 kHz.

Music and announcements come from Debian's `asterisk-moh-opsound-wav` and `asterisk-core-sounds-en-wav`. None of the
code here made the speech detector's training examples.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import linalg, signal

RATE = 8000
ASTERISK = Path("/usr/share/asterisk")

Random = np.random.Generator
Sound = Callable[[Random], np.ndarray]
Disturbance = Callable[[np.ndarray, Random], np.ndarray]


def tones(seconds: float, *hertz: float, pause: float = 0.0, times: int = 1) -> Sound:
    time = np.arange(int(seconds * RATE)) / RATE
    once = np.pad(sum(np.sin(2 * np.pi * each * time) for each in hertz), (0, int(pause * RATE)))
    return lambda random: np.tile(once, times)


def keys(random: Random) -> np.ndarray:
    pairs = (697, 1209), (852, 1336), (770, 1477), (941, 1477)
    return np.concatenate([tones(0.12, *pair, pause=0.08)(random) for pair in pairs])


def hum(mains: float, harmonics: int) -> Sound:
    time = np.arange(2 * RATE) / RATE
    sound = sum(np.sin(2 * np.pi * order * mains * time + order**2) / order**0.5 for order in range(1, harmonics))
    return lambda random: sound


@cache
def _read(pattern: str) -> np.ndarray:
    if not (found := sorted(ASTERISK.glob(pattern))):
        raise SystemExit("install asterisk-moh-opsound-wav and asterisk-core-sounds-en-wav")
    return soundfile.read(found[0])[0]


def music(title: str, seconds: float, start: float | None = None) -> Sound:
    """From the same place in every call, or with no `start` from wherever the piece has got to."""
    return lambda random: _read(f"moh/*{title}*")[int(RATE * (start or random.uniform(15, 55))) :][
        : int(RATE * seconds)
    ]


def announcement(name: str) -> Sound:
    return lambda random: _read(f"sounds/*/{name}.wav")


def agent(random: Random) -> np.ndarray:
    """One talker who says something else in every call."""
    names = "agent-pass", "agent-user", "conf-getpin", "vm-whichbox", "conf-getconfno", "vm-login", "vm-newpassword"
    more = "vm-reenterpassword", "conf-onlyperson", "conf-invalidpin", "vm-nobodyavail", "pbx-invalidpark", "vm-sorry"
    return announcement(random.choice([*names, *more]))(random)


def before(sound: Sound, decibels: float = 0, gap: float = 0.15) -> Disturbance:
    def disturb(speech: np.ndarray, random: Random) -> np.ndarray:
        lead, pause = (np.zeros(int(RATE * each)) for each in (random.uniform(0, 0.1), gap))
        return np.concatenate([lead, _against(sound(random), speech, decibels), pause, speech])

    return disturb


def after(sound: Sound, decibels: float = 0) -> Disturbance:
    return lambda speech, random: np.concatenate([speech, _against(sound(random), speech, decibels)])


def under(sound: Sound, decibels: float) -> Disturbance:
    return lambda speech, random: speech + _against(np.resize(sound(random), len(speech)), speech, decibels)


def microphone(low: float, high: float, order: int = 4) -> Disturbance:
    sections = signal.butter(order, [low, high], "bandpass", fs=RATE, output="sos")
    return lambda speech, random: signal.sosfilt(sections, speech)


def resonant(*hertz: float) -> Disturbance:
    """A cheap capsule or a horn: sharp peaks of about 20 dB."""
    peaks = [signal.iirpeak(each, 8, RATE) for each in hertz]
    return lambda speech, random: 0.1 * speech + sum(signal.lfilter(*peak, speech) for peak in peaks)


def lost_packets(share: float, milliseconds: int = 20) -> Disturbance:
    size = RATE * milliseconds // 1000
    return lambda speech, random: speech * np.repeat(random.random(len(speech)) >= share, size)[: len(speech)]


def stated_rate(share: float) -> Disturbance:
    """A header that states this share of the true rate."""
    return lambda speech, random: soxr.resample(speech, share, 1.0)


def whispered(order: int, voice_left: float = 0.0) -> Disturbance:
    """Each frame's linear predictor, driven by noise."""

    def disturb(speech: np.ndarray, random: Random) -> np.ndarray:
        window, made = signal.get_window("hann", 240), voice_left * speech
        for start in range(0, len(speech) - 240, 120):
            frame = speech[start : start + 240] * window
            lags = np.correlate(frame, frame, "full")[239 : 240 + order] + np.eye(1, order + 1)[0] * 1e-9
            predictor = np.append(1, -linalg.solve_toeplitz(lags[:-1], lags[1:]))
            noise = random.normal(0, np.sqrt(max(predictor @ lags, 0) / 90), 240)
            made[start : start + 240] += signal.lfilter([1], predictor, noise) * window
        return made

    return disturb


def _against(sound: np.ndarray, speech: np.ndarray, decibels: float) -> np.ndarray:
    return sound * speech.std() / sound.std() * 10 ** (decibels / 20)


# Sounds beside the speech, which must not keep the real person out either.
BESIDE: dict[str, dict[str, Disturbance]] = {
    "A beep": {
        "1 kHz, before": before(tones(0.4, 1000), 6),
        "Asterisk's, loud, after": after(announcement("beep"), 15),
        "440 Hz, quiet, no gap": before(tones(0.25, 440), -10, 0),
    },
    "Key tones": {"one, after": after(tones(0.3, 941, 1477), 8), "four, before": before(keys, 3)},
    "A ring": {
        "North American, before": before(tones(2, 440, 480, pause=1), 3),
        "British, after": after(tones(0.4, 400, 450, pause=0.2, times=2)),
    },
    "Hold music": {
        "the same 3 s, before": before(music("cold_day", 3, 30)),
        "any 6 s, loud, before": before(music("morning_coffee", 6), 6),
        "the same 4 s, no gap": before(music("system", 4, 50), 0, 0),
        "any 3 s, after": after(music("robot_dity", 3)),
    },
}
KINDS = BESIDE | {
    "Under the speech": {
        "the same music, -5 dB": under(music("simplicity", 20, 30), -5),
        "the same music, -10 dB": under(music("simplicity", 20, 30), -10),
        "music, -10 dB": under(music("morning_coffee", 10), -10),
        "music, -18 dB": under(music("cold_day", 10), -18),
        "50 Hz hum, -10 dB": under(hum(50, 30), -10),
        "120 Hz buzz, -15 dB": under(hum(120, 25), -15),
        "a whistle, -12 dB": under(tones(1, 1400), -12),
    },
    "A greeting": {
        "1.5 s, before": before(announcement("vm-password")),
        "3 s, before": before(announcement("agent-pass"), 3),
        "after": after(announcement("auth-thankyou")),
    },
    "A second talker": {"other words each time": before(agent)},
    "A thin microphone": {
        "500 to 2,000 Hz": microphone(500, 2000),
        "400 to 2,600 Hz": microphone(400, 2600, 3),
        "800 to 3,600 Hz": microphone(800, 3600, 2),
        "resonant": resonant(900, 2300),
    },
    "Lost packets": {"10%": lost_packets(0.1), "25%": lost_packets(0.25), "40%, of 30 ms": lost_packets(0.4, 30)},
    "A wrong rate": {"half": stated_rate(0.5), "0.73": stated_rate(8000 / 11025), "twice": stated_rate(2)},
    "Whispers": {"no voice": whispered(12), "a little voice": whispered(10, 0.5)},
}
