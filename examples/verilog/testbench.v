// Checks dot_product against the files of
//
//   tcemu vectors --gpu h100 --in f16 -o vectors.hex --layout vectors.vh
//
// docs/guides/test-vectors.md shows how to run it. The exit status is not 0 if a result differs.
module testbench;
    parameter BLOCK_SIZE = 16;
    parameter FRACTION_BITS = 25;

    `include "vectors.vh"

    reg [VECTORS_WIDTH-1:0] vectors[0:VECTORS_COUNT-1];
    reg [VECTORS_WIDTH-1:0] word;
    wire [VECTORS_KIND_BITS-1:0] kind = word[VECTORS_KIND_LSB+:VECTORS_KIND_BITS];
    wire [VECTORS_D_BITS-1:0] expected = word[VECTORS_D_LSB+:VECTORS_D_BITS];
    wire [VECTORS_D_BITS-1:0] d;

    dot_product #(.K(VECTORS_K), .BLOCK_SIZE(BLOCK_SIZE), .FRACTION_BITS(FRACTION_BITS)) unit (
        .a(word[VECTORS_A_LSB+:VECTORS_K*VECTORS_A_BITS]),
        .b(word[VECTORS_B_LSB+:VECTORS_K*VECTORS_B_BITS]),
        .c(word[VECTORS_C_LSB+:VECTORS_C_BITS]),
        .d(d)
    );

    integer i, failures;
    initial begin
        $readmemh(VECTORS_FILE, vectors);
        failures = 0;
        for (i = 0; i < VECTORS_COUNT; i = i + 1) begin
            word = vectors[i];
            #1;
            // Kinds count from 1, so this catches a file that is missing or cut short.
            if ((kind != 0) !== 1'b1) $fatal(1, "vector %0d was not loaded", i);
            if (d !== expected) begin
                if (failures < 3)
                    $display("vector %0d (%0s): got %h, expected %h", i, vectors_kind_name(kind), d,
                             expected);
                failures = failures + 1;
            end
        end
        if (failures != 0) $fatal(1, "%0d of %0d vectors failed", failures, VECTORS_COUNT);
        $display("all %0d vectors passed", VECTORS_COUNT);
        $finish;
    end
endmodule
