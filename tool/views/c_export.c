#include "tool/views/c_export.h"

#include "core/api/errors.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "core/store/routine.h"
#include "replayer/stand_in_kernel.h"
#include "replayer/whole_trace.h"
#include "tool/views/c_source.h"

#include <inttypes.h>
#include <sys/param.h>

/* The files in c_parts/. */
extern const char c_head[], c_checks[], c_host[], c_kernel[], c_partition[], c_ballast[], c_threads[], c_fork[];

typedef struct {
    CSource source;
    TextBuffer stretches, main;
    int64_t process, thread;
    Index thread_numbers;
    uint64_t calls, stretch_count, reach, left_out;
    bool has_threads, has_ballast, is_fork, is_of_wsl2;
} Export;

static void declare(Export *export, const char *const *symbols) {
    for (; *symbols; symbols++)
        c_declare_call(&export->source, api_find_variant(*symbols));
}

#define DECLARE(export, ...) declare(export, (const char *const[]){__VA_ARGS__, NULL})

/* With several threads, each run of calls by one of them is a function. */
static FILE *place_for(Export *export, int64_t thread) {
    if (!export->has_threads)
        return export->main.out;
    if (thread != export->thread) {
        if (!index_get(&export->thread_numbers, (uint64_t)thread))
            index_put(&export->thread_numbers, (uint64_t)thread, export->thread_numbers.count + 1);
        uint64_t number = index_get(&export->thread_numbers, (uint64_t)thread);
        export->stretch_count++;
        fprintf(export->stretches.out, "%sstatic void part_%" PRIu64 "_on_thread_%" PRIu64 "(void) {\n",
                export->thread ? "}\n\n" : "", export->stretch_count, number);
        fprintf(export->main.out, "    on_thread(%" PRIu64 ", part_%" PRIu64 "_on_thread_%" PRIu64 ");\n", number,
                export->stretch_count, number);
        export->thread = thread;
    }
    return export->stretches.out;
}

static void print_error(Export *export, FILE *out, int error) {
    const char *name = api_constant_name(api_driver_errors, error);
    if (name && !index_get(&export->source.declared, hash_text(1, name))) {
        index_put(&export->source.declared, hash_text(1, name), true);
        fprintf(export->source.constants.out, "#define %s %d\n", name, error);
    }
    if (name)
        fputs(name, out);
    else
        fprintf(out, "%d", error);
}

static void print_step(Export *export, FILE *out, const Step *step, uint64_t seq) {
    const Outcome *outcome = &step->outcome;
    bool needs_ballast = outcome->cause.kind == CAUSE_FULL_CARD || outcome->cause.kind == CAUSE_NEARLY_FULL_CARD;
    if (needs_ballast)
        fprintf(out, "    leave_free(%d, %" PRIu64 " * MiB);\n", outcome->memory.device, outcome->memory.free / MiB);
    if (outcome->had_failed) {
        fprintf(out, "    /* %s%s */\n    FAILS_WITH(", outcome->was_injected ? "injected; " : "",
                cause_text(outcome->cause.kind));
        print_error(export, out, outcome->recorded);
        fprintf(out, ", %" PRIu64 ", ", seq);
    } else {
        fprintf(out, "    %s(%" PRIu64 ", ", step->call.variant->call->call_class == CLASS_POLL ? "POLL" : "SUCCEEDS",
                seq);
    }
    c_print_call(&export->source, out, step);
    fputs(");\n", out);
    c_print_inner_outputs(&export->source, out, step);
    if (needs_ballast)
        fputs("    drop_ballast();\n", out);
    export->has_ballast |= needs_ballast;
    export->reach = MAX(export->reach, step->reach);
}

static bool take_step(const Step *step, const TraceCall *row, const Walker *walker, void *context) {
    const WalkedThread *thread = walker->thread;
    Export *export = context;
    const Outcome *outcome = &step->outcome;
    bool was_only_asking = outcome->recorded && !outcome->had_failed && !outcome->reason;
    if (thread->process->id != export->process || step->is_moot || was_only_asking ||
        outcome->reason == SKIP_AFTER_SHUTDOWN)
        return true;
    FILE *out = place_for(export, thread->id);
    if (outcome->reason) {
        export->left_out++;
        fprintf(out, "    /* Call %" PRIu64 ", %s, cannot be made again. */\n", row->seq,
                api_calls[outcome->call].name);
    } else {
        print_step(export, out, step, row->seq);
    }
    return ++export->calls <= C_EXPORT_MOST_CALLS;
}

static void choose_process(Export *export, Trace *trace) {
    TraceThread thread;
    TraceProcess process = {0};
    int64_t first_thread = 0;
    trace_seek(trace, 0);
    for (TraceCall row; trace_next_call(trace, &row) && trace_thread(trace, row.thread, &thread);) {
        bool has_failed = trace_call_went_wrong(trace, &row);
        if (!export->process || has_failed)
            export->process = thread.process;
        if (has_failed)
            break;
    }
    size_t others = 0;
    for (TraceStretch stretch; trace_next_stretch(trace, &stretch) && trace_thread(trace, stretch.thread, &thread);) {
        if (thread.process != export->process)
            others++;
        if (thread.process == export->process && !first_thread)
            first_thread = thread.id;
        export->has_threads |= thread.process == export->process && thread.id != first_thread;
    }
    export->is_fork = export->process && trace_process(trace, export->process, &process) && process.is_fork;
    if (others)
        say("the trace has several processes; the program makes the calls of %" PRId64 " alone", process.pid);
}

