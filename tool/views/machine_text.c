#include "tool/views/machine_text.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "tool/views/doubt_report.h"
#include "tool/views/labelled.h"

#include <inttypes.h>
#include <string.h>

/* The parts that are not empty, with commas between. */
static char *joined(const char *const *parts, size_t count) {
    char *text = heap_copy("");
    for (size_t i = 0; i < count; i++) {
        OWNED char *earlier = text;
        text = heap_format("%s%s%s", earlier, *earlier && *parts[i] ? ", " : "", parts[i]);
    }
    return text;
}

void print_machine(FILE *out, const Facts *facts) {
    const char *platform = facts_text(facts, FACT_PLATFORM);
    const char *computer[] = {strcmp(platform, "linux") ? platform : "", facts_text(facts, FACT_OS),
                              facts_text(facts, FACT_KERNEL)};
    OWNED char *computer_text = joined(computer, COUNT_OF(computer));
    if (*computer_text)
        print_labelled(out, "machine", "%s", computer_text);

    bool is_real = !strcmp(facts_text(facts, FACT_DRIVER), "real");
    uint64_t cuda = facts_number(facts, FACT_DRIVER_CUDA);
    OWNED char *cuda_text = heap_format("CUDA %" PRIu64 ".%" PRIu64, cuda / 1000, cuda % 1000 / 10);
    const char *driver[] = {is_real ? "real" : "simulated", facts_text(facts, FACT_DRIVER_VERSION),
                            cuda ? cuda_text : "", is_real ? facts_text(facts, FACT_DRIVER_PATH) : ""};
    OWNED char *driver_text = joined(driver, COUNT_OF(driver));
    print_labelled(out, "driver", "%s", driver_text);
    if (*facts_text(facts, FACT_DRIVER_BEHIND))
        print_labelled(out, "behind it", "%s", facts_text(facts, FACT_DRIVER_BEHIND));

    for (uint64_t gpu = 0; gpu < 100 && *facts_of_gpu(facts, gpu, "name"); gpu++) {
        uint64_t memory = 0;
        parse_count(facts_of_gpu(facts, gpu, "memory"), &memory);
        OWNED char *label = heap_format("GPU %" PRIu64, gpu);
        print_labelled(out, label, "%s, %s", facts_of_gpu(facts, gpu, "name"), size_rounded(memory).text);
    }
}

void print_setting(FILE *out, const Facts *facts) {
    print_labelled(out, "command", "%s",
                   *facts_text(facts, FACT_REDACTED) ? "(redacted)" : facts_text(facts, FACT_COMMAND));
    for (size_t i = 0; i < facts->count; i++)
        if (fact_name_in(FACTS_OF_ENVIRONMENT, facts->items[i].key))
            print_labelled(out, "with", "%s=%s", fact_name_in(FACTS_OF_ENVIRONMENT, facts->items[i].key),
                           facts->items[i].value);
    print_machine(out, facts);
    if (*facts_text(facts, FACT_MODELLED_PLATFORM))
        print_labelled(out, "model", "%s: a reconstruction by cufault, not a recording of that platform",
                       facts_text(facts, FACT_MODELLED_PLATFORM));
    if (facts_number(facts, FACT_PLAYED_RESULTS))
        print_labelled(out, "results", "played back from a recording, not computed");
    if (*facts_text(facts, FACT_RESULTS_COUNT))
        print_labelled(out, "results", "it holds %" PRIu64 " of the GPU's, with %s of the program's data",
                       facts_number(facts, FACT_RESULTS_COUNT),
                       size_rounded(facts_number(facts, FACT_RESULTS_BYTES)).text);
}

void print_run(FILE *out, const Facts *facts) {
    print_setting(out, facts);
    NumberText duration = duration_rounded(facts_number(facts, FACT_DURATION_NS));
    if (facts_number(facts, FACT_SIGNAL))
        print_labelled(out, "ended", "by signal %s (%s) after %s", facts_text(facts, FACT_SIGNAL),
                       strsignal((int)facts_number(facts, FACT_SIGNAL)), duration.text);
    else if (*facts_text(facts, FACT_EXIT_STATUS))
        print_labelled(out, "ended", "with status %s after %s", facts_text(facts, FACT_EXIT_STATUS), duration.text);
    else
        print_labelled(out, "ended", facts_number(facts, FACT_SNAPSHOT) ? "not yet" : "unknown");
    if (*facts_text(facts, FACT_CUT_AFTER))
        print_labelled(out, "cut", "after call %s", facts_text(facts, FACT_CUT_AFTER));
    Doubts doubts = {0};
    doubts_from_facts(&doubts, facts, 1);
    print_doubts(out, &doubts, NULL);
    doubts_free(&doubts);
}
