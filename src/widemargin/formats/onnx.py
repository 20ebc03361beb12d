"""A model as an ONNX graph of standard operators, which computes in float64.

ONNX's own SVM operators work in float32, which can change a decision value by 0.03.
"""

import json
from functools import singledispatchmethod
from typing import Any

import numpy as np

from widemargin import kernels
from widemargin.models import Calibrated, Classifier, Decisions, Expansion, Hyperplanes
from widemargin.models.pairs import pairs_of
from widemargin.models.probability import LEAST_CHANCE
from widemargin.runtime.arrays import Array, Floats, dense
from widemargin.tables.encoders import Indexed, Numbers
from widemargin.tables.model import TableModel

try:
    import onnx
    from onnx import helper, numpy_helper
except ImportError:
    raise ValueError("Export needs ONNX: pip install onnx") from None

_OPSET, _IR_VERSION = 18, 8
_MOST_VALUES = 2**27  # a file cannot pass 2 GB
_DOUBLE = onnx.TensorProto.DOUBLE


class _Graph:
    """`graph.Add(a, b)` adds a node, and returns its output's name. Arrays become constants."""

    def __init__(self, prefix: str = "") -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._prefix = prefix

    def _name(self, value: Any) -> str:
        if not isinstance(value, str):
            name = f"{self._prefix}constant{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(np.asarray(value), name))
            return name
        return value

    def __getattr__(self, operator: str) -> Any:
        def add(*inputs: Any, name: str = "", **attributes: Any) -> str:
            name = name or f"{self._prefix}{operator.lower()}{len(self.nodes)}"
            names = list(map(self._name, inputs))
            self.nodes.append(helper.make_node(operator, names, [name], **attributes))
            return name

        return add

    def built(self, inputs: list[Any], outputs: list[Any]) -> Any:
        return helper.make_graph(
            self.nodes, self._prefix or "widemargin", inputs, outputs, self.constants
        )


def _doubles(name: str) -> Any:
    return helper.make_tensor_value_info(name, _DOUBLE, None)


class _KernelValues:
    """K(x, vectors), with a row for each row of x."""

    def __init__(self, graph: _Graph, x: str, vectors: Floats) -> None:
        self.graph, self.x, self.vectors = graph, x, vectors

    @singledispatchmethod
    def of(self, kernel: kernels.Kernel) -> str:
        raise ValueError(
            f"ONNX lacks the {type(kernel).__name__} kernel, so the model cannot be exported."
        )

    def _affine(self, kernel: Any) -> str:
        product = self.graph.MatMul(self.x, kernel.gamma * self.vectors.T)
        return self.graph.Add(product, float(kernel.coef0))

    @of.register
    def _(self, kernel: kernels.Linear) -> str:
        return self.graph.MatMul(self.x, self.vectors.T)

    @of.register
    def _(self, kernel: kernels.Polynomial) -> str:
        return self.graph.Pow(self._affine(kernel), float(kernel.degree))

    @of.register
    def _(self, kernel: kernels.Sigmoid) -> str:
        return self.graph.Tanh(self._affine(kernel))

    @of.register
    def _(self, kernel: kernels.RBF) -> str:
        graph, centre, gamma = self.graph, self.vectors.mean(axis=0), float(kernel.gamma)
        x, vectors = graph.Sub(self.x, centre), self.vectors - centre
        exponent = graph.Sub(
            graph.MatMul(x, 2 * gamma * vectors.T), gamma * (vectors**2).sum(axis=1)
        )
        return graph.Exp(graph.Sub(exponent, graph.Mul(graph.ReduceSumSquare(x, [1]), gamma)))

    @of.register
    def _(self, kernel: kernels.Laplacian) -> str:
        """A feature at a time, so that no array has rows x vectors x features values."""
        graph, step = self.graph, _Graph(f"step{len(self.graph.nodes)}_")
        so_far, x, z = (f"{step._prefix}{name}" for name in ("sum", "x", "z"))
        total = step.Add(so_far, step.Abs(step.Sub(step.Unsqueeze(x, [1]), z)))
        body = step.built([_doubles(so_far), _doubles(x), _doubles(z)], [_doubles(total)])
        zeros = graph.MatMul(graph.Gather(self.x, [0], axis=1), np.zeros((1, len(self.vectors))))
        distances = graph.Scan(
            zeros, graph.Transpose(self.x), self.vectors.T, body=body, num_scan_inputs=2
        )
        return graph.Exp(graph.Mul(distances, -float(kernel.gamma)))

    @of.register
    def _(self, kernel: kernels.Sum) -> str:
        return self.graph.Add(self.of(kernel.left), self.of(kernel.right))

    @of.register
    def _(self, kernel: kernels.Product) -> str:
        return self.graph.Mul(self.of(kernel.left), self.of(kernel.right))

    @of.register
    def _(self, kernel: kernels.Scaled) -> str:
        return self.graph.Mul(self.of(kernel.kernel), float(kernel.factor))


