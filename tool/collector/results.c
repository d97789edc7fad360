#include "tool/collector/results.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/text.h"
#include "core/store/stored_results.h"
#include "playback/format/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

typedef struct {
    ResultKind kind;
    uint64_t size, launch_count; /* The second counts all of its thread's that come before it. */
    bool has_content;
    uint64_t digest;
} Result;

typedef struct {
    KernelLaunch *launches;
    size_t launch_count;
    size_t launches_before_last_result; /* Of the process. */
    size_t *results;                    /* Places in those of the process. */
    size_t result_count;
} Thread;

typedef struct {
    int32_t rank;
    Index threads;
    Result *results;
    size_t result_count;
    Thread **busy; /* Those that have launched since the last result. */
    size_t busy_count;
} Process;

typedef struct {
    const char *bytes;
    uint64_t length, offset;
    bool is_placed;
} Content;

typedef struct {
    ResultsHeader header;
    RecordedKernel *kernels;
    ResultTrack *tracks;
    RecordedResult *results;
    KernelLaunch *launches;
    TextBuffer names, contents;
    Index by_digest, kernel_places; /* The places count from 1. */
    const Process *process;
} Assembly;

static void add_kernel(Assembly *assembly, const LogEntry *entry, const char *name) {
    if (index_get(&assembly->kernel_places, entry->key))
        return;
    APPEND(assembly->kernels, assembly->header.kernel_count) =
        (RecordedKernel){(uint32_t)entry->key, (uint32_t)ftell(assembly->names.out), entry->value, 0};
    index_put(&assembly->kernel_places, entry->key, assembly->header.kernel_count);
    fprintf(assembly->names.out, "%.*s%c", (int)entry->length, name, '\0');
}

static void add_launch(Process *process, Thread *thread, const char *bytes) {
    if (thread->launch_count == thread->launches_before_last_result)
        APPEND(process->busy, process->busy_count) = thread;
    memcpy(&APPEND(thread->launches, thread->launch_count), bytes, sizeof(KernelLaunch));
}

static void add_result(Process *process, Thread *thread, const LogEntry *entry) {
    APPEND(thread->results, thread->result_count) = process->result_count;
    APPEND(process->results, process->result_count) =
        (Result){.kind = entry->type == LOGGED_COPY ? RESULT_COPY : RESULT_CHANGE,
                 .size = entry->value,
                 .launch_count = MIN(entry->key, thread->launch_count)};
    for (; process->busy_count; process->busy_count--) {
        Thread *busy = process->busy[process->busy_count - 1];
        busy->launches_before_last_result = busy->launch_count;
    }
}

static void add_content(Assembly *assembly, Process *process, const LogEntry *entry, const char *bytes) {
    Content *content = index_object(&assembly->by_digest, entry->value, sizeof *content);
    if (!content->length)
        *content = (Content){.bytes = bytes, .length = entry->length};
    if (entry->key - 1 < process->result_count) {
        process->results[entry->key - 1].has_content = true;
        process->results[entry->key - 1].digest = entry->value;
    }
}

/* A process that was killed may have left its last entry unfinished. */
static void read_log(Assembly *assembly, Process *process, const char *log, size_t length) {
    LogEntry entry;
    for (size_t at = 0; length - at >= sizeof entry; at += sizeof entry + entry.length) {
        memcpy(&entry, log + at, sizeof entry);
        if (entry.length > length - at - sizeof entry)
            return;
        const char *bytes = log + at + sizeof entry;
        Thread *thread = index_object(&process->threads, entry.thread, sizeof *thread);
        if (entry.type == LOGGED_PROCESS)
            process->rank = (int32_t)entry.value;
        else if (entry.type == LOGGED_KERNEL)
            add_kernel(assembly, &entry, bytes);
        else if (entry.type == LOGGED_LAUNCH && entry.length == sizeof(KernelLaunch))
            add_launch(process, thread, bytes);
        else if (entry.type == LOGGED_COPY || entry.type == LOGGED_CHANGE)
            add_result(process, thread, &entry);
        else if (entry.type == LOGGED_CONTENT)
            add_content(assembly, process, &entry, bytes);
    }
}

static const Content *place_content(Assembly *assembly, const Result *result) {
    static const Content none;
    Content *content = result->has_content ? index_find_object(&assembly->by_digest, result->digest) : NULL;
    if (content && !content->is_placed) {
        content->is_placed = true;
        content->offset = (uint64_t)ftell(assembly->contents.out);
        fwrite(content->bytes, 1, content->length, assembly->contents.out);
    }
    return content ? content : &none;
}

