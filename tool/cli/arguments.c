#include "tool/cli/arguments.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/problem.h"
#include "core/common/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void refuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *message = heap_format_list(format, arguments);
    va_end(arguments);
    say("error: %s", message);
    _exit(STATUS_TROUBLE);
}

static _Noreturn void print_help(const Command *command) {
    printf("usage: cufault %s %s\n\n%s\n\n", command->name, command->usage, command->summary);
    for (const Option *const *option = command->options; *option; option++) {
        if (!(*option)->name) {
            printf("\n%s:\n", (*option)->help);
            continue;
        }
        OWNED char *form =
            heap_format("%s%s%s %s", (*option)->alias ? (*option)->alias : "", (*option)->alias ? ", " : "",
                        (*option)->name, (*option)->value ? (*option)->value : "");
        printf("  %-28s%s%s\n", form, strlen(form) > 26 ? "\n                              " : "", (*option)->help);
    }
    printf("%sexample: cufault %s %s\n", *command->options ? "\n" : "", command->name, command->example);
    _exit(fflush(stdout) == 0 ? 0 : STATUS_TROUBLE);
}

static const Option *find_option(const Command *command, const char *name) {
    Suggestion suggestion = {.typed = name};
    if (!strcmp(name, "--help") || !strcmp(name, "-h"))
        print_help(command);
    for (const Option *const *option = command->options; *option; option++) {
        if (!(*option)->name)
            continue;
        if (!strcmp(name, (*option)->name) || ((*option)->alias && !strcmp(name, (*option)->alias)))
            return *option;
        suggestion_consider(&suggestion, (*option)->name);
    }
    if (suggestion.best)
        refuse("%s has no option %s%s", command->name, name, suggestion_phrase(&suggestion));
    refuse("%s has no option %s; see cufault %s --help", command->name, name, command->name);
}

/* Reads the option at `*next`, as "--name value", "--name=value", "-o value" or "-ovalue". */
static Argument take_option(const Command *command, char ***next) {
    const char *word = **next;
    size_t length = word[1] == '-' ? strcspn(word, "=") : 2;
    OWNED char *name = heap_format("%.*s", (int)length, word);
    const Option *option = find_option(command, name);
    const char *attached = word[length] ? word + length + (word[length] == '=') : NULL;
    if (!option->value && attached)
        refuse("%s takes no value", name);
    if (!option->value || attached)
        return (Argument){option, attached ? attached : ""};
    if (!(*next)[1] || !strcmp((*next)[1], "--"))
        refuse("%s needs a value: %s %s", name, name, option->value);
    return (Argument){option, *++*next};
}

static void check_shape(const Arguments *arguments) {
    const Command *command = arguments->command;
    size_t operands = 0;
    for (size_t i = 0; i < arguments->count; i++)
        if (!arguments->items[i].option && ++operands > command->most_operands)
            refuse("unexpected argument '%s'; usage: cufault %s %s", arguments->items[i].value, command->name,
                   command->usage);
    if (operands < command->fewest_operands)
        refuse("%s needs %s; usage: cufault %s %s", command->name, command->operand, command->name, command->usage);
    if (arguments->program ? !*arguments->program : command->program == RUNS_PROGRAM)
        refuse("%s needs a command to run, after '--'; usage: cufault %s %s", command->name, command->name,
               command->usage);
}

Arguments arguments_parse(const Command *command, char **argv) {
    Arguments arguments = {.command = command};
    bool takes_options = true;
    for (char **next = argv; *next && !arguments.program; next++) {
        bool is_divider = takes_options && !strcmp(*next, "--");
        bool is_option = takes_options && (*next)[0] == '-' && (*next)[1];
        if (command->program != NO_PROGRAM && (is_divider || (!is_option && !command->operand)))
            arguments.program = next + is_divider;
        else if (is_divider)
            takes_options = false;
        else
            APPEND(arguments.items, arguments.count) =
                is_option ? take_option(command, &next) : (Argument){NULL, *next};
    }
    check_shape(&arguments);
    return arguments;
}

const char *argument(const Arguments *arguments, const Option *option) {
    for (size_t i = arguments->count; i-- > 0;)
        if (arguments->items[i].option == option)
            return arguments->items[i].value;
    return NULL;
}

char *arguments_as_given(const Arguments *arguments, const Option *const *options) {
    OWNED char **words = NULL;
    size_t count = 0;
    for (const Argument *item = arguments->items; item < arguments->items + arguments->count; item++) {
        const Option *const *option = options;
        while (*option && *option != item->option)
            option++;
        if (*option)
            APPEND(words, count) = (char *)item->option->name;
        if (item->option ? *option && item->option->value : arguments->command->operands_are_scripts)
            APPEND(words, count) = (char *)item->value;
    }
    APPEND(words, count) = NULL;
    return text_shell_command(words);
}

uint64_t argument_count(const Arguments *arguments, const Option *option, uint64_t most) {
    const char *text = argument(arguments, option);
    uint64_t count = 0;
    if (text && (!parse_count(text, &count) || !count || count > most))
        refuse("%s must be a whole number from 1 to %" PRIu64 ", not '%s'", option->name, most, text);
    return count;
}

uint64_t argument_size(const Arguments *arguments, const Option *option, uint64_t least) {
    const char *text = argument(arguments, option);
    uint64_t size = 0;
    if (text && !parse_size(text, &size))
        refuse("%s must be a size such as 512M or 1.5GiB, not '%s'", option->name, text);
    if (text && size < least)
        refuse("%s must be at least %s, and '%s' is %s", option->name, size_rounded(least).text, text,
               size_rounded(size).text);
    return size;
}

int choose(const char *source, const char *value, const char *const *choices) {
    Suggestion suggestion = {.typed = value};
    char list[256] = "";
    if (!value)
        return 0;
    for (int i = 0; choices[i]; i++) {
        if (!strcasecmp(value, choices[i]))
            return i;
        suggestion_consider(&suggestion, choices[i]);
        const char *separator = choices[i + 1] ? ", " : " or ";
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", i ? separator : "", choices[i]);
    }
    refuse("%s must be %s, not '%s'%s", source, list, value, suggestion_phrase(&suggestion));
}

uint64_t argument_duration(const Arguments *arguments, const Option *option, double unit, double otherwise) {
    const char *given = argument(arguments, option);
    char *end = NULL;
    double number = given ? strtod(given, &end) : otherwise;
    if (given && (*end || !(number > 0 && number <= 1e6)))
        refuse("%s must be a number above 0, up to a million, not '%s'", option->name, given);
    return (uint64_t)(number * unit);
}
