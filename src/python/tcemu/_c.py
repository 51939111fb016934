"""The C library as ctypes sees it. scripts/bind writes this file from include/tcemu.

Names lose their prefix: tcemu_gemm is `gemm`, tcemu_gemm_args `GemmArgs`, TCEMU_F16 `Format.F16`.
A function that returns a status raises it instead, and takes no error.
"""

from ctypes import *
from enum import IntEnum

from ._library import Sized, declare, raising

COLUMN_MAJOR = 102
CONVOLUTION_AXES = 3
DEFAULT_SAMPLES = 1048576
EVERY = 18446744073709551615
MAX_FAULTS = 1024
MAX_K = 1099511627776
MAX_RANK = 32
MAX_SIGNATURE_K = 4096
MAX_THREADS = 1024
MAX_TRACE_K = 262144
NOWHERE = 18446744073709551615
NO_TRANSPOSE = 111
OP_PLAN_VALUES = 64
PLAN_TEXT_SIZE = 1024
POINTWISE_INPUTS = 5
RESAMPLE_AXES = 3
ROW_MAJOR = 101
TRANSPOSE = 112
VALUE_SIZE = 64

Status = IntEnum("Status", {"OK": 0, "INVALID": 1, "UNSUPPORTED": 2, "NO_MEMORY": 3, "CANCELLED": 4,
    "IO_ERROR": 5})

class Error(Structure):
    _fields_ = (("message", c_char * 2048),)

Progress = CFUNCTYPE(c_bool, c_void_p, c_double)

class Context(Sized):
    _fields_ = (("size", c_size_t), ("threads", c_int), ("kernel", c_char_p),
        ("progress", Progress), ("progress_context", c_void_p), ("team", c_void_p))

Format = IntEnum("Format", {"NO_FORMAT": 0, "F64": 1, "F32": 2, "TF32": 3, "BF16": 4, "F16": 5,
    "E4M3": 6, "E5M2": 7, "E4M3FNUZ": 8, "E5M2FNUZ": 9, "E2M3": 10, "E3M2": 11, "E2M1": 12,
    "UE8M0": 13, "UE4M3": 14, "S32": 15, "S8": 16, "U8": 17, "S4": 18, "U4": 19, "B1": 20})

Specials = IntEnum("Specials", {"SPECIALS_IEEE": 0, "SPECIALS_NAN_ALL_ONES": 1,
    "SPECIALS_NAN_NEGATIVE_ZERO": 2, "SPECIALS_NONE": 3})

class FormatInfo(Structure):
    _fields_ = (("name", c_char_p), ("bytes", c_int), ("sign_bits", c_int),
        ("exponent_bits", c_int), ("fraction_bits", c_int), ("ignored_bits", c_int),
        ("bias", c_int), ("specials", c_int))

Rounding = IntEnum("Rounding", {"NEAREST_EVEN": 0, "NEAREST_AWAY": 1, "TOWARD_ZERO": 2, "UP": 3,
    "DOWN": 4})

Overflow = IntEnum("Overflow", {"OVERFLOW_IEEE": 0, "OVERFLOW_SATURATE": 1, "OVERFLOW_INFINITY": 2})

class Parameter(Structure):
    _fields_ = (("name", c_char_p), ("help", c_char_p), ("choices", POINTER(c_char_p)),
        ("minimum", c_int), ("maximum", c_int), ("word", c_char_p))

Operand = IntEnum("Operand", {"OPERAND_A": 0, "OPERAND_B": 1, "OPERAND_C": 2, "OPERAND_D": 3,
    "OPERAND_ACCUMULATOR": 4, "OPERAND_SCALE": 5})

Evidence = IntEnum("Evidence", {"ASSUMED": 0, "INFERRED": 1, "LITERATURE": 2, "RECORDED": 3})

class Instruction(Structure):
    _fields_ = (("name", c_char_p), ("unit", c_void_p), ("m", c_int), ("n", c_int), ("k", c_int),
        ("evidence", c_int), ("source", c_char_p))

class Model(Structure):
    _fields_ = (("name", c_char_p), ("vendor", c_char_p), ("cards", POINTER(c_char_p)),
        ("targets", POINTER(c_char_p)), ("like", c_char_p))

class Matrix(Structure):
    _fields_ = (("data", c_void_p), ("format", c_int), ("row_stride", c_ssize_t),
        ("column_stride", c_ssize_t), ("batch_stride", c_ssize_t))

class Output(Structure):
    _fields_ = (("data", c_void_p), ("format", c_int), ("row_stride", c_ssize_t),
        ("column_stride", c_ssize_t), ("batch_stride", c_ssize_t))

class GemmReport(Sized):
    _fields_ = (("size", c_size_t), ("kernel", c_char_p), ("threads", c_int),
        ("narrow_tiles", c_uint64), ("wide_tiles", c_uint64), ("scalar_tiles", c_uint64),
        ("decided_sums", c_uint64))

class GemmArgs(Sized):
    _fields_ = (("size", c_size_t), ("batch", c_size_t), ("m", c_size_t), ("n", c_size_t),
        ("k", c_size_t), ("a", Matrix), ("b", Matrix), ("c", Matrix), ("bias", Matrix),
        ("d", Output), ("alpha", c_double), ("beta", c_double), ("scale_a", Matrix),
        ("scale_b", Matrix), ("scale_rows", c_size_t), ("scale_columns", c_size_t),
        ("scale_depth", c_size_t), ("plan", c_void_p), ("threads", c_int), ("kernel", c_char_p),
        ("progress", Progress), ("progress_context", c_void_p), ("report", POINTER(GemmReport)),
        ("team", c_void_p))

class LibraryOptions(Sized):
    _fields_ = (("size", c_size_t), ("alignment", c_size_t), ("allow_tf32", c_bool),
        ("fast_accumulation", c_bool), ("f16_accumulation", c_bool),
        ("full_precision_reduction", c_bool), ("no_split_k", c_bool), ("matrix_vector", c_bool),
        ("unsigned_operands", c_int))

class LibraryChoice(Sized):
    _fields_ = (("size", c_size_t), ("instruction", POINTER(Instruction)), ("evidence", c_int),
        ("source", c_char * 256), ("kernel", c_char_p))

class Tensor(Structure):
    _fields_ = (("data", c_void_p), ("format", c_int), ("rank", c_int), ("shape", c_size_t * 32),
        ("strides", c_ssize_t * 32), ("zero_strides_repeat", c_bool), ("name", c_char_p))

class MatmulArgs(Sized):
    _fields_ = (("size", c_size_t), ("a", Tensor), ("b", Tensor), ("c", Tensor), ("bias", Tensor),
        ("d", Tensor), ("alpha", c_double), ("beta", c_double), ("scale_a", Tensor),
        ("scale_b", Tensor), ("scale_rows", c_size_t), ("scale_columns", c_size_t),
        ("scale_depth", c_size_t))

