#include "tool/collector/merger.h"

#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "recorder/ticks.h"
#include "tool/collector/overlap.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/param.h>

typedef struct MergedLane {
    LaneReader reader;
    int64_t thread;
    LaneProgress stored, written; /* Just after the last call taken, and what the trace says. */
    PollRun polls;
    bool has_call;
    uint64_t time; /* Where `call` stands in the run. */
    SpoolCall call;
    uint64_t unfinished_words[API_MAX_ARGS];
} MergedLane;

static void add_lane(Merger *merger, uint32_t number) {
    Intake *intake = merger->intake;
    MergedLane *lane = heap_zeroed(sizeof *lane);
    lane->stored = lane->written = writer_progress(intake->writer, number);
    lane->thread = lane->stored.thread;
    if (!lane_reader_open(&lane->reader, intake->session->folder, number, lane->stored.position)) {
        free(lane);
        return;
    }
    intake_process(intake, &lane->reader.process);
    merger->lanes = heap_resize(merger->lanes, merger->lane_count + 1, sizeof(MergedLane *));
    merger->heap = heap_resize(merger->heap, merger->lane_count + 1, sizeof(MergedLane *));
    merger->lanes[merger->lane_count++] = lane;
    index_put(&merger->known_lanes, number, true);
}

static void note_lost_lane(Merger *merger) {
    merger->has_lost_lane = true;
    intake_cut(merger->intake, MERGER_LOST_LANE);
}

/* In a repair, lanes are also missing because the first collector was done with them. */
static void account_for_lanes(Merger *merger, uint32_t usable) {
    enum { MOST_LANES = 1 << 20 };
    const Intake *intake = merger->intake;
    if (merger->has_lost_lane || merger->known_lanes.count >= usable)
        return;
    for (uint32_t number = 1; number <= intake->session->lanes && number < MOST_LANES; number++)
        if (!index_get(&merger->known_lanes, number) && writer_progress(intake->writer, number).position)
            index_put(&merger->known_lanes, number, true);
    if (merger->known_lanes.count < usable && intake->keep != KEEP_NOTHING)
        note_lost_lane(merger);
}

static void find_new_lanes(Merger *merger) {
    static const char prefix[] = "lane-";
    uint32_t usable = merger->intake->session->usable_lanes;
    DIR *folder = opendir(merger->intake->session->folder);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        uint64_t number;
        if (text_starts_with(entry->d_name, prefix) && parse_count(entry->d_name + strlen(prefix), &number) &&
            number <= UINT32_MAX && !index_get(&merger->known_lanes, number))
            add_lane(merger, (uint32_t)number);
    }
    if (folder)
        closedir(folder);
    account_for_lanes(merger, usable);
}

static bool read_call(Merger *merger, MergedLane *lane) {
    LaneReader *reader = &lane->reader;
    for (RecordHead *record; (record = lane_reader_next(reader));) {
        if (record->type == RECORD_THREAD)
            lane->thread = intake_thread(merger->intake, reader, record);
        else if (record->type == RECORD_STACK)
            intake_stack(merger->intake, reader, record);
        else if (lane_reader_call(reader, record, &lane->call))
            return true;
    }
    return reader->is_dead && !reader->is_damaged &&
           lane_reader_unfinished(reader, &lane->call, lane->unfinished_words);
}

static bool advance_lane(Merger *merger, MergedLane *lane) {
    lane->has_call = read_call(merger, lane);
    if (lane->has_call && !lane->thread && merger->intake->keep != KEEP_NOTHING) {
        lane->reader.is_damaged = true;
        lane->has_call = false;
    }
    if (lane->has_call)
        lane->time = api_stands_at_entry(lane->call.call.variant->call) ? lane->call.start : lane->call.end;
    merger->met_damage |= lane->reader.is_damaged;
    return lane->has_call;
}

/* On a coarse clock, an address can be handed to another thread within one tick, but not freed and allocated again. */
static bool precedes(const MergedLane *a, const MergedLane *b) {
    if (a->time != b->time)
        return a->time < b->time;
    return !api_stands_at_entry(a->call.call.variant->call) && api_stands_at_entry(b->call.call.variant->call);
}

static void sift_down(MergedLane **heap, size_t count, size_t at) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        if (child + 1 < count && precedes(heap[child + 1], heap[child]))
            child++;
        if (!precedes(heap[child], heap[at]))
            break;
        MergedLane *parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

static void make_heap(MergedLane **heap, size_t count) {
    for (size_t i = count / 2; i-- > 0;)
        sift_down(heap, count, i);
}

static bool is_of_same_process(const MergedLane *a, const MergedLane *b) {
    return a != b && a->reader.process.number == b->reader.process.number;
}

/* The release may be the very reason, so such a call stays behind it. */
static bool was_refused(const SpoolCall *call) {
    return api_is_failure(call->call.variant->call, call->result) && !(call->has_remark && call->remark.injection);
}

/* A call stands at its return, by when its effect may have let another thread release what it used: a host function can
 * destroy its own stream. Such calls move up to the release, which is first in the heap, and then come before it. */
static bool move_uses_up(MergedLane **heap, size_t count) {
    const MergedLane *release = heap[0];
    bool has_moved = false;
    for (size_t i = 1; i < count; i++) {
        const SpoolCall *call = &heap[i]->call;
        if (call->start <= release->time && call->finished && !was_refused(call) &&
            is_of_same_process(heap[i], release) && overlap_may_use(&call->call, true, &release->call.call)) {
            heap[i]->time = release->time;
            has_moved = true;
        }
    }
    if (has_moved)
        make_heap(heap, count);
    return has_moved;
}

