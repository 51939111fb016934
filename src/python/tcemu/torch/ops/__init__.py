"""The emulated operators, a file for each family. Importing one registers its handlers."""

from . import attention, blas, convolution, scaled

__all__ = ["attention", "blas", "convolution", "scaled"]
