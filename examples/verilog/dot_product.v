// A tensor core's dot product, d = c + a[0] b[0] + ... + a[K-1] b[K-1], with f16 a and b, and f32
// c and d. It is combinational, and follows "The fused block" of docs/reference/arithmetic.md.
//
//         BLOCK_SIZE  FRACTION_BITS
//   V100       4           23
//   A100       8           24
//   H100      16           25
//
// The cards' exponent floor is left out, since no term of these formats has bits that low.
module dot_product #(
    parameter K = 16,  // A multiple of BLOCK_SIZE.
    parameter BLOCK_SIZE = 16,
    parameter FRACTION_BITS = 25
) (
    input [16*K-1:0] a,
    input [16*K-1:0] b,
    input [31:0] c,
    output [31:0] d
);
    // Each block's result is the next one's c.
    wire [31:0] sum[0:K/BLOCK_SIZE];
    assign sum[0] = c;
    assign d = sum[K/BLOCK_SIZE];

    genvar i;
    generate
        for (i = 0; i < K / BLOCK_SIZE; i = i + 1) begin : blocks
            fused_block #(.L(BLOCK_SIZE), .F(FRACTION_BITS)) block (
                .a(a[16*BLOCK_SIZE*i+:16*BLOCK_SIZE]),
                .b(b[16*BLOCK_SIZE*i+:16*BLOCK_SIZE]),
                .c(sum[i]),
                .d(sum[i+1])
            );
        end
    endgenerate
endmodule

// Adds c and L products, after cutting each to F bits below the largest exponent among them.
module fused_block #(
    parameter L = 16,
    parameter F = 25
) (
    input [16*L-1:0] a,
    input [16*L-1:0] b,
    input [31:0] c,
    output reg [31:0] d
);
    localparam SUM_BITS = F + 3 + $clog2(L + 1);  // A term is below 4, and the sum has a sign.

    // Term L is c. A term's value is significand * 2^(exponent - 127 - 23).
    reg [L:0] negative;
    reg [8*(L+1)-1:0] exponent;
    reg [25*(L+1)-1:0] significand;

    reg nan, plus_infinity, minus_infinity;
    reg [15:0] x, y;
    reg [21:0] product;
    reg [7:0] largest;
    reg [SUM_BITS+23:0] shifted;
    reg [SUM_BITS-1:0] sum, magnitude;
    integer i, leading, result_exponent;

    always @* begin
        // 1. Multiply exactly, and do not normalise. A subnormal has the least normal exponent.
        negative[L] = c[31];
        exponent[8*L+:8] = c[30:23] | {7'b0, ~|c[30:23]};
        significand[25*L+:25] = {1'b0, |c[30:23], c[22:0]};
        nan = c[30:0] > 31'h7f800000;
        plus_infinity = c == 32'h7f800000;
        minus_infinity = c == 32'hff800000;
        for (i = 0; i < L; i = i + 1) begin
            x = a[16*i+:16];
            y = b[16*i+:16];
            product = {11'b0, |x[14:10], x[9:0]} * {11'b0, |y[14:10], y[9:0]};
            negative[i] = x[15] ^ y[15];
            exponent[8*i+:8] = {3'b0, x[14:10] | {4'b0, ~|x[14:10]}} +
                               {3'b0, y[14:10] | {4'b0, ~|y[14:10]}} + (8'd127 - 8'd30);
            significand[25*i+:25] = {product, 3'b0};
            if (&x[14:10] || &y[14:10]) begin
                nan = nan || x[14:0] > 15'h7c00 || y[14:0] > 15'h7c00 || product == 0;
                plus_infinity = plus_infinity || !negative[i];
                minus_infinity = minus_infinity || negative[i];
            end
        end

        // 2. Find the largest exponent. Zero terms take no part.
        largest = 1;
        for (i = 0; i <= L; i = i + 1)
            if (significand[25*i+:25] != 0 && exponent[8*i+:8] > largest)
                largest = exponent[8*i+:8];

        // 3 and 4. Cut each term's magnitude to F fraction bits, and add the terms as integers.
        sum = 0;
        for (i = 0; i <= L; i = i + 1) begin
            shifted = {{SUM_BITS - 1{1'b0}}, significand[25*i+:25]} << F;
            shifted = shifted >> (largest - exponent[8*i+:8]);
            sum = negative[i] ? sum - shifted[23+:SUM_BITS] : sum + shifted[23+:SUM_BITS];
        end

        // 5. Normalise, and round toward zero. These products are too small to overflow f32.
        magnitude = sum[SUM_BITS-1] ? -sum : sum;
        leading = 0;
        for (i = 0; i < SUM_BITS; i = i + 1)
            if (magnitude[i]) leading = i;
        result_exponent = {24'b0, largest} + leading - F;
        shifted = {1'b0, magnitude, 23'b0} >> leading;
        if (result_exponent < 1) shifted = shifted >> (1 - result_exponent);  // A subnormal.

        if (nan || (plus_infinity && minus_infinity)) d = 32'h7fffffff;
        else if (plus_infinity || minus_infinity) d = {minus_infinity, 31'h7f800000};
        else if (shifted == 0) d = 0;
        else d = {sum[SUM_BITS-1], shifted[23] ? result_exponent[7:0] : 8'b0, shifted[22:0]};
    end
endmodule
