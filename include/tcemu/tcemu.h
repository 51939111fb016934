/* tcemu: bit-accurate emulation of GPU matrix units. */
#ifndef TCEMU_TCEMU_H
#define TCEMU_TCEMU_H

#include <tcemu/attention.h>
#include <tcemu/attention_backward.h>
#include <tcemu/blas.h>
#include <tcemu/card.h>
#include <tcemu/context.h>
#include <tcemu/convolution.h>
#include <tcemu/drift.h>
#include <tcemu/exceptions.h>
#include <tcemu/explain.h>
#include <tcemu/fault.h>
#include <tcemu/fit.h>
#include <tcemu/format.h>
#include <tcemu/gemm.h>
#include <tcemu/library.h>
#include <tcemu/math.h>
#include <tcemu/matmul.h>
#include <tcemu/model.h>
#include <tcemu/norm.h>
#include <tcemu/operator.h>
#include <tcemu/plan.h>
#include <tcemu/pointwise.h>
#include <tcemu/probe.h>
#include <tcemu/quantize.h>
#include <tcemu/random.h>
#include <tcemu/reduce.h>
#include <tcemu/report.h>
#include <tcemu/resample.h>
#include <tcemu/softmax.h>
#include <tcemu/statistics.h>
#include <tcemu/status.h>
#include <tcemu/tensor.h>
#include <tcemu/trace.h>
#include <tcemu/training.h>
#include <tcemu/unit.h>

#endif
