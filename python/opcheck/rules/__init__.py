"""What opcheck knows of single operators: one module a family, and one record an operator (record.py)."""

from . import (  # noqa: F401  (they fill the registry)
    attention,
    attention_kernels,
    batch_norms,
    bookkeeping,
    convolutions,
    distributions,
    factories,
    grouped_products,
    histograms,
    indexing,
    kernels,
    library_layers,
    linalg,
    losses,
    movement,
    narrow_products,
    norms,
    optimizers,
    packed_weights,
    pointwise,
    products,
    random,
    recurrent,
    reductions,
    selection,
    signals,
    windows,
)
from .record import Rule
from .registry import draws_numbers, in_float64, is_pointwise, record_message, rule_of, written_names

__all__ = ["Rule", "draws_numbers", "in_float64", "is_pointwise", "record_message", "rule_of", "written_names"]
