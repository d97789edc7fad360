#include "core/common/heap.h"
#include "playback/format/matching.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum { SCALE = 10, SUM, NORM, STEP, OTHER, BYTES = 4, MOST = 8 };

#define NUMBERED(kernel, number) ((KernelLaunch){kernel, 1, .scalars = (number)})
#define LAUNCH(kernel) NUMBERED(kernel, 0)

/* One thread's recording, in which each launch is followed by a download. */
static struct {
    KernelLaunch launches[MOST];
    RecordedResult downloads[MOST];
    RecordedKernel kernels[STEP - SCALE + 1];
    ResultTrack track;
    Results results;
    Matcher matcher;
    Cursor cursor;
} played;

static void record(const KernelLaunch *launches, uint32_t count) {
    index_clear(&played.matcher.by_work);
    index_clear(&played.matcher.scalars);
    free(played.matcher.next_like);
    free(played.matcher.tally.header);
    for (uint32_t i = 0; i < count; i++) {
        played.launches[i] = launches[i];
        played.downloads[i] = (RecordedResult){BYTES, (uint64_t)i * BYTES, BYTES, i, 1, 1};
    }
    for (uint32_t id = SCALE; id <= STEP; id++)
        played.kernels[id - SCALE].id = id;
    played.track = (ResultTrack){0, count, -1, RESULT_COPY};
    played.results =
        (Results){{RESULTS_FORMAT, false, COUNT_OF(played.kernels), 1, count, count, 1, (uint64_t)count * BYTES},
                  played.kernels,
                  &played.track,
                  played.downloads,
                  played.launches,
                  "",
                  "result 0, then 1, then 2, and so on"};
    played.cursor = (Cursor){.kind = RESULT_COPY, .interrupted = NO_RESULT};
    matcher_begin(&played.matcher, &played.results,
                  playback_tally_at(heap_zeroed(playback_tally_length(&played.results)), &played.results), -1);
}

static Match ask(KernelLaunch launch, uint64_t size) {
    return matcher_find(&played.matcher, &played.cursor, &(ResultRequest){size, &launch, 1, 1});
}

static uint32_t download_after(KernelLaunch launch) {
    uint32_t result = ask(launch, BYTES).result;
    assert_true(matcher_advance(&played.matcher, &played.cursor, result));
    played.matcher.tally.fates[result] |= RESULT_PLAYED;
    return result;
}

static void record_three_kernels(void) {
    record((KernelLaunch[]){LAUNCH(SCALE), LAUNCH(SUM), LAUNCH(NORM)}, 3);
}

TEST(a_step_that_is_done_again_gets_its_own_result_again) {
    record_three_kernels();
    assert_int_equal(download_after(LAUNCH(SCALE)), 0);
    played.cursor.is_recovering = true;
    assert_int_equal(download_after(LAUNCH(SCALE)), 0);
    assert_int_equal(download_after(LAUNCH(SUM)), 1);
    assert_int_equal(download_after(LAUNCH(NORM)), 2);
}

TEST(a_step_that_is_left_out_is_passed_over) {
    record_three_kernels();
    download_after(LAUNCH(SCALE));
    Match match = ask(LAUNCH(NORM), BYTES);
    assert_int_equal(match.result, 2);
    assert_int_equal(match.expected, 1);
}

TEST(other_work_or_another_size_gets_no_result_as_its_own) {
    record_three_kernels();
    download_after(LAUNCH(SCALE));
    assert_int_equal(ask(LAUNCH(OTHER), BYTES).missing, SUM);
    assert_int_equal(ask(LAUNCH(SUM), BYTES + 1).result, NO_RESULT);
}

TEST(the_steps_of_a_loop_are_told_apart_by_their_numbers) {
    record((KernelLaunch[]){NUMBERED(STEP, 1), NUMBERED(STEP, 2), NUMBERED(STEP, 3), NUMBERED(STEP, 4)}, 4);
    assert_int_equal(download_after(NUMBERED(STEP, 1)), 0);
    assert_int_equal(download_after(NUMBERED(STEP, 2)), 1);
    played.cursor.is_recovering = true;
    assert_int_equal(download_after(NUMBERED(STEP, 1)), 0);
    played.cursor.is_recovering = true;
    assert_int_equal(download_after(NUMBERED(STEP, 4)), 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_step_that_is_done_again_gets_its_own_result_again),
                                       cmocka_unit_test(a_step_that_is_left_out_is_passed_over),
                                       cmocka_unit_test(other_work_or_another_size_gets_no_result_as_its_own),
                                       cmocka_unit_test(the_steps_of_a_loop_are_told_apart_by_their_numbers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