class BlockFormat(Structure):
    _fields_ = (("name", c_char_p), ("element", c_int), ("scale", c_int), ("block", c_int))

ScaleRule = IntEnum("ScaleRule", {"SCALE_DEFAULT": 0, "SCALE_FLOOR": 1, "SCALE_CEIL": 2,
    "SCALE_EVEN": 3, "SCALE_RCEIL": 4, "SCALE_POWER_OF_TWO": 5, "SCALE_DIVIDE": 6})

class Blocks(Sized):
    _fields_ = (("size", c_size_t), ("format", POINTER(BlockFormat)), ("rows", c_size_t),
        ("columns", c_size_t), ("elements", c_void_p), ("scales", c_void_p),
        ("tensor_scale", c_double), ("block_rows", c_size_t), ("row_stride", c_ssize_t),
        ("column_stride", c_ssize_t), ("least_magnitude", c_double), ("context", POINTER(Context)))

class CardFacts(Structure):
    _fields_ = (("name", c_char_p), ("major", c_int), ("minor", c_int), ("multiprocessors", c_int),
        ("threads_per_multiprocessor", c_int), ("shared_memory_per_block", c_size_t),
        ("shared_memory_per_multiprocessor", c_size_t), ("l2_cache", c_size_t),
        ("memory", c_size_t))

Role = IntEnum("Role", {"ROLE_DIRECT": 0, "ROLE_LIBRARY_CALL": 1, "ROLE_KERNEL_PART": 2,
    "ROLE_SCALAR_PART": 3})

class Request(Sized):
    _fields_ = (("size", c_size_t), ("role", c_int), ("bf16_alternate", c_bool),
        ("shows_overflow", c_bool), ("instruction", c_char_p), ("in_format", c_char_p * 2),
        ("acc_format", c_int), ("out_format", c_int), ("plain_numbers", c_int * 2),
        ("scale_rule", c_int), ("tensor_scale", c_double), ("unit", c_void_p),
        ("unit_changes", c_char_p), ("plan", c_void_p), ("plan_text", c_char_p),
        ("switches", POINTER(LibraryOptions)), ("k_limit", c_size_t), ("library_rows", c_size_t),
        ("plausible", c_size_t), ("variant", c_size_t))

class Choice(Structure):
    _fields_ = (("model", POINTER(Model)), ("instruction", POINTER(Instruction)),
        ("unit", c_void_p), ("changed", c_bool), ("evidence", c_int), ("source", c_char_p),
        ("multiplied", c_int * 2), ("defaulted", c_bool * 2), ("plan", c_void_p),
        ("plan_from_library", c_bool), ("plan_evidence", c_int), ("plan_source", c_char_p),
        ("result", Tensor), ("args", MatmulArgs), ("blocks", Blocks * 2), ("order_is_open", c_bool),
        ("plausible_count", c_size_t))

class OpPlan(Structure):
    _fields_ = (("kind", c_void_p), ("values", c_int * 64))

class OpChoice(Structure):
    _fields_ = (("plan", OpPlan), ("instruction", POINTER(Instruction)), ("unit", c_void_p),
        ("evidence", c_int), ("varies", c_bool), ("source", c_char * 256),
        ("order_is_open", c_bool))

AttentionBackEnd = IntEnum("AttentionBackEnd", {"ATTENTION_USUAL": 0, "ATTENTION_CUDNN": 1,
    "ATTENTION_FLASH": 2, "ATTENTION_EFFICIENT": 3, "ATTENTION_MATH": 4})

class AttentionArgs(Sized):
    _fields_ = (("size", c_size_t), ("query", Tensor), ("key", Tensor), ("value", Tensor),
        ("out", Tensor), ("mask", Tensor), ("log_sums", Tensor), ("weights", Tensor),
        ("scale", c_double), ("causal", c_bool), ("diagonal", c_int64), ("dropout", c_double),
        ("seed", c_uint64), ("offset", c_uint64), ("kept", Tensor), ("back_end", c_int),
        ("trains", c_bool), ("trains_mask", c_bool), ("deterministic", c_bool), ("packed", c_bool))

class AttentionBackwardArgs(Sized):
    _fields_ = (("size", c_size_t), ("query", Tensor), ("key", Tensor), ("value", Tensor),
        ("out", Tensor), ("log_sums", Tensor), ("mask", Tensor), ("kept", Tensor),
        ("grad_out", Tensor), ("row_dots", Tensor), ("grad_query", Tensor), ("grad_key", Tensor),
        ("grad_value", Tensor), ("grad_mask", Tensor), ("weights", Tensor), ("grad_scores", Tensor),
        ("scale", c_double), ("causal", c_bool), ("diagonal", c_int64), ("dropout", c_double),
        ("seed", c_uint64), ("offset", c_uint64), ("back_end", c_int), ("deterministic", c_bool))

ConvolutionPass = IntEnum("ConvolutionPass", {"CONVOLUTION_FORWARD": 0, "CONVOLUTION_DATA": 1,
    "CONVOLUTION_WEIGHT": 2})

class ConvolutionArgs(Sized):
    _fields_ = (("size", c_size_t), ("computes", c_int), ("x", Tensor), ("weight", Tensor),
        ("y", Tensor), ("bias", Tensor), ("groups", c_int), ("stride", c_int * 3),
        ("padding", c_int * 3), ("dilation", c_int * 3), ("transposed", c_bool),
        ("channels_last", c_bool), ("allow_tf32", c_bool), ("deterministic", c_bool),
        ("benchmark", c_bool), ("library_disabled", c_bool))

class Unfolded(Sized):
    _fields_ = (("size", c_size_t), ("pieces", c_size_t), ("batch", c_size_t), ("m", c_size_t),
        ("n", c_size_t), ("k", c_size_t), ("a", c_void_p), ("b", c_void_p), ("bias", c_void_p),
        ("plan", c_void_p))

class Difference(Sized):
    _fields_ = (("size", c_size_t), ("format", c_int), ("count", c_uint64), ("differing", c_uint64),
        ("nonfinite", c_uint64), ("median_ulps", c_uint64), ("p99_ulps", c_uint64),
        ("max_ulps", c_uint64), ("max_absolute", c_double), ("relative", c_double),
        ("bias", c_double), ("offset", c_double), ("rtol", c_double), ("atol", c_double))

Stage = IntEnum("Stage", {"STAGE_ACCUMULATOR": 0, "STAGE_OUTPUT": 1, "STAGE_INPUT_ROUNDING": 2,
    "STAGE_ACCUMULATION": 3, "STAGE_OUTPUT_ROUNDING": 4})

FaultTarget = IntEnum("FaultTarget", {"FAULT_A": 0, "FAULT_B": 1, "FAULT_PRODUCT": 2,
    "FAULT_ACCUMULATOR": 3})

