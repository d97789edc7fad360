/* The command line. Anything wrong with it ends the process with one message and status 125.
 *
 * Not getopt_long, which accepts any abbreviation: each would be a promise that a later option could break. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name;  /* "--output" */
    const char *alias; /* "-o", or NULL. */
    const char *value; /* What the help calls its value; NULL for a switch. */
    const char *help;
} Option;

/* In a list of options, it begins a group of the help. Those before the first are the ones that most people need. */
#define HEADING(words) (&(const Option){NULL, NULL, NULL, words})

typedef struct {
    const Option *option; /* NULL for an operand. */
    const char *value;
} Argument;

typedef struct Command Command;

typedef struct {
    const Command *command;
    Argument *items; /* In the order given. */
    size_t count;
    char **program; /* What follows "--", or NULL. */
} Arguments;

typedef enum { NO_PROGRAM, MAY_RUN_PROGRAM, RUNS_PROGRAM } ProgramUse;

struct Command {
    const char *name, *usage, *summary, *example;
    const Option *const *options; /* Ends with NULL. */
    const char *operand;          /* "a trace"; NULL if it takes none. */
    size_t fewest_operands, most_operands;
    bool operands_are_scripts;
    ProgramUse program;
    int (*run)(const Arguments *arguments);
};

/* Answers --help itself. */
Arguments arguments_parse(const Command *command, char **argv);

/* The last value given, "" for a switch, or NULL. With a NULL option, the last operand. */
const char *argument(const Arguments *arguments, const Option *option);

/* Any scripts, and those of the options that were given, as words for a shell. The list ends with NULL. The caller
 * frees the text. */
char *arguments_as_given(const Arguments *arguments, const Option *const *options);

/* Each returns 0 if the option was not given. */
uint64_t argument_count(const Arguments *arguments, const Option *option, uint64_t most);
uint64_t argument_size(const Arguments *arguments, const Option *option, uint64_t least);

/* In nanoseconds, of which `unit` is given too. */
uint64_t argument_duration(const Arguments *arguments, const Option *option, double unit, double otherwise);

/* The place of `value` among `choices`, which end with NULL; 0 if it is NULL. `source` is what an error calls it. */
int choose(const char *source, const char *value, const char *const *choices);

_Noreturn void refuse(const char *format, ...) __attribute__((format(printf, 1, 2)));
