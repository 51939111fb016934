#include "ops/random/stream.h"

#include "base/sizes.h"

TCEMU_KERNEL_TABLE(kernels, tcemu_random_kernel, random_kernel);

enum {
    BLOCK_THREADS = 256, /* A launch has whole blocks. */
    WORK_PER_ELEMENT = 150
};

/* One launch of the card's kernel. In each round, every thread draws once. */
typedef struct launch {
    const tcemu_stream *stream;
    tcemu_generator generator;
    size_t first, count, threads, tasks_per_round;
} launch;

/* The components of a thread's block go to elements that lie a whole grid apart. */
static void deal_apart(const launch *self, size_t round, size_t thread, size_t threads)
{
    const tcemu_stream *stream = self->stream;
    size_t words = (size_t)stream->plan.words;
    size_t at = round * (PHILOX_WORDS / words) * self->threads + thread;
    if (at >= self->count)
        return;
    uint32_t made[PHILOX_WORDS][DRAW_THREADS];
    stream->kernel->philox(self->generator.seed, (uint32_t)thread,
                           self->generator.offset / PHILOX_WORDS + round, threads, made);
    for (size_t word = 0; word < PHILOX_WORDS && at < self->count; word += words) {
        const tcemu_draws draws = {self->first + at,
                                   tcemu_smaller(threads, self->count - at),
                                   {made[0], made[1], made[2], made[3]},
                                   (int)word};
        stream->use(stream, &draws);
        at += self->threads;
    }
}

/* They go to adjacent elements. A vector of 2 wastes half of its block, and one of 8 takes two. */
static void deal_adjacent(const launch *self, size_t round, size_t thread, size_t threads)
{
    const tcemu_stream *stream = self->stream;
    size_t vector = (size_t)stream->plan.vector, blocks = tcemu_divide_up(vector, PHILOX_WORDS);
    size_t at = (round * self->threads + thread) * vector;
    if (at >= self->count)
        return;
    uint32_t made[PHILOX_WORDS][DRAW_THREADS], dealt[LONGEST_RUN] = {0};
    for (size_t place = 0; place < vector; place++) {
        uint64_t block = round * blocks + place / PHILOX_WORDS;
        if (place % PHILOX_WORDS == 0)
            stream->kernel->philox(self->generator.seed, (uint32_t)thread,
                                   self->generator.offset / PHILOX_WORDS + block, threads, made);
        for (size_t i = 0; i < threads; i++)
            dealt[i * vector + place] = made[place % PHILOX_WORDS][i];
    }
    const tcemu_draws draws = {
        self->first + at, tcemu_smaller(threads * vector, self->count - at), {dealt}, 0};
    stream->use(stream, &draws);
}

static tcemu_status deal(void *context, size_t index, tcemu_thread *worker, tcemu_error *error)
{
    (void)worker, (void)error;
    const launch *self = context;
    size_t thread = index % self->tasks_per_round * DRAW_THREADS;
    (self->stream->plan.vector == 1 ? deal_apart : deal_adjacent)(
        self, index / self->tasks_per_round, thread,
        tcemu_smaller(DRAW_THREADS, self->threads - thread));
    return TCEMU_OK;
}

/* Takes the launch's share of the generator. */
static launch begin_launch(const tcemu_stream *stream, size_t first, size_t count,
                           tcemu_generator *generator)
{
    const tcemu_stream_plan *plan = &stream->plan;
    size_t threads = tcemu_smaller(tcemu_round_up(count, BLOCK_THREADS), (size_t)plan->threads);
    launch self = {stream, *generator, first,
                   count,  threads,    tcemu_divide_up(threads, DRAW_THREADS)};
    size_t drawn = tcemu_divide_up(count, threads * PHILOX_WORDS / (size_t)plan->words);
    generator->offset +=
        PHILOX_WORDS *
        (plan->advance ? tcemu_divide_up((size_t)plan->advance, PHILOX_WORDS) : drawn);
    return self;
}

static bool is_too_long(const tcemu_stream *stream, size_t count)
{
    return stream->plan.launch_limit && count > (size_t)stream->plan.launch_limit;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves the count. */
static tcemu_status draw_part(const tcemu_run *run, const tcemu_stream *stream, size_t first,
                              size_t count, tcemu_generator *generator, tcemu_error *error)
{
    if (is_too_long(stream, count)) {
        TCEMU_TRY(draw_part(run, stream, first, count / 2, generator, error));
        return draw_part(run, stream, first + count / 2, count - count / 2, generator, error);
    }
    launch self = begin_launch(stream, first, count, generator);
    const tcemu_stream_plan *plan = &stream->plan;
    int per_thread = plan->vector == 1 ? PHILOX_WORDS / plan->words : plan->vector;
    const tcemu_job job = {.task = deal,
                           .context = &self,
                           .task_count = tcemu_divide_up(count, self.threads * (size_t)per_thread) *
                                         self.tasks_per_round,
                           .work = (double)count * WORK_PER_ELEMENT};
    tcemu_phase phase = tcemu_phase_part(run->whole, first, stream->count);
    phase.length *= (double)count;
    return tcemu_run_job(run, &job, phase, NULL, error);
}

tcemu_status tcemu_generator_check(const tcemu_generator *generator, tcemu_error *error)
{
    if (!generator)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the generator is missing");
    if (generator->offset % PHILOX_WORDS)
        return TCEMU_FAIL(error, TCEMU_INVALID, "the generator's offset must be a multiple of 4");
    return TCEMU_OK;
}

tcemu_status tcemu_stream_run(tcemu_stream *stream, tcemu_generator *generator,
                              const tcemu_context *context, tcemu_error *error)
{
    TCEMU_TRY(tcemu_generator_check(generator, error));
    if (stream->plan.vector > 1 && stream->plan.words > 1)
        return TCEMU_FAIL(error, TCEMU_INVALID, "with two words an element, vector must be 1");
    tcemu_run run;
    TCEMU_TRY(tcemu_run_begin(&run, context, error));
    tcemu_isa isa;
    tcemu_status status = tcemu_isa_find(run.context.kernel, &isa, error);
    if (status != TCEMU_OK || stream->count == 0)
        return tcemu_run_end(&run, status);
    stream->kernel = kernels[isa];
    stream->floats = tcemu_floats_for(isa);

    tcemu_generator moved = *generator;
    /* PyTorch takes the whole tensor's share before it finds that it must divide the work. */
    if (is_too_long(stream, stream->count))
        begin_launch(stream, 0, stream->count, &moved);
    status = draw_part(&run, stream, 0, stream->count, &moved, error);
    if (status == TCEMU_OK)
        *generator = moved;
    return tcemu_run_end(&run, status);
}