/* Whether such a call is still in the driver. One that hangs there is not waited for long, or the spool would grow. */
static bool awaits_use(const Merger *merger, const MergedLane *release, uint64_t settled) {
    static const uint64_t most_ticks = (uint64_t)1 << 35; /* 10 to 35 s, as the clock goes. */
    for (size_t i = 0; i < merger->lane_count && settled - release->time < most_ticks; i++) {
        const MergedLane *lane = merger->lanes[i];
        if (lane->reader.running.variant && lane->reader.running_since <= release->time &&
            is_of_same_process(lane, release) && overlap_may_use(&lane->reader.running, false, &release->call.call))
            return true;
    }
    return false;
}

/* Far longer than a store can stay unseen by another core. */
enum { MARGIN_TICKS = 1000000 };

void merger_await_margin(const Merger *merger) {
    bool uses_tsc = merger->intake->session->uses_tsc;
    for (uint64_t end = ticks_ordered(uses_tsc) + MARGIN_TICKS; ticks_ordered(uses_tsc) <= end;)
        nanosleep(&(struct timespec){0, MILLISECOND}, NULL);
}

/* The time up to which every call is in the spool. */
static uint64_t settled_time(Merger *merger) {
    uint64_t now = ticks_ordered(merger->intake->session->uses_tsc);
    uint64_t settled = saturating_subtract(now, MARGIN_TICKS);
    find_new_lanes(merger);
    for (size_t i = 0; i < merger->lane_count; i++) {
        uint64_t bound = lane_reader_refresh(&merger->lanes[i]->reader);
        settled = MIN(bound, settled);
        if (merger->lanes[i]->reader.was_removed)
            note_lost_lane(merger);
    }
    return settled;
}

size_t merger_advance(Merger *merger, size_t most, bool is_last) {
    uint64_t settled = settled_time(merger);
    uint64_t cut = merger->intake->session->cut_ticks;
    if (is_last)
        settled = UINT64_MAX;
    if (cut && cut < settled)
        settled = cut;

    MergedLane **heap = merger->heap;
    size_t waiting = 0;
    for (size_t i = 0; i < merger->lane_count; i++)
        if (merger->lanes[i]->has_call || advance_lane(merger, merger->lanes[i]))
            heap[waiting++] = merger->lanes[i];
    make_heap(heap, waiting);

    size_t taken = 0;
    while (taken < most && waiting && heap[0]->time <= settled) {
        MergedLane *lane = heap[0];
        if (api_stands_at_entry(lane->call.call.variant->call)) {
            if (move_uses_up(heap, waiting))
                continue;
            if (!is_last && awaits_use(merger, lane, settled))
                break;
        }
        taken++;
        intake_call(merger->intake, lane->thread, &lane->call, &lane->polls);
        lane->stored = (LaneProgress){lane->reader.position, lane->thread};
        if (!advance_lane(merger, lane))
            heap[0] = heap[--waiting];
        sift_down(heap, waiting, 0);
    }
    return taken;
}

void merger_write_progress(Merger *merger) {
    for (size_t i = 0; i < merger->lane_count; i++) {
        MergedLane *lane = merger->lanes[i];
        intake_write_polls(merger->intake, &lane->polls);
        if (lane->stored.position != lane->written.position)
            writer_set_progress(merger->intake->writer, lane->reader.number, lane->written = lane->stored);
    }
}

static void close_lane(MergedLane *lane, bool removes_files) {
    lane_reader_close(&lane->reader, removes_files);
    free(lane);
}

void merger_trim_spool(Merger *merger) {
    size_t kept = 0;
    for (size_t i = 0; i < merger->lane_count; i++) {
        MergedLane *lane = merger->lanes[i];
        lane_reader_trim(&lane->reader, lane->written.position);
        if (lane->reader.is_dead && !lane->has_call)
            close_lane(lane, true);
        else
            merger->lanes[kept++] = lane;
    }
    merger->lane_count = kept;
}

void merger_find_living(const Merger *merger, Living *living) {
    for (size_t i = 0; i < merger->lane_count; i++) {
        index_put(&living->processes, merger->lanes[i]->reader.process.number, true);
        index_put(&living->threads, (uint64_t)merger->lanes[i]->thread, true);
    }
}

void merger_find_busy_cores(const Merger *merger, cpu_set_t *cores) {
    CPU_ZERO(cores);
    for (size_t i = 0; i < merger->lane_count; i++) {
        const LaneReader *reader = &merger->lanes[i]->reader;
        int32_t core = reader->file->core;
        if (reader->file->position != reader->limit && core >= 0 && core < CPU_SETSIZE)
            CPU_SET(core, cores);
    }
}

/* The lane's writer goes on meanwhile, so a call counts only if it was there before it was read, and still is after. */
void merger_add_calls_in_progress(const Merger *merger, Intake *intake) {
    for (size_t i = 0; i < merger->lane_count; i++) {
        const MergedLane *lane = merger->lanes[i];
        const LaneReader *reader = &lane->reader;
        SpoolCall call;
        uint64_t words[API_MAX_ARGS];
        if (lane->thread && !lane->has_call && reader->running.variant &&
            lane_reader_call_in_progress(reader, &call, words) && call.start == reader->running_since &&
            reader->file->position == reader->limit)
            intake_call(intake, lane->thread, &call, &(PollRun){0});
    }
}

uint32_t merger_live_pid(const Merger *merger) {
    for (size_t i = 0; i < merger->lane_count; i++)
        if (!merger->lanes[i]->reader.is_dead)
            return merger->lanes[i]->reader.process.pid;
    return 0;
}

void merger_free(Merger *merger) {
    for (size_t i = 0; i < merger->lane_count; i++)
        close_lane(merger->lanes[i], false);
    index_clear(&merger->known_lanes);
    free(merger->lanes);
    free(merger->heap);
}
