"""The E-step of a large mixture, compiled. Only training imports it, since numba takes two seconds to compile it.

In a large mixture most of a frame's likelihoods are too small to change its total in float32. Leaving those out saves
their exponentials and most of the second matrix product.
"""

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from sayso.arrays import Floats, Ints

FAINTEST = np.float32(np.log(2.0**-24))  # Against the frame's best: half of float32's last place.
LANES = 32  # Rows are padded to a multiple of this, so that vector instructions leave no remainder.


def add_moments(moments: Floats, exponents: Floats, powers: Floats) -> Floats:
    """Add Σ p(component | x) [1, x, x²] to `moments`, and return each frame's log p(x).

    exponents: (components, frames), log w N(x | m, Σ). powers: [1, x, x²] for each frame. Both are float32.
    """
    best = exponents.max(axis=0)
    counts = exponents >= best + FAINTEST
    bits = np.zeros((len(exponents), -(-len(powers) // 64) * 8), np.uint8)
    bits[:, : -(-len(powers) // 8)] = np.packbits(counts, axis=1, bitorder="little")
    words = bits.view("<u8")
    edges, frames = np.zeros(len(exponents) + 1, np.int64), np.empty(np.bitwise_count(words).sum(), np.uint32)
    shares = np.empty(len(frames), np.float32)
    _select(words, exponents, best, edges, frames, shares)
    return best + np.log(_add(moments, edges, frames, np.exp(shares, out=shares), powers))


@njit(nogil=True)
def _select(bits: Ints, exponents: Floats, best: Floats, edges: Ints, frames: Ints, shares: Floats) -> None:
    """List the frames whose bit is set, and their exponents less the best. Component c's start at `edges[c]`."""
    count, one = np.uint64(0), np.uint64(1)
    for component in range(len(bits)):
        for word in range(bits.shape[1]):
            left = bits[component, word]
            while left:
                frame = np.uint64(64 * word) + trailing_zeros(left)  # type: ignore[call-arg]
                frames[count], shares[count] = frame, exponents[component, frame] - best[frame]
                count += one
                left &= left - one
        edges[component + 1] = count


@njit(nogil=True, fastmath={"contract"}, error_model="numpy")
def _add(moments: Floats, edges: Ints, frames: Ints, likelihoods: Floats, powers: Floats) -> Floats:
    """Add the selected frames' weighted powers to `moments`, and return each frame's total likelihood.

    Memory sets its speed. So it reads only [1, x] and squares that again, and stores a sum once in four frames.
    """
    totals, size = np.zeros(len(powers), np.float32), powers.shape[1] // 2
    for n in range(len(frames)):
        totals[frames[n]] += likelihoods[n]
    width = -(-(1 + size) // LANES) * LANES
    rows, scales = np.zeros((len(powers), width), np.float32), np.empty_like(totals)
    for frame in range(len(powers)):
        scales[frame] = np.float32(1) / totals[frame]
        for k in range(1 + size):
            rows[frame, k] = powers[frame, k]
    sums, squares = np.empty(width, np.float32), np.empty(width, np.float32)
    for component in range(len(moments)):
        start, end = edges[component], edges[component + 1]
        fours = end - (end - start) % 4
        sums[:], squares[:] = 0, 0
        for n in range(start, fours, 4):
            a, b, c, d = frames[n], frames[n + 1], frames[n + 2], frames[n + 3]
            p, q = likelihoods[n] * scales[a], likelihoods[n + 1] * scales[b]
            r, s = likelihoods[n + 2] * scales[c], likelihoods[n + 3] * scales[d]
            for k in range(width):
                w, x, y, z = rows[a, k], rows[b, k], rows[c, k], rows[d, k]
                sums[k] += (p * w + q * x) + (r * y + s * z)
                squares[k] = squares[k] + p * w * w + q * x * x + r * y * y + s * z * z
        for n in range(fours, end):
            a, p = frames[n], likelihoods[n] * scales[frames[n]]
            for k in range(width):
                w = rows[a, k]
                sums[k] += p * w
                squares[k] += p * w * w
        for k in range(1 + size):
            moments[component, k] += sums[k]
        for k in range(size):
            moments[component, 1 + size + k] += squares[1 + k]
    return totals
