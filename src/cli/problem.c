#include "cli/problem.h"

#include "cli/options.h"
#include "cli/scales.h"
#include "format/formats.h"

static tcemu_status stored_as(cli_call *call, const char *given, const char *stored[3])
{
    cli_list parts = {0};
    if (given)
        TCEMU_TRY(cli_split(call, given, &parts));
    if (parts.count > 3)
        return IO_FAIL(call->error, "--stored takes up to three formats, not '%s'", given);
    for (size_t i = 0; i < 3; i++) {
        size_t part = parts.count == 1 && i == 1 ? 0 : i;
        stored[i] = part < parts.count && *parts.items[part] ? parts.items[part] : NULL;
    }
    return TCEMU_OK;
}

/* Untyped addends are taken to be of the accumulator's format, the result's or A's. */
static tcemu_format addend_format(const cli_problem *problem, const io_tensor *addend,
                                  tcemu_format accumulator)
{
    tcemu_format a = problem->a->format;
    const tcemu_format candidates[] = {accumulator, problem->out,
                                       tcemu_is_integer(a) ? TCEMU_S32 : a, TCEMU_F32};
    for (size_t i = 0; i < TCEMU_COUNT(candidates); i++)
        if (candidates[i] && tcemu_format_bytes(candidates[i]) == addend->bytes)
            return candidates[i];
    return TCEMU_NO_FORMAT;
}

static tcemu_status load_arrays(cli_call *call, const cli_problem_options *options,
                                const cli_unit_options *unit, cli_list operands,
                                cli_problem *problem)
{
    const char *stored[3];
    TCEMU_TRY(stored_as(call, options->stored, stored));
    const char *paths[] = {operands.items[0], operands.items[1],
                           operands.count > 2 ? operands.items[2] : NULL, options->bias};
    io_tensor **tensors[] = {&problem->a, &problem->b, &problem->c, &problem->bias};
    for (size_t i = 0; i < TCEMU_COUNT(paths); i++) {
        tcemu_operand operand = i < 2 ? (tcemu_operand)i : TCEMU_OPERAND_C;
        cli_reading reading = {stored[operand], TCEMU_NO_FORMAT, i < 2 ? "--in" : "--acc",
                               "--stored"};
        TCEMU_TRY(cli_stated_format(call, unit, operand, &reading.expected));
        TCEMU_TRY(paths[i] ? cli_load_tensor(call, paths[i], tensors[i])
                           : cli_new_tensor(call, tensors[i]));
        if (operand == TCEMU_OPERAND_C)
            reading.expected = addend_format(problem, *tensors[i], reading.expected);
        TCEMU_TRY(cli_interpret(call, *tensors[i], reading));
    }
    TCEMU_TRY(cli_new_tensor(call, &problem->scale_a));
    return cli_new_tensor(call, &problem->scale_b);
}

/* A vector is a row as A and a column as B. Either way it is stored along k. */
static tcemu_status as_matrix(cli_call *call, io_tensor *tensor, bool k_last, size_t *outer,
                              size_t *k)
{
    if (tensor->rank == 0)
        return IO_FAIL(call->error, "%s: holds a single number, not a matrix", tensor->name);
    if (tensor->rank == 1) {
        tensor->rank = 2;
        tensor->shape[k_last] = tensor->shape[0];
        tensor->shape[!k_last] = 1;
    }
    *k = tensor->shape[tensor->rank - 2 + k_last];
    *outer = tensor->shape[tensor->rank - 2 + !k_last];
    return TCEMU_OK;
}

static tcemu_status set_sizes(cli_call *call, const cli_problem_options *options,
                              cli_problem *problem)
{
    tcemu_gemm_args *args = &problem->args;
    io_shape_text a_shape = io_shape(problem->a);
    io_shape_text b_shape = io_shape(problem->b);
    size_t b_k = 0;
    TCEMU_TRY(as_matrix(call, problem->a, !options->transpose_a, &args->m, &args->k));
    TCEMU_TRY(as_matrix(call, problem->b, options->transpose_b, &args->n, &b_k));
    if (args->k == b_k)
        return TCEMU_OK;
    tcemu_error_set(
        call->error,
        "the shapes do not fit: A (%s) is %s, so k is %zu, but B (%s) is %s, so k is %zu",
        problem->a->name, a_shape.text, args->k, problem->b->name, b_shape.text, b_k);
    if (args->k == args->n)
        tcemu_error_append(call->error, ". They would fit with%s --transpose-b",
                           options->transpose_b ? "out" : "");
    return TCEMU_INVALID;
}

/* Widens the result's batch axes to take in a tensor's, by NumPy's rule. */
static tcemu_status join_batch(cli_call *call, const io_tensor *tensor, io_tensor *result)
{
    for (; result->rank < tensor->rank; result->rank++) {
        memmove(result->shape + 1, result->shape, (size_t)result->rank * sizeof *result->shape);
        result->shape[0] = 1;
    }
    size_t *shape = result->shape + (result->rank - tensor->rank);
    for (int axis = 0; axis < tensor->rank - 2; axis++) {
        if (shape[axis] == 1)
            shape[axis] = tensor->shape[axis];
        else if (tensor->shape[axis] != 1 && tensor->shape[axis] != shape[axis])
            return IO_FAIL(
                call->error,
                "%s has shape %s, and its batch does not broadcast with the result's, %s",
                tensor->name, io_shape(tensor).text, io_shape(result).text);
    }
    return TCEMU_OK;
}