static bool is_of_wsl2(Trace *trace) {
    bool is_found = false;
    for (int64_t run = 0; (run = trace_next_run(trace, run));) {
        Facts facts = {0};
        trace_facts(trace, run, &facts);
        is_found |= !strcmp(facts_text(&facts, FACT_PLATFORM), "wsl2") ||
                    text_starts_with(facts_text(&facts, FACT_MODELLED_PLATFORM), "wsl2");
        facts_free(&facts);
    }
    return is_found;
}

static void print_image(FILE *out) {
    fputs("static const char stand_in_ptx[] =", out);
    for (const char *line = strstr(stand_in_ptx, "\n.version") + 1; *line; line += strcspn(line, "\n") + 1)
        if (*line != '\n')
            fprintf(out, "\n    \"%.*s\\n\"", (int)strcspn(line, "\n"), line);
    fputs(";\n\n", out);
}

static bool uses(const Export *export, Filling filling) {
    return export->source.fillings >> filling & 1;
}

static bool uses_host(const Export *export) {
    return uses(export, FILL_HOST) || uses(export, FILL_UNMAPPED) || uses(export, FILL_OUTPUTS);
}

static void declare_what_helpers_need(Export *export) {
    FILE *variables = export->source.variables.out;
    if (uses(export, FILL_KERNEL_PARAMETERS))
        DECLARE(export, "cuLibraryLoadData", "cuLibraryGetKernel");
    if (uses(export, FILL_PARTITION))
        DECLARE(export, "cuDeviceGetDevResource", "cuDevResourceGenerateDesc");
    if (export->has_ballast)
        DECLARE(export, "cuDevicePrimaryCtxRetain", "cuCtxPushCurrent_v2", "cuCtxPopCurrent_v2", "cuMemGetInfo_v2",
                "cuMemAlloc_v2", "cuMemFree_v2");
    if (export->is_fork)
        DECLARE(export, "cuInit");
    if (export->has_threads)
        fprintf(export->source.constants.out, "#define THREAD_COUNT %zu\n", export->thread_numbers.count);
    if (export->source.has_output)
        fputs("static uint64_t output[16];\n", variables);
    if (uses_host(export))
        fputs("static uint64_t host;\n", variables);
    if (uses(export, FILL_OUTPUTS))
        fputs("static uint64_t outputs[2048];\n", variables);
    if (uses(export, FILL_ZEROS))
        fputs("static uint64_t zeros[64];\n", variables);
    if (uses(export, FILL_CALLBACK))
        fputs("static void do_nothing(void) {}\n", variables);
}

static void print_helpers(FILE *out, const Export *export) {
    fputs(c_checks, out);
    if (uses_host(export) || uses(export, FILL_NEW_HOST))
        fputs(c_host, out);
    if (uses(export, FILL_IMAGE) || uses(export, FILL_KERNEL_PARAMETERS))
        print_image(out);
    if (uses(export, FILL_KERNEL_PARAMETERS))
        fputs(c_kernel, out);
    if (uses(export, FILL_PARTITION))
        fputs(c_partition, out);
    if (export->has_ballast)
        fputs(c_ballast, out);
    if (export->has_threads)
        fputs(c_threads, out);
    if (export->is_fork)
        fputs(c_fork, out);
}

static void print_main(FILE *out, Export *export) {
    fflush(export->main.out);
    if (export->has_ballast)
        fprintf(out,
                "int main(int argc, char **argv) {\n    may_fill_card = (argc > 1 && !strcmp(argv[1], "
                "\"--fill-card\"))%s;\n",
                export->is_of_wsl2 ? "" : " || access(\"/dev/dxg\", F_OK) != 0");
    else
        fputs("int main(void) {\n", out);
    if (export->is_fork)
        fputs("    go_on_in_a_child();\n", out);
    if (uses_host(export))
        fprintf(out, "    host = host_memory(%" PRIu64 " * MiB);\n", MIN(export->reach, 256 * GiB) / MiB + 3);
    if (uses(export, FILL_OUTPUTS))
        fputs("    for (int i = 0; i < 2048; i++)\n        outputs[i] = host;\n", out);
    fprintf(out, "%s    return %s;\n}\n", export->main.text,
            export->has_ballast ? "is_untested && !failed_again ? 2 : failed_again" : "failed_again");
}

bool c_export(FILE *out, Trace *trace, Problem *problem) {
    Export export = {0};
    TextBuffer *declarations[] = {&export.source.constants, &export.source.types, &export.source.functions,
                                  &export.source.variables};
    for (size_t i = 0; i < COUNT_OF(declarations); i++)
        text_buffer_begin(declarations[i]);
    text_buffer_begin(&export.stretches);
    text_buffer_begin(&export.main);
    choose_process(&export, trace);
    export.is_of_wsl2 = is_of_wsl2(trace);
    visit_steps(trace, 0, NULL, take_step, &export);
    declare_what_helpers_need(&export);
    if (export.thread)
        fputs("}\n", export.stretches.out);

    bool is_whole =
        trace_check(trace, problem) &&
        (export.calls <= C_EXPORT_MOST_CALLS ||
         PROBLEM(
             problem,
             "the trace has more than %d calls, which is too many for a program; cut it down with cufault shrink first",
             C_EXPORT_MOST_CALLS));
    if (is_whole)
        fputs(c_head, out);
    for (size_t i = 0; i < COUNT_OF(declarations); i++)
        section_close(declarations[i], is_whole ? out : NULL);
    if (is_whole)
        print_helpers(out, &export);
    section_close(&export.stretches, is_whole ? out : NULL);
    if (is_whole)
        print_main(out, &export);
    if (is_whole && export.left_out)
        say("%" PRIu64 " of the calls cannot be made again, and are comments in the program; cufault replay says why",
            export.left_out);
    section_close(&export.main, NULL);
    index_clear(&export.source.declared);
    index_clear(&export.thread_numbers);
    return is_whole;
}
