#include "tool/analysis/check/rounds.h"

/* Most calls of a trace have only their caller, which says nothing of where own code is. */
static void follow_laps(const Walk *walk, Rounds *rounds, uint64_t *own_line) {
    const Place *place = walk_place(walk);
    bool ends_step = rounds->is_in_step && api_is_meant_to_wait(walk->api);
    rounds->is_in_step = !ends_step && (rounds->is_in_step || walk->api->call_class == CLASS_LAUNCH);
    rounds->lap += (place->own.is_own && place->lead_line != *own_line) || ends_step;
    if (place->own.is_own)
        *own_line = place->lead_line;
}

void rounds_count_laps(const Walk *walk, Rounds *rounds, uint64_t *own_line) {
    if (!rounds->counts_laps)
        follow_laps(walk, rounds, own_line);
    rounds->counts_laps = true;
}

void rounds_follow(const Walk *walk, Rounds *rounds, uint64_t *own_line) {
    const ApiCall *api = walk->api;
    if (rounds->counts_laps)
        follow_laps(walk, rounds, own_line);
    rounds->round += api->call_class == CLASS_LAUNCH || api_is_meant_to_wait(api) ||
                     (api->effect == API_RELEASES && api_kind_is_memory(api->kind));
    rounds->time += api_is_progress(api) || api->call_class == CLASS_SYNC;
}
