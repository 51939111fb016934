import hashlib, torch, triton, triton.language as tl

@triton.jit
def matmul(a, b, bias, out, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    k = tl.arange(0, BK)
    a += rows * K + k[None, :]
    b += columns * K + k[:, None]
    acc = tl.zeros((BM, BN), dtype=tl.float32)
    for start in range(0, K, BK):
        x = tl.load(a, mask=(rows < M) & (k[None, :] < K - start), other=0.0)
        y = tl.load(b, mask=(columns < N) & (k[:, None] < K - start), other=0.0)
        acc += tl.dot(x, y)
        a += BK
        b += BK
    acc = acc * 0.1 + tl.load(bias + columns, mask=columns < N)
    tl.store(out + rows * N + columns, acc * tl.sigmoid(acc), mask=(rows < M) & (columns < N))

torch.manual_seed(0)
device = triton.runtime.driver.active.get_active_torch_device()
print(device, triton.runtime.driver.active.get_current_target().arch)
M, N, K = 100, 80, 400
for dtype in torch.float16, torch.bfloat16, torch.float32, torch.float8_e4m3fn:
    x, w = (torch.randn(n, K, device=device).to(dtype) for n in (M, N))
    out = torch.empty(M, N, device=device)
    matmul[triton.cdiv(M, 64), triton.cdiv(N, 32)](x, w, torch.randn(N, device=device), out, M, N, K, 64, 32, 32)
    print(dtype, out[0, :2].tolist(), hashlib.sha256(out.cpu().numpy().tobytes()).hexdigest()[:16])
