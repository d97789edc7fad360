#include "tool/analysis/retries.h"

#include "core/common/heap.h"

enum { MOST_OPEN = 1024 };

static bool hash_object(const ApiField *field, void *at, void *hash) {
    if (api_is_address(field) || field->role == API_OBJECT)
        *(uint64_t *)hash = hash_word(*(uint64_t *)hash, field_load(field, at)) | 1;
    return true;
}

Request request_of(Trace *trace, const TraceCall *row) {
    const Place *place = trace_place(trace, row->stack);
    Request request = {.api = row->call.variant->call};
    bool acquires = api_acquires(request.api) && api_kind_is_memory(request.api->kind);
    call_bytes(&row->call, &request.bytes);
    if (place->has_site && !api_is_meant_to_wait(request.api))
        request.line = place->site_line;
    if (!acquires)
        call_visit_inputs(&row->call, hash_object, &request.arguments);
    return request;
}

bool request_repeats(const Request *failed, const Request *later, unsigned leeway) {
    bool has_its_size = later->bytes == failed->bytes || leeway & RETRY_OF_ANY_SIZE ||
                        (later->bytes < failed->bytes && leeway & RETRY_SMALLER);
    bool has_its_line = later->line == failed->line || !later->line || !failed->line || leeway & RETRY_FROM_ANY_LINE;
    return later->api == failed->api && has_its_size &&
           (has_its_line || (failed->arguments && later->arguments == failed->arguments));
}

void *open_requests_find(const OpenRequests *open, const Request *later, unsigned leeway) {
    for (size_t i = open->count; i-- > 0;)
        if (request_repeats(open->items[i], later, leeway))
            return open->items[i];
    return NULL;
}

void *open_requests_add(OpenRequests *open, Request *failed) {
    Request *oldest = open->count == MOST_OPEN ? open->items[0] : NULL;
    open_requests_remove(open, oldest);
    APPEND(open->items, open->count) = failed;
    return oldest;
}

void open_requests_remove(OpenRequests *open, const Request *settled) {
    size_t kept = 0;
    for (size_t i = 0; i < open->count; i++)
        if (open->items[i] != settled)
            open->items[kept++] = open->items[i];
    open->count = kept;
}

void open_requests_end(void *open) {
    OpenRequests *ended = open;
    while (ended->count)
        free(ended->items[--ended->count]);
    free(ended->items);
}
