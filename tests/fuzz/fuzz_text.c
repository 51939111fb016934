#include "fuzz.h"

#include "io/text.h"

#include <math.h>

/* What was read must come back the same from what we write. */
static void check_round_trip(const io_tensor *tensor)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    io_text_write(stream, tensor, ',', tensor->shape[0] % 2);
    fclose(stream);
    io_tensor again;
    stream = fmemopen(text, size, "rb");
    FUZZ_REQUIRE(io_text_read(stream, &again, NULL) == TCEMU_OK);
    FUZZ_REQUIRE(again.shape[0] == tensor->shape[0] && again.shape[1] == tensor->shape[1]);
    for (size_t i = 0; i < io_tensor_count(tensor); i++)
        FUZZ_REQUIRE(io_tensor_word(&again, i) == io_tensor_word(tensor, i) ||
                     (isnan(io_tensor_value(&again, i)) && isnan(io_tensor_value(tensor, i))));
    io_tensor_free(&again);
    fclose(stream);
    free(text);
}

tcemu_status fuzz_parse(FILE *stream, tcemu_error *error)
{
    io_tensor tensor;
    tcemu_status status = io_text_read(stream, &tensor, error);
    if (status == TCEMU_OK) {
        if (tensor.rank == 2)
            check_round_trip(&tensor);
        fuzz_use_tensor(&tensor);
    }
    io_tensor_free(&tensor);
    return status;
}
