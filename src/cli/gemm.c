#include "cli/output.h"
#include "cli/product.h"
#include "ops/gemm/plan.h"

typedef struct gemm_options {
    cli_product_options product;
    cli_output_options output;
    cli_run_options run;
} gemm_options;

static const cli_option table[] = {CLI_GROUP(gemm_options, product, cli_product_table),
                                   CLI_GROUP(gemm_options, output, cli_output_table),
                                   CLI_GROUP(gemm_options, run, cli_run_table),
                                   {0}};

/* Notes the values of A, B and C that the unit cannot take as they are, and reports their counts.
 */
static void report_rounding(cli_call *call, const cli_product *product)
{
    static const char *const keys[] = {"a", "b", "c"};
    const tcemu_choice *choice = product->choice;
    const io_tensor *tensors[] = {product->operands.a, product->operands.b, product->operands.c};
    bool unit_takes_c =
        tensors[2]->data && !(choice->plan && choice->plan->start != TCEMU_START_FROM_C);
    json_t *counts = json_object();
    for (int i = 0; i < 2 + unit_takes_c; i++) {
        tcemu_format format =
            i < 2 ? choice->multiplied[i] : tcemu_unit_format(choice->unit, TCEMU_OPERAND_C);
        bool quantized = i < 2 && choice->blocks[i].format;
        cli_losses losses = quantized ? (cli_losses){0} : cli_count_losses(tensors[i], format);
        cli_note_losses(call, tensors[i]->name, losses, io_tensor_count(tensors[i]), format);
        json_object_set_new(counts, keys[i], json_integer((json_int_t)losses.rounded));
    }
    cli_report(call, "rounded", counts);
}

static tcemu_status run_gemm(cli_call *call, const void *given)
{
    const gemm_options *options = given;
    cli_product product;
    tcemu_gemm_args args;
    io_tensor *d = NULL;
    cli_progress progress = cli_progress_start(call, "gemm");
    const tcemu_context context = cli_context(&options->run, &progress);
    /* The output's name can be checked before the operands are read, and its shape only after. */
    TCEMU_TRY(cli_check_output(call, &options->output, &(io_tensor){0}));
    TCEMU_TRY(cli_open_product(call, &options->product, &product));
    TCEMU_TRY(cli_new_result(call, &product, &context, &args, &d));
    TCEMU_TRY(cli_check_output(call, &options->output, d));

    tcemu_gemm_report report = {.size = sizeof report};
    args.report = &report;
    TCEMU_TRY(tcemu_gemm(product.choice->unit, &args, call->error));
    cli_progress_clear();
    report_rounding(call, &product);
    cli_report(call, "kernel", io_json_text(report.kernel));
    cli_report(call, "threads", json_integer(report.threads));
    if (!call->json && !call->quiet)
        fputs(product.description, stderr);
    return cli_write_output(call, &options->output, d, (io_save_options){.name = "d"});
}

const cli_command cli_gemm_command = {
    .name = "gemm",
    .usage = "--gpu NAME [OPTION]... A B [C] [-o D]",
    .summary = "Multiply matrices as a GPU does",
    .description =
        "Computes D = alpha A B + beta C + bias with the bits that the GPU's matrix unit gives. "
        "With no plan, that is the bare hardware: one chain over k that starts from C, in the "
        "accumulator's format.\n"
        "An operand is x.npy, x.csv, x.txt or file.safetensors:name. Leading dimensions are a "
        "batch, and broadcast as in NumPy. --plan cublas takes an operand to be row-major, unless "
        "it is transposed here.\n"
        "The instruction, its evidence and any rounding of the inputs are reported on standard "
        "error. The JSON has model, instruction, evidence, source, unit, plan, rounded, kernel, "
        "threads, output and d. That holds the result's format and shape, and without -o, its "
        "values and bits.",
    .examples = "tcemu gemm --gpu v100 a.csv b.csv\n"
                "tcemu gemm --gpu h100 --in e4m3 a.npy b.npy c.npy -o d.npy\n"
                "tcemu gemm --gpu h100 --plan cublas x.npy model.safetensors:fc.weight "
                "--transpose-b -o y.npy",
    .min_operands = 2,
    .max_operands = 3,
    .options = table,
    .options_size = sizeof(gemm_options),
    .run = run_gemm};
