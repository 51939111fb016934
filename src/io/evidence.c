#include "io/evidence.h"

#include "io/matlab.h"
#include "io/stream.h"
#include "io/vectors.h"

typedef struct reading {
    bool named;
    io_case_visitor visit;
    void *context;
    const char **left_out;
} reading;

static tcemu_status visit_if_recorded(io_recording *recording, size_t line, void *context,
                                      tcemu_error *error)
{
    static const char why[] =
        "its results are predictions, which tcemu record replaces with a card's";
    const reading *self = context;
    if (!io_recording_text(recording, IO_PREDICTED))
        return self->visit(recording, line, self->context, error);
    if (self->named)
        return IO_FAIL(error, "%s", why);
    *self->left_out = why;
    return TCEMU_OK;
}

static tcemu_status parse_lines(FILE *stream, void *self, tcemu_error *error)
{
    return io_cases_read(stream, visit_if_recorded, self, error);
}

tcemu_status io_visit_evidence(const char *path, bool named, io_case_visitor visit, void *context,
                               const char **left_out, tcemu_error *error)
{
    reading self = {named, visit, context, left_out};
    *left_out = NULL;
    if (named)
        TCEMU_TRY(io_refuse_vectors(path, error));
    char role = io_matlab_role(path);
    if (io_has_suffix(path, ".safetensors") || role == 'd' || (role && named)) {
        io_recording recording;
        tcemu_status status = (role ? io_matlab_load : io_recording_load)(path, &recording, error);
        if (status == TCEMU_OK)
            status = io_at(visit_if_recorded(&recording, 0, &self, error), error, "%s", path);
        io_recording_free(&recording);
        return status;
    }
    if (io_has_suffix(path, ".jsonl")) {
        tcemu_status status = io_read_file(path, parse_lines, &self, error);
        if (status != TCEMU_UNSUPPORTED || named)
            return status;
    } else if (named) {
        return IO_FAIL(error,
                       "%s: not a recording. Those are .safetensors and .jsonl files, and the "
                       "folders of MATLAB-tensor-core's model_validation",
                       path);
    }
    /* MATLAB-tensor-core's a, b and c are read with their d. */
    if (!role)
        *left_out = "it is no recording of an instruction";
    return TCEMU_OK;
}
