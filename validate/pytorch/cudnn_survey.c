/* Asks cuDNN what it would run for each convolution on standard input, as PyTorch 2.11 asks it
 * (aten/src/ATen/native/cudnn/Conv_v8.cpp). Launches are captured, and nothing runs on the card.
 *
 * It reads the lines that cudnn_calls.py writes, and answers each with one:
 *
 *     |e45,2=5,14=4 1 7:157,1,1,128,1,1
 *
 * That is the engine with its knobs, its numerical notes as bits, and each kernel's name with its
 * grid and block. An engine that does not repeat is followed by the first that does. A name is a
 * number, which a line such as "#7 NAME" has defined. cuBLASLt's algorithm counts as a kernel.
 * Answers stop after so many seconds as the argument says. */
#include <cublasLt.h>
#include <cuda.h>
#include <cuda_runtime.h>
#include <cudnn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef cudnnBackendDescriptor_t descriptor;

enum {
    FORWARD,
    DATA,
    WEIGHT
};
enum {
    F16,
    BF16,
    TF32,
    F32
};
enum {
    MOST = 4096,
    MOST_KNOBS = 10,
    MOST_KERNELS = 12,
    BUFFER = 1 << 28,
    LOG_TRACE = 2
};

typedef struct call {
    int64_t pass, format, channels_last, images, channels, filters, groups, axes;
    int64_t sizes[3], taps[3], stride[3], padding[3], dilation[3];
} call;

static cudnnHandle_t handle;
static cudaStream_t stream;
static char *memory;
static descriptor made[MOST];
static size_t made_count;
static char answer[MOST], algorithm[MOST];

