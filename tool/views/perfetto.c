#include "tool/views/perfetto.h"

#include "core/common/heap.h"
#include "core/common/text.h"
#include "tool/analysis/usage.h"
#include "tool/views/call_text.h"
#include "tool/views/doubt_report.h"
#include "tool/views/json.h"

#include "core/api/errors.h"
#include <inttypes.h>
#include <sys/param.h>

/* Processes and threads go by their ids in the trace, since a merged one can have the same pid twice. */
typedef struct {
    int64_t process, thread;
    uint64_t ns;
} Moment;

typedef struct {
    FILE *out;
    const char *separator;
    Usage usage;
    Index origins;     /* Their Moments, by seq. */
    Index next_starts; /* By thread: the earliest start of its next slice. */
} Export;

/* A thread whose id equals its process's would be taken for the main thread. */
static json_int_t thread_number(int64_t id) {
    return (json_int_t)(((uint64_t)id + 1000000) & INT32_MAX);
}

static void print_event(Export *export, const char *phase, Moment moment, json_t *event) {
    json_object_update_new(event, json_pack("{ss sI sI sf}", "ph", phase, "pid", (json_int_t)moment.process, "tid",
                                            thread_number(moment.thread), "ts", (double)moment.ns / 1000));
    json_print_element(export->out, &export->separator, event);
}

static void print_name(Export *export, const char *what, Moment moment, const char *name) {
    print_event(export, "M", moment, json_pack("{ss s{so}}", "name", what, "args", "name", json_text(name)));
}

static void print_names(Export *export, Trace *trace) {
    for (TraceProcess process = {0}; trace_next_process(trace, &process);) {
        OWNED char *name = process.rank < 0 ? heap_format("%.200s (pid %" PRId64 ")", process.command, process.pid)
                                            : heap_format("%.200s (rank %" PRId64 ", pid %" PRId64 ")", process.command,
                                                          process.rank, process.pid);
        print_name(export, "process_name", (Moment){.process = process.id}, name);
    }
    for (TraceThread thread = {0}; trace_next_thread(trace, &thread);) {
        OWNED char *name = heap_format("t%" PRId64 " %s (tid %" PRId64 ")", thread.number, thread.name, thread.tid);
        print_name(export, "thread_name", (Moment){thread.process, thread.id, 0}, name);
    }
}

static json_t *slice_arguments(Trace *trace, const TraceCall *row) {
    const char *site = trace_place(trace, row->stack)->text;
    json_t *object = json_pack("{so so so}", "seq", json_amount(row->seq), "result",
                               row->finished ? json_integer(error_code(row->result)) : json_string("never returned"),
                               "call", json_arguments(&row->call));
    if (*site)
        json_object_set_new(object, "site", json_text(site));
    if (row->kernel)
        json_object_set_new(object, "kernel", json_text(trace_text(trace, row->kernel)));
    if (row->remark) {
        TextBuffer buffer;
        print_remark(text_buffer_begin(&buffer), row, "");
        OWNED char *notes = text_buffer_end(&buffer);
        json_object_set_new(object, "notes", json_text(notes));
    }
    return object;
}

static void print_flow(Export *export, Moment moment) {
    const TraceCall *row = &export->usage.row;
    if (row->remark->injection == INJECTION_DEFERRED)
        *(Moment *)index_object(&export->origins, row->seq, sizeof moment) = moment;
    const Moment *origin = as_pointer(index_get(&export->origins, row->remark->origin));
    for (int end = 0; origin && end < 2; end++)
        print_event(export, end ? "f" : "s", end ? moment : *origin,
                    json_pack("{ss ss so ss}", "name", "deferred error", "cat", "failure", "id", json_amount(row->seq),
                              "bp", "e"));
}

/* Slices of one thread may not overlap, and a flow finds only one that has a length. */
static void print_slice(Export *export) {
    const Usage *usage = &export->usage;
    const TraceCall *row = &usage->row;
    const ApiCall *api = row->call.variant->call;
    Moment moment = {usage->process->walked.id, row->thread,
                     MAX(row->start_ns, index_get(&export->next_starts, (uint64_t)row->thread))};
    uint64_t end_ns = MAX(trace_call_end_ns(row), saturating_add(moment.ns, 1));
    index_put(&export->next_starts, (uint64_t)row->thread, saturating_add(end_ns, 1));
    print_event(export, "X", moment,
                json_pack("{ss ss sf so}", "name", api->name, "cat", api_class_name(api->call_class), "dur",
                          (double)(end_ns - moment.ns) / 1000, "args", slice_arguments(usage->trace, row)));
    if (row->remark)
        print_flow(export, moment);
    if (!usage->has_failed)
        return;
    moment.ns = end_ns;
    print_event(export, "i", moment,
                json_pack("{so ss ss s{so sb}}", "name",
                          json_sprintf("%s%s", trace_call_injected(row) ? "injected " : "",
                                       failure_name(row->finished, row->result).text),
                          "cat", "failure", "s", "p", "args", "seq", json_amount(row->seq), "injected",
                          trace_call_injected(row)));
}

static void print_counter(Export *export, int resource, const char *what, uint64_t bytes) {
    const ProcessUsage *process = export->usage.process;
    print_event(export, "C", (Moment){process->walked.id, export->usage.row.thread, process->now_ns},
                json_pack("{ss s{so}}", "name", resource_name(resource).text, "args", what, json_amount(bytes)));
}

static void print_counters(Export *export) {
    const Usage *usage = &export->usage;
    for (int resource = 0; usage->changed >> resource; resource++)
        if (usage->changed >> resource & 1)
            print_counter(export, resource, "held", usage_total(usage->process->held[resource]));
    if (!usage->reading.total)
        return;
    print_counter(export, usage->reading.device, "free", usage->reading.free);
    print_counter(export, usage->reading.device, "limit", usage->reading.total);
}

bool perfetto_export(FILE *out, Trace *trace, Problem *problem) {
    Export export = {.out = out, .separator = "\n"};
    fputs("{\"displayTimeUnit\": \"ns\", \"traceEvents\": [", out);
    print_names(&export, trace);
    for (usage_begin(&export.usage, trace); usage_next(&export.usage) && !ferror(out);) {
        print_slice(&export);
        print_counters(&export);
    }
    Doubts doubts = {0};
    trace_doubts(trace, &doubts);
    fputs("\n], \"otherData\": ", out);
    json_print(out, json_pack("{so}", "doubts", json_doubts(&doubts)));
    fputs("}\n", out);
    doubts_free(&doubts);
    usage_end(&export.usage);
    index_free_objects(&export.origins, NULL);
    index_clear(&export.next_starts);
    return trace_check(trace, problem);
}
