#include "playback/format/results.h"

#include "core/common/heap.h"

#include <stdlib.h>
#include <string.h>

uint64_t results_length(const ResultsHeader *header) {
    uint64_t parts[] = {saturating_multiply(header->kernel_count, sizeof(RecordedKernel)),
                        saturating_multiply(header->track_count, sizeof(ResultTrack)),
                        saturating_multiply(header->result_count, sizeof(RecordedResult)),
                        saturating_multiply(header->launch_count, sizeof(KernelLaunch)),
                        header->name_bytes,
                        header->content_bytes};
    uint64_t length = sizeof *header;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        length = saturating_add(length, parts[i]);
    return length;
}

Results results_at(const void *block) {
    const ResultsHeader *header = block;
    Results results = {.header = *header, .kernels = (const void *)(header + 1)};
    results.tracks = (const void *)(results.kernels + header->kernel_count);
    results.results = (const void *)(results.tracks + header->track_count);
    results.launches = (const void *)(results.results + header->result_count);
    results.names = (const void *)(results.launches + header->launch_count);
    results.contents = results.names + header->name_bytes;
    return results;
}

static bool lies_inside(uint64_t start, uint64_t length, uint64_t whole) {
    return start <= whole && length <= whole - start;
}

bool results_next_range(const Results *results, const RecordedResult *change, uint64_t *at, ChangedRange *range,
                        const char **bytes) {
    if (!lies_inside(*at, sizeof *range, change->content_length))
        return false;
    const char *start = results->contents + change->content + *at;
    memcpy(range, start, sizeof *range);
    if (!lies_inside(*at + sizeof *range, range->length, change->content_length) ||
        !lies_inside(range->offset, range->length, range->region.size))
        return false;
    *bytes = start + sizeof *range;
    *at += sizeof *range + range->length;
    return true;
}

static bool has_sound_kernels(const Results *results) {
    uint64_t name_bytes = results->header.name_bytes;
    for (size_t i = 0; i < results->header.kernel_count; i++)
        if (results->kernels[i].name >= name_bytes || (i && results->kernels[i].id <= results->kernels[i - 1].id))
            return false;
    return !name_bytes || !results->names[name_bytes - 1];
}

/* Equal contents are stored once and in the order of their first use, so only one at the end of those seen is new. */
static bool has_sound_content(const Results *results, const RecordedResult *result, ResultKind kind, uint64_t *seen) {
    if (!lies_inside(result->content, result->content_length, results->header.content_bytes))
        return false;
    bool is_new = result->content >= *seen;
    if (is_new)
        *seen = result->content + result->content_length;
    if (kind == RESULT_COPY)
        return result->size && (!result->content_length || result->content_length == result->size);
    uint64_t at = 0;
    const char *bytes;
    for (ChangedRange range; is_new && results_next_range(results, result, &at, &range, &bytes);) {
    }
    return !result->size && (!is_new || at == result->content_length);
}

static bool has_sound_results(const Results *results, const ResultTrack *track, uint64_t *seen) {
    const RecordedResult *first = results->results + track->first_result;
    for (const RecordedResult *result = first; result < first + track->result_count; result++) {
        bool follows = result == first || result->first_launch == result[-1].first_launch + result[-1].launch_count;
        if (!follows || result->own_launch_count > result->launch_count ||
            !lies_inside(result->first_launch, result->launch_count, results->header.launch_count) ||
            !has_sound_content(results, result, track->kind, seen))
            return false;
    }
    return true;
}

static bool has_sound_tracks(const Results *results) {
    uint64_t next = 0;
    uint64_t seen = 0;
    for (const ResultTrack *track = results->tracks; track < results->tracks + results->header.track_count; track++) {
        if (track->kind >= RESULT_KIND_COUNT || track->first_result != next || !track->result_count ||
            !lies_inside(next, track->result_count, results->header.result_count) ||
            !has_sound_results(results, track, &seen))
            return false;
        next += track->result_count;
    }
    return next == results->header.result_count;
}

bool results_check(const void *block, size_t length, Problem *problem) {
    const ResultsHeader *header = block;
    if (length < sizeof *header || header->format != RESULTS_FORMAT || results_length(header) != length)
        return PROBLEM(problem, "they are not as long as they say");
    Results results = results_at(block);
    if (!has_sound_kernels(&results))
        return PROBLEM(problem, "their list of kernels is damaged");
    return has_sound_tracks(&results) || PROBLEM(problem, "one of them lies outside its bounds");
}

static int by_id(const void *id, const void *kernel) {
    return compare_amounts(*(const uint32_t *)id, ((const RecordedKernel *)kernel)->id);
}

const RecordedKernel *results_find_kernel(const Results *results, uint32_t id) {
    return bsearch(&id, results->kernels, results->header.kernel_count, sizeof *results->kernels, by_id);
}
