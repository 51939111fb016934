"""The public names of the package."""

from . import _c, testing
from ._card import Choice
from ._convert import convert, pack, unpack
from ._drift import drift, drift_sweep
from ._drift_report import Drift, Sweep
from ._exceptions import ExceptionRecord, Exceptions, exceptions
from ._explain import Explanation, explain
from ._faults import Fault, fault_width, inject
from ._fit import Fit, OpenParameter, fit
from ._formats import Format, formats
from ._gemm import kernels
from ._library import UnsupportedError
from ._math import cuda_math, cuda_math_functions
from ._matmul import dot, library_plan, matmul, plausible_plans
from ._operator_plans import OperatorPlan
from ._plans import Plan, plans
from ._probe import Finding, Probe, Witness, probe
from ._quantize import Quantized, block_formats, quantize
from ._settings import Parameter
from ._statistics import Difference, compare
from ._trace import Trace, TraceStep, TraceTerm, trace
from ._units import Instruction, Model, Unit, model, models, unit

__version__: str = _c.version().decode()

__all__ = [
    "Choice",
    "Difference",
    "Drift",
    "ExceptionRecord",
    "Exceptions",
    "Explanation",
    "Fault",
    "Finding",
    "Fit",
    "Format",
    "Instruction",
    "Model",
    "OpenParameter",
    "OperatorPlan",
    "Parameter",
    "Plan",
    "Probe",
    "Quantized",
    "Sweep",
    "Trace",
    "TraceStep",
    "TraceTerm",
    "Unit",
    "UnsupportedError",
    "Witness",
    "__version__",
    "block_formats",
    "compare",
    "convert",
    "cuda_math",
    "cuda_math_functions",
    "dot",
    "drift",
    "drift_sweep",
    "exceptions",
    "explain",
    "fault_width",
    "fit",
    "formats",
    "inject",
    "kernels",
    "library_plan",
    "matmul",
    "model",
    "models",
    "pack",
    "plans",
    "plausible_plans",
    "probe",
    "quantize",
    "testing",
    "trace",
    "unit",
    "unpack",
]