FaultEffect = IntEnum("FaultEffect", {"FLIP": 0, "STUCK_AT_0": 1, "STUCK_AT_1": 2})

class Fault(Sized):
    _fields_ = (("size", c_size_t), ("target", c_int), ("effect", c_int), ("bit", c_int),
        ("batch", c_size_t), ("row", c_size_t), ("column", c_size_t), ("k", c_size_t))

Site = IntEnum("Site", {"SITE_A": 0, "SITE_B": 1, "SITE_C": 2, "SITE_BIAS": 3, "SITE_SCALE_A": 4,
    "SITE_SCALE_B": 5, "SITE_SUM": 6, "SITE_EPILOGUE": 7, "SITE_OUTPUT": 8})

Exception = IntEnum("Exception", {"EXCEPTION_NAN": 0, "EXCEPTION_INFINITY": 1,
    "EXCEPTION_SUBNORMAL": 2, "EXCEPTION_OVERFLOW": 3, "EXCEPTION_UNDERFLOW": 4,
    "EXCEPTION_FLUSHED": 5})

Flow = IntEnum("Flow", {"APPEARED": 0, "PROPAGATED": 1, "DISAPPEARED": 2})

class ExceptionRecord(Structure):
    _fields_ = (("site", c_int), ("kind", c_int), ("flow", c_int), ("count", c_uint64),
        ("batch", c_size_t), ("row", c_size_t), ("column", c_size_t), ("block", c_size_t),
        ("first_k", c_size_t), ("last_k", c_size_t))

class ExplainOptions(Sized):
    _fields_ = (("size", c_size_t), ("models", POINTER(POINTER(Model))), ("a", c_int), ("b", c_int),
        ("accumulator", c_int), ("output", c_int), ("any_nan", c_bool), ("limit", c_size_t),
        ("cards", POINTER(c_void_p)))

class Candidate(Structure):
    _fields_ = (("instruction_count", c_size_t), ("instructions", POINTER(POINTER(Instruction))),
        ("models", POINTER(POINTER(Model))), ("plan", c_void_p), ("plan_text", c_char_p),
        ("output", c_int), ("library_card", c_char_p), ("library_evidence", c_int),
        ("compared", c_uint64), ("mismatches", c_uint64), ("relative", c_double),
        ("batch", c_size_t), ("row", c_size_t), ("column", c_size_t), ("observed", c_double),
        ("computed", c_double))

class ExplainSummary(Structure):
    _fields_ = (("tried", c_uint64), ("fits", c_size_t), ("candidates", c_size_t),
        ("unchecked", c_uint64))

class Signature(Sized):
    _fields_ = (("size", c_size_t), ("a", c_int), ("b", c_int), ("c", c_int), ("d", c_int),
        ("scale", c_int), ("scale_block", c_size_t), ("k", c_size_t), ("min_k", c_size_t),
        ("sparse_group", c_size_t))

class Tiles(Structure):
    _fields_ = (("count", c_size_t), ("m", c_size_t), ("n", c_size_t), ("k", c_size_t),
        ("a", c_void_p), ("b", c_void_p), ("c", c_void_p), ("scale_a", c_void_p),
        ("scale_b", c_void_p), ("d", c_void_p))

class OpenParameter(Structure):
    _fields_ = (("name", c_char_p), ("values", c_char_p), ("separable", c_bool))

class FitReport(Structure):
    _fields_ = (("results", c_size_t), ("mismatches", c_size_t), ("closest", c_void_p),
        ("candidates", POINTER(c_void_p)), ("open", POINTER(POINTER(OpenParameter))),
        ("inputs", Tiles))

class LayerNormArgs(Sized):
    _fields_ = (("size", c_size_t), ("x", Tensor), ("weight", Tensor), ("bias", Tensor),
        ("mean", Tensor), ("rstd", Tensor), ("y", Tensor), ("eps", c_double), ("rms", c_bool))

class LayerNormBackwardArgs(Sized):
    _fields_ = (("size", c_size_t), ("dy", Tensor), ("x", Tensor), ("weight", Tensor),
        ("mean", Tensor), ("rstd", Tensor), ("dweight", Tensor), ("dbias", Tensor), ("dx", Tensor))

class GroupNormArgs(Sized):
    _fields_ = (("size", c_size_t), ("x", Tensor), ("weight", Tensor), ("bias", Tensor),
        ("mean", Tensor), ("rstd", Tensor), ("y", Tensor), ("groups", c_size_t), ("eps", c_double))

class GroupNormBackwardArgs(Sized):
    _fields_ = (("size", c_size_t), ("dy", Tensor), ("x", Tensor), ("weight", Tensor),
        ("mean", Tensor), ("rstd", Tensor), ("dweight", Tensor), ("dbias", Tensor), ("dx", Tensor),
        ("groups", c_size_t))

class BatchNormArgs(Sized):
    _fields_ = (("size", c_size_t), ("x", Tensor), ("weight", Tensor), ("bias", Tensor),
        ("running_mean", Tensor), ("running_var", Tensor), ("mean", Tensor), ("rstd", Tensor),
        ("y", Tensor), ("momentum", c_double), ("eps", c_double), ("training", c_bool),
        ("cudnn_enabled", c_bool), ("channels_last", c_bool))

class BatchNormBackwardArgs(Sized):
    _fields_ = (("size", c_size_t), ("dy", Tensor), ("x", Tensor), ("weight", Tensor),
        ("running_mean", Tensor), ("running_var", Tensor), ("mean", Tensor), ("rstd", Tensor),
        ("dweight", Tensor), ("dbias", Tensor), ("dx", Tensor), ("eps", c_double),
        ("training", c_bool), ("cudnn", c_bool), ("channels_last", c_bool))

class WeightNormArgs(Sized):
    _fields_ = (("size", c_size_t), ("v", Tensor), ("g", Tensor), ("norms", Tensor), ("w", Tensor),
        ("last_axis", c_bool))

class WeightNormBackwardArgs(Sized):
    _fields_ = (("size", c_size_t), ("dw", Tensor), ("v", Tensor), ("g", Tensor), ("norms", Tensor),
        ("dg", Tensor), ("dv", Tensor), ("last_axis", c_bool))

class PointwiseArgs(Sized):
    _fields_ = (("size", c_size_t), ("formula", c_char_p), ("a", Tensor), ("b", Tensor),
        ("c", Tensor), ("d", Tensor), ("numbers", c_double * 5), ("y", Tensor))

BlackBox = CFUNCTYPE(c_int, c_void_p, POINTER(Tiles), POINTER(Error))

class Witness(Structure):
    _fields_ = (("k", c_size_t), ("a", POINTER(c_double)), ("b", POINTER(c_double)),
        ("scale_a", POINTER(c_double)), ("scale_b", POINTER(c_double)), ("c", c_double),
        ("d", c_double))

