#include "tool/sweep/case_text.h"

#include "core/common/heap.h"
#include "core/common/secrets.h"
#include "core/common/text.h"
#include "core/place/text.h"
#include "tool/runner/environment.h"

#include <stdlib.h>

enum { MOST_FRAMES = 12 };

#define REPRODUCE "cufault inject %s -e '%s' -- %s"

static void replace(char **text, char *by) {
    free(*text);
    *text = by;
}

void case_locate(SweepCase *item, const char *call, const Stack *frames, const Place *place) {
    static const Stack no_frames;
    const Place nowhere = {.site = NO_FRAME, .own = NO_FRAME, .text = ""};
    frames = frames ? frames : &no_frames;
    place = place ? place : &nowhere;
    replace(&item->call, heap_copy(call));
    replace(&item->function, frame_bare_function(&place->site));
    replace(&item->file, heap_copy(place->site.file));
    replace(&item->own_function, frame_bare_function(&place->own));
    replace(&item->own_file, heap_copy(place->own.file));
    replace(&item->place, heap_copy(place->text));
    replace(&item->stack, stack_innermost_lines(frames, MOST_FRAMES));
    replace(&item->folded_stack, stack_lines(frames, FRAMES_FOLDED, false, ""));
    item->lead_length = place->lead_length;
    item->line = place->site.line;
    item->own_line = place->own.line;
}

char *case_environment_words(void) {
    Facts variables = {0};
    environment_describe(&variables);
    char *words = heap_copy("");
    for (size_t i = 0; i < variables.count; i++) {
        OWNED char *pair =
            heap_format("%s=%s", fact_name_in(FACTS_OF_ENVIRONMENT, variables.items[i].key), variables.items[i].value);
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
    return (int64_t)(facts_number(&sweep->facts, FACT_CASES) + settings->shard + earlier * settings->shards);
}
