/* Copies to the host, under playback. */
#include "playback/host_regions.h"
#include "playback/player.h"

#include <sys/param.h>

enum { REMEMBERED_UPLOADS = 16 };

/* What has been copied since the last launch. */
static struct {
    Index tickets;
    struct {
        uint64_t address, size;
    } uploads[REMEMBERED_UPLOADS];
    size_t upload_count;
} recent;

void played_copies_forget(void) {
    index_clear(&recent.tickets);
    recent.upload_count = 0;
}

static void take_upload(const Step *upload) {
    size_t place = recent.upload_count++ % REMEMBERED_UPLOADS;
    recent.uploads[place].address = upload->other;
    recent.uploads[place].size = rows_size(&upload->host);
    index_clear(&recent.tickets);
}

/* Whether no kernel can have had a part in the bytes, so that the simulator's own are right. */
static bool is_simulated(const Step *copy) {
    for (size_t i = 0; i < MIN(recent.upload_count, REMEMBERED_UPLOADS); i++)
        if (copy->other >= recent.uploads[i].address &&
            copy->other + rows_size(&copy->host) <= recent.uploads[i].address + recent.uploads[i].size)
            return true;
    return !playback.tally.header->has_launched;
}

/* The recording has no copies between hosts, but a fallback may have put a kernel's output into pinned memory. */
static bool plays_host_copy(PendingRequest *pending) {
    if (!pending->player->seen_failures || !pending->request.launch_count)
        return false;
    pending_find_match(pending);
    return pending->match.ends_alike && !pending->match.missing && pending_decide(pending);
}

static bool plays_download(PendingRequest *pending, const Step *copy) {
    pending_find_match(pending);
    if (!is_simulated(copy))
        return pending_decide(pending);
    if (pending->match.result != NO_RESULT)
        pending_decide(pending);
    return false;
}

static uint64_t take_request(ThreadWork *thread_work, const Step *copy, void *caller) {
    PendingRequest pending =
        pending_begin(thread_work, RESULT_COPY, thread_work->launch_count, rows_size(&copy->host), caller);
    uint64_t source = hash_word(copy->other, pending.request.size);
    if (pending.progress->cursor.is_recovering && copy->other && index_get(&recent.tickets, source))
        return index_get(&recent.tickets, source);
    if (!(copy->type == STEP_DOWNLOAD ? plays_download(&pending, copy) : plays_host_copy(&pending)))
        return 0;
    if (pending.player->first_copy == NO_RESULT)
        pending.player->first_copy = pending.match.result;
    index_put(&recent.tickets, source, pending.match.result + 1);
    return pending.match.result + 1;
}

uint64_t played_copies_take(ThreadWork *thread_work, const Step *copy, void *caller) {
    if (copy->type == STEP_DOWNLOAD || copy->type == STEP_HOST_COPY)
        return take_request(thread_work, copy, caller);
    if (copy->type == STEP_UPLOAD && copy->other)
        take_upload(copy);
    else
        played_copies_forget();
    return 0;
}

void played_copies_finish(uint64_t ticket, const Step *copy) {
    const RecordedResult *result = &playback.results.results[ticket - 1];
    if (result->content_length == rows_size(&copy->host))
        host_regions_write(copy, playback.results.contents + result->content);
    else
        note((Departure){NOTE_UNRECORDED, (uint32_t)ticket - 1, .size = rows_size(&copy->host)});
}
