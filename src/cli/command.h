/* What a subcommand is, and what the frame gives it.
 *
 * A subcommand declares a struct of options and a table that describes them. The frame fills the
 * struct, makes the help and the man page from the table, and turns the outcome into an exit
 * status.
 */
#ifndef TCEMU_CLI_COMMAND_H
#define TCEMU_CLI_COMMAND_H

#include "base/error.h"
#include "io/json.h"
#include "io/stream.h"

#include <stdint.h>

typedef struct cli_list {
    const char **items;
    size_t count;
} cli_list;

/* The comment gives the type of the option's field. */
typedef enum cli_option_kind {
    CLI_END,
    CLI_KIND_FLAG,    /* bool */
    CLI_KIND_TEXT,    /* const char * */
    CLI_KIND_LIST,    /* cli_list: the option may be repeated. */
    CLI_KIND_INTEGER, /* int64_t */
    CLI_KIND_REAL,    /* double */
    CLI_KIND_FORMAT,  /* tcemu_format */
    CLI_KIND_CHOICE,  /* int or an enum: an index into `choices`, which ends with NULL. */
    CLI_KIND_GROUP    /* A struct with a table of its own. */
} cli_option_kind;

typedef struct cli_option {
    cli_option_kind kind;
    char letter;
    size_t offset;
    const char *name;
    const char *value; /* Its name in the help. */
    const char *help;
    int64_t minimum, maximum;
    const char *const *choices;
    const struct cli_option *group;
} cli_option;

/* Rows of a table, which ends with {0}. Designators such as .letter = 'o' may follow the help. */
#define CLI_ROW(kind_, type, field, name_, ...)                                                    \
    {                                                                                              \
        .kind = CLI_KIND_##kind_, .offset = offsetof(type, field), .name = (name_), __VA_ARGS__    \
    }
#define CLI_FLAG(type, field, name, ...) CLI_ROW(FLAG, type, field, name, .help = __VA_ARGS__)
#define CLI_TEXT(type, field, name, ...) CLI_ROW(TEXT, type, field, name, .value = __VA_ARGS__)
#define CLI_LIST(type, field, name, ...) CLI_ROW(LIST, type, field, name, .value = __VA_ARGS__)
#define CLI_REAL(type, field, name, ...) CLI_ROW(REAL, type, field, name, .value = __VA_ARGS__)
#define CLI_FORMAT(type, field, name, ...)                                                         \
    CLI_ROW(FORMAT, type, field, name, .value = "FORMAT", __VA_ARGS__)
#define CLI_INTEGER(type, field, name, least, most, ...)                                           \
    CLI_ROW(INTEGER, type, field, name, .minimum = (least), .maximum = (most), .value = __VA_ARGS__)
#define CLI_CHOICE(type, field, name, names, ...)                                                  \
    CLI_ROW(CHOICE, type, field, name, .choices = (names), .value = __VA_ARGS__)
#define CLI_GROUP(type, field, table) CLI_ROW(GROUP, type, field, NULL, .group = (table))

/* One run of a subcommand. */
typedef struct cli_call {
    cli_list arguments; /* As they were given, from the subcommand's name on. */
    cli_list operands;
    bool json;      /* With --json, print nothing: the frame prints `report`. */
    bool quiet;     /* Notes are not printed. */
    json_t *report; /* An object to fill. */
    bool mismatch;  /* Set it for exit status 1. */
    bool partial;   /* Set it to have the report printed although the subcommand then fails. */
    tcemu_error *error;
    struct cli_owned *owned;
} cli_call;

typedef struct cli_command {
    const char *name;
    const char *usage;       /* What follows "tcemu NAME". */
    const char *summary;     /* One line, with no full stop. */
    const char *description; /* Paragraphs, separated by '\n'. The help wraps them. */
    const char *examples;    /* Command lines, separated by '\n'. */
    size_t min_operands, max_operands;
    bool options_come_first; /* All that follows the first operand is an operand too. */
    const cli_option *options;
    size_t options_size;
    const void *defaults; /* NULL for zeros. */
    /* A failure, with its message in call->error, is exit status 2. */
    tcemu_status (*run)(cli_call *call, const void *options);
} cli_command;

/* Ends with NULL. */
extern const cli_command *const cli_commands[];

/* What a call owns is released when it ends, so that any failure can simply return. If cli_own
 * fails, it releases the object at once. cli_allocate gives zeros, or NULL with the error set. */
tcemu_status cli_own(cli_call *call, void *object, void (*release)(void *));
tcemu_status cli_own_json(cli_call *call, json_t *value);
void *cli_allocate(cli_call *call, size_t count, size_t size);
void cli_release_all(cli_call *call);

/* Cuts a copy of `text` at each comma. */
tcemu_status cli_split(cli_call *call, const char *text, cli_list *parts);

/* A remark on standard error, and under "notes" in the report. A repeated one is dropped. */
TCEMU_PRINTF(2) void cli_note(cli_call *call, const char *format, ...);

/* Adds to the report, and takes over the reference to `value`. */
void cli_report(cli_call *call, const char *key, json_t *value);

/* Prints with control characters other than newlines replaced: the text may come from a file. */
TCEMU_PRINTF(2) void cli_print(FILE *stream, const char *format, ...);

#endif
