"""Sounds that are not speech. Each maker takes a random generator and gives four seconds at 16 kHz."""

import numpy as np

RATE = 16000
TIME = np.arange(4 * RATE) / RATE


def coloured(random, slope):
    """Noise whose power falls as frequency to the `slope`: 0 is white, 1 pink and 2 brown."""
    hertz = np.maximum(np.fft.rfftfreq(len(TIME), 1 / RATE), 20)
    sound = np.fft.irfft(np.fft.rfft(random.normal(size=len(TIME))) * hertz ** (-slope / 2))
    return 0.1 * sound / sound.std()


def gate(random):
    """On and off, a few times a second."""
    return (TIME * random.uniform(1, 4)) % 1 < random.uniform(0.4, 0.7)


def swell(random):
    return np.sin(np.pi * random.uniform(1, 4) * TIME) ** 2


def steps(random, choices):
    """A new choice five times a second."""
    return random.choice(choices, 20)[(TIME * 5).astype(int)]


def wave(hertz):
    return 0.3 * np.sin(2 * np.pi * np.cumsum(hertz + 0 * TIME) / RATE)


def buzz(hertz, orders):
    return sum(wave(order * hertz) * (order * hertz < RATE / 2) / order for order in orders)


def dtmf(random):
    pair = wave(steps(random, [697, 770, 852, 941])) + wave(steps(random, [1209, 1336, 1477]))
    return pair * ((TIME * 5) % 1 < 0.6)


def hum(random):
    mains = random.choice([50, 60])
    return sum(wave(order * mains) * random.uniform(0, 1) / order for order in range(1, 20))


def square(random):
    return 0.3 * np.sign(wave(random.uniform(80, 1000)))


def over_hiss(make):
    """The same, with a room's noise 10 to 40 dB below it."""

    def made(random):
        sound = make(random)
        return sound + coloured(random, random.uniform(0, 2)) * 10 * sound.std() * 10 ** -random.uniform(0.5, 2)

    return made


SILENCES = {
    "digital silence": lambda random: 0 * TIME,
    "an offset": lambda random: 0 * TIME + 0.2,
    "dither": lambda random: random.integers(-1, 2, len(TIME)) / 32768,
    "a quiet room": lambda random: coloured(random, 1) / 200,
}
NOISES = {
    f"{colour} noise{manner}": lambda random, slope=slope, shape=shape: coloured(random, slope) * shape(random)
    for slope, colour in enumerate(["white", "pink", "brown"])
    for manner, shape in {"": lambda random: 1, " in bursts": gate, " that swells": swell}.items()
} | {
    "bursts of changing noise": lambda random: (
        gate(random) * np.where(steps(random, [0, 1]), coloured(random, 0), 3 * coloured(random, 2))
    ),
    "clicks": lambda random: 0.5 * (random.random(len(TIME)) < 20 / RATE) + coloured(random, 0) / 100,
}
TONES = {
    "a tone": lambda random: wave(random.uniform(150, 3400)),
    "beeps": lambda random: wave(random.uniform(300, 3000)) * gate(random),
    "a busy signal": lambda random: (wave(480) + wave(620)) * gate(random),
    "a melody": lambda random: wave(steps(random, 220 * 2 ** (np.arange(24) / 12))) * swell(random),
    "dtmf": dtmf,
    "a sweep": lambda random: wave(np.linspace(random.uniform(50, 300), random.uniform(2000, 7000), len(TIME))),
    "a log sweep": lambda random: wave(np.geomspace(random.uniform(20, 100), random.uniform(2000, 7000), len(TIME))),
    "chirps": lambda random: wave(300 + 3000 * ((TIME * random.uniform(1, 3)) % 1)) * swell(random),
    "a siren": lambda random: wave(900 + 400 * np.sin(2 * np.pi * random.uniform(0.5, 3) * TIME)) * gate(random),
    "hum": hum,
    "hum in bursts": lambda random: hum(random) * gate(random),
    "a square wave": square,
    "square beeps": lambda random: square(random) * gate(random),
    "a smooth square wave": lambda random: buzz(random.uniform(90, 400), range(1, 30, 2)) * swell(random),
    "a buzzer": lambda random: buzz(random.uniform(90, 300), range(1, 30)) * gate(random),
}
NOISES |= {f"{name} over hiss": over_hiss(make) for name, make in NOISES.items() if name.endswith(("bursts", "swells"))}
TONES |= {f"{name} over hiss": over_hiss(make) for name, make in TONES.items()}