/* Returns how many of the thread's launches its results need. */
static uint64_t place_track(Assembly *assembly, const Thread *thread, ResultKind kind) {
    ResultsHeader *header = &assembly->header;
    ResultTrack track = {(uint32_t)header->result_count, 0, assembly->process->rank, kind};
    uint64_t start = 0;
    uint64_t own_start = 0;
    for (size_t i = 0; assembly->process->results && i < thread->result_count; i++) {
        const Result *result = &assembly->process->results[thread->results[i]];
        if (result->kind != kind) {
            own_start = result->launch_count;
            continue;
        }
        const Content *content = place_content(assembly, result);
        uint32_t count = (uint32_t)saturating_subtract(result->launch_count, start);
        uint32_t own_count = (uint32_t)MIN(count, saturating_subtract(result->launch_count, own_start));
        APPEND(assembly->results, header->result_count) =
            (RecordedResult){result->size,    content->offset,
                             content->length, header->launch_count + start,
                             count,           own_count ? own_count : count};
        start += count;
        track.result_count++;
    }
    if (track.result_count)
        APPEND(assembly->tracks, header->track_count) = track;
    return start;
}

static void place_thread(const Thread *thread, Assembly *assembly) {
    uint64_t needed = place_track(assembly, thread, RESULT_COPY);
    uint64_t for_changes = place_track(assembly, thread, RESULT_CHANGE);
    /* Those of a helper are kept for their shapes. */
    needed = thread->result_count ? MAX(needed, for_changes) : thread->launches_before_last_result;
    for (size_t i = 0; i < needed; i++) {
        APPEND(assembly->launches, assembly->header.launch_count) = thread->launches[i];
        uint64_t place = thread->result_count ? 0 : index_get(&assembly->kernel_places, thread->launches[i].kernel);
        if (place)
            assembly->kernels[place - 1].helper_launches++;
    }
}

static void end_thread(void *thread) {
    free(((Thread *)thread)->launches);
    free(((Thread *)thread)->results);
}

/* A content that a log has for a result of its own is placed before the log goes. */
static void add_process(Assembly *assembly, const char *log, size_t length) {
    Process process = {.rank = -1};
    read_log(assembly, &process, log, length);
    assembly->process = &process;
    FOR_EACH_OBJECT (const Thread, thread, &process.threads)
        place_thread(thread, assembly);
    assembly->process = NULL;
    index_free_objects(&process.threads, end_thread);
    free(process.results);
    free(process.busy);
}

static int by_id(const void *one, const void *other) {
    return compare_amounts(((const RecordedKernel *)one)->id, ((const RecordedKernel *)other)->id);
}

static void write_part(FILE *out, void *part, size_t size, size_t count) {
    if (count)
        fwrite(part, size, count, out);
    free(part);
}

static char *finish_block(Assembly *assembly, size_t *length) {
    ResultsHeader *header = &assembly->header;
    char *names = text_buffer_end(&assembly->names);
    char *contents = text_buffer_end(&assembly->contents);
    header->name_bytes = assembly->names.length;
    header->content_bytes = assembly->contents.length;
    if (header->kernel_count)
        qsort(assembly->kernels, header->kernel_count, sizeof *assembly->kernels, by_id);
    TextBuffer block;
    FILE *out = text_buffer_begin(&block);
    fwrite(header, sizeof *header, 1, out);
    write_part(out, assembly->kernels, sizeof *assembly->kernels, header->kernel_count);
    write_part(out, assembly->tracks, sizeof *assembly->tracks, header->track_count);
    write_part(out, assembly->results, sizeof *assembly->results, header->result_count);
    write_part(out, assembly->launches, sizeof *assembly->launches, header->launch_count);
    write_part(out, names, 1, header->name_bytes);
    write_part(out, contents, 1, header->content_bytes);
    index_free_objects(&assembly->by_digest, NULL);
    index_clear(&assembly->kernel_places);
    char *bytes = text_buffer_end(&block);
    *length = block.length;
    return bytes;
}

void collect_results(const Session *session, TraceWriter *writer, Facts *facts) {
    Assembly assembly = {.header = {RESULTS_FORMAT, .is_capped = session->results_bytes > session->results_cap}};
    text_buffer_begin(&assembly.names);
    text_buffer_begin(&assembly.contents);
    for (uint32_t process = 1; process <= session->processes; process++) {
        OWNED char *name = heap_format(RESULTS_LOG_NAME, process);
        OWNED char *path = session_path(session, name);
        size_t length = 0;
        OWNED char *log = file_read(path, 4 * RESULTS_LARGEST_CAP, &length);
        if (log)
            add_process(&assembly, log, length);
    }
    size_t length;
    OWNED char *block = finish_block(&assembly, &length);
    facts_set(facts, FACT_RESULTS_COUNT, "%" PRIu64, assembly.header.result_count);
    facts_set(facts, FACT_RESULTS_BYTES, "%" PRIu64, assembly.header.content_bytes);
    facts_set(facts, FACT_RESULTS_STORED, "%" PRIu64, writer_add_results(writer, block, length));
    if (assembly.header.is_capped)
        facts_set(facts, doubt_key(DOUBT_LOST_RESULTS), "it has those that came before --max-results, %s, was reached",
                  size_exact(session->results_cap).text);
}
