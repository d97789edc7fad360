#include "injector/scoreboard.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/index.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

static Scoreboard *map_scoreboard(const Session *session, bool creates, Problem *problem) {
    OWNED char *path = session_path(session, "scoreboard");
    Scoreboard *scoreboard =
        creates && !file_create_filled(path, sizeof *scoreboard) ? NULL : file_map(path, sizeof *scoreboard);
    if (!scoreboard)
        problem_describe(problem, "cannot use %s: %s", path, strerror(errno));
    return scoreboard;
}

Scoreboard *scoreboard_create(const Session *session, Problem *problem) {
    return map_scoreboard(session, true, problem);
}

Scoreboard *scoreboard_open(const Session *session, Problem *problem) {
    return map_scoreboard(session, false, problem);
}

void scoreboard_close(Scoreboard *scoreboard) {
    if (scoreboard)
        munmap(scoreboard, sizeof *scoreboard);
}

static Tally *claim(Scoreboard *scoreboard, uint64_t key, const RuleLabel *label) {
    for (Tally *tally = scoreboard->tallies; tally < scoreboard->tallies + SCOREBOARD_MAX_RULES; tally++) {
        uint64_t held = 0;
        if (atomic_compare_exchange_strong(&tally->key, &held, key))
            tally->label = *label;
        if (!held || held == key)
            return tally;
    }
    return NULL;
}

bool scoreboard_enter(Scoreboard *scoreboard, Rule *const *rules, size_t count, Tally **tallies, Problem *problem) {
    Index twins = {0}; /* A loop makes several rules on one line. */
    bool entered = true;
    for (size_t i = 0; i < count && entered; i++) {
        const RuleLabel *label = &rules[i]->label;
        uint64_t key =
            hash_word(hash_text(hash_text(label->action, label->where), label->calls), (uint64_t)label->error);
        uint64_t twin = index_get(&twins, key) + 1;
        index_put(&twins, key, twin);
        Tally *tally = claim(scoreboard, hash_word(key, twin) | 1, label);
        entered = tally != NULL;
        if (tallies)
            tallies[i] = tally;
    }
    index_clear(&twins);
    return entered || PROBLEM(problem, "a run can have at most %d rules", SCOREBOARD_MAX_RULES);
}

static uint64_t expectation_key(const Expectation *expectation) {
    return hash_text(expectation->kind, expectation->where) | 1;
}

/* The place that has the key, or else the first free one, or else one past the last. */
static size_t expectation_place(const Scoreboard *scoreboard, uint64_t key) {
    size_t place = 0;
    while (place < SCOREBOARD_MAX_RULES && scoreboard->expectations[place] && scoreboard->expectations[place] != key)
        place++;
    return place;
}

void scoreboard_enter_expectations(Scoreboard *scoreboard, const ScriptResult *made) {
    for (size_t i = 0; i < made->expectation_count; i++) {
        uint64_t key = expectation_key(&made->expectations[i]);
        size_t place = expectation_place(scoreboard, key);
        if (place < SCOREBOARD_MAX_RULES)
            scoreboard->expectations[place] = key;
    }
}

bool scoreboard_knows_expectations(const Scoreboard *scoreboard, const ScriptResult *made, Problem *problem) {
    for (size_t i = 0; i < made->expectation_count; i++) {
        size_t place = expectation_place(scoreboard, expectation_key(&made->expectations[i]));
        if (place < SCOREBOARD_MAX_RULES && !scoreboard->expectations[place])
            return PROBLEM(problem,
                           "%s: this expectation is made in the program's process but not in cufault's, where it would "
                           "be judged; make it whatever the environment is",
                           made->expectations[i].where);
    }
    return true;
}

size_t scoreboard_rule_count(const Scoreboard *scoreboard) {
    size_t count = 0;
    while (count < SCOREBOARD_MAX_RULES && scoreboard->tallies[count].key)
        count++;
    return count;
}

Counter *scoreboard_new_counter(Scoreboard *scoreboard, const Tally *tally) {
    uint64_t place = scoreboard->counter_count++;
    Counter *counter = place < SCOREBOARD_MAX_COUNTERS ? &scoreboard->counters[place] : heap_aligned(sizeof *counter);
    *counter = (Counter){.key = tally->key};
    return counter;
}

uint64_t scoreboard_most_counted(const Scoreboard *scoreboard, const Tally *tally) {
    uint64_t most = tally->run_counter.calls;
    for (size_t i = 0; i < SCOREBOARD_MAX_COUNTERS && i < scoreboard->counter_count; i++)
        if (scoreboard->counters[i].key == tally->key && scoreboard->counters[i].calls > most)
            most = scoreboard->counters[i].calls;
    return most;
}

bool scoreboard_has_fault(const Scoreboard *scoreboard) {
    for (size_t i = 0; i < SCOREBOARD_MAX_RULES && scoreboard->tallies[i].key; i++)
        if (scoreboard->tallies[i].label.action != RULE_OVERRIDE && tally_was_delivered(&scoreboard->tallies[i]))
            return true;
    return scoreboard->fired_by_program;
}

static bool counted_too_few(const Scoreboard *scoreboard, const Tally *tally) {
    uint64_t counted = scoreboard_most_counted(scoreboard, tally);
    return counted && counted < tally->label.nth;
}

/* A call from another function and of another size has nothing in common with the rule's. */
static bool can_drop_filters(const Tally *tally) {
    uint32_t missed = tally->nearest.missed;
    uint32_t all = missed | tally->dropped_filters;
    return missed & ~tally->dropped_filters && !(all & FILTER_STACK && all & FILTER_SIZE) &&
           !(missed & (FILTER_SITE | FILTER_WHEN | FILTER_AFTER));
}

static bool missed_its_turn(const Scoreboard *scoreboard, const Tally *tally) {
    return tally->label.is_nearest && !tally->fired && (counted_too_few(scoreboard, tally) || can_drop_filters(tally));
}

bool scoreboard_can_come_nearer(const Scoreboard *scoreboard) {
    for (size_t i = 0; i < SCOREBOARD_MAX_RULES && scoreboard->tallies[i].key; i++)
        if (missed_its_turn(scoreboard, &scoreboard->tallies[i]))
            return true;
    return false;
}

void scoreboard_come_nearer(Scoreboard *repeat, const Scoreboard *earlier) {
    for (size_t i = 0; i < SCOREBOARD_MAX_RULES && earlier->tallies[i].key; i++) {
        const Tally *before = &earlier->tallies[i];
        Tally *tally = claim(repeat, before->key, &before->label);
        if (!tally)
            return;
        tally->label.nth = before->label.nth;
        tally->dropped_filters = before->dropped_filters;
        if (missed_its_turn(earlier, before) && counted_too_few(earlier, before))
            tally->label.nth = scoreboard_most_counted(earlier, before);
        else if (missed_its_turn(earlier, before))
            tally->dropped_filters |= before->nearest.missed;
    }
}

void tally_count(_Atomic uint64_t *total, Firing examples[TALLY_EXAMPLES], ApiCallId call, uint32_t thread,
                 uint64_t count) {
    uint64_t earlier = (*total)++;
    if (earlier < TALLY_EXAMPLES) {
        examples[earlier].call = call;
        examples[earlier].thread = thread;
        examples[earlier].count = count;
    }
}