class Finding(Structure):
    _fields_ = (("name", c_char_p), ("question", c_char_p), ("value", c_char_p),
        ("witnesses", POINTER(POINTER(Witness))))

class ProbeReport(Structure):
    _fields_ = (("findings", POINTER(POINTER(Finding))), ("results", c_size_t),
        ("mismatches", c_size_t), ("closest", c_void_p), ("fused", c_bool), ("block_size", c_int),
        ("fraction_bits", c_int))

class Generator(Structure):
    _fields_ = (("seed", c_uint64), ("offset", c_uint64))

Distribution = IntEnum("Distribution", {"UNIFORM": 0, "NORMAL": 1, "LOG_NORMAL": 2, "CAUCHY": 3,
    "EXPONENTIAL": 4, "GEOMETRIC": 5, "BERNOULLI": 6})

class RandomArgs(Sized):
    _fields_ = (("size", c_size_t), ("y", Tensor), ("distribution", c_int),
        ("parameters", c_double * 2), ("probabilities", Tensor), ("generator", POINTER(Generator)))

class RandomIntegersArgs(Sized):
    _fields_ = (("size", c_size_t), ("values", POINTER(c_int64)), ("length", c_size_t),
        ("least", c_int64), ("range", c_uint64), ("element_bytes", c_int), ("is_unbounded", c_bool),
        ("generator", POINTER(Generator)))

class PermutationArgs(Sized):
    _fields_ = (("size", c_size_t), ("values", POINTER(c_int64)), ("length", c_size_t),
        ("generator", POINTER(Generator)))

class DropoutArgs(Sized):
    _fields_ = (("size", c_size_t), ("x", Tensor), ("y", Tensor), ("mask", Tensor),
        ("keep", c_double), ("has_gaps", c_bool), ("generator", POINTER(Generator)))

class MultinomialArgs(Sized):
    _fields_ = (("size", c_size_t), ("weights", Tensor), ("running_sums", Tensor),
        ("choices", POINTER(c_int64)), ("samples", c_size_t), ("generator", POINTER(Generator)))

Statistic = IntEnum("Statistic", {"SUM": 0, "NAN_SUM": 1, "MEAN": 2, "PRODUCT": 3, "LARGEST": 4,
    "SMALLEST": 5, "NORM": 6, "VARIANCE": 7, "DEVIATION": 8})

class ReduceArgs(Sized):
    _fields_ = (("size", c_size_t), ("x", Tensor), ("y", Tensor), ("mean", Tensor),
        ("statistic", c_int), ("in_list", c_bool), ("order", c_double), ("correction", c_double))

class ScanArgs(Sized):
    _fields_ = (("size", c_size_t), ("x", Tensor), ("y", Tensor), ("axis", c_int),
        ("multiplies", c_bool), ("deterministic", c_bool))

class SortArgs(Sized):
    _fields_ = (("size", c_size_t), ("x", Tensor), ("integers", POINTER(c_int64)),
        ("rows", c_size_t), ("length", c_size_t), ("indices", POINTER(c_int64)), ("kept", c_size_t),
        ("descending", c_bool), ("selects", c_bool), ("unsorted", c_bool), ("stable", c_bool))

class Number(Structure):
    _fields_ = (("nearest", c_double), ("exact", c_char * 48))

class TraceStep(Sized):
    _fields_ = (("size", c_size_t), ("operation", c_char_p), ("site", c_int), ("block", c_size_t),
        ("first_k", c_size_t), ("last_k", c_size_t), ("term_count", c_size_t), ("exponent", c_int),
        ("last_bit", c_int), ("sum", Number), ("result", Number), ("format", c_int),
        ("fraction_bits", c_int), ("rounding", c_int), ("events", c_uint32))

class TraceTerm(Sized):
    _fields_ = (("size", c_size_t), ("origin", c_char_p), ("k", c_size_t), ("step", c_size_t),
        ("a", Number), ("b", Number), ("stored_a", Number), ("stored_b", Number),
        ("factor", Number), ("value", Number), ("kept", Number), ("faulty", c_bool))

class Report(Structure):
    _fields_ = (("text", c_char_p), ("json", c_char_p), ("mismatch", c_bool))

class DriftRun(Sized):
    _fields_ = (("size", c_size_t), ("label", c_char_p), ("card", c_void_p),
        ("request", POINTER(Request)), ("optional", c_bool), ("threads", c_int),
        ("kernel", c_char_p), ("operands", POINTER(MatmulArgs)), ("observed", POINTER(Tensor)))

class DriftOptions(Sized):
    _fields_ = (("size", c_size_t), ("samples", c_size_t), ("seed", c_uint64),
        ("sweep", POINTER(c_size_t)), ("sweep_count", c_size_t))

class ExceptionRow(Sized):
    _fields_ = (("size", c_size_t), ("record", POINTER(ExceptionRecord)), ("total", c_uint64),
        ("rank", c_size_t), ("index", POINTER(c_size_t)), ("module", c_char_p),
        ("operation", c_char_p), ("backward", c_bool))

class Probed(Sized):
    _fields_ = (("size", c_size_t), ("found", POINTER(ProbeReport)), ("gpu", c_char_p),
        ("instruction", c_char_p), ("changed", c_bool), ("model", c_char_p),
        ("model_mismatches", c_uint64))

class PoolArgs(Sized):
    _fields_ = (("size", c_size_t), ("x", Tensor), ("y", Tensor), ("backward", c_bool),
        ("maximum", c_bool), ("adaptive", c_bool), ("channels_last", c_bool), ("kernel", c_int * 3),
        ("stride", c_int * 3), ("padding", c_int * 3), ("dilation", c_int * 3),
        ("counts_padding", c_bool), ("divisor", c_int), ("indices", POINTER(c_int64)))

Interpolation = IntEnum("Interpolation", {"INTERPOLATE_NEAREST": 0, "INTERPOLATE_NEAREST_EXACT": 1,
    "INTERPOLATE_LINEAR": 2, "INTERPOLATE_CUBIC": 3})

class InterpolateArgs(Sized):
    _fields_ = (("size", c_size_t), ("x", Tensor), ("y", Tensor), ("mode", c_int),
        ("backward", c_bool), ("align_corners", c_bool), ("antialias", c_bool),
        ("channels_last", c_bool), ("scales", c_double * 3))

class SoftmaxArgs(Sized):
    _fields_ = (("size", c_size_t), ("x", Tensor), ("y", Tensor), ("gradient", Tensor),
        ("axis", c_int), ("logarithm", c_bool))

LossReduction = IntEnum("LossReduction", {"EACH_LOSS": 0, "MEAN_LOSS": 1, "TOTAL_LOSS": 2})

