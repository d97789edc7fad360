#include "core/common/heap.h"
#include "core/model/order.h"
#include "tests/unit/unit.h"

enum { SLOTS = 700, CLOCKS = 6 };

static uint32_t random_slot(void) {
    return (uint32_t)random_below(1 + random_below(SLOTS)); /* Mostly low ones, so that trees differ in height. */
}

static void assert_finds_all_ahead(const VectorClock *a, const VectorClock *b, const uint64_t *in_a,
                                   const uint64_t *in_b) {
    WorkId found = {0};
    for (uint32_t slot = 0; slot < SLOTS; slot++) {
        if (in_a[slot] <= in_b[slot])
            continue;
        assert_true(vector_clock_find_ahead(a, b, found.slot, &found));
        assert_int_equal(found.slot++, slot);
        assert_int_equal(found.number, in_a[slot]);
    }
    assert_false(vector_clock_find_ahead(a, b, found.slot, &found));
}

TEST(vector_clocks_act_as_plain_arrays) {
    static uint64_t arrays[CLOCKS][SLOTS];
    VectorClock clocks[CLOCKS] = {0};
    for (int round = 0; round < 20000; round++) {
        uint64_t a = random_below(CLOCKS);
        uint64_t b = random_below(CLOCKS);
        WorkId work = {random_slot(), 1 + random_below(50)};
        uint64_t move = random_below(10);
        assert_int_equal(vector_clock_includes(&clocks[a], work), arrays[a][work.slot] >= work.number);
        if (move < 6) {
            vector_clock_add(&clocks[a], work);
            arrays[a][work.slot] = arrays[a][work.slot] > work.number ? arrays[a][work.slot] : work.number;
        } else if (move < 8) {
            vector_clock_join(&clocks[a], &clocks[b]);
            for (size_t slot = 0; slot < SLOTS; slot++)
                arrays[a][slot] = arrays[a][slot] > arrays[b][slot] ? arrays[a][slot] : arrays[b][slot];
        } else if (move == 8) {
            vector_clock_clear(&clocks[a]);
            memset(arrays[a], 0, sizeof arrays[a]);
        }
        assert_finds_all_ahead(&clocks[a], &clocks[b], arrays[a], arrays[b]);
    }
    for (size_t i = 0; i < CLOCKS; i++)
        vector_clock_clear(&clocks[i]);
}

static Order order;

static VectorClock awaited_by(const Call *call, const CallTarget *target) {
    VectorClock ahead = {0};
    order_ahead_of_wait(&order, call, target, wait_of_call(call, NULL, NULL), &ahead);
    return ahead;
}

static bool waits_for(const Call *call, const CallTarget *target, WorkId work) {
    VectorClock ahead = awaited_by(call, target);
    bool includes = vector_clock_includes(&ahead, work);
    vector_clock_clear(&ahead);
    return includes;
}

/* Two contexts, each with its legacy stream, two blocking streams and two non-blocking ones. */
enum { STREAMS_EACH = 5, STREAMS = 2 * STREAMS_EACH, EVENTS = 3, MOST_WORK = 63 };

static CallTarget call_target_of(uint64_t stream) {
    uint64_t rank = stream % STREAMS_EACH;
    return (CallTarget){
        .context = 1 + stream / STREAMS_EACH, .stream = 1 + stream, .is_legacy = !rank, .is_blocking = rank < 3};
}

/* The same rules, written out plainly. Each set has a bit for each piece of work. */
static struct {
    uint64_t streams[STREAMS], events[EVENTS], finished;
    uint64_t everything[3], awaited[3]; /* By context. */
    WorkId work[MOST_WORK];
    size_t work_count;
} plain;

static uint64_t plain_ahead(uint64_t stream) {
    CallTarget target = call_target_of(stream);
    uint64_t ahead = plain.streams[stream] | plain.awaited[target.context];
    for (uint64_t other = 0; other < STREAMS; other++) {
        CallTarget beside = call_target_of(other);
        if (beside.context == target.context && target.is_blocking && beside.is_blocking &&
            (target.is_legacy || beside.is_legacy))
            ahead |= plain.streams[other];
    }
    return ahead;
}

static void plain_enqueue(uint64_t stream, uint64_t more) {
    plain.streams[stream] = plain_ahead(stream) | more;
    plain.everything[call_target_of(stream).context] |= plain.streams[stream];
}

/* Finished work is left out, since its slot may have passed to another stream. */
static void synchronize(const Call *call, const CallTarget *target, uint64_t expected) {
    VectorClock ahead = awaited_by(call, target);
    for (size_t i = 0; i < plain.work_count; i++)
        if (!(plain.finished >> i & 1))
            assert_int_equal(vector_clock_includes(&ahead, plain.work[i]), expected >> i & 1);
    if (!random_below(4)) {
        order_finish(&order, &ahead);
        plain.finished |= expected;
    }
    vector_clock_clear(&ahead);
}

