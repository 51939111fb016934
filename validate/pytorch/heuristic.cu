// Asks cuBLASLt's heuristic for many products at once, as PyTorch's calls ask it for one.
#include <cstdint>
#include <cublasLt.h>

struct Kind {
    int32_t data_type, compute_type, has_bias, a_transposed, b_transposed, workspace_bytes;
};

// The attributes from CUBLASLT_ALGO_CONFIG_ID to _CLUSTER_SHAPE_ID. The last two have 16 bits.
constexpr int attributes = 9;

static void lay_out(cublasLtMatrixLayout_t layout, const Kind &kind, int32_t rows, int32_t columns,
                    int32_t batch)
{
    cublasLtMatrixLayoutInit(layout, cudaDataType(kind.data_type), rows, columns, rows);
    int64_t stride = batch > 1 ? int64_t(rows) * columns : 0;
    cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, 4);
    cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride,
                                     8);
}

// `sizes` has m, n, k and the batch of each call, and `answers` starts as zeros. A row-major
// product is its transpose to cuBLAS, so B comes first. Returns the first status that is no
// success.
extern "C" int ask(const Kind *kind, const int32_t *sizes, int64_t count, int32_t *answers)
{
    static cublasLtHandle_t handle;
    if (!handle) {
        cublasLtCreate(&handle);
        cublasLtHeuristicsCacheSetCapacity(0);
    }
    cublasLtMatmulDescOpaque_t product;
    cublasLtMatmulDescInit(&product, cublasComputeType_t(kind->compute_type), CUDA_R_32F);
    cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_TRANSA, &kind->b_transposed, 4);
    cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_TRANSB, &kind->a_transposed, 4);
    if (kind->has_bias) {
        const cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_BIAS;
        const uintptr_t aligned_address = 1 << 20;
        cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, 4);
        cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                                       &aligned_address, 8);
    }
    cublasLtMatmulPreferenceOpaque_t preference;
    const uint64_t workspace = kind->workspace_bytes;
    cublasLtMatmulPreferenceInit(&preference);
    cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                         &workspace, 8);

    for (; count > 0; count--, sizes += 4, answers += attributes) {
        const int32_t m = sizes[0], n = sizes[1], k = sizes[2], batch = sizes[3];
        cublasLtMatrixLayoutOpaque_t a, b, d;
        lay_out(&a, *kind, kind->a_transposed ? m : k, kind->a_transposed ? k : m, batch);
        lay_out(&b, *kind, kind->b_transposed ? k : n, kind->b_transposed ? n : k, batch);
        lay_out(&d, *kind, n, m, batch);
        cublasLtMatmulHeuristicResult_t best;
        int found = 0;
        if (int status = cublasLtMatmulAlgoGetHeuristic(handle, &product, &b, &a, &d, &d,
                                                        &preference, 1, &best, &found))
            return status;
        for (int i = 0; i < attributes; i++) {
            size_t written = 0;
            cublasLtMatmulAlgoConfigGetAttribute(&best.algo,
                                                 cublasLtMatmulAlgoConfigAttributes_t(i),
                                                 answers + i, i < 7 ? 4 : 2, &written);
        }
    }
    return 0;
}
