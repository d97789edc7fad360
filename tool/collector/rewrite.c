#include "tool/collector/rewrite.h"

#include "core/api/garbage.h"
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "tool/collector/builder.h"

#include <inttypes.h>
#include <unistd.h>

typedef struct {
    Trace *trace;
    uint64_t started_ns;
    Index runs, processes, threads, stacks, links; /* From its ids to the output's. */
    Index cuts;                                    /* From its runs to their last whole calls, plus 1. */
    Index cut_places;                              /* The same, in the output. */
    bool has_row;
    TraceCall row;
} Input;

typedef struct {
    bool redacts;
    bool is_excerpt; /* It stands for one failure, and not for the run. */
    TraceWriter *writer;
    Builder *builder;
    uint64_t started_ns, run_count, process_count, link_count;
} Output;

static void copy_fact(const Output *output, int64_t run, const Fact *fact) {
    bool is_doubt = fact_name_in(FACTS_OF_DOUBTS, fact->key);
    bool is_capped = fact_is(fact, FACT_CUT_REASON) && !strcmp(fact->value, CAPPED_REASON);
    bool is_of_results = text_starts_with(fact->key, "results.");
    if (is_of_results || ((is_doubt || text_starts_with(fact->key, "dropped.")) && output->is_excerpt))
        return;
    if (!output->redacts || fact_is_shareable(fact) || is_capped)
        writer_set_fact(output->writer, run, fact_named(fact->key), fact->value);
    else if (is_doubt) /* Its detail may name files. */
        writer_set_fact(output->writer, run, fact_named(fact->key), "");
}

static void copy_runs(Input *input, Output *output) {
    input->started_ns = UINT64_MAX;
    for (int64_t run = 0; (run = trace_next_run(input->trace, run));) {
        Facts facts = {0};
        int64_t id = (int64_t)++output->run_count;
        index_put(&input->runs, (uint64_t)run, (uint64_t)id);
        trace_facts(input->trace, run, &facts);
        for (size_t i = 0; i < facts.count; i++)
            copy_fact(output, id, &facts.items[i]);
        if (output->redacts)
            writer_set_fact(output->writer, id, FACT_REDACTED, "1");
        if (*facts_text(&facts, FACT_CUT_AFTER))
            index_put(&input->cuts, (uint64_t)run, facts_number(&facts, FACT_CUT_AFTER) + 1);
        if (facts_number(&facts, FACT_STARTED_NS) < input->started_ns)
            input->started_ns = facts_number(&facts, FACT_STARTED_NS);
        facts_free(&facts);
    }
    if (input->started_ns < output->started_ns)
        output->started_ns = input->started_ns;
}

static int64_t copy_process(Input *input, Output *output, int64_t id) {
    TraceProcess copy;
    if (!index_get(&input->processes, (uint64_t)id) && trace_process(input->trace, id, &copy)) {
        copy.id = (int64_t)++output->process_count;
        copy.run = (int64_t)index_get(&input->runs, (uint64_t)copy.run);
        if (output->redacts)
            copy.command = "";
        index_put(&input->processes, (uint64_t)id, (uint64_t)copy.id);
        writer_add_process(output->writer, &copy);
    }
    return (int64_t)index_get(&input->processes, (uint64_t)id);
}

static int64_t copy_thread(Input *input, Output *output, TraceThread copy) {
    if (!index_get(&input->threads, (uint64_t)copy.id)) {
        copy.process = copy_process(input, output, copy.process);
        copy.name = output->redacts ? "" : copy.name;
        index_put(&input->threads, (uint64_t)copy.id, (uint64_t)writer_add_thread(output->writer, &copy));
    }
    return (int64_t)index_get(&input->threads, (uint64_t)copy.id);
}

static void copy_processes(Input *input, Output *output) {
    for (TraceProcess process = {0}; trace_next_process(input->trace, &process);)
        copy_process(input, output, process.id);
    for (TraceThread thread = {0}; trace_next_thread(input->trace, &thread);)
        copy_thread(input, output, thread);
}

/* Native frames keep their offsets, so that calls from one place can still be told from the rest. */
static void redact_stack(Stack *stack) {
    size_t kept = 0;
    for (size_t depth = 0; depth < stack->count; depth++) {
        Frame bare = NO_FRAME;
        bare.offset = stack->frames[depth].offset;
        if (!frame_is_python(&stack->frames[depth]))
            stack->frames[kept++] = bare;
    }
    stack->count = kept;
    if (stack->site >= kept)
        stack->site = 0;
}

static int64_t copy_stack(Input *input, const Output *output, int64_t id) {
    int64_t copied = (int64_t)index_get(&input->stacks, (uint64_t)id);
    if (copied || !id)
        return copied;
    Stack stack = *trace_stack(input->trace, id);
    if (output->redacts)
        redact_stack(&stack);
    uint64_t key = stack.site;
    for (size_t depth = 0; depth < stack.count; depth++)
        key = frame_hash(key, &stack.frames[depth]);
    copied = writer_add_stack(output->writer, key, &stack);
    index_put(&input->stacks, (uint64_t)id, (uint64_t)copied);
    return copied;
}

static void redact_call(TraceCall *row, uint64_t words[PACK_MAX_WORDS]) {
    Call *call = &row->call;
    for (unsigned arg = 0; arg < call->variant->arg_count; arg++) {
        if (call->variant->args[arg].role == API_TEXT && call->args[arg]) {
            call->args[arg] = 0;
            call->uncaptured |= 1U << arg;
        }
    }
    call_blank_garbage(call, trace_call_succeeded(row));
    row->word_count = call_pack(call, PACK_ALL, words);
    row->words = words;
}

