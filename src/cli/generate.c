/* Generating text is in the Python package. This checks the command line, and hands it over. */
#include "cli/python.h"

#include <tcemu/context.h>

#define FLAG CLI_PYTHON_FLAG
#define TEXT CLI_PYTHON_TEXT
#define INTEGER CLI_PYTHON_INTEGER

/* src/python/tcemu/_command_generate.py has the same. */
static const cli_option table[] = {
    TEXT("gpu", "NAME[,NAME]...", "The GPUs to compare. Default: H100, A100, T4 and MI300X."),
    TEXT("batch-size", "N[,N]...", "Run the prompts in batches of each size. Default: 1."),
    TEXT("format", "FORMAT[,FORMAT]...", "Types such as f16, and recipes such as fp8-row."),
    TEXT("type", "TYPE", "Load the model in bf16, f16 or f32. Default: as it is stored."),
    INTEGER("max-new-tokens", 1, INT32_MAX, "N", "The most for each prompt. Default: 64."),
    TEXT("prompts", "FILE", "More prompts: one on each line, or a list in .json or .jsonl."),
    FLAG("chat", "Put each prompt through the chat template, as a user's message."),
    TEXT("setting", "KEY=VALUE", "One of generate's, as in do_sample=true. May be repeated."),
    INTEGER("seed", 0, INT64_MAX, "N", "For sampling. Default: 0."),
    INTEGER("variants", 0, INT32_MAX, "N",
            "Plausible orders of sums to try, where a card's is not known. Default: 2."),
    TEXT("plan-table", "FILE", "Plans that were recorded on one of the GPUs. May be repeated."),
    TEXT("html", "FILE", "Write the report as a page too."),
    FLAG("trust-remote-code", "Run the Python code that comes with the model."),
    INTEGER("threads", 0, TCEMU_MAX_THREADS, "N", "Use at most N threads."),
    {0}};

const cli_command cli_generate_command = {
    .name = "generate",
    .usage = "[OPTION]... MODEL [PROMPT]...",
    .summary = "Compare a language model's text across GPUs, batch sizes and formats",
    .description =
        "MODEL is a name on the Hugging Face Hub, or a folder. It generates text on each GPU, at "
        "each batch size and in each format, and every run is compared with the first. The report "
        "shows the first token that differs, its rivals, and how close the others came to "
        "flipping.\n"
        "This needs PyTorch and transformers. " CLI_WHICH_PYTHON,
    .examples = "tcemu generate --gpu h100,t4 distilbert/distilgpt2 'Once upon a time'\n"
                "tcemu generate --gpu h100 --batch-size 1,8 --chat --prompts p.txt ./model\n"
                "tcemu generate --gpu h100 --format bf16 --format fp8-row --html r.html ./model Hi",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .options = table,
    .options_size = sizeof(cli_python_options),
    .run = cli_hand_to_python};
