/* A case here is a large tile, so that each drawn row and column serves hundreds of results. The
 * threads take runs of cases, one instruction after another. */
#include "record/comparison.h"

#include "base/error.h"
#include "base/threads.h"
#include "format/formats.h"
#include "record/corner_cases.h"
#include "record/emulate.h"
#include "record/reduce.h"
#include "record/tiles.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    SMALLEST_SIDE = 64, /* a multiple of every instruction's m and n */
    LARGEST_SIDE = 512,
    ENOUGH_CASES = 256 * CASE_KINDS,
    RUNS_PER_THREAD = 32
};

struct stream {
    struct card *card;
    const struct stream_options *options;
    struct comparison *comparisons;
    size_t count;
    size_t side;
    uint64_t cases; /* for each instruction */
    size_t runs;    /* likewise */

    pthread_mutex_t lock; /* guards the rest, and the comparisons' outcomes */
    size_t next_run;
    uint64_t cases_done;
    size_t *runs_done;
};

struct run {
    struct stream *stream;
    struct comparison *comparison;
    struct card_kernel *kernel;
    struct card_tiles tile;
    void *expected;
    uint64_t results, mismatches;
    tcemu_error error;
};

/* Claims room for one more kept mismatch, or returns false. */
static bool claim_room(struct run *run, size_t *slot)
{
    struct card_tiles *kept = &run->comparison->kept;
    size_t keep = run->stream->options->keep;
    pthread_mutex_lock(&run->stream->lock);
    *slot = kept->count;
    kept->count += *slot < keep;
    pthread_mutex_unlock(&run->stream->lock);
    return *slot < keep;
}

static tcemu_status keep_mismatch(struct run *run, size_t index, size_t slot)
{
    const struct comparison *comparison = run->comparison;
    pthread_mutex_lock(&run->stream->lock);
    struct card_tiles dot = tiles_at(&comparison->kept, comparison->instruction, slot);
    pthread_mutex_unlock(&run->stream->lock);
    struct place place = {0, index / run->tile.n, index % run->tile.n};
    tiles_copy_result(comparison->instruction, &run->tile, place, &dot, (struct place){0});
    return reduce_mismatch(run->kernel, comparison->instruction, comparison->unit, &dot,
                           &run->error);
}

static tcemu_status compare_case(struct run *run, uint64_t number)
{
    const struct card_instruction *it = run->comparison->instruction;
    size_t results = run->tile.m * run->tile.n;
    cases_fill(&run->tile, it, run->stream->options->seed, number);
    TCEMU_TRY(card_run(run->kernel, &run->tile, &run->error));
    TCEMU_TRY(tiles_emulate(&run->tile, it, run->comparison->unit, run->expected, &run->error));
    run->results += results;
    if (!memcmp(run->tile.d, run->expected, results * tcemu_format_bytes(it->d)))
        return TCEMU_OK;
    bool room = true;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)results; i++) {
        if (tcemu_load_code(run->tile.d, i, it->d) == tcemu_load_code(run->expected, i, it->d))
            continue;
        size_t slot = 0;
        run->mismatches++;
        room = room && claim_room(run, &slot);
        if (room)
            TCEMU_TRY(keep_mismatch(run, (size_t)i, slot));
    }
    return TCEMU_OK;
}

static void count_case(struct stream *stream)
{
    pthread_mutex_lock(&stream->lock);
    double all = (double)stream->cases * (double)stream->count;
    stream->options->progress(stream->options->progress_context,
                              (double)++stream->cases_done / all);
    pthread_mutex_unlock(&stream->lock);
}