class NllLossArgs(Sized):
    _fields_ = (("size", c_size_t), ("x", Tensor), ("targets", POINTER(c_int64)),
        ("weights", Tensor), ("y", Tensor), ("total_weight", Tensor), ("gradient", Tensor),
        ("reduction", c_int), ("ignored", c_int64))

LossFunction = IntEnum("LossFunction", {"SQUARED_ERROR": 0, "SMOOTH_L1": 1, "HUBER": 2,
    "BINARY_CROSS_ENTROPY": 3})

class LossArgs(Sized):
    _fields_ = (("size", c_size_t), ("x", Tensor), ("target", Tensor), ("y", Tensor),
        ("weights", Tensor), ("gradient", Tensor), ("function", c_int), ("threshold", c_double),
        ("reduction", c_int))

IndexSumUse = IntEnum("IndexSumUse", {"SCATTER": 0, "INDEX_PUT": 1, "EMBEDDING_GRADIENT": 2,
    "BAG": 3, "BAG_GRADIENT": 4})

Counting = IntEnum("Counting", {"IGNORE_COUNT": 0, "WEIGH_BY_COUNT": 1, "DIVIDE_BY_COUNT": 2})

class IndexSumArgs(Sized):
    _fields_ = (("size", c_size_t), ("x", Tensor), ("y", Tensor), ("terms", c_size_t),
        ("targets", POINTER(c_int64)), ("sources", POINTER(c_int64)), ("divisors", Tensor),
        ("weights", Tensor), ("counting", c_int), ("multiplies", c_bool), ("use", c_int),
        ("slice", c_size_t), ("deterministic", c_bool), ("order_matters", POINTER(c_bool)))

class RescaleArgs(Sized):
    _fields_ = (("size", c_size_t), ("x", Tensor), ("y", Tensor), ("mask", Tensor),
        ("factor", c_double), ("found_non_finite", Tensor))

Optimiser = IntEnum("Optimiser", {"SGD": 0, "ADAM": 1, "ADAMW": 2})

class OptimiserStepArgs(Sized):
    _fields_ = (("size", c_size_t), ("optimiser", c_int), ("parameter", Tensor),
        ("gradient", Tensor), ("average", Tensor), ("square_average", Tensor),
        ("largest_square", Tensor), ("gradient_scale", Tensor), ("lr", c_double),
        ("weight_decay", c_double), ("maximize", c_bool), ("momentum", c_double),
        ("dampening", c_double), ("nesterov", c_bool), ("is_first_step", c_bool),
        ("beta1", c_double), ("beta2", c_double), ("eps", c_double), ("step", c_double))

checked = raising(Status, Error)
version = declare("tcemu_version", c_char_p)
team_create = checked("tcemu_team_create", POINTER(c_void_p))
team_end_threads = declare("tcemu_team_end_threads", None, c_void_p)
team_free = declare("tcemu_team_free", None, c_void_p)
kernel_name = declare("tcemu_kernel_name", c_char_p, c_size_t)
format_describe = declare("tcemu_format_describe", POINTER(FormatInfo), c_int)
format_parse = checked("tcemu_format_parse", c_char_p, POINTER(c_int))
rounding_parse = checked("tcemu_rounding_parse", c_char_p, POINTER(c_int))
overflow_parse = checked("tcemu_overflow_parse", c_char_p, POINTER(c_int))
convert = checked("tcemu_convert", c_void_p, c_int, c_void_p, c_int, c_size_t, c_int, c_int,
    POINTER(c_size_t))
code_to_double = declare("tcemu_code_to_double", c_double, c_int, c_uint64)
code_from_double = declare("tcemu_code_from_double", c_uint64, c_int, c_double)
unit_create = checked("tcemu_unit_create", c_void_p, POINTER(c_void_p))
unit_free = declare("tcemu_unit_free", None, c_void_p)
unit_parameter = declare("tcemu_unit_parameter", POINTER(Parameter), c_size_t)
unit_set = checked("tcemu_unit_set", c_void_p, c_char_p, c_char_p)
unit_get = checked("tcemu_unit_get", c_void_p, c_char_p, c_void_p)
unit_check = checked("tcemu_unit_check", c_void_p)
unit_format = declare("tcemu_unit_format", c_int, c_void_p, c_int)
dot = checked("tcemu_dot", c_void_p, c_size_t, c_void_p, c_void_p, c_void_p, c_void_p)
evidence_name = declare("tcemu_evidence_name", c_char_p, c_int)
model_at = declare("tcemu_model_at", POINTER(Model), c_size_t)
assumed_model_at = declare("tcemu_assumed_model_at", POINTER(Model), c_size_t)
model_instruction = declare("tcemu_model_instruction", POINTER(Instruction), POINTER(Model),
    c_size_t)
model_find = checked("tcemu_model_find", c_char_p, POINTER(POINTER(Model)))
short_card_name = declare("tcemu_short_card_name", c_char_p, c_char_p)
instruction_find = checked("tcemu_instruction_find", POINTER(Model), c_char_p, c_int, c_int, c_int,
    POINTER(POINTER(Instruction)))
model_input_format = declare("tcemu_model_input_format", c_int, POINTER(Model), c_int)
plan_create = checked("tcemu_plan_create", c_void_p, POINTER(c_void_p))
plan_free = declare("tcemu_plan_free", None, c_void_p)
plan_parameter = declare("tcemu_plan_parameter", POINTER(Parameter), c_size_t)
plan_set = checked("tcemu_plan_set", c_void_p, c_char_p, c_char_p)
plan_get = checked("tcemu_plan_get", c_void_p, c_char_p, c_void_p)
plan_name = declare("tcemu_plan_name", c_char_p, c_size_t)
plan_source = declare("tcemu_plan_source", c_char_p, c_size_t)
plan_apply = checked("tcemu_plan_apply", c_void_p, c_char_p)
plan_describe = declare("tcemu_plan_describe", None, c_void_p, c_void_p)
gemm_args_init = declare("tcemu_gemm_args_init", None, POINTER(GemmArgs), c_size_t)
gemm = checked("tcemu_gemm", c_void_p, POINTER(GemmArgs))
library_create = checked("tcemu_library_create", c_char_p, POINTER(c_void_p))
library_free = declare("tcemu_library_free", None, c_void_p)
library_add_table = checked("tcemu_library_add_table", c_void_p, c_char_p, c_size_t)
library_plan = checked("tcemu_library_plan", c_void_p, POINTER(GemmArgs), POINTER(LibraryOptions),
    c_void_p, POINTER(LibraryChoice))
