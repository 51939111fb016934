/* The compact H100 recordings pin every Hopper entry, but for what unobservable_changes.txt
 * lists. */
#include "record/as_recording.h"
#include "record/emulate.h"
#include "record/neighbours.h"
#include "record/tiles.h"
#include "support/units.h"

#include <fnmatch.h>
#include <limits.h>

enum {
    MOST_RULES = 64,
    CELL_SIZE = 256
};

/* A row of that list. */
typedef struct rule {
    char parameters[CELL_SIZE], values[CELL_SIZE], instructions[CELL_SIZE];
    bool used;
} rule;

typedef struct audit {
    rule rules[MOST_RULES];
    size_t rule_count, shown;
    const struct card_instruction *it;
    struct card_tiles tiles;
} audit;

static void read_rules(audit *self)
{
    FILE *list = fopen(SOURCE_DIR "/tests/c/unobservable_changes.txt", "r");
    REQUIRE(list, "cannot open unobservable_changes.txt");
    for (char line[1024]; fgets(line, sizeof line, list);) {
        if (line[0] == '#' || line[0] == '\n')
            continue;
        rule *row = &self->rules[self->rule_count++];
        REQUIRE(self->rule_count < MOST_RULES &&
                    sscanf(line, "%255[^|]| %255[^|]| %255[^|]", row->parameters, row->values,
                           row->instructions) == 3,
                "cannot read the row %s", line);
    }
    fclose(list);
}

/* Whether one of the patterns in backticks matches. Those after "except" veto. */
static bool cell_matches(const char *cell, const char *text)
{
    const char *except = strstr(cell, "except");
    bool matched = strncmp(cell, "all", 3) == 0;
    char pattern[CELL_SIZE];
    for (const char *at = cell; (at = strchr(at, '`')); at += strlen(pattern) + 2) {
        REQUIRE(sscanf(at, "`%255[^`]", pattern) == 1, "cannot read the cell %s", cell);
        if (fnmatch(pattern, text, 0) == 0)
            matched = !except || at < except;
    }
    return matched;
}

static bool value_matches(const char *cell, const struct neighbour *change, int k)
{
    char *end = NULL;
    long value = strtol(change->value, &end, 10);
    long own = strtol(change->own_value, NULL, 10);
    const char *bound = strpbrk(cell, "-0123456789");
    if (cell_matches(cell, change->value))
        return true;
    if (*end)
        return false;
    return (strstr(cell, "larger") && value > own) ||
           (strstr(cell, "divisors of k") && k % value == 0) ||
           (strstr(cell, "or more") && value >= strtol(bound, NULL, 10)) ||
           (strstr(cell, "or less") && value <= strtol(bound, NULL, 10));
}

static bool is_listed(audit *self, const struct neighbour *change)
{
    bool listed = false;
    for (rule *row = self->rules; row < self->rules + self->rule_count; row++) {
        if (cell_matches(row->parameters, change->parameter) &&
            cell_matches(row->instructions, self->it->name) &&
            value_matches(row->values, change, self->it->k))
            listed = row->used = true;
    }
    return listed;
}

static bool fails(const audit *self, const tcemu_unit *unit)
{
    for (size_t i = 0; i < self->tiles.count; i++) {
        struct card_tiles tile = tiles_at(&self->tiles, self->it, i);
        uint64_t mismatches = 0;
        tcemu_status status =
            tiles_count_mismatches(&tile, self->it, unit, &mismatches, &test_error);
        REQUIRE(status == TCEMU_OK || strstr(test_error.message, "sparse A"), "%s: %s",
                self->it->name, test_error.message);
        if (status != TCEMU_OK || mismatches)
            return true;
    }
    return false;
}

static bool check_change(const struct neighbour *change, void *context)
{
    audit *self = context;
    bool shown = fails(self, change->unit);
    REQUIRE(shown != is_listed(self, change), "%s with %s=%s %s", self->it->name, change->parameter,
            change->value, shown ? "fails, but is listed" : "passes, and is not listed");
    self->shown += shown;
    return shown;
}

static void check_entry(audit *self, const tcemu_instruction *entry)
{
    char path[PATH_MAX];
    io_recording recording;
    snprintf(path, sizeof path, SOURCE_DIR "/validate/recordings/h100-compact/%s.safetensors",
             entry->name);
    REQUIRE_OK(io_recording_load(path, &recording, &test_error));
    REQUIRE_OK(io_recording_set_formats(&recording, entry->unit, &test_error));
    self->tiles = tiles_of(&recording);
    REQUIRE(!fails(self, entry->unit), "%s differs from its recording", entry->name);
    REQUIRE_OK(neighbours_visit(entry->unit, check_change, self, &test_error));
    io_recording_free(&recording);
}

TEST(a_changed_parameter_fails_a_recording_exactly_if_it_is_not_listed)
{
    audit *self = test_allocate(1, sizeof *self);
    const tcemu_model *hopper = NULL;
    size_t count = 0;
    struct card_instruction *list = card_instructions_of(90, &count);
    read_rules(self);
    REQUIRE_OK(tcemu_model_find("hopper", &hopper, &test_error));
    REQUIRE(list && !tcemu_model_instruction(hopper, count), "an entry has no recording");
    for (self->it = list; self->it < list + count; self->it++) {
        const tcemu_instruction *entry = model_entry(hopper, self->it->name);
        REQUIRE(entry, "%s has no entry", self->it->name);
        check_entry(self, entry);
    }
    for (const rule *each = self->rules; each < self->rules + self->rule_count; each++)
        REQUIRE(each->used, "no change is one of %s| %s", each->parameters, each->values);
    ck_assert_uint_gt(self->shown, 10000);
    free(list);
    free(self);
}
