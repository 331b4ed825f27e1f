"""Choosing the fastest form of a speaker network that is as accurate as the network itself, on this machine."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import onnx

from sayso.arrays import Floats, Ints
from sayso.evaluation import metrics
from sayso.runtime.shards import spread
from sayso.systems.pretrained.network import Network
from sayso.training import graphs

# Policy: what eight bits must gain, and what they may cost.
LEAST_SPEED_UP = 1.2
MOST_EER_RATIO = 1.1
SMALLEST_BYTES = 1 << 20  # A smaller network takes too little of a verification's time to be worth it.
RANGE_CLIPS, TIMED_CLIPS = 16, 4


def fastest(network: Network, clips: Sequence[Floats], speakers: Ints, quantise: bool | None = None) -> Network:
    """Return a faster network if there is one that holds its accuracy on these speakers' filter banks, or else itself.

    quantise: whether to try eight bits. By default they are kept only if this machine runs them faster.
    """
    if network.onnx.size < SMALLEST_BYTES:
        return network
    some = spread(clips, TIMED_CLIPS)
    lean = _rewritten(network, graphs.with_gates_by_segment)
    if not lean or not np.allclose(_embeddings(lean, some), _embeddings(network, some), atol=1e-4):
        lean = network
    if quantise is False or network.frames:
        return lean
    small = _rewritten(lean, lambda data: graphs.in_eight_bits(data, spread(clips, RANGE_CLIPS)))
    if not small or not (quantise or _speed_up(lean, small, some) >= LEAST_SPEED_UP):
        return lean
    return small if _eer(small, clips, speakers) <= MOST_EER_RATIO * _eer(lean, clips, speakers) else lean


def is_quantised(network: Network) -> bool:
    """Return whether the network has eight-bit convolutions."""
    return any(node.op_type == "QLinearConv" for node in onnx.load_from_string(network.onnx.tobytes()).graph.node)


def _rewritten(network: Network, rewrite: Callable[[bytes], bytes]) -> Network | None:
    """Return the network with another graph, or None if it has parts that the rewrite or the runtime cannot handle."""
    try:
        changed = replace(network, onnx=np.frombuffer(rewrite(network.onnx.tobytes()), np.uint8))
        changed.embed(np.random.default_rng(0).standard_normal(network.rate, np.float32), network.rate)
    except Exception:  # The errors of onnx and its runtime have no narrower class in common.
        return None
    return changed


def _embeddings(network: Network, clips: Sequence[Floats]) -> Floats:
    return np.array([network.embed_banks([clip]) for clip in clips])


def _speed_up(slow: Network, fast: Network, clips: Sequence[Floats]) -> float:
    """Return the ratio of two networks' CPU times, from the best of three turns each."""

    def seconds(network: Network) -> float:
        start = time.thread_time()
        _embeddings(network, clips)
        return time.thread_time() - start

    before, after = np.min([(seconds(slow), seconds(fast)) for _ in range(3)], axis=0)
    return float(before / max(after, 1e-9))


def _eer(network: Network, clips: Sequence[Floats], speakers: Ints) -> float:
    """Return the equal error rate of the cosine, over every pair of clips."""
    embeddings, (first, second) = _embeddings(network, clips), np.triu_indices(len(clips), 1)
    cosines, same = (embeddings @ embeddings.T)[first, second], speakers[first] == speakers[second]
    return metrics.eer(cosines[same], cosines[~same])
