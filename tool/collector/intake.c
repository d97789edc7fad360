#include "tool/collector/intake.h"

#include "core/api/garbage.h"
#include "core/common/numbers.h"
#include "core/model/cause.h"
#include "core/place/resolve.h"
#include "core/store/routine.h"
#include "recorder/ticks.h"

#include <ctype.h>
#include <stdio.h>

void intake_begin(Intake *intake, Session *session, TraceWriter *writer, uint64_t max_size, Symbols *symbols) {
    *intake = (Intake){.session = session,
                       .writer = writer,
                       .builder = builder_create(writer),
                       .symbols = symbols,
                       .max_size = max_size};
    Facts facts = {0};
    trace_facts(writer_trace(writer), 1, &facts);
    intake->is_cut = *facts_text(&facts, FACT_CUT_AFTER);
    intake->keep = strcmp(facts_text(&facts, FACT_CUT_REASON), CAPPED_REASON) ? KEEP_EVERYTHING : KEEP_FAILURES;
    facts_free(&facts);
}

void intake_end(Intake *intake) {
    builder_finish(intake->builder);
    index_clear(&intake->stack_ids);
}

void intake_cut(Intake *intake, const char *reason) {
    if (intake->is_cut)
        return;
    char seq[24];
    snprintf(seq, sizeof seq, "%llu", (unsigned long long)builder_last_seq(intake->builder));
    writer_set_fact(intake->writer, 1, FACT_CUT_AFTER, seq);
    writer_set_fact(intake->writer, 1, FACT_CUT_REASON, reason);
    intake->is_cut = true;
}

static void keep_less(Intake *intake) {
    intake->keep++;
    intake_cut(intake, CAPPED_REASON);
    if (intake->session->keep < intake->keep)
        intake->session->keep = intake->keep;
}

/* Accounts for about `bytes` more, and gives up on ordinary calls, and later on failures too, as the limit nears. */
static void make_room(Intake *intake, uint64_t bytes) {
    enum { BYTES_PER_HOLDING = 64, SLACK = 48 * KiB /* A new page for every table, and the closing facts. */ };
    if (!intake->max_size)
        return;
    intake->unmeasured_size += 2 * bytes; /* Pages can be half empty. */
    while (intake->unmeasured_size > intake->room && intake->keep != KEEP_NOTHING) {
        uint64_t for_failures = intake->keep == KEEP_EVERYTHING ? intake->max_size / 8 : 0;
        uint64_t taken = writer_size(intake->writer) + builder_live_count(intake->builder) * BYTES_PER_HOLDING + SLACK +
                         for_failures;
        intake->room = taken < intake->max_size ? intake->max_size - taken : 0;
        intake->unmeasured_size = 2 * bytes;
        if (intake->unmeasured_size > intake->room)
            keep_less(intake);
    }
}

void intake_process(Intake *intake, const SpoolProcess *process) {
    make_room(intake, 64 + strlen(process->command));
    if (intake->keep != KEEP_NOTHING)
        writer_add_process(intake->writer, &(TraceProcess){process->number, 1, process->pid, process->parent_pid,
                                                           process->rank, process->is_fork, process->command});
}

int64_t intake_thread(Intake *intake, LaneReader *lane, const RecordHead *record) {
    const ThreadRecord *thread = (const ThreadRecord *)record;
    char name[sizeof thread->name + 1] = "";
    lane->is_damaged |= record->words != WORDS_IN(ThreadRecord) || !lane->process.number;
    make_room(intake, 64);
    if (lane->is_damaged || intake->keep == KEEP_NOTHING)
        return 0;
    memcpy(name, thread->name, sizeof thread->name);
    return writer_add_thread(intake->writer,
                             &(TraceThread){0, lane->process.number, thread->number, thread->tid, name});
}

static int64_t stack_id(Intake *intake, uint64_t identity) {
    int64_t id = (int64_t)index_get(&intake->stack_ids, identity);
    if (!id && identity && (id = writer_find_stack(intake->writer, identity)))
        index_put(&intake->stack_ids, identity, (uint64_t)id);
    return id;
}

void intake_stack(Intake *intake, LaneReader *lane, const RecordHead *record) {
    PackedStack packed;
    if (!lane_reader_stack(lane, record, &packed) || stack_id(intake, ((const StackRecord *)record)->identity))
        return;
    Stack stack;
    stack_resolve(intake->symbols, &packed, trace_own_code(writer_trace(intake->writer)), &stack);
    uint64_t bytes = 0;
    for (size_t i = 0; i < stack.count; i++)
        bytes += 64 + strlen(stack.frames[i].function) + strlen(stack.frames[i].file);
    make_room(intake, bytes);
    line_survey_add(&intake->lines, &stack);
    if (intake->keep != KEEP_NOTHING)
        writer_add_stack(intake->writer, ((const StackRecord *)record)->identity, &stack);
}