def _features(graph: _Graph, model: TableModel, x: str) -> tuple[str, list[str]]:
    """The scaled features, and the names of the input's columns."""
    for encoder in model.encoding.encoders:
        if not isinstance(encoder, Numbers | Indexed):
            raise ValueError(
                f"Column {encoder.columns[0]!r} needs {encoder.needs}, but an ONNX model takes one "
                "matrix of numbers. Train with --ignore for such columns, to export the model."
            )
    (encoder,) = model.encoding.encoders
    if isinstance(encoder, Numbers):
        names = model.columns
        places = {name: place for place, name in enumerate(names)}
        x = graph.Gather(x, [places[name] for name in encoder.columns], axis=1)
        x = graph.Where(graph.Equal(x, x), x, encoder.fills)
    elif isinstance(encoder, Indexed):
        _check_size(int(encoder.indices[-1]) * 100)
        indices = np.arange(encoder.first_index, encoder.indices[-1] + 1)
        names, is_other = list(map(str, indices)), 1.0 - np.isin(indices, encoder.indices)
        others = graph.Sqrt(graph.ReduceSumSquare(graph.Mul(x, is_other), [1]))
        x = graph.Concat(graph.Gather(x, encoder.indices - indices[0], axis=1), others, axis=1)
    scaling = encoder.scaling  # type: ignore[attr-defined]
    return graph.Div(graph.Sub(x, scaling.offsets), scaling.scales), names


def _check_size(n_values: int) -> None:
    if n_values > _MOST_VALUES:
        raise ValueError("The model is too large for an ONNX file, which holds dense arrays.")


def _decision_values(graph: _Graph, decisions: Decisions, x: str, n_features: int) -> str:
    if isinstance(decisions, Expansion):
        n_functions, n_vectors = decisions.coefficients.shape
        _check_size(n_vectors * (n_functions + n_features))
        x = _KernelValues(graph, x, dense(decisions.data)).of(decisions.kernel)
        weights = decisions.coefficients.toarray()
    elif isinstance(decisions, Hyperplanes):
        weights = decisions.weights
    else:
        weights = np.zeros((len(decisions.intercepts), n_features))
    return graph.Add(graph.MatMul(x, weights.T), decisions.intercepts)


def _class_scores(graph: _Graph, classifier: Classifier, values: str, breaks_ties: bool) -> str:
    n_classes = len(classifier.was_seen)
    if n_classes == 2:
        return graph.Mul(values, [-1.0, 1.0])
    if classifier.one_vs_rest:
        return graph.Where(classifier.was_seen, values, -np.inf)
    first, second = pairs_of(n_classes)
    _check_size(len(first) * n_classes)
    sides = np.eye(n_classes)[first] - np.eye(n_classes)[second]
    leads = graph.MatMul(graph.Where(graph.Greater(values, 0.0), 0.5, -0.5), sides)
    if not breaks_ties:
        return graph.Sub(leads, classifier.handicaps)
    confidence = graph.MatMul(values, sides)
    return graph.Add(
        leads, graph.Div(confidence, graph.Mul(graph.Add(graph.Abs(confidence), 1.0), 3.0))
    )