static void make_random_call(void) {
    uint64_t stream = random_below(STREAMS);
    uint64_t event = random_below(EVENTS);
    CallTarget target = call_target_of(stream);
    CallTarget context = {.context = target.context};
    uint64_t move = random_below(16);
    if (move < 4) {
        plain_enqueue(stream, (uint64_t)1 << plain.work_count);
        plain.work[plain.work_count] = order_add_work(&order, &target, plain.work_count + 1);
        plain.work_count++;
    } else if (move < 6) {
        order_follow(&order, CALL("cuEventRecord", 1 + event), &target);
        plain_enqueue(stream, 0);
        plain.events[event] = plain.streams[stream];
    } else if (move < 8) {
        order_follow(&order, CALL("cuStreamWaitEvent", target.stream, 1 + event), &target);
        plain_enqueue(stream, plain.events[event]);
    } else if (move == 8) {
        order_follow(&order, CALL("cuCtxRecordEvent", target.context, 1 + event), &context);
        plain.events[event] = plain.everything[target.context];
    } else if (move == 9) {
        order_follow(&order, CALL("cuCtxWaitEvent", target.context, 1 + event), &context);
        plain.awaited[target.context] |= plain.events[event];
        plain.everything[target.context] |= plain.events[event];
    } else if (move == 10 && !target.is_blocking) {
        order_follow(&order, CALL("cuStreamDestroy_v2", target.stream), &context);
        plain.streams[stream] = 0;
    } else if (move == 11) {
        synchronize(CALL("cuCtxSynchronize", 0), &context, plain.everything[target.context]);
    } else if (move == 12) {
        synchronize(CALL("cuEventSynchronize", 1 + event), &context, plain.events[event]);
    } else {
        synchronize(CALL("cuStreamSynchronize", 0), &target,
                    target.is_legacy ? plain_ahead(stream) : plain.streams[stream]);
    }
}

TEST(the_order_of_random_calls_is_that_of_plain_sets) {
    for (int episode = 0; episode < 300; episode++) {
        while (plain.work_count < MOST_WORK) {
            make_random_call();
            uint64_t unfinished = (((uint64_t)1 << plain.work_count) - 1) & ~plain.finished;
            WorkId newest = {0};
            assert_int_equal(order_find_unfinished(&order, &newest), unfinished != 0);
            assert_true(!unfinished || unfinished >> (newest.number - 1) == 1);
        }
        order_clear(&order);
        memset(&plain, 0, sizeof plain);
    }
}

TEST(captured_work_follows_its_own_graph_into_the_stream_that_launches_it) {
    CallTarget origin = {.context = 1, .stream = 2, .capture = 1};
    CallTarget side = {.context = 1, .stream = 4, .capture = 1};
    CallTarget launching = {.context = 1, .stream = 6};
    WorkId work = order_add_work(&order, &side, 1);
    for (uint64_t graph = 0x10; graph <= 0x20; graph += 0x10, origin.capture++, side.capture++) {
        order_follow(&order, CALL("cuEventRecord", 8), &side);
        order_follow(&order, CALL("cuStreamWaitEvent", origin.stream, 8), &origin);
        order_follow(&order, CALL("cuStreamEndCapture", origin.stream, OUT(graph)), &origin);
        order_follow(&order, CALL("cuGraphClone", OUT(graph + 1), graph), &(CallTarget){0});
        order_follow(&order, CALL("cuGraphInstantiateWithFlags", OUT(graph + 2), graph + 1), &(CallTarget){0});
    }
    order_follow(&order, CALL("cuGraphLaunch", 0x22), &launching);
    assert_false(waits_for(CALL("cuCtxSynchronize", 0), &(CallTarget){.context = 1}, work));
    order_follow(&order, CALL("cuGraphLaunch", 0x12), &launching);
    assert_true(waits_for(CALL("cuStreamSynchronize", 0), &launching, work));
    assert_false(waits_for(CALL("cuStreamSynchronize", 0), &(CallTarget){.context = 1, .stream = side.stream}, work));
    order_clear(&order);
}

TEST(streams_that_come_and_go_share_a_slot) {
    for (uint64_t number = 1; number < 100; number++) {
        CallTarget target = {.context = 1, .stream = 2 * number};
        assert_int_equal(order_add_work(&order, &target, number).slot, 0);
        order_follow(&order, CALL("cuStreamDestroy_v2", target.stream), &target);
        order_finish_context(&order, 1);
    }
    order_clear(&order);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vector_clocks_act_as_plain_arrays),
        cmocka_unit_test(the_order_of_random_calls_is_that_of_plain_sets),
        cmocka_unit_test(captured_work_follows_its_own_graph_into_the_stream_that_launches_it),
        cmocka_unit_test(streams_that_come_and_go_share_a_slot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