#define SET(owner, name, type, count, values)                                                      \
    cudnnBackendSetAttribute(owner, CUDNN_ATTR_##name, CUDNN_TYPE_##type, count, values)
#define GET(owner, name, type, count, values)                                                      \
    get(owner, CUDNN_ATTR_##name, CUDNN_TYPE_##type, count, values)
#define NEW(kind) create(CUDNN_BACKEND_##kind##_DESCRIPTOR)
#define SAY(...) snprintf(answer + strlen(answer), sizeof answer - strlen(answer), __VA_ARGS__)

static descriptor create(cudnnBackendDescriptorType_t kind)
{
    cudnnBackendCreateDescriptor(kind, &made[made_count]);
    return made[made_count++];
}

static int64_t get(descriptor owner, cudnnBackendAttributeName_t name,
                   cudnnBackendAttributeType_t type, int64_t most, void *values)
{
    int64_t count = 0;
    cudnnBackendGetAttribute(owner, name, type, most, &count, values);
    return count < most ? count : most;
}

static descriptor tensor(const call *c, int64_t id, int64_t outer, int64_t inner,
                         const int64_t *sizes)
{
    int64_t rank = c->axes + 2, shape[5] = {outer, inner}, strides[5], alignment = 32;
    memcpy(shape + 2, sizes + 3 - c->axes, (size_t)c->axes * sizeof *sizes);
    int64_t stride = c->channels_last ? inner : 1;
    for (int64_t i = rank - 1; i > 1; stride *= shape[i--])
        strides[i] = stride;
    strides[1] = c->channels_last ? 1 : stride;
    strides[0] = c->channels_last ? stride : stride * inner;
    cudnnDataType_t type = c->format == F16    ? CUDNN_DATA_HALF
                           : c->format == BF16 ? CUDNN_DATA_BFLOAT16
                                               : CUDNN_DATA_FLOAT;
    descriptor self = NEW(TENSOR);
    SET(self, TENSOR_DATA_TYPE, DATA_TYPE, 1, &type);
    SET(self, TENSOR_DIMENSIONS, INT64, rank, shape);
    SET(self, TENSOR_STRIDES, INT64, rank, strides);
    SET(self, TENSOR_UNIQUE_ID, INT64, 1, &id);
    SET(self, TENSOR_BYTE_ALIGNMENT, INT64, 1, &alignment);
    cudnnBackendFinalize(self);
    return self;
}

static descriptor settings_of(const call *c)
{
    const cudnnDataType_t f32 = CUDNN_DATA_FLOAT;
    const cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    int64_t first = 3 - c->axes;
    descriptor self = NEW(CONVOLUTION);
    SET(self, CONVOLUTION_COMP_TYPE, DATA_TYPE, 1, &f32);
    SET(self, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1, &mode);
    SET(self, CONVOLUTION_SPATIAL_DIMS, INT64, 1, &c->axes);
    SET(self, CONVOLUTION_PRE_PADDINGS, INT64, c->axes, c->padding + first);
    SET(self, CONVOLUTION_POST_PADDINGS, INT64, c->axes, c->padding + first);
    SET(self, CONVOLUTION_DILATIONS, INT64, c->axes, c->dilation + first);
    SET(self, CONVOLUTION_FILTER_STRIDES, INT64, c->axes, c->stride + first);
    cudnnBackendFinalize(self);
    return self;
}

#define ATTRIBUTES(pass, x, w, y)                                                                  \
    {                                                                                              \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##x,                                             \
            CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##w,                                         \
            CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_##y,                                         \
            CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_CONV_DESC,                                   \
            CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_ALPHA,                                       \
            CUDNN_ATTR_OPERATION_CONVOLUTION_##pass##_BETA                                         \
    }

static descriptor graph_of(const call *c)
{
    static const cudnnBackendAttributeName_t names[][6] = {ATTRIBUTES(FORWARD, X, W, Y),
                                                           ATTRIBUTES(BWD_DATA, DX, W, DY),
                                                           ATTRIBUTES(BWD_FILTER, X, DW, DY)};
    int64_t windows[3];
    for (int i = 0; i < 3; i++)
        windows[i] = (c->sizes[i] + 2 * c->padding[i] - (c->taps[i] - 1) * c->dilation[i] - 1) /
                         c->stride[i] +
                     1;
    const descriptor parts[] = {tensor(c, 'x', c->images, c->channels, c->sizes),
                                tensor(c, 'w', c->filters, c->channels / c->groups, c->taps),
                                tensor(c, 'y', c->images, c->filters, windows), settings_of(c)};
    const float scalars[] = {1, 0};
    descriptor operation = c->pass == FORWARD ? NEW(OPERATION_CONVOLUTION_FORWARD)
                           : c->pass == DATA  ? NEW(OPERATION_CONVOLUTION_BACKWARD_DATA)
                                              : NEW(OPERATION_CONVOLUTION_BACKWARD_FILTER);
    for (int i = 0; i < 4; i++)
        cudnnBackendSetAttribute(operation, names[c->pass][i], CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                 &parts[i]);
    for (int i = 0; i < 2; i++)
        cudnnBackendSetAttribute(operation, names[c->pass][4 + i], CUDNN_TYPE_FLOAT, 1,
                                 &scalars[i]);
    cudnnBackendFinalize(operation);
    descriptor graph = NEW(OPERATIONGRAPH);
    SET(graph, OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, 1, &operation);
    SET(graph, OPERATIONGRAPH_HANDLE, HANDLE, 1, &handle);
    cudnnBackendFinalize(graph);
    return graph;
}

static size_t number_of(const char *name)
{
    static char *names[4 * MOST];
    size_t i = 0;
    while (names[i] && strcmp(names[i], name) != 0)
        i++;
    if (!names[i])
        printf("#%zu %s\n", i, names[i] = strdup(name));
    return i;
}

static void note_algorithm(int level, const char *function, const char *message)
{
    (void)level, (void)function;
    const char *found = strstr(message, "algo=[");
    if (found)
        snprintf(algorithm, sizeof algorithm, "%.*s", (int)strcspn(found, "]") + 1, found);
}

static void say_kernels(cudaGraph_t launches)
{
    static cudaGraphNode_t nodes[MOST];
    size_t count = MOST;
    cudaGraphGetNodes(launches, nodes, &count);
    for (size_t i = 0, said = 0; i < count && said < MOST_KERNELS; i++) {
        CUDA_KERNEL_NODE_PARAMS k;
        const char *name = "?";
        if (cuGraphKernelNodeGetParams(nodes[i], &k) != CUDA_SUCCESS)
            continue;
        k.func ? cuFuncGetName(&name, k.func) : cuKernelGetName(&name, k.kern);
        if (strstr(name, "nchwToNhwc") || strstr(name, "nhwcToNchw"))
            continue;
        size_t number = number_of(name);
        SAY(" %zu:%u,%u,%u,%u,%u,%u", number, k.gridDimX, k.gridDimY, k.gridDimZ, k.blockDimX,
            k.blockDimY, k.blockDimZ);
        said++;
    }
    if (*algorithm) {
        size_t number = number_of(algorithm);
        SAY(" %zu:0,0,0,0,0,0", number);
    }
}

/* False if the configuration fails, when PyTorch tries the next. */
static bool capture(descriptor configuration)
{
    descriptor plan = NEW(EXECUTION_PLAN);
    SET(plan, EXECUTION_PLAN_HANDLE, HANDLE, 1, &handle);
    SET(plan, EXECUTION_PLAN_ENGINE_CONFIG, BACKEND_DESCRIPTOR, 1, &configuration);
    if (cudnnBackendFinalize(plan) != CUDNN_STATUS_SUCCESS)
        return false;
    int64_t bytes = 0;
    GET(plan, EXECUTION_PLAN_WORKSPACE_SIZE, INT64, 1, &bytes);
    const int64_t ids[] = {'x', 'w', 'y'};
    void *tensors[] = {memory, memory + BUFFER, memory + 2L * BUFFER};
    void *workspace = bytes ? memory + 3L * BUFFER : NULL;
    descriptor pack = NEW(VARIANT_PACK);
    SET(pack, VARIANT_PACK_DATA_POINTERS, VOID_PTR, 3, tensors);
    SET(pack, VARIANT_PACK_UNIQUE_IDS, INT64, 3, ids);
    SET(pack, VARIANT_PACK_WORKSPACE, VOID_PTR, 1, &workspace);
    cudnnBackendFinalize(pack);

    cudaGraph_t launches = NULL;
    *algorithm = '\0';
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
    bool ran = cudnnBackendExecute(handle, plan, pack) == CUDNN_STATUS_SUCCESS;
    if (cudaStreamEndCapture(stream, &launches) != cudaSuccess)
        return false;
    if (ran)
        say_kernels(launches);
    cudaGraphDestroy(launches);
    return ran;
}

static void say_knobs(descriptor configuration)
{
    descriptor knobs[MOST_KNOBS];
    for (int i = 0; i < MOST_KNOBS; i++)
        knobs[i] = NEW(KNOB_CHOICE);
    int64_t count =
        GET(configuration, ENGINECFG_KNOB_CHOICES, BACKEND_DESCRIPTOR, MOST_KNOBS, knobs);
    for (int64_t i = 0; i < count; i++) {
        cudnnBackendKnobType_t type = 0;
        int64_t value = 0;
        GET(knobs[i], KNOB_CHOICE_KNOB_TYPE, KNOB_TYPE, 1, &type);
        GET(knobs[i], KNOB_CHOICE_KNOB_VALUE, INT64, 1, &value);
        SAY(",%d=%ld", (int)type, (long)value);
    }
}

/* Depthwise engines that compile a kernel for each shape, which takes a tenth of a second. */
static bool compiles(const call *c, int64_t engine)
{
    return c->pass == FORWARD ? engine == 5
           : c->pass == DATA  ? engine == 6
                              : engine == 16 || engine == 19;
}

/* Adds a configuration to the answer unless it has a note among `refused`. True if that ends it. */
static bool consider(const call *c, descriptor configuration, unsigned *refused)
{
    descriptor engine = NEW(ENGINE);
    int64_t index = 0;
    cudnnBackendNumericalNote_t list[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    GET(configuration, ENGINECFG_ENGINE, BACKEND_DESCRIPTOR, 1, &engine);
    GET(engine, ENGINE_GLOBAL_INDEX, INT64, 1, &index);
    int64_t count =
        GET(engine, ENGINE_NUMERICAL_NOTE, NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT, list);
    unsigned notes = 0;
    for (int64_t i = 0; i < count; i++)
        notes |= 1U << list[i];
    if (notes & *refused)
        return false;
    size_t before = strlen(answer);
    SAY("|e%ld", (long)index);
    say_knobs(configuration);
    SAY(" %u", notes);
    if (!compiles(c, index) && !capture(configuration)) {
        answer[before] = '\0';
        return false;
    }
    *refused |= 1U << CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
    return !(notes & *refused);
}

static bool ask(const call *c, descriptor graph, cudnnBackendHeurMode_t mode, unsigned *refused)
{
    descriptor heuristic = NEW(ENGINEHEUR);
    SET(heuristic, ENGINEHEUR_OPERATION_GRAPH, BACKEND_DESCRIPTOR, 1, &graph);
    SET(heuristic, ENGINEHEUR_MODE, HEUR_MODE, 1, &mode);
    cudnnBackendFinalize(heuristic);
    /* Each result takes time, and the first is nearly always taken. */
    for (int64_t most = 1, seen = 0; most <= 64; most *= 4) {
        descriptor results[64];
        for (int64_t i = 0; i < most; i++)
            results[i] = NEW(ENGINECFG);
        int64_t count = GET(heuristic, ENGINEHEUR_RESULTS, BACKEND_DESCRIPTOR, most, results);
        while (seen < count) {
            if (consider(c, results[seen++], refused))
                return true;
        }
    }
    return false;
}

static bool read_call(call *c)
{
    int64_t numbers[sizeof *c / sizeof(int64_t)];
    char line[MOST], *next = fgets(line, sizeof line, stdin);
    for (size_t i = 0; next && i < sizeof numbers / sizeof *numbers; i++)
        numbers[i] = strtol(next, &next, 10);
    if (next)
        memcpy(c, numbers, sizeof *c);
    return next;
}

int main(int argc, char **argv)
{
    time_t end = time(NULL) + (argc > 1 ? strtol(argv[1], NULL, 10) : 1L << 30);
    struct cudaDeviceProp card;
    if (cudaGetDeviceProperties(&card, 0) || cudaMalloc((void **)&memory, 5L * BUFFER) ||
        cudaStreamCreate(&stream) || cudnnCreate(&handle) || cudnnSetStream(handle, stream)) {
        fputs("survey: cuDNN cannot start on the card\n", stderr);
        return 1;
    }
    cublasLtLoggerOpenFile("/dev/null");
    cublasLtLoggerSetCallback(note_algorithm);
    cublasLtLoggerSetMask(LOG_TRACE);
    printf("#card %s, cuDNN %zu\n", card.name, cudnnGetVersion());
    for (call c; time(NULL) < end && read_call(&c); *answer = '\0') {
        unsigned refused = 1U << CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS;
        if (c.format == F32)
            refused |= 1U << CUDNN_NUMERICAL_NOTE_TENSOR_CORE;
        descriptor graph = graph_of(&c);
        if (!ask(&c, graph, CUDNN_HEUR_MODE_INSTANT, &refused))
            ask(&c, graph, CUDNN_HEUR_MODE_FALLBACK, &refused);
        puts(answer);
        while (made_count)
            cudnnBackendDestroyDescriptor(made[--made_count]);
    }
    return 0;
}
