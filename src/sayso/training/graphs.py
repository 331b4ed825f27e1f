"""Two rewrites that make a speaker network's ONNX graph faster. `pull` checks each result before it keeps it."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from sayso.arrays import Floats

GATE = "sayso_gate"  # Starts the name of everything that `with_gates_by_segment` adds.
GATE_LAYERS = "Conv", "Relu", "Conv", "Sigmoid"


def with_gates_by_segment(data: bytes) -> bytes:
    """Return a CAM++ graph that gives the same embeddings in less time. Any other graph comes back as it is.

    Each of CAM++'s 52 layers averages its frames over segments, repeats each average for every frame of its segment,
    and computes a gate from every copy. Here the gate is computed once for a segment, and then repeated. Averaging and
    repeating are each one product with a matrix that all the layers share.
    """
    model = onnx.load_from_string(data)
    graph = model.graph
    makers = {name: node for node in graph.node for name in node.output}
    replacements: dict[str, list[NodeProto]] = {}
    for last in graph.node:
        if not (gate := _gate_ending_at(last, makers)):
            continue
        frames, segment, layers = gate
        name = f"{GATE}{len(replacements)}"
        nodes = [] if replacements else _segment_matrices(graph, frames, segment)
        nodes.append(_node("MatMul", [frames, f"{GATE}_average"], f"{name}_0"))
        for number, layer in enumerate(layers):
            nodes.append(_node(layer.op_type, [f"{name}_{number}", *layer.input[1:]], f"{name}_{number + 1}"))
            nodes[-1].attribute.extend(layer.attribute)
        nodes.append(_node("MatMul", [nodes[-1].output[0], f"{GATE}_repeat"], last.output[0]))
        replacements[last.output[0]] = nodes
    if not replacements:
        return data
    needed, kept = {output.name for output in graph.output}, []
    for node in reversed([new for old in graph.node for new in replacements.get(old.output[0], [old])]):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    del graph.node[:]
    graph.node.extend(reversed(kept))
    return model.SerializeToString()


def in_eight_bits(data: bytes, clips: Sequence[Floats]) -> bytes:
    """Return the graph with its convolutions quantised, to the ranges that the filter banks of these `clips` reach.

    Weights get seven bits, since sums of eight-bit products overflow on processors that lack VNNI.
    """
    from onnxruntime import quantization

    model = onnx.load_from_string(data)
    convolutions = [node for node in model.graph.node if node.op_type == "Conv" and not node.name.startswith(GATE)]
    # The last one is left in float32, because in CAM++ it makes the embedding itself.
    quantised = {node.output[0] for node in convolutions[:-1]}
    for number, node in enumerate(model.graph.node):
        node.name = f"node{number}"  # The quantiser picks nodes by name, and a file need not give any.
        if node.op_type in ("Relu", "Add") and quantised.issuperset(node.input):
            quantised.add(node.output[0])
    inputs = ({model.graph.input[0].name: clip[None]} for clip in clips)

    class Clips(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Floats] | None:
            return next(inputs, None)

    disabled = logging.root.manager.disable
    logging.disable(logging.WARNING)  # The quantiser gives its advice to programmers through the root logger.
    try:
        with tempfile.TemporaryDirectory() as folder:
            quantization.quantize_static(
                model,
                result := Path(folder) / "network.onnx",
                Clips(),
                quant_format=quantization.QuantFormat.QOperator,
                op_types_to_quantize=["Conv", "Relu", "Add"],
                nodes_to_quantize=[node.name for node in model.graph.node if node.output[0] in quantised],
                activation_type=quantization.QuantType.QUInt8,
                per_channel=True,
                reduce_range=True,
            )
            return result.read_bytes()
    finally:
        logging.disable(disabled)


def _gate_ending_at(node: NodeProto, makers: dict[str, NodeProto]) -> tuple[str, int, list[NodeProto]] | None:
    """If this node ends a CAM++ gate, return the tensor of frames, the segment's length and the gate's layers."""
    layers: list[NodeProto] = []
    for kind in reversed(GATE_LAYERS):
        if node.op_type != kind or node.input[0] not in makers:
            return None
        layers, node = [node, *layers], makers[node.input[0]]
    if node.op_type != "Add":
        return None
    mean, pool = (makers.get(name) for name in node.input)
    while pool and pool.op_type in ("Slice", "Reshape", "Expand", "Unsqueeze"):
        pool = makers.get(pool.input[0])
    if not (mean and pool and (mean.op_type, pool.op_type) == ("ReduceMean", "AveragePool")):
        return None
    return mean.input[0], helper.get_node_attr_value(pool, "kernel_shape")[0], layers


def _segment_matrices(graph: onnx.GraphProto, frames: str, segment: int) -> list[NodeProto]:
    """Return the nodes that make two matrices for the number of `frames`, and add their constants to the graph.

    `repeat` is (segments, frames), with 1 where a frame lies in a segment. `average` is (frames, segments), and gives
    each segment's mean plus the mean of all the frames.
    """
    constants = {"0": 0, "1": 1, "2": 2, "segment": segment, "column": [-1, 1]}
    graph.initializer.extend(
        numpy_helper.from_array(np.array(v, np.int64), f"{GATE}_{k}") for k, v in constants.items()
    )

    def step(kind: str, inputs: str, output: str, **attributes: object) -> NodeProto:
        return _node(kind, [f"{GATE}_{name}" for name in inputs.split()], f"{GATE}_{output}", **attributes)

    return [
        _node("Shape", [frames], f"{GATE}_shape"),
        step("Gather", "shape 2", "count"),
        step("Range", "0 count 1", "times"),
        step("Div", "times segment", "segment_of"),
        step("Range", "0 count segment", "starts"),
        step("Div", "starts segment", "numbers"),
        step("Reshape", "numbers column", "segments"),
        step("Equal", "segments segment_of", "inside"),
        step("Cast", "inside", "repeat", to=TensorProto.FLOAT),
        step("LpNormalization", "repeat", "in_segment", p=1, axis=1),
        step("Cast", "count", "length", to=TensorProto.FLOAT),
        step("Reciprocal", "length", "in_whole"),
        step("Add", "in_segment in_whole", "shares"),
        step("Transpose", "shares", "average"),
    ]


def _node(kind: str, inputs: list[str], output: str, **attributes: object) -> NodeProto:
    return helper.make_node(kind, inputs, [output], f"{GATE}:{output}", **attributes)  # type: ignore[arg-type]