matmul_args_init = declare("tcemu_matmul_args_init", None, POINTER(MatmulArgs), c_size_t)
matmul = checked("tcemu_matmul", c_void_p, c_void_p, POINTER(MatmulArgs), POINTER(Context))
block_format_at = declare("tcemu_block_format_at", POINTER(BlockFormat), c_size_t)
block_format_find = checked("tcemu_block_format_find", c_char_p, POINTER(POINTER(BlockFormat)))
scale_rule_parse = checked("tcemu_scale_rule_parse", c_char_p, POINTER(c_int))
quantize_blocks = checked("tcemu_quantize_blocks", c_void_p, c_int, c_int, POINTER(Blocks))
dequantize_blocks = checked("tcemu_dequantize_blocks", POINTER(Blocks), c_void_p, c_int)
card_create = checked("tcemu_card_create", c_char_p, POINTER(c_void_p))
card_free = declare("tcemu_card_free", None, c_void_p)
card_model = declare("tcemu_card_model", POINTER(Model), c_void_p)
card_properties = declare("tcemu_card_properties", POINTER(CardFacts), c_void_p, POINTER(c_bool))
card_add_table = checked("tcemu_card_add_table", c_void_p, c_char_p, c_size_t)
card_of_table = checked("tcemu_card_of_table", c_char_p, c_size_t, POINTER(c_void_p))
cards_for_table = checked("tcemu_cards_for_table", c_char_p, c_size_t, POINTER(c_void_p), c_size_t,
    POINTER(c_bool))
resolve = checked("tcemu_resolve", c_void_p, POINTER(Request), POINTER(MatmulArgs),
    POINTER(POINTER(Choice)))
choice_free = declare("tcemu_choice_free", None, POINTER(Choice))
request_check = checked("tcemu_request_check", c_void_p, POINTER(Request), POINTER(c_int))
choice_run = checked("tcemu_choice_run", POINTER(Choice), c_void_p, POINTER(Context))
choice_flatten = checked("tcemu_choice_flatten", POINTER(Choice), c_void_p, POINTER(Context),
    POINTER(GemmArgs))
op_kind_name = declare("tcemu_op_kind_name", c_char_p, c_void_p)
op_kind_parameter = declare("tcemu_op_kind_parameter", POINTER(Parameter), c_void_p, c_size_t)
op_plan_init = declare("tcemu_op_plan_init", None, c_void_p, POINTER(OpPlan))
op_plan_set = checked("tcemu_op_plan_set", POINTER(OpPlan), c_char_p, c_char_p)
op_plan_get = checked("tcemu_op_plan_get", POINTER(OpPlan), c_char_p, c_void_p)
attention_back_ends = declare("tcemu_attention_back_ends", POINTER(c_int), c_void_p)
attention_accepts = checked("tcemu_attention_accepts", c_void_p, POINTER(AttentionArgs))
attention_kind = declare("tcemu_attention_kind", c_void_p)
attention_choose = checked("tcemu_attention_choose", c_void_p, POINTER(Request),
    POINTER(AttentionArgs), POINTER(OpChoice))
attention = checked("tcemu_attention", POINTER(OpChoice), POINTER(AttentionArgs), POINTER(Context))
attention_backward_kind = declare("tcemu_attention_backward_kind", c_void_p)
attention_backward_choose = checked("tcemu_attention_backward_choose", c_void_p, POINTER(Request),
    POINTER(AttentionBackwardArgs), POINTER(OpChoice))
attention_backward = checked("tcemu_attention_backward", POINTER(OpChoice),
    POINTER(AttentionBackwardArgs), POINTER(Context))
sgemm = checked("tcemu_sgemm", c_char_p, c_char_p, c_char_p, c_int, c_int, c_int, c_int, c_int,
    c_int, c_float, POINTER(c_float), c_int, POINTER(c_float), c_int, c_float, POINTER(c_float),
    c_int)
dgemm = checked("tcemu_dgemm", c_char_p, c_char_p, c_char_p, c_int, c_int, c_int, c_int, c_int,
    c_int, c_double, POINTER(c_double), c_int, POINTER(c_double), c_int, c_double,
    POINTER(c_double), c_int)
sdot = checked("tcemu_sdot", c_char_p, c_char_p, c_int, POINTER(c_float), c_int, POINTER(c_float),
    c_int, POINTER(c_float))
convolution_kind = declare("tcemu_convolution_kind", c_void_p)
convolution_choose = checked("tcemu_convolution_choose", c_void_p, POINTER(Request),
    POINTER(ConvolutionArgs), POINTER(OpChoice))
convolution = checked("tcemu_convolution", POINTER(OpChoice), POINTER(ConvolutionArgs),
    POINTER(Context))
convolution_unfold = checked("tcemu_convolution_unfold", POINTER(OpChoice),
    POINTER(ConvolutionArgs), c_size_t, POINTER(Unfolded))
compare = checked("tcemu_compare", c_void_p, c_int, c_void_p, c_int, c_size_t, POINTER(Difference))
exact_gemm = checked("tcemu_exact_gemm", POINTER(GemmArgs))
drift_create = checked("tcemu_drift_create", POINTER(GemmArgs), c_size_t, c_uint64,
    POINTER(c_void_p))
drift_free = declare("tcemu_drift_free", None, c_void_p)
drift_add = checked("tcemu_drift_add", c_void_p, c_void_p, POINTER(GemmArgs))
drift_add_observed = checked("tcemu_drift_add_observed", c_void_p, POINTER(Matrix))
drift_error = checked("tcemu_drift_error", c_void_p, c_size_t, c_int, POINTER(Difference))
drift_between = checked("tcemu_drift_between", c_void_p, c_size_t, c_size_t, c_int,
    POINTER(Difference))
fault_target_name = declare("tcemu_fault_target_name", c_char_p, c_int)
fault_width = declare("tcemu_fault_width", c_int, c_void_p, c_int)
gemm_inject = checked("tcemu_gemm_inject", c_void_p, POINTER(GemmArgs), POINTER(Fault), c_size_t)
site_name = declare("tcemu_site_name", c_char_p, c_int)
exception_name = declare("tcemu_exception_name", c_char_p, c_int)
flow_name = declare("tcemu_flow_name", c_char_p, c_int)
site_stage = declare("tcemu_site_stage", c_char_p, c_int)
exceptions_create = checked("tcemu_exceptions_create", c_void_p, POINTER(GemmArgs), POINTER(Fault),
    c_size_t, POINTER(c_void_p))
exceptions_free = declare("tcemu_exceptions_free", None, c_void_p)
exceptions_at = declare("tcemu_exceptions_at", POINTER(ExceptionRecord), c_void_p, c_size_t)
exceptions_total = declare("tcemu_exceptions_total", c_uint64, c_void_p, c_int)
explain = checked("tcemu_explain", POINTER(GemmArgs), POINTER(Matrix), POINTER(ExplainOptions),
    POINTER(c_void_p))
