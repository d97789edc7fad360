#include "tool/views/diff_report.h"

#include "core/common/text.h"
#include "tool/views/call_text.h"
#include "tool/views/doubt_report.h"
#include "tool/views/json.h"
#include "tool/views/machine_text.h"

#include <inttypes.h>

static const char *const keys[DIFFERENCE_KINDS] = {"result", "arguments", "only_in_a", "only_in_b"};
static const char *const sides[] = {"A", "B"};

static bool find_call(Trace *trace, uint64_t seq, TraceCall *row, TraceThread *thread) {
    trace_seek(trace, seq);
    return seq && trace_next_call(trace, row) && trace_thread(trace, row->thread, thread);
}

static void print_side(FILE *out, Trace *trace, size_t side, uint64_t seq) {
    TraceCall row;
    TraceThread thread;
    if (!find_call(trace, seq, &row, &thread))
        return;
    fprintf(out, "  %s: call %" PRIu64 ", thread %" PRId64 ": ", sides[side], seq, thread.number);
    print_call(out, &row.call);
    fputs(row.finished ? " = " : " never returned", out);
    if (row.finished)
        print_result(out, row.result);
    fputs(trace_call_injected(&row) ? " (injected)\n" : "\n", out);
    if (row.kernel) {
        fputs("     kernel ", out);
        text_print(out, trace_text(trace, row.kernel));
        fputc('\n', out);
    }
    print_frames(out, trace_stack(trace, row.stack), FRAMES_FOLDED, "     ");
}

static void print_counts(FILE *out, const uint64_t counts[DIFFERENCE_KINDS], const char *name) {
    fprintf(out, "%9" PRIu64 " %9" PRIu64 " %9" PRIu64 " %9" PRIu64 "  %s\n", counts[0], counts[1], counts[2],
            counts[3], name);
}

static MachineDifferences differences_of(Trace *const traces[2]) {
    Facts facts[2] = {0};
    for (size_t side = 0; side < 2; side++)
        trace_facts(traces[side], trace_next_run(traces[side], 0), &facts[side]);
    MachineDifferences differences = machine_differences(&facts[0], &facts[1]);
    machine_difference_add(&differences, "exit status", facts_text(&facts[0], FACT_EXIT_STATUS),
                           facts_text(&facts[1], FACT_EXIT_STATUS));
    facts_free(&facts[0]);
    facts_free(&facts[1]);
    return differences;
}

void diff_report_text(FILE *out, Trace *const traces[2], const Diff *diff) {
    static const char *const headings[DIFFERENCE_KINDS] = {"the same call has another result",
                                                           "the call has other arguments", "only A makes this call",
                                                           "only B makes this call"};
    MachineDifferences machines = differences_of(traces);
    print_machine_differences(out, &machines, "in A", "in B");
    machine_differences_free(&machines);
    for (size_t side = 0; side < 2; side++) {
        Doubts doubts = {0};
        trace_doubts(traces[side], &doubts);
        print_doubts(out, &doubts, sides[side]);
        doubts_free(&doubts);
    }
    if (diff->differences) {
        fprintf(out, "first difference: %s\n", headings[diff->first.kind]);
        for (size_t side = 0; side < 2; side++)
            print_side(out, traces[side], side, diff->first.seqs[side]);
        fprintf(out, "\n%9s %9s %9s %9s\n", "result", "arguments", "only in A", "only in B");
    }
    for (size_t id = 0; id < API_CALL_COUNT; id++)
        if (diff->of_call[id][0] | diff->of_call[id][1] | diff->of_call[id][2] | diff->of_call[id][3])
            print_counts(out, diff->of_call[id], api_calls[id].name);
    fprintf(out, "%" PRIu64 " call%s alike, %" PRIu64 " difference%s; A has %zu thread%s, B has %zu\n", diff->same,
            text_plural(diff->same), diff->differences, text_plural(diff->differences), diff->threads[0],
            text_plural(diff->threads[0]), diff->threads[1]);
}

static json_t *json_side(Trace *trace, uint64_t seq) {
    TraceCall row;
    TraceThread thread;
    if (!find_call(trace, seq, &row, &thread))
        return json_null();
    return json_pack("{sI sI ss so so}", "seq", (json_int_t)seq, "thread", (json_int_t)thread.number, "name",
                     row.call.variant->call->name, "result", row.finished ? json_integer(row.result) : json_null(),
                     "args", json_arguments(&row.call));
}

static json_t *json_counts(const uint64_t counts[DIFFERENCE_KINDS]) {
    json_t *object = json_object();
    for (size_t kind = 0; kind < DIFFERENCE_KINDS; kind++)
        json_object_set_new(object, keys[kind], json_integer((json_int_t)counts[kind]));
    return object;
}

static json_t *json_doubts_of_both(Trace *const traces[2]) {
    json_t *both = json_array();
    for (size_t side = 0; side < 2; side++) {
        Doubts doubts = {0};
        trace_doubts(traces[side], &doubts);
        json_t *list = json_doubts(&doubts);
        for (size_t i = 0; i < doubts.count; i++)
            json_object_set_new(json_array_get(list, i), "trace", json_string(side ? "b" : "a"));
        json_array_extend(both, list);
        json_decref(list);
        doubts_free(&doubts);
    }
    return both;
}

void diff_report_json(FILE *out, Trace *const traces[2], const Diff *diff) {
    MachineDifferences machines = differences_of(traces);
    json_t *calls = json_object();
    json_t *first = json_null();
    for (size_t id = 0; id < API_CALL_COUNT; id++)
        if (diff->of_call[id][0] | diff->of_call[id][1] | diff->of_call[id][2] | diff->of_call[id][3])
            json_object_set_new(calls, api_calls[id].name, json_counts(diff->of_call[id]));
    if (diff->differences)
        first = json_pack("{ss so so}", "kind", keys[diff->first.kind], "a", json_side(traces[0], diff->first.seqs[0]),
                          "b", json_side(traces[1], diff->first.seqs[1]));
    json_print(out, json_pack("{sI sI so so so so so}", "same", (json_int_t)diff->same, "differences",
                              (json_int_t)diff->differences, "first", first, "kinds", json_counts(diff->of_kind),
                              "calls", calls, "machines", json_machine_differences(&machines, "a", "b"), "doubts",
                              json_doubts_of_both(traces)));
    fputc('\n', out);
    machine_differences_free(&machines);
}
