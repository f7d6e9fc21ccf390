"""Takes SciPy's and CuPy's matrices apart, and lays new values onto a known pattern."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from ._memory import Array, Host

Matrix: TypeAlias = Any  # sparse in any format, dense, or a LinearOperator


def is_sparse(thing: object) -> bool:
    return hasattr(thing, "tocoo")


def is_operator(thing: object) -> bool:
    return hasattr(thing, "matvec") and hasattr(thing, "shape")


def is_by_diagonals(matrix: Matrix) -> bool:
    """Such a matrix's `data` is padded, and in another order than its pattern."""
    return getattr(matrix, "format", None) == "dia" and len(matrix.offsets) > 1


def shape_of(name: str, matrix: Matrix) -> tuple[int, int]:
    if len(matrix.shape) != 2:
        raise ValueError(f"{name} has shape {matrix.shape}, but a matrix has two dimensions")
    return int(matrix.shape[0]), int(matrix.shape[1])


@dataclass(frozen=True)
class Pattern:
    """The positions of a matrix's entries, in the order of its values."""

    memory: Host
    shape: tuple[int, int]
    format: str
    major: Array  # csr and csc: offsets; coo: rows
    minor: Array  # csr and coo: columns; csc: rows

    def copy(self) -> "Pattern":
        return replace(self, major=self.major.copy(), minor=self.minor.copy())

    def is_spelled_as(self, other: "Pattern") -> bool:
        equal = self.memory.xp.array_equal
        return bool(
            other.format == self.format and equal(other.major, self.major) and equal(other.minor, self.minor)
        )

    def coordinates(self) -> tuple[Array, Array]:
        if self.format == "coo":
            return self.major, self.minor
        if (
            self.major[0] != 0
            or self.major[-1] != self.minor.size
            or (self.major[1:] < self.major[:-1]).any()
        ):
            raise ValueError(f"A.indptr must rise from 0 to {self.minor.size}, the number of entries")
        if self.minor.size == 0:
            return self.minor, self.minor
        xp = self.memory.xp
        starts = xp.bincount(self.major[1:], minlength=self.minor.size + 1)
        outer = xp.cumsum(starts[: self.minor.size], dtype=self.major.dtype)
        return (outer, self.minor) if self.format == "csr" else (self.minor, outer)

    def values_of(self, matrix: Matrix) -> Array:
        """The values of a matrix whose nonzeros all lie within this pattern, in this pattern's order."""
        other, values = take_apart(self.memory, matrix)
        if other.shape != self.shape:
            raise ValueError(f"A has shape {other.shape}, not {self.shape} as before; call set_matrix")
        xp = self.memory.xp
        if self.is_spelled_as(other):
            return values
        # SciPy sorts entries in place and drops the zeros of a sum, so one pattern has many spellings.
        nonzero = values != 0
        wanted, known = other._keys()[nonzero], self._keys()
        order = xp.argsort(known)
        known = xp.concatenate([known[order], xp.full(1, -1, dtype=known.dtype)])
        places = xp.searchsorted(known[:-1], wanted)
        strangers = wanted[known[places] != wanted]
        if strangers.size > 0:
            row, column = divmod(int(strangers[0]), self.shape[1])
            raise ValueError(f"A[{row}, {column}] is outside the pattern set before; call set_matrix")
        if wanted.size == 0:
            return xp.zeros(order.size, values.dtype)
        total = partial(xp.bincount, order[places], minlength=order.size)
        real = total(weights=values[nonzero].real)
        return real + 1j * total(weights=values[nonzero].imag) if values.dtype.kind == "c" else real

    def _keys(self) -> Array:
        row, column = self.coordinates()
        return row.astype("int64") * self.shape[1] + column


def take_apart(memory: Host, matrix: Matrix) -> tuple[Pattern, Array]:
    """The pattern and the values, which may be the matrix's own arrays."""
    xp = memory.xp
    if is_sparse(matrix):
        shape = shape_of("A", matrix)
        if matrix.format in ("csr", "csc"):
            major, minor = matrix.indptr, matrix.indices
        else:
            matrix = _with_stored_zeros(xp, matrix) if matrix.format == "dia" else matrix.tocoo()
            major, minor = matrix.row, matrix.col
        form, values = matrix.format, memory.doubles("A", matrix.data)
    else:
        dense = memory.doubles("A", matrix)
        shape = shape_of("A", dense)
        major, minor = xp.nonzero(dense)
        form, values = "coo", dense[major, minor]
    pattern = Pattern(memory, shape, form, _indices(xp, major), _indices(xp, minor))
    return pattern, xp.ascontiguousarray(values)


def _with_stored_zeros(xp: Any, diagonals: Matrix) -> Matrix:
    """As `tocoo`, which drops the zeros that later values may fill."""
    data = diagonals.data
    places = xp.arange(1, data.size + 1, dtype="float64").reshape(data.shape)
    entries = type(diagonals)((places, diagonals.offsets), shape=diagonals.shape).tocoo()
    entries.data = data.ravel()[entries.data.astype("int64") - 1]
    return entries


def _indices(xp: Any, array: Array) -> Array:
    return xp.ascontiguousarray(array, dtype="int32" if array.dtype == "int32" else "int64")