static TraceRemark copy_remark(Input *input, Output *output, TraceRemark remark) {
    if (remark.link && !index_get(&input->links, remark.link))
        index_put(&input->links, remark.link, ++output->link_count);
    remark.link = index_get(&input->links, remark.link);
    if (remark.repeats)
        remark.last_end_ns = saturating_add(remark.last_end_ns, input->started_ns - output->started_ns);
    if (output->redacts)
        remark.rule = remark.log = ""; /* The driver's log can name kernels and files. */
    return remark;
}

static void follow_cut(Input *input, const Output *output, int64_t process_id, uint64_t old_seq) {
    TraceProcess process;
    if (input->cuts.count && trace_process(input->trace, process_id, &process) &&
        old_seq < index_get(&input->cuts, (uint64_t)process.run))
        index_put(&input->cut_places, (uint64_t)process.run, builder_last_seq(output->builder) + 1);
}

static void copy_call(Input *input, Output *output) {
    TraceCall row = input->row;
    TraceRemark remark;
    TraceThread thread;
    uint64_t words[PACK_MAX_WORDS];
    if (!trace_thread(input->trace, row.thread, &thread))
        return;
    if (row.remark) {
        remark = copy_remark(input, output, *row.remark);
        row.remark = &remark;
    }
    if (output->redacts)
        redact_call(&row, words);
    if (output->is_excerpt)
        row.dropped_before = 0;
    row.thread = copy_thread(input, output, thread);
    row.stack = copy_stack(input, output, row.stack);
    row.start_ns = saturating_add(row.start_ns, input->started_ns - output->started_ns);
    builder_add(output->builder, &row);
    KernelArguments arguments;
    if (trace_kernel_arguments(input->trace, &input->row, &arguments))
        writer_add_arguments(output->writer, row.seq, &arguments);
    follow_cut(input, output, thread.process, input->row.seq);
}

static uint64_t wall_time(const Input *input) {
    uint64_t duration = api_stands_at_entry(input->row.call.variant->call) ? 0 : input->row.duration_ns;
    return saturating_add(input->started_ns, input->row.start_ns + duration);
}

static void copy_calls(Input *inputs, size_t count, Output *output) {
    for (size_t i = 0; i < count; i++)
        inputs[i].has_row = trace_next_call(inputs[i].trace, &inputs[i].row);
    for (;;) {
        Input *earliest = NULL;
        for (Input *input = inputs; input < inputs + count; input++)
            if (input->has_row && (!earliest || wall_time(input) < wall_time(earliest)))
                earliest = input;
        if (!earliest)
            return;
        copy_call(earliest, output);
        earliest->has_row = trace_next_call(earliest->trace, &earliest->row);
    }
}

static void copy_chosen_calls(Input *input, const Rewrite *rewrite, Output *output) {
    writer_set_fact(output->writer, 1, FACT_SHRUNK, "1");
    for (size_t i = 0; i < rewrite->only_count; i++) {
        if (!i || rewrite->only[i] != rewrite->only[i - 1] + 1)
            trace_seek(input->trace, rewrite->only[i]);
        if (trace_next_call(input->trace, &input->row))
            copy_call(input, output);
    }
}

static void renumber_cuts(Input *input, const Output *output) {
    for (int64_t run = 0; (run = trace_next_run(input->trace, run));) {
        uint64_t place = index_get(&input->cut_places, (uint64_t)run);
        OWNED char *seq = heap_format("%" PRIu64, place ? place - 1 : 0);
        if (index_get(&input->cuts, (uint64_t)run))
            writer_set_fact(output->writer, (int64_t)index_get(&input->runs, (uint64_t)run), FACT_CUT_AFTER, seq);
    }
}

static bool write_output(const Rewrite *rewrite, Input *inputs, Problem *problem) {
    Output output = {.redacts = rewrite->redacts, .is_excerpt = rewrite->only, .started_ns = UINT64_MAX};
    OWNED char *partial = heap_format("%s.%d.partial", rewrite->output, getpid());
    if (!writer_check_path(rewrite->output, rewrite->replaces, problem) ||
        !(output.writer = writer_create(partial, false, problem)))
        return false;
    output.builder = builder_create(output.writer);
    for (size_t i = 0; i < rewrite->input_count; i++) {
        copy_runs(&inputs[i], &output);
        if (!rewrite->only)
            copy_processes(&inputs[i], &output);
    }
    if (rewrite->only)
        copy_chosen_calls(inputs, rewrite, &output);
    else
        copy_calls(inputs, rewrite->input_count, &output);
    builder_finish(output.builder);
    bool written = true;
    for (size_t i = 0; i < rewrite->input_count && written; i++) {
        renumber_cuts(&inputs[i], &output);
        written = trace_check(inputs[i].trace, problem);
    }
    written = written && writer_finish(output.writer, problem);
    writer_close(output.writer);
    if (written && !file_rename_over(partial, rewrite->output))
        written = PROBLEM(problem, "cannot create %s: %m", rewrite->output);
    unlink(partial);
    return written;
}

bool rewrite_traces(const Rewrite *rewrite, Problem *problem) {
    OWNED Input *inputs = heap_zeroed(rewrite->input_count * sizeof *inputs);
    size_t opened = 0;
    while (opened < rewrite->input_count && (inputs[opened].trace = trace_open(rewrite->inputs[opened], problem)))
        opened++;
    bool written = opened == rewrite->input_count && write_output(rewrite, inputs, problem);
    for (Input *input = inputs; input < inputs + opened; input++) {
        Index *indexes[] = {&input->runs,  &input->processes, &input->threads,   &input->stacks,
                            &input->links, &input->cuts,      &input->cut_places};
        for (size_t i = 0; i < COUNT_OF(indexes); i++)
            index_clear(indexes[i]);
        trace_close(input->trace);
    }
    return written;
}