explanation_free = declare("tcemu_explanation_free", None, c_void_p)
explanation_summary = declare("tcemu_explanation_summary", POINTER(ExplainSummary), c_void_p)
explanation_candidate = declare("tcemu_explanation_candidate", POINTER(Candidate), c_void_p,
    c_size_t)
fit = checked("tcemu_fit", POINTER(Signature), POINTER(Tiles), c_size_t,
    POINTER(POINTER(FitReport)))
fit_report_free = declare("tcemu_fit_report_free", None, POINTER(FitReport))
math_function = declare("tcemu_math_function", c_char_p, c_size_t)
math = checked("tcemu_math", c_char_p, POINTER(Tensor), POINTER(Tensor), POINTER(Tensor),
    POINTER(Context))
fma = checked("tcemu_fma", c_void_p, c_void_p, c_void_p, c_void_p, c_int, c_size_t, c_int)
layer_norm_kind = declare("tcemu_layer_norm_kind", c_void_p)
layer_norm_choose = checked("tcemu_layer_norm_choose", c_void_p, POINTER(Request),
    POINTER(LayerNormArgs), POINTER(OpChoice))
layer_norm = checked("tcemu_layer_norm", POINTER(OpChoice), POINTER(LayerNormArgs),
    POINTER(Context))
layer_norm_backward_kind = declare("tcemu_layer_norm_backward_kind", c_void_p)
layer_norm_backward_choose = checked("tcemu_layer_norm_backward_choose", c_void_p, POINTER(Request),
    POINTER(LayerNormBackwardArgs), POINTER(OpChoice))
layer_norm_backward = checked("tcemu_layer_norm_backward", POINTER(OpChoice),
    POINTER(LayerNormBackwardArgs), POINTER(Context))
group_norm_kind = declare("tcemu_group_norm_kind", c_void_p)
group_norm_choose = checked("tcemu_group_norm_choose", c_void_p, POINTER(Request),
    POINTER(GroupNormArgs), POINTER(OpChoice))
group_norm = checked("tcemu_group_norm", POINTER(OpChoice), POINTER(GroupNormArgs),
    POINTER(Context))
group_norm_backward_kind = declare("tcemu_group_norm_backward_kind", c_void_p)
group_norm_backward_choose = checked("tcemu_group_norm_backward_choose", c_void_p, POINTER(Request),
    POINTER(GroupNormBackwardArgs), POINTER(OpChoice))
group_norm_backward = checked("tcemu_group_norm_backward", POINTER(OpChoice),
    POINTER(GroupNormBackwardArgs), POINTER(Context))
batch_norm_kind = declare("tcemu_batch_norm_kind", c_void_p)
batch_norm_choose = checked("tcemu_batch_norm_choose", c_void_p, POINTER(Request),
    POINTER(BatchNormArgs), POINTER(OpChoice))
batch_norm = checked("tcemu_batch_norm", POINTER(OpChoice), POINTER(BatchNormArgs),
    POINTER(Context))
batch_norm_backward_kind = declare("tcemu_batch_norm_backward_kind", c_void_p)
batch_norm_backward_choose = checked("tcemu_batch_norm_backward_choose", c_void_p, POINTER(Request),
    POINTER(BatchNormBackwardArgs), POINTER(OpChoice))
batch_norm_backward = checked("tcemu_batch_norm_backward", POINTER(OpChoice),
    POINTER(BatchNormBackwardArgs), POINTER(Context))
weight_norm_kind = declare("tcemu_weight_norm_kind", c_void_p)
weight_norm_choose = checked("tcemu_weight_norm_choose", c_void_p, POINTER(Request),
    POINTER(WeightNormArgs), POINTER(OpChoice))
weight_norm = checked("tcemu_weight_norm", POINTER(OpChoice), POINTER(WeightNormArgs),
    POINTER(Context))
weight_norm_backward_kind = declare("tcemu_weight_norm_backward_kind", c_void_p)
weight_norm_backward_choose = checked("tcemu_weight_norm_backward_choose", c_void_p,
    POINTER(Request), POINTER(WeightNormBackwardArgs), POINTER(OpChoice))
weight_norm_backward = checked("tcemu_weight_norm_backward", POINTER(OpChoice),
    POINTER(WeightNormBackwardArgs), POINTER(Context))
pointwise_formula = declare("tcemu_pointwise_formula", c_char_p, c_size_t, POINTER(c_char_p))
pointwise_kind = declare("tcemu_pointwise_kind", c_void_p)
pointwise_choose = checked("tcemu_pointwise_choose", c_void_p, POINTER(Request),
    POINTER(PointwiseArgs), POINTER(OpChoice))
pointwise = checked("tcemu_pointwise", POINTER(OpChoice), POINTER(PointwiseArgs), POINTER(Context))
probe = checked("tcemu_probe", POINTER(Signature), BlackBox, c_void_p,
    POINTER(POINTER(ProbeReport)))
probe_unit = checked("tcemu_probe_unit", c_void_p, POINTER(POINTER(ProbeReport)))
probe_report_free = declare("tcemu_probe_report_free", None, POINTER(ProbeReport))
random_kind = declare("tcemu_random_kind", c_void_p)
random_choose = checked("tcemu_random_choose", c_void_p, POINTER(Request), POINTER(RandomArgs),
    POINTER(OpChoice))
random = checked("tcemu_random", POINTER(OpChoice), POINTER(RandomArgs), POINTER(Context))
random_integers_kind = declare("tcemu_random_integers_kind", c_void_p)
random_integers_choose = checked("tcemu_random_integers_choose", c_void_p, POINTER(Request),
    POINTER(RandomIntegersArgs), POINTER(OpChoice))
random_integers = checked("tcemu_random_integers", POINTER(OpChoice), POINTER(RandomIntegersArgs),
    POINTER(Context))
permutation_kind = declare("tcemu_permutation_kind", c_void_p)
permutation_choose = checked("tcemu_permutation_choose", c_void_p, POINTER(Request),
    POINTER(PermutationArgs), POINTER(OpChoice))
permutation = checked("tcemu_permutation", POINTER(OpChoice), POINTER(PermutationArgs),
    POINTER(Context))
dropout_kind = declare("tcemu_dropout_kind", c_void_p)
dropout_choose = checked("tcemu_dropout_choose", c_void_p, POINTER(Request), POINTER(DropoutArgs),
    POINTER(OpChoice))
dropout = checked("tcemu_dropout", POINTER(OpChoice), POINTER(DropoutArgs), POINTER(Context))
multinomial_kind = declare("tcemu_multinomial_kind", c_void_p)
multinomial_choose = checked("tcemu_multinomial_choose", c_void_p, POINTER(Request),
    POINTER(MultinomialArgs), POINTER(OpChoice))
multinomial = checked("tcemu_multinomial", POINTER(OpChoice), POINTER(MultinomialArgs),
    POINTER(Context))
