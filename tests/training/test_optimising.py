"""The faster forms of a network, on a small one that is built as CAM++ is."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from sayso.systems.pretrained.extractor import EmbeddingExtractor, OptimisedExtractor
from sayso.systems.pretrained.network import Network
from sayso.training import graphs, optimising

SEGMENT, WIDTH = 20, 16


def gated(segment_of_repeat=SEGMENT):
    """Two layers, each of which gates its frames by the mean of their segment and of the whole."""
    random, nodes, constants = np.random.default_rng(0), [], {}

    def node(kind, *inputs, **attributes):
        for each in inputs:
            if not isinstance(each, str):
                constants[f"c{id(each)}"] = each
        names = [each if isinstance(each, str) else f"c{id(each)}" for each in inputs]
        nodes.append(helper.make_node(kind, names, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def convolved(frames, inputs=WIDTH):
        weights = random.normal(0, inputs**-0.5, (WIDTH, inputs, 1)).astype(np.float32)
        return node("Conv", frames, weights, random.normal(0, 0.1, WIDTH).astype(np.float32))

    frames = node("Relu", convolved(node("Transpose", "feature", perm=[0, 2, 1]), 80))
    for _ in range(2):
        means = node("AveragePool", frames, kernel_shape=[SEGMENT], strides=[SEGMENT], ceil_mode=1)
        copies = node("Expand", node("Unsqueeze", means, np.array([3])), np.array([1, 1, 1, segment_of_repeat]))
        length = node("Gather", node("Shape", frames), np.array([2]))
        row = node("Slice", node("Reshape", copies, np.array([1, WIDTH, -1])), np.array([0]), length, np.array([2]))
        context = node("Add", node("ReduceMean", frames, axes=[2]), row)
        gate = node("Sigmoid", convolved(node("Relu", convolved(context))))
        frames = node("Mul", convolved(frames), gate)
    embedding = node("ReduceMean", convolved(frames), axes=[2], keepdims=0)
    inputs = [helper.make_tensor_value_info("feature", onnx.TensorProto.FLOAT, [1, "frames", 80])]
    outputs = [helper.make_tensor_value_info(embedding, onnx.TensorProto.FLOAT, [1, WIDTH])]
    graph = helper.make_graph(nodes, "", inputs, outputs, [numpy_helper.from_array(v, k) for k, v in constants.items()])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    return network(model.SerializeToString())


def network(data):
    return Network("gated.onnx", np.frombuffer(data, np.uint8), "3d-speaker", WIDTH)


def kinds(net):
    return {node.op_type for node in onnx.load_from_string(net.onnx.tobytes()).graph.node}


def banks(frames, seed=0):
    """They drift, so that no two segments have the same mean."""
    return np.random.default_rng(seed).normal(0, 0.5, (frames, 80)).cumsum(axis=0).astype(np.float32)


@pytest.fixture
def sample(monkeypatch):
    monkeypatch.setattr(optimising, "SMALLEST_BYTES", 0)
    speakers, random = np.repeat(np.arange(6), 4), np.random.default_rng(1)
    voices = random.normal(0, 2, (6, 80))
    return [(voices[n] + random.normal(0, 1, (70, 80))).astype(np.float32) for n in speakers], speakers


@pytest.mark.parametrize("frames", [50, 59, 60, 61, 333])
def test_gates_by_segment_give_the_same_embedding(frames):
    original = gated()
    lean = network(graphs.with_gates_by_segment(original.onnx.tobytes()))
    assert not kinds(lean) & {"AveragePool", "Expand", "Slice"}
    np.testing.assert_allclose(lean.embed_banks([banks(frames)]), original.embed_banks([banks(frames)]), atol=1e-5)


def test_a_graph_that_only_looks_like_the_gates_is_left_alone(sample):
    original = gated(segment_of_repeat=2 * SEGMENT)
    assert optimising.fastest(original, [banks(90, n) for n in range(24)], sample[1], quantise=False) is original


def test_eight_bits_are_kept_only_if_they_are_faster(sample, monkeypatch):
    for speed_up, kept in (1.1, False), (1.5, True):
        monkeypatch.setattr(optimising, "_speed_up", lambda *_, speed_up=speed_up: speed_up)
        chosen = optimising.fastest(gated(), *sample)
        assert optimising.is_quantised(chosen) == kept and "AveragePool" not in kinds(chosen)
        assert chosen.embed_banks(sample[0][:1]) @ gated().embed_banks(sample[0][:1]) > 0.99
    assert not optimising.is_quantised(optimising.fastest(gated(), *sample, quantise=False))


def test_eight_bits_that_lose_the_speakers_are_refused(sample, monkeypatch):
    quantise = graphs.in_eight_bits
    monkeypatch.setattr(graphs, "in_eight_bits", lambda data, clips: quantise(data, [1000 * clips[0]]))
    assert not optimising.is_quantised(optimising.fastest(gated(), *sample, quantise=True))


def test_a_faster_form_keeps_the_id_under_which_people_enrolled(sample):
    before = EmbeddingExtractor(gated())
    faster = optimising.fastest(before.network, *sample, quantise=True)
    assert OptimisedExtractor(faster, original=before.id).id == before.id != EmbeddingExtractor(faster).id