static tcemu_status compare_run(struct run *run, size_t number)
{
    const struct stream *stream = run->stream;
    const struct card_instruction *it = run->comparison->instruction;
    tcemu_status status = card_load(stream->card, it, &run->kernel, &run->error);
    run->expected = malloc(stream->side * stream->side * tcemu_format_bytes(it->d));
    if (!run->expected || !tiles_allocate(&run->tile, it, 1, stream->side, stream->side))
        status = TCEMU_OUT_OF_MEMORY(&run->error);
    uint64_t end = stream->cases * (number + 1) / stream->runs;
    for (uint64_t i = stream->cases * number / stream->runs; i < end && status == TCEMU_OK; i++) {
        status = compare_case(run, i);
        count_case(run->stream);
    }
    tiles_free(&run->tile);
    free(run->expected);
    card_unload(run->kernel);
    return status;
}

/* With the lock held. */
static tcemu_status start_comparison(struct run *run)
{
    struct comparison *comparison = run->comparison;
    if (!tiles_allocate(&comparison->kept, comparison->instruction, run->stream->options->keep, 1,
                        1))
        return TCEMU_OUT_OF_MEMORY(&comparison->error);
    comparison->kept.count = 0;
    return TCEMU_OK;
}

/* With the lock held. */
static void finish_run(const struct run *run, tcemu_status status)
{
    struct stream *stream = run->stream;
    struct comparison *comparison = run->comparison;
    comparison->results += run->results;
    comparison->mismatches += run->mismatches;
    if (status != TCEMU_OK) {
        comparison->status = status;
        comparison->error = run->error;
    }
    if (++stream->runs_done[comparison - stream->comparisons] == stream->runs) {
        stream->options->finished(comparison, stream->options->context);
        tiles_free(&comparison->kept);
    }
}

static void work(void *context, bool is_caller)
{
    struct stream *stream = context;
    (void)is_caller;
    pthread_mutex_lock(&stream->lock);
    while (stream->next_run < stream->count * stream->runs) {
        size_t number = stream->next_run % stream->runs;
        struct run run = {.stream = stream,
                          .comparison = &stream->comparisons[stream->next_run++ / stream->runs]};
        if (number == 0)
            run.comparison->status = start_comparison(&run);
        bool healthy = run.comparison->status == TCEMU_OK;
        pthread_mutex_unlock(&stream->lock);
        tcemu_status status = healthy ? compare_run(&run, number) : TCEMU_OK;
        pthread_mutex_lock(&stream->lock);
        finish_run(&run, status);
    }
    pthread_mutex_unlock(&stream->lock);
}

/* Tiles grow only while there are still many cases of every kind. Loading a kernel takes time, so
 * runs are as long as keeps the threads busy to the end. */
static void divide_work(struct stream *stream)
{
    uint64_t results = stream->options->results;
    stream->side = SMALLEST_SIDE;
    while (stream->side < LARGEST_SIDE &&
           results / (4 * stream->side * stream->side) >= ENOUGH_CASES)
        stream->side *= 2;
    uint64_t per_round = (uint64_t)CASE_KINDS * stream->side * stream->side;
    uint64_t rounds = (results + per_round - 1) / per_round;
    stream->cases = rounds * CASE_KINDS;
    size_t wanted = (size_t)stream->options->threads * RUNS_PER_THREAD / stream->count + 1;
    if (wanted > (size_t)stream->options->threads)
        wanted = (size_t)stream->options->threads;
    stream->runs = wanted < rounds ? wanted : (size_t)rounds;
}

static void wait_quietly(void *context)
{
    (void)context;
}

tcemu_status stream_compare(struct card *card, struct comparison *comparisons, size_t count,
                            const struct stream_options *options, tcemu_error *error)
{
    if (count == 0)
        return TCEMU_OK;
    struct stream stream = {.card = card,
                            .options = options,
                            .comparisons = comparisons,
                            .count = count,
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .runs_done = calloc(count, sizeof(size_t))};
    if (!stream.runs_done)
        return TCEMU_OUT_OF_MEMORY(error);
    divide_work(&stream);
    tcemu_run_threads(NULL, options->threads, &(tcemu_shared_work){work, wait_quietly, &stream});
    free(stream.runs_done);
    return TCEMU_OK;
}