reduce_kind = declare("tcemu_reduce_kind", c_void_p)
reduce_choose = checked("tcemu_reduce_choose", c_void_p, POINTER(Request), POINTER(ReduceArgs),
    POINTER(OpChoice))
reduce = checked("tcemu_reduce", POINTER(OpChoice), POINTER(ReduceArgs), POINTER(Context))
scan_kind = declare("tcemu_scan_kind", c_void_p)
scan_choose = checked("tcemu_scan_choose", c_void_p, POINTER(Request), POINTER(ScanArgs),
    POINTER(OpChoice))
scan = checked("tcemu_scan", POINTER(OpChoice), POINTER(ScanArgs), POINTER(Context))
sort_kind = declare("tcemu_sort_kind", c_void_p)
sort_choose = checked("tcemu_sort_choose", c_void_p, POINTER(Request), POINTER(SortArgs),
    POINTER(OpChoice))
sort = checked("tcemu_sort", POINTER(OpChoice), POINTER(SortArgs), POINTER(Context))
trace_create = checked("tcemu_trace_create", c_void_p, POINTER(GemmArgs), c_size_t, c_size_t,
    c_size_t, POINTER(Fault), c_size_t, POINTER(c_void_p))
trace_free = declare("tcemu_trace_free", None, c_void_p)
trace_result = declare("tcemu_trace_result", c_uint64, c_void_p)
trace_blocks = declare("tcemu_trace_blocks", c_size_t, c_void_p)
trace_step_at = declare("tcemu_trace_step_at", c_bool, c_void_p, c_size_t, POINTER(TraceStep))
trace_term_at = declare("tcemu_trace_term_at", c_bool, c_void_p, c_size_t, c_size_t,
    POINTER(TraceTerm))
trace_draw = checked("tcemu_trace_draw", c_void_p, c_char_p, POINTER(c_void_p))
trace_text_free = declare("tcemu_trace_text_free", None, c_void_p)
report_free = declare("tcemu_report_free", None, POINTER(Report))
report_choice = checked("tcemu_report_choice", POINTER(Choice), c_char_p, c_char_p,
    POINTER(POINTER(Report)))
drift_usual_gpu = declare("tcemu_drift_usual_gpu", c_char_p, c_size_t)
report_drift = checked("tcemu_report_drift", POINTER(MatmulArgs), POINTER(POINTER(DriftRun)),
    POINTER(DriftOptions), POINTER(Context), POINTER(POINTER(Report)))
report_next = declare("tcemu_report_next", POINTER(Report), POINTER(Report))
report_explain = checked("tcemu_report_explain", POINTER(MatmulArgs), POINTER(Request),
    POINTER(Tensor), POINTER(ExplainOptions), POINTER(Context), POINTER(POINTER(Report)))
report_exceptions = checked("tcemu_report_exceptions", POINTER(Choice), c_void_p, POINTER(Fault),
    c_size_t, POINTER(Context), POINTER(POINTER(Report)))
report_changes = checked("tcemu_report_changes", c_void_p, c_void_p, c_int, c_size_t, c_size_t,
    c_size_t, c_size_t, POINTER(POINTER(Report)))
report_exception_row = checked("tcemu_report_exception_row", POINTER(ExceptionRow),
    POINTER(POINTER(Report)))
report_exception_rows = checked("tcemu_report_exception_rows", POINTER(POINTER(ExceptionRow)),
    POINTER(POINTER(Report)))
report_trace = checked("tcemu_report_trace", c_void_p, POINTER(POINTER(Report)))
report_probes = checked("tcemu_report_probes", POINTER(POINTER(Probed)), c_bool,
    POINTER(POINTER(Report)))
report_fttn = checked("tcemu_report_fttn", POINTER(c_char_p), POINTER(POINTER(Report)))
report_fit = checked("tcemu_report_fit", POINTER(FitReport), c_char_p, c_char_p,
    POINTER(POINTER(Report)))
pool_kind = declare("tcemu_pool_kind", c_void_p)
pool_choose = checked("tcemu_pool_choose", c_void_p, POINTER(Request), POINTER(PoolArgs),
    POINTER(OpChoice))
pool = checked("tcemu_pool", POINTER(OpChoice), POINTER(PoolArgs), POINTER(Context))
interpolate_kind = declare("tcemu_interpolate_kind", c_void_p)
interpolate_choose = checked("tcemu_interpolate_choose", c_void_p, POINTER(Request),
    POINTER(InterpolateArgs), POINTER(OpChoice))
interpolate = checked("tcemu_interpolate", POINTER(OpChoice), POINTER(InterpolateArgs),
    POINTER(Context))
softmax_kind = declare("tcemu_softmax_kind", c_void_p)
softmax_choose = checked("tcemu_softmax_choose", c_void_p, POINTER(Request), POINTER(SoftmaxArgs),
    POINTER(OpChoice))
softmax = checked("tcemu_softmax", POINTER(OpChoice), POINTER(SoftmaxArgs), POINTER(Context))
nll_loss_kind = declare("tcemu_nll_loss_kind", c_void_p)
nll_loss_choose = checked("tcemu_nll_loss_choose", c_void_p, POINTER(Request), POINTER(NllLossArgs),
    POINTER(OpChoice))
nll_loss = checked("tcemu_nll_loss", POINTER(OpChoice), POINTER(NllLossArgs), POINTER(Context))
loss_kind = declare("tcemu_loss_kind", c_void_p)
loss_choose = checked("tcemu_loss_choose", c_void_p, POINTER(Request), POINTER(LossArgs),
    POINTER(OpChoice))
loss = checked("tcemu_loss", POINTER(OpChoice), POINTER(LossArgs), POINTER(Context))
index_sum_kind = declare("tcemu_index_sum_kind", c_void_p)
index_sum_choose = checked("tcemu_index_sum_choose", c_void_p, POINTER(Request),
    POINTER(IndexSumArgs), POINTER(OpChoice))
index_sum = checked("tcemu_index_sum", POINTER(OpChoice), POINTER(IndexSumArgs), POINTER(Context))
rescale_kind = declare("tcemu_rescale_kind", c_void_p)
rescale_choose = checked("tcemu_rescale_choose", c_void_p, POINTER(Request), POINTER(RescaleArgs),
    POINTER(OpChoice))
rescale = checked("tcemu_rescale", POINTER(OpChoice), POINTER(RescaleArgs), POINTER(Context))
optimiser_step_kind = declare("tcemu_optimiser_step_kind", c_void_p)
optimiser_step_choose = checked("tcemu_optimiser_step_choose", c_void_p, POINTER(Request),
    POINTER(OptimiserStepArgs), POINTER(OpChoice))
optimiser_step = checked("tcemu_optimiser_step", POINTER(OpChoice), POINTER(OptimiserStepArgs),
    POINTER(Context))