static size_t batch_of(const io_tensor *tensor)
{
    size_t count = 1;
    for (int axis = 0; axis < tensor->rank - 2; axis++)
        count *= tensor->shape[axis];
    return count;
}

/* One stride steps through the batch, so an operand that is only partly broadcast is copied. */
static tcemu_status view(cli_call *call, io_tensor *tensor, const io_tensor *result,
                         bool transposed, tcemu_matrix *matrix)
{
    if (!tensor->data)
        return TCEMU_OK;
    if (batch_of(tensor) != 1 && batch_of(tensor) != batch_of(result)) {
        io_tensor whole = *result;
        memcpy(whole.shape + whole.rank - 2, tensor->shape + tensor->rank - 2,
               2 * sizeof *whole.shape);
        TCEMU_TRY(io_tensor_broadcast(tensor, whole.rank, whole.shape, call->error));
    }
    tcemu_matrix stored = io_tensor_matrix(tensor);
    *matrix = stored;
    if (transposed) {
        matrix->row_stride = stored.column_stride;
        matrix->column_stride = stored.row_stride;
    }
    return TCEMU_OK;
}

static tcemu_status check_addend(cli_call *call, const char *role, const io_tensor *addend,
                                 const tcemu_gemm_args *args)
{
    size_t columns = addend->rank > 0 ? addend->shape[addend->rank - 1] : 1;
    size_t rows = addend->rank > 1 ? addend->shape[addend->rank - 2] : 1;
    if ((rows == 1 || rows == args->m) && (columns == 1 || columns == args->n))
        return TCEMU_OK;
    return IO_FAIL(call->error, "the shapes do not fit: %s (%s) is %s, but A B is [%zu, %zu]", role,
                   addend->name, io_shape(addend).text, args->m, args->n);
}

static tcemu_status fit_addends(cli_call *call, cli_problem *problem, bool a_is_vector,
                                bool b_is_vector)
{
    io_tensor *bias = problem->bias;
    io_tensor *c = problem->c;
    /* numpy.savetxt writes a vector as a column. */
    if (bias->is_text && bias->shape[1] == 1 && bias->shape[0] == problem->args.n)
        bias->rank = 1;
    /* C lacks the axes that the result lacks. */
    if (b_is_vector && !c->is_text && c->rank && c->rank < IO_MAX_RANK)
        c->shape[c->rank++] = 1;
    if (a_is_vector && !c->is_text && c->rank > 1 && c->rank < IO_MAX_RANK) {
        c->shape[c->rank] = c->shape[c->rank - 1];
        c->shape[c->rank++ - 1] = 1;
    }
    TCEMU_TRY(check_addend(call, "C", c, &problem->args));
    return check_addend(call, "the bias", bias, &problem->args);
}

static tcemu_status set_views(cli_call *call, const cli_problem_options *options,
                              cli_problem *problem)
{
    tcemu_gemm_args *args = &problem->args;
    const struct {
        io_tensor *tensor;
        bool transposed;
        tcemu_matrix *matrix;
    } parts[] = {{problem->a, options->transpose_a, &args->a},
                 {problem->b, options->transpose_b, &args->b},
                 {problem->c, false, &args->c},
                 {problem->bias, false, &args->bias},
                 {problem->scale_a, options->transpose_a, &args->scale_a},
                 {problem->scale_b, options->transpose_b, &args->scale_b}};
    io_tensor result = {.rank = 2, .shape = {args->m, args->n}};
    for (size_t i = 0; i < TCEMU_COUNT(parts); i++)
        TCEMU_TRY(join_batch(call, parts[i].tensor, &result));
    TCEMU_TRY(io_at(io_tensor_check_size(&result, call->error), call->error, "the result"));
    for (size_t i = 0; i < TCEMU_COUNT(parts); i++)
        TCEMU_TRY(view(call, parts[i].tensor, &result, parts[i].transposed, parts[i].matrix));
    args->batch = batch_of(&result);
    problem->rank = result.rank;
    memcpy(problem->shape, result.shape, sizeof problem->shape);
    return TCEMU_OK;
}

tcemu_status cli_load_problem(cli_call *call, const cli_problem_options *options,
                              const cli_unit_options *unit, cli_list operands, cli_problem *problem)
{
    *problem = (cli_problem){.out = options->out};
    tcemu_gemm_args *args = &problem->args;
    tcemu_gemm_args_init(args, sizeof *args);
    if (operands.count < 2 || operands.count > 3)
        return IO_FAIL(call->error, "give the operands A and B, and perhaps C");
    if (options->alpha)
        TCEMU_TRY(cli_load_alpha(call, options->alpha, &args->alpha));
    if (options->beta && operands.count < 3)
        return IO_FAIL(call->error, "--beta is the factor of C, and no C is given");
    if (options->beta)
        TCEMU_TRY(cli_parse_real("--beta", options->beta, &args->beta, call->error));
    TCEMU_TRY(load_arrays(call, options, unit, operands, problem));

    bool a_is_vector = problem->a->rank == 1;
    bool b_is_vector = problem->b->rank == 1;
    TCEMU_TRY(set_sizes(call, options, problem));
    TCEMU_TRY(fit_addends(call, problem, a_is_vector, b_is_vector));
    cli_problem_options layout = *options;
    TCEMU_TRY(cli_quantize_operands(call, unit->in, &layout, problem));
    TCEMU_TRY(cli_load_scales(call, &layout, problem));
    TCEMU_TRY(set_views(call, &layout, problem));
    if (a_is_vector)
        problem->shape[problem->rank - 2] = args->n;
    problem->rank -= a_is_vector + b_is_vector;
    return TCEMU_OK;
}
