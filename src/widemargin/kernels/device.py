"""Points that lie on a PyTorch device, where a `Formula` is a matrix product and array code."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import torch

from widemargin.kernels import loops
from widemargin.kernels.loops import Formula, Output
from widemargin.kernels.points import Source
from widemargin.kernels.storage import Layout
from widemargin.runtime.arrays import Array, Floats, Indices, Precision, dense, spans
from widemargin.runtime.device import torch_device
from widemargin.runtime.memory import available_bytes
from widemargin.runtime.threads import allowed_cores

_TYPES = {np.float32: torch.float32, np.float64: torch.float64}
_MOST_TILE_VALUES, _UPLOAD_VALUES = 2**27, 2**21
_TERMS = {
    loops.SQUARED_DISTANCE: lambda x, z: (x - z).square_(),
    loops.L1_DISTANCE: lambda x, z: (x - z).abs_(),
    loops.MINIMUM: torch.minimum,
    loops.HARMONIC: lambda x, z: (x * z).div_((x + z).add_(1e-37)),
}


class Chosen(NamedTuple):
    """Some rows of a store. They are gathered a tile at a time."""

    values: torch.Tensor
    norms: torch.Tensor
    index: Indices  # type: ignore[assignment]

    def gather(self, tile: slice = slice(None)) -> tuple[torch.Tensor, torch.Tensor]:
        index = torch.tensor(self.index[tile], device=self.values.device)
        return self.values.index_select(0, index), self.norms.index_select(0, index)


def _free_bytes(device: torch.device) -> int:
    if device.type != "cuda":
        return available_bytes()
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + unused


def _values(formula: Formula, rows: tuple[Any, Any], columns: tuple[Any, Any]) -> torch.Tensor:
    (x, row_norms), (z, column_norms) = rows, columns
    shifts = column_norms * formula.column_norm_scale + formula.shift
    result = torch.add(shifts, row_norms[:, None], alpha=formula.row_norm_scale)
    if formula.measure != loops.DOT:
        for x_line, z_line in zip(x.T.contiguous(), z.T.contiguous(), strict=True):
            result.add_(_TERMS[formula.measure](x_line[:, None], z_line), alpha=formula.scale)
    elif torch.backends.cuda.matmul.fp32_precision == "tf32":  # which has only three digits
        result.add_(x.double() @ z.double().T, alpha=formula.scale)
    else:
        result.addmm_(x, z.T, alpha=formula.scale)
    if formula.profile == loops.DECAY:
        return result.clamp_(min=0).neg_().exp_()
    return result.tanh_() if formula.profile == loops.TANH else result.pow_(formula.degree)


class DeviceStore:
    """Holds the points, dense, in both precisions."""

    _streams = threading.local()

    @torch.inference_mode(False)  # the mode is the calling thread's, and other threads write here
    def __init__(self, layout: Layout, source: Source) -> None:
        self.layout, self._device = layout, torch_device(layout.device)
        X, rows, self.width = source.data, source.rows, float(len(layout.centre))
        spare = _free_bytes(self._device) - 12 * len(rows) * len(layout.centre)
        if spare < 2**26:
            raise ValueError(
                f"{len(rows):,} rows of {len(layout.centre):,} features, made dense, do not fit in "
                f"the memory that is free on {layout.device!r}. Use device='cpu' or, to fit on "
                "many rows, n_landmarks."
            )
        most = _MOST_TILE_VALUES if self._device.type == "cuda" else _UPLOAD_VALUES
        self._tile_values = min(most, spare // (64 * max(source.workers.count, allowed_cores())))
        values = torch.empty(
            (len(rows), len(layout.centre)), dtype=torch.float64, device=self._device
        )

        def upload(tile: slice) -> None:
            values[tile] = torch.from_numpy(dense(X[rows[tile]])).to(self._device)

        source.workers.map(upload, spans(len(rows), 1 + _UPLOAD_VALUES // len(layout.centre)))
        if self._device.type == "cuda":  # the caller's stream may not be the one that they used
            torch.cuda.synchronize(self._device)
        values -= torch.tensor(layout.centre, device=self._device)
        norms = torch.linalg.vector_norm(values, 1 if layout.l1 else 2, dim=1) ** (2 - layout.l1)
        self._tensors = {each: (values.to(kind), norms.to(kind)) for each, kind in _TYPES.items()}
        self.norms: Floats = norms.cpu().numpy()  # which also waits for the device

    def rows(self, index: Indices, precision: Precision) -> Chosen:
        return Chosen(*self._tensors[precision], index)

    columns = rows

    def chunks(self, n_rows: int, precision: Precision) -> list[slice]:
        return [slice(0, n_rows)]

    @contextmanager
    def _own_stream(self) -> Iterator[None]:
        """So that a thread waits for its own results alone."""
        streams = vars(self._streams)
        if self._device.type == "cuda" and self._device not in streams:
            streams[self._device] = torch.cuda.Stream(self._device)
        with streams.get(self._device) or nullcontext():
            yield

    def _tiles(
        self, formula: Formula, rows: Chosen, columns: Chosen
    ) -> Iterator[tuple[slice, Any]]:
        gathered = columns.gather()
        for tile in spans(
            len(rows.index), 1 + self._tile_values // (len(columns.index) + int(self.width))
        ):
            yield tile, _values(formula, rows.gather(tile), gathered)

    def tile(self, formula: Formula, rows: Chosen, columns: Chosen, output: Output, _: Any) -> None:
        """As `loops.dense_tile`."""
        n_columns = len(columns.index)
        with self._own_stream():
            weights = rows.values.new_tensor(output.weights)
            for tile, values in self._tiles(formula, rows, columns):
                if output.mode == loops.STORE:
                    padded = torch.nn.functional.pad(values, (0, output.block.shape[1] - n_columns))
                    torch.from_numpy(output.block[tile]).copy_(padded)
                elif output.mode == loops.SUM:
                    output.sums[tile] += values.mul_(weights).sum(dim=1).cpu().numpy()
                else:
                    starts = output.starts[tile.start : tile.stop + 1]
                    entries = slice(starts[0], starts[-1])
                    places = np.repeat(np.arange(len(values)), np.diff(starts))
                    where = torch.tensor(
                        np.stack([output.lines[entries], places]), device=self._device
                    )
                    shape = (len(output.block), len(values))
                    mixture = torch.sparse_coo_tensor(
                        where, weights[entries].double(), shape, check_invariants=False
                    )
                    mixture = mixture if shape[0] > 400 else mixture.to_dense()
                    output.block[:, :n_columns] += (mixture @ values.double()).cpu().numpy()

    def outer(self, formula: Formula, rows: Chosen, columns: Chosen, weights: Floats) -> Array:
        """As `Points.outer`."""
        with self._own_stream():
            total = rows.values.new_zeros((len(columns.index) + 1,) * 2)
            for tile, values in self._tiles(formula, rows, columns):
                values = torch.nn.functional.pad(values, (0, 1), value=1.0)
                total.addmm_(values.T, values * values.new_tensor(weights[tile, None]))
            return total.cpu().numpy()