def _coupled(graph: _Graph, wins: str, n_classes: int) -> str:
    """The equations of `models.probability.couple`, solved by Gauss-Jordan elimination."""
    first, second = pairs_of(n_classes)
    wins = graph.Max(graph.Min(wins, 1 - LEAST_CHANCE), LEAST_CHANCE)
    both = graph.Concat(wins, graph.Sub(1.0, wins), axis=1)
    places, identity = np.zeros((n_classes, n_classes), int), np.eye(n_classes)
    places[first, second], places[second, first] = np.arange(2 * len(first)).reshape(2, -1)
    beats = graph.Mul(graph.Gather(both, places, axis=1), 1 - identity)
    system = graph.Sub(1.0, graph.Mul(beats, graph.Transpose(beats, perm=[0, 2, 1])))
    system = graph.Add(system, graph.Mul(graph.ReduceSumSquare(beats, [1]), identity))
    system = graph.Pad(system, [0, 0, 0, 0, 0, 1], 1.0)
    for pivot in range(n_classes):
        row = graph.Gather(system, [pivot], axis=1)
        row = graph.Div(row, graph.Gather(row, [pivot], axis=2))
        column = graph.Gather(system, [pivot], axis=2)
        is_pivot = np.arange(n_classes)[:, None] == pivot
        system = graph.Where(is_pivot, row, graph.Sub(system, graph.Mul(column, row)))
    return graph.Max(graph.Gather(system, n_classes, axis=2), 0.0)


def _probabilities(graph: _Graph, calibrated: Calibrated, values: str) -> str:
    classifier, was_seen = calibrated.classifier, calibrated.classifier.was_seen
    log_odds = graph.Add(graph.Mul(values, calibrated.slopes), calibrated.offsets)
    if len(was_seen) == 2:
        log_odds = graph.Mul(log_odds, [-1.0, 1.0])
    shares = graph.Reciprocal(graph.Add(graph.Exp(graph.Min(graph.Neg(log_odds), 700.0)), 1.0))
    if len(was_seen) > 2 and not classifier.one_vs_rest:
        first, second = pairs_of(len(was_seen))
        wins = graph.Gather(shares, np.flatnonzero(was_seen[first] & was_seen[second]), axis=1)
        shares = graph.MatMul(
            _coupled(graph, wins, was_seen.sum()), np.eye(len(was_seen))[was_seen]
        )
    shares = graph.Mul(shares, was_seen.astype(float))
    return graph.Div(shares, graph.ReduceSum(shares, [1]))


def _labels(graph: _Graph, classes: Array, winners: str) -> Any:
    classes = np.array(classes.tolist())
    classes = classes.astype(object) if classes.dtype.kind == "U" else classes
    kind = helper.np_dtype_to_tensor_dtype(classes.dtype)
    return helper.make_tensor_value_info(
        graph.Gather(classes, winners, name="label"), kind, ["rows"]
    )


def to_onnx(model: TableModel, takes_float64: bool = False) -> bytes:
    graph, estimator = _Graph(), model.estimator
    kind = _DOUBLE if takes_float64 else onnx.TensorProto.FLOAT

    def output(value: str, name: str, *shape: int) -> Any:
        value = graph.Cast(graph.Reshape(value, [-1, *shape]), to=kind, name=name)
        return helper.make_tensor_value_info(value, kind, ["rows", *shape])

    x, names = _features(graph, model, graph.Cast("X", to=_DOUBLE))
    values = _decision_values(graph, estimator._decisions, x, len(model.encoding.features()))
    if model.target.task == "regression":
        values = graph.Add(graph.Mul(values, model.target.scale), model.target.offset)
        outputs = [output(values, "value")]
    elif model.target.task == "outliers":
        is_inlier = graph.Cast(
            graph.Greater(graph.Reshape(values, [-1]), 0.0), to=onnx.TensorProto.INT64
        )
        answers = model.target.decode(np.array([-1, 1])) if model.record else np.array([-1, 1])
        outputs = [_labels(graph, answers, is_inlier), output(values, "decision")]
    else:
        if model.has_probabilities:
            scores = _probabilities(graph, estimator._calibrated, values)
            second = output(scores, "probabilities", len(model.classes_))
        else:
            breaks_ties = getattr(estimator, "break_ties", False)
            scores = _class_scores(graph, estimator._classifier, values, breaks_ties)
            second = output(values, "decisions", len(estimator._decisions.intercepts))
        outputs = [_labels(graph, model.classes_, graph.ArgMax(scores, axis=1, keepdims=0)), second]
    inputs = [helper.make_tensor_value_info("X", kind, ["rows", len(names)])]
    document = helper.make_model(
        graph.built(inputs, outputs),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="widemargin",
    )
    helper.set_model_props(document, {"columns": json.dumps(names)})
    return document.SerializeToString()