void intake_write_polls(Intake *intake, PollRun *polls) {
    if (polls->repeats > 1 && polls->repeats != polls->written_repeats)
        writer_set_repeats(intake->writer, polls->seq, polls->repeats, polls->last_end_ns);
    polls->written_repeats = polls->repeats;
}

static bool is_foldable(const SpoolCall *call) {
    const ApiCall *api = call->call.variant->call;
    return api->call_class == CLASS_POLL && call->word_count == 1 && call->finished && !call->has_remark &&
           !api_is_failure(api, call->result);
}

static bool repeats_poll(const PollRun *polls, int64_t thread, const SpoolCall *call) {
    return polls->variant == call->call.variant && polls->thread == thread && polls->argument == call->words[0] &&
           polls->result == call->result && polls->stack == call->stack;
}

static uint64_t span_ns(const Intake *intake, uint64_t from, uint64_t to) {
    return to > from ? ticks_to_ns(intake->session, to - from) : 0;
}

static TraceRemark remark_of(const SpoolRemark *remark) {
    return (TraceRemark){.injection = remark->injection < INJECTION_COUNT ? remark->injection : INJECTION_NONE,
                         .rule = remark->rule,
                         .link = remark->link,
                         .has_reading = remark->has_reading,
                         .device = remark->device,
                         .free_bytes = remark->free_bytes,
                         .total_bytes = remark->total_bytes,
                         .log = remark->log};
}

static bool is_kept(Intake *intake, const SpoolCall *call) {
    if (!intake->max_size)
        return true;
    bool notable = !call->finished || api_is_failure(call->call.variant->call, call->result) ||
                   (call->has_remark && call->remark.injection);
    if (notable || intake->keep == KEEP_EVERYTHING)
        make_room(intake, 128 + call->word_count * 20 + (call->has_remark ? call->remark.words * 8U : 0) +
                              (call->arguments ? call->arguments->count * 20 : 0));
    return intake->keep == KEEP_EVERYTHING || (notable && intake->keep == KEEP_FAILURES);
}

static void count_failure(Intake *intake, const TraceCall *row) {
    if (!trace_call_failed(row) || (row->result == CUDA_ERROR_DEINITIALIZED && !trace_call_injected(row)))
        return;
    intake->failures++;
    if (result_may_be_routine(row->result) && intake->unsure_count < INTAKE_MOST_UNSURE)
        intake->unsure_failures[intake->unsure_count++] = row->seq;
}

/* The unset fields of a struct can be what is left of a secret. Other garbage stays, since it helps to find its source.
 */
static bool has_text_for_garbage(const SpoolCall *call) {
    enum { SHORTEST_TEXT = 6 };
    const unsigned char *bytes = (const unsigned char *)call->words;
    size_t run = 0;
    if (call->call.variant->call->effect != API_ACQUIRES)
        return false;
    for (size_t i = 0; i < call->word_count * sizeof *call->words && run < SHORTEST_TEXT; i++)
        run = isprint(bytes[i]) ? run + 1 : 0;
    return run == SHORTEST_TEXT && cause_finds_unknown_values(&call->call, &(DirtyFields){0});
}

void intake_call(Intake *intake, int64_t thread, const SpoolCall *call, PollRun *polls) {
    uint64_t origin = intake->session->origin_ticks;
    bool foldable = is_foldable(call);
    if (foldable && repeats_poll(polls, thread, call) && intake->keep == KEEP_EVERYTHING) {
        intake->calls++;
        polls->repeats++;
        polls->last_end_ns = span_ns(intake, origin, call->end);
        return;
    }
    if (polls->variant) {
        intake_write_polls(intake, polls);
        *polls = (PollRun){0};
    }
    if (!is_kept(intake, call))
        return;
    if (has_text_for_garbage(call))
        call_blank_garbage(&call->call, call->finished && !call->result);
    TraceRemark remark;
    TraceCall row = {.thread = thread,
                     .stack = stack_id(intake, call->stack),
                     .finished = call->finished,
                     .result = call->result,
                     .start_ns = span_ns(intake, origin, call->start),
                     .duration_ns = span_ns(intake, call->start, call->end),
                     .call = call->call,
                     .words = call->words,
                     .word_count = call->word_count};
    const SpoolRemark *said = &call->remark;
    if (call->has_remark && (!call->arguments || said->injection || said->has_reading || *said->log)) {
        remark = remark_of(&call->remark);
        row.remark = &remark;
    }
    builder_add(intake->builder, &row);
    if (call->arguments)
        builder_add_arguments(intake->builder, call->arguments);
    intake->calls++;
    count_failure(intake, &row);
    if (call->has_remark && call->remark.has_scheduler)
        *(SchedulerReading *)index_object(&intake->scheduler_readings, row.seq, sizeof(SchedulerReading)) =
            call->remark.scheduler;
    if (foldable)
        *polls = (PollRun){.seq = row.seq,
                           .repeats = 1,
                           .variant = call->call.variant,
                           .argument = call->words[0],
                           .stack = call->stack,
                           .thread = thread,
                           .result = call->result};
}
