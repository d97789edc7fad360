"""CPU forms of the operators that have none, or whose outputs are laid out otherwise there.

A form gets the operator's arguments by name, with half precision as float32, and `chance` if the operator is random. It
returns the outputs in order, with None for one that only a GPU's kernels would look into.
"""

from . import attention, convolution, normalization, others, recurrent
from .table import FORMS

__all__ = ["FORMS", "attention", "convolution", "normalization", "others", "recurrent"]
