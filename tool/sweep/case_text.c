#include "tool/sweep/case_text.h"

#include "core/common/heap.h"
#include "core/common/secrets.h"
#include "core/common/text.h"
#include "core/stacks/stack_text.h"
#include "tool/runner/environment.h"

#include <stdlib.h>

enum { MOST_FRAMES = 12 };

#define REPRODUCE "cufault inject %s -e '%s' -- %s"

static void replace(char **text, char *by) {
    free(*text);
    *text = by;
}

static char *innermost_frames(const Stack *stack) {
    TextBuffer buffer;
    FILE *out = text_buffer_begin(&buffer);
    for (size_t depth = stack->site; depth < stack->count && depth < stack->site + MOST_FRAMES; depth++) {
        OWNED char *line = frame_text(&stack->frames[depth], false);
        fprintf(out, "%s\n", line);
        if (!strcmp(stack->frames[depth].function, "main"))
            break;
    }
    return text_buffer_end(&buffer);
}

void case_locate(SweepCase *item, const char *call, const Stack *stack) {
    Frame site = stack_site_frame(stack);
    Frame own = stack_own_frame(stack) ? *stack_own_frame(stack) : NO_FRAME;
    replace(&item->call, heap_copy(call));
    replace(&item->function, frame_bare_function(&site));
    replace(&item->file, heap_copy(site.file));
    replace(&item->own_function, frame_bare_function(&own));
    replace(&item->own_file, heap_copy(own.file));
    replace(&item->place, stack_place_text(stack));
    replace(&item->stack, innermost_frames(stack));
    replace(&item->folded_stack, stack_lines(stack, FRAMES_FOLDED, false, ""));
    item->line = site.line;
    item->own_line = own.line;
}

char *case_environment_words(void) {
    Facts variables = {0};
    environment_describe(&variables);
    char *words = heap_copy("");
    for (size_t i = 0; i < variables.count; i++) {
        OWNED char *pair = heap_format("%s=%s", variables.items[i].key + strlen("env."), variables.items[i].value);
        OWNED char *word = text_shell_command((char *[]){pair, NULL});
        if (!text_starts_with(pair, "CUDA_VISIBLE_DEVICES"))
            replace(&words, heap_format("%s%s ", *words ? words : "env ", word));
    }
    facts_free(&variables);
    return words;
}

void case_set_rules(SweepCase *item, char *rules, const SweepSettings *settings) {
    OWNED char *environment = case_environment_words();
    OWNED char *command = text_shell_command(settings->argv);
    /* env would take such a name for one more variable. */
    const char *shell = *environment && strchr(settings->argv[0], '=') ? "sh -c 'exec \"$@\"' sh " : "";
    OWNED char *program = heap_format("%s%s%s", environment, shell, command);
    OWNED char *masked_program = secrets_masked(program);
    OWNED char *masked_options = secrets_masked(settings->inject_options);
    replace(&item->rules, rules);
    replace(&item->runnable, heap_format(REPRODUCE, settings->inject_options, rules, program));
    replace(&item->reproduce, heap_format(REPRODUCE, masked_options, rules, masked_program));
}

int64_t case_further_number(const Sweep *sweep, const SweepSettings *settings, uint64_t earlier) {
    return (int64_t)(facts_number(&sweep->facts, "cases") + settings->shard + earlier * settings->shards);
}
