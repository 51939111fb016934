/* The virtual card is in the Python package. This checks the command line, and hands it over. */
#include "cli/python.h"

#include <tcemu/context.h>

#define FLAG CLI_PYTHON_FLAG
#define TEXT CLI_PYTHON_TEXT

/* src/python/tcemu/_command_run.py has the same. */
static const cli_option table[] = {
    TEXT("gpu", "NAME", "An NVIDIA card or architecture, such as H100 or T4."),
    CLI_PYTHON_INTEGER("devices", 1, 64, "N",
                       "How many there are. Default: 1, or under torchrun its count of processes."),
    FLAG("module", "SCRIPT is the name of a module, as for python -m.", .letter = 'm'),
    FLAG("check", "Run on this machine's card, and compare each operator and Triton kernel."),
    TEXT("out", "FOLDER", "Where --check puts its reproductions. Default: tcemu-check."),
    FLAG("strict", "Fail rather than run a matrix product natively."),
    TEXT("instruction", "NAME", "Use this instruction in place of the library's."),
    TEXT("recipe", "NAME[,OPTION]...", "Multiply linear layers in FP8 or FP4, as in fp8-row."),
    TEXT("in", "FORMAT[,FORMAT]", "Multiply in this format, or one for each operand."),
    TEXT("acc", "FORMAT", "Use the instruction that has this accumulator."),
    TEXT("unit", "FILE", "Change parameters of the units by a JSON file, before any --set."),
    TEXT("set", "KEY=VALUE", "Change a parameter of the units. May be repeated."),
    TEXT("plan", "PLAN", "Use this plan for products, in place of the library's."),
    TEXT("plan-table", "FILE", "Plans that were recorded on this card. May be repeated."),
    TEXT("operator-plan", "NAME.KEY=VALUE", "Change another operator's plan. May be repeated."),
    CLI_PYTHON_INTEGER("threads", 0, TCEMU_MAX_THREADS, "N", "Use at most N threads."),
    FLAG("exceptions", "Report the NaNs, overflows, subnormals and flushes in products."),
    FLAG("table", "List every kind of call, with its evidence."),
    {0}};

const cli_command cli_run_command = {
    .name = "run",
    .usage = "--gpu NAME [OPTION]... SCRIPT [ARGUMENT]...",
    .summary = "Run a PyTorch script that was written for CUDA, on a virtual card",
    .description =
        "Gives PyTorch a cuda device whose tensors get that card's arithmetic, and runs the script "
        "unchanged. Its output and its exit status are its own. A verdict on standard error says "
        "whether the results are the card's bytes.\n"
        "This needs PyTorch. " CLI_WHICH_PYTHON,
    .examples = "tcemu run --gpu h100 train.py --epochs 3\n"
                "tcemu run --gpu a100 torchrun --nproc-per-node 2 train.py\n"
                "tcemu run --check train.py",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .options_come_first = true,
    .options = table,
    .options_size = sizeof(cli_python_options),
    .run = cli_hand_to_python};
