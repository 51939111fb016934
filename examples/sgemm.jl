# One small product as an H100, from Julia. The dynamic loader must be able to find libtcemu.
#
#     julia sgemm.jl
const COLUMN_MAJOR, NO_TRANSPOSE = 102, 111

A = Float32[1 2^-12 2^-12]
B = permutedims(A)
C = zeros(Float32, 1, 1)
(m, k), n = size(A), size(B, 2)
status = @ccall "libtcemu".tcemu_sgemm(
    "h100"::Cstring, "f16"::Cstring, ""::Cstring,
    COLUMN_MAJOR::Cint, NO_TRANSPOSE::Cint, NO_TRANSPOSE::Cint, m::Cint, n::Cint, k::Cint,
    1::Cfloat, A::Ptr{Cfloat}, m::Cint, B::Ptr{Cfloat}, k::Cint,
    0::Cfloat, C::Ptr{Cfloat}, m::Cint, C_NULL::Ptr{Cvoid})::Cint
status == 0 || error("tcemu_sgemm returned $status")
println(C[1, 1])
