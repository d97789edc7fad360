#include "tool/views/check_report.h"

#include "core/common/colour.h"
#include "core/common/heap.h"
#include "core/common/text.h"
#include "tool/views/doubt_report.h"
#include "tool/views/json.h"

#include <inttypes.h>

typedef struct {
    const char *name;
    int64_t process, thread;
    Frame site; /* Lasts until the next stack is read. */
    int64_t kernel;
} Place;

static Place place_of_call(Trace *trace, uint64_t seq) {
    TraceCall row;
    TraceThread thread;
    Place place = {.name = "", .site = {"", "", "", 0, 0}};
    trace_seek(trace, seq);
    if (!seq || !trace_next_call(trace, &row) || !trace_thread(trace, row.thread, &thread))
        return place;
    const TraceStack *stack = trace_stack(trace, row.stack);
    return (Place){row.call.variant->call->name, thread.process, thread.number,
                   stack->count ? stack->frames[stack->site] : place.site, row.kernel};
}

void print_place(FILE *out, Trace *trace, uint64_t seq, bool names_call) {
    Place place = place_of_call(trace, seq);
    OWNED char *site =
        *place.site.module || place.site.offset || place.site.line ? frame_text(&place.site, false) : NULL;
    OWNED char *kernel = heap_format("%.80s", trace_text(trace, place.kernel));
    fprintf(out, "call %" PRIu64 "%s%s%s", seq, names_call ? ", " : "", names_call ? place.name : "",
            *kernel ? " of " : "");
    text_print(out, kernel);
    TraceProcess process = {0};
    bool has_several = trace_next_process(trace, &process);
    if (has_several && trace_next_process(trace, &process) && trace_process(trace, place.process, &process))
        fprintf(out, ", process %" PRId64, process.pid);
    fprintf(out, ", thread %" PRId64 "%s%s", place.thread, site ? ", in " : "", site ? site : "");
}

static void print_finding(FILE *out, Trace *trace, const Finding *finding) {
    static const Tint tints[] = {[SEVERITY_WARNING] = TINT_DOUBTFUL, [SEVERITY_ERROR] = TINT_BAD};
    fprintf(out, "%s%s[%s]%s: ", colour(out, tints[finding->severity]), severity_names[finding->severity],
            check_rule_names[finding->rule], colour(out, TINT_PLAIN));
    text_print(out, finding->message);
    if (finding_has_place(finding)) {
        fputs("\n  ", out);
        print_place(out, trace, finding->seq, finding->rule == CHECK_MANAGED_ACCESS || finding->rule == CHECK_LEAK);
    }
    if (finding->count > 1)
        fprintf(out, ", and %" PRIu64 " more like it", finding->count - 1);
    for (size_t i = 0; i < finding->detail_count; i++) {
        fputs("\n  ", out);
        text_print(out, finding->details[i].text);
        if (finding->details[i].seq) {
            fputs(": ", out);
            print_place(out, trace, finding->details[i].seq, true);
        }
    }
    fputs("\n  fix: ", out);
    text_print(out, finding->fix);
    fputs("\n\n", out);
}

void check_report_text(FILE *out, Trace *trace, const Findings *findings, bool has_told_doubts) {
    const Doubts *doubts = &findings->doubts;
    for (size_t i = 0; i < doubts->count && !has_told_doubts; i++)
        if (doubt_effect(doubts->items[i].kind, CLAIM_NO_FINDINGS) != EFFECT_FINDING)
            print_doubt(out, &doubts->items[i], NULL);
    for (size_t i = 0; i < findings->count; i++)
        print_finding(out, trace, findings->items[i]);
    fprintf(out, "%" PRIu64 " call%s", findings->calls, text_plural(findings->calls));
    for (int severity = SEVERITY_ERROR; severity >= SEVERITY_NOTE; severity--) {
        size_t count = findings_count(findings, (Severity)severity);
        fprintf(out, "%s %zu %s%s", severity == SEVERITY_ERROR ? ":" : ",", count, severity_names[severity],
                text_plural(count));
    }
    if (findings->suppressed)
        fprintf(out, "; %zu suppressed", findings->suppressed);
    if (doubts_status(doubts, CLAIM_NO_FINDINGS, 0))
        fputs("; but this run cannot be judged", out);
    fputc('\n', out);
}

static json_t *with_place(json_t *object, Trace *trace, uint64_t seq) {
    Place place = place_of_call(trace, seq);
    if (seq)
        json_object_update_new(
            object, json_pack("{ss sI so so so}", "name", place.name, "thread", (json_int_t)place.thread, "function",
                              *place.site.function ? json_text(place.site.function) : json_null(), "file",
                              *place.site.file ? json_text(place.site.file) : json_null(), "line",
                              place.site.line ? json_integer(place.site.line) : json_null()));
    json_object_set_new(object, "seq", seq ? json_integer((json_int_t)seq) : json_null());
    return object;
}

static json_t *json_finding(Trace *trace, const Finding *finding) {
    json_t *details = json_array();
    for (size_t i = 0; i < finding->detail_count; i++)
        json_array_append_new(details, with_place(json_pack("{so}", "text", json_text(finding->details[i].text)), trace,
                                                  finding->details[i].seq));
    return with_place(json_pack("{ss ss so so sI so}", "rule", check_rule_names[finding->rule], "severity",
                                severity_names[finding->severity], "message", json_text(finding->message), "fix",
                                json_text(finding->fix), "count", (json_int_t)finding->count, "details", details),
                      trace, finding->seq);
}

void check_report_json(FILE *out, Trace *trace, const Findings *findings, json_t *expectations) {
    json_t *list = json_array();
    for (size_t i = 0; i < findings->count; i++)
        json_array_append_new(list, json_finding(trace, findings->items[i]));
    json_print(out, json_pack("{sI sI so so so}", "calls", (json_int_t)findings->calls, "suppressed",
                              (json_int_t)findings->suppressed, "findings", list, "doubts",
                              json_doubts(&findings->doubts), "expectations", expectations));
    fputc('\n', out);
}
