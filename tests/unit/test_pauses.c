#include "core/common/clock.h"
#include "core/common/index.h"
#include "tests/unit/unit.h"
#include "tool/analysis/pauses.h"

/* A pause that the program meant to last `meant_ms`, in which its thread then waited `waited_ms` for a core. */
static Pause slept(uint64_t meant_ms, uint64_t waited_ms) {
    uint64_t wall = (meant_ms + waited_ms) * MILLISECOND;
    SchedulerReading after = {wall, wall, waited_ms * MILLISECOND, 1};
    return pause_between(wall, &(SchedulerReading){0}, &after);
}

/* One that ends at a deadline, however long the thread had no core before that. */
static Pause spun(uint64_t meant_ms, uint64_t waited_ms, uint64_t naps) {
    uint64_t wall = (meant_ms > waited_ms ? meant_ms : waited_ms) * MILLISECOND;
    SchedulerReading after = {wall, wall, waited_ms * MILLISECOND, naps};
    return pause_between(wall, &(SchedulerReading){0}, &after);
}

static uint64_t random_ms(uint64_t round, uint64_t which, uint64_t most) {
    return (uint64_t)(hash_chance(1, round, which) * (double)most);
}

static void no_wait_for_a_core_makes_a_steady_pause_shrink(void **state) {
    (void)state;
    for (uint64_t round = 0; round < 20000; round++) {
        uint64_t meant = 1 + random_ms(round, 0, 100);
        Pause sleeps[3];
        Pause spins[3];
        Pause naps[3];
        for (uint64_t i = 0; i < 3; i++) {
            uint64_t waited = random_ms(round, i + 1, 200);
            sleeps[i] = slept(meant, waited);
            spins[i] = spun(meant, waited, 0);
            naps[i] = spun(meant, waited, waited + 1 < meant ? meant - waited : 1);
        }
        assert_false(pauses_shrink(sleeps));
        assert_false(pauses_shrink(spins));
        assert_false(pauses_shrink(naps));
    }
}

static void no_wait_for_a_core_hides_a_sleep_that_shrinks(void **state) {
    (void)state;
    for (uint64_t round = 0; round < 20000; round++) {
        Pause halving[3];
        for (uint64_t i = 0; i < 3; i++)
            halving[i] = slept(4 << i, random_ms(round, i, 200));
        assert_true(pauses_shrink(halving));
    }
}

static void one_drop_counts_only_if_it_is_large(void **state) {
    (void)state;
    assert_true(pauses_shrink((Pause[3]){slept(10, 0), slept(100, 0)}));
    assert_false(pauses_shrink((Pause[3]){slept(2, 0), slept(20, 0)}));
}

static void without_readings_the_clock_decides(void **state) {
    (void)state;
    Pause pauses[3] = {pause_between((uint64_t)10 * MILLISECOND, NULL, NULL),
                       pause_between((uint64_t)100 * MILLISECOND, NULL, NULL)};
    assert_true(pauses_shrink(pauses));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_wait_for_a_core_makes_a_steady_pause_shrink),
                                       cmocka_unit_test(no_wait_for_a_core_hides_a_sleep_that_shrinks),
                                       cmocka_unit_test(one_drop_counts_only_if_it_is_large),
                                       cmocka_unit_test(without_readings_the_clock_decides)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
