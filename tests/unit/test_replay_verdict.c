/* Stories of a failure and its replays, with the verdict that docs/replay.md gives each. */
#include "core/common/heap.h"
#include "tests/unit/unit.h"
#include "tool/replay/verdict.h"

enum { RUNS = 4, SEQ = 7 };

typedef struct {
    const char *story;
    ApiCallId call;
    int error;
    CauseKind cause;
    unsigned comebacks; /* In how many of the replays it failed again. In the others it succeeded. */
    uint8_t maker;
    Blame blame;
} Story;

#define OOM CUDA_ERROR_OUT_OF_MEMORY
#define INVALID CUDA_ERROR_INVALID_VALUE

static const Story stories[] = {
    {"WSL2's NOT_READY", API_cuMemSetAccess, CUDA_ERROR_NOT_READY, CAUSE_UNKNOWN, 0, MADE_BY_DRIVER, BLAME_PLATFORM},
    {"no pools on a vGPU", API_cuMemAllocAsync, CUDA_ERROR_NOT_SUPPORTED, CAUSE_UNSUPPORTED, RUNS, MADE_BY_DRIVER,
     BLAME_PLATFORM},
    {"a double free that this driver lets pass", API_cuMemFree, INVALID, CAUSE_DOUBLE_FREE, 0, MADE_BY_DRIVER,
     BLAME_MISUSE},
    {"an argument that both refuse", API_cuMemMap, INVALID, CAUSE_BAD_ARGUMENT, RUNS, MADE_BY_DRIVER, BLAME_MISUSE},
    {"an argument that only one refuses", API_cuMemMap, INVALID, CAUSE_BAD_ARGUMENT, 0, MADE_BY_DRIVER, BLAME_PLATFORM},
    {"a refusal that comes and goes", API_cuMemMap, INVALID, CAUSE_BAD_ARGUMENT, 2, MADE_BY_DRIVER, BLAME_INCONCLUSIVE},
    {"a refusal that was forced", API_cuMemMap, INVALID, CAUSE_BAD_ARGUMENT, RUNS, MADE_BY_FORCE, BLAME_INCONCLUSIVE},
    {"a full card, on a larger one", API_cuMemAlloc, OOM, CAUSE_FULL_CARD, 0, MADE_BY_DRIVER, BLAME_PRESSURE},
    {"too much for either card", API_cuMemAlloc, OOM, CAUSE_UNKNOWN, RUNS, MADE_BY_DRIVER, BLAME_PRESSURE},
    {"out of memory with room to spare", API_cuMemAlloc, OOM, CAUSE_UNKNOWN, 0, MADE_BY_DRIVER, BLAME_PLATFORM},
    {"a wait on a nearly full card", API_cuStreamSynchronize, OOM, CAUSE_NEARLY_FULL_CARD, 0, MADE_BY_DRIVER,
     BLAME_PLATFORM},
    {"a kernel's fault", API_cuStreamSynchronize, CUDA_ERROR_ILLEGAL_ADDRESS, CAUSE_KERNEL_FAULT, 0, MADE_BY_DRIVER,
     BLAME_INCONCLUSIVE},
    {"a question about a freed pointer", API_cuPointerGetAttribute, INVALID, CAUSE_USE_AFTER_FREE, RUNS, MADE_BY_DRIVER,
     BLAME_INCONCLUSIVE}};

static Blame blame_for(const Story *story, OutcomeKind kind) {
    static ReplayTally tally = {.runs = RUNS};
    Outcome failure = {.seq = SEQ,
                       .call = story->call,
                       .recorded = story->error,
                       .replayed = story->comebacks ? story->error : 0,
                       .kind = kind,
                       .maker = story->maker,
                       .had_failed = true,
                       .cause.kind = story->cause};
    index_put(&tally.comebacks, SEQ, story->comebacks);
    return verdict_of(&failure, &tally).blame;
}

TEST(each_story_has_its_verdict) {
    for (const Story *story = stories; story < stories + COUNT_OF(stories); story++)
        if (blame_for(story, story->comebacks ? OUTCOME_SAME : OUTCOME_DIVERGED) != story->blame)
            fail_msg("%s is not %s", story->story, blame_name(story->blame));
}

TEST(without_a_replay_only_the_trace_can_blame) {
    assert_int_equal(blame_for(&stories[0], OUTCOME_SKIPPED), BLAME_INCONCLUSIVE);
    assert_int_equal(blame_for(&stories[2], OUTCOME_SKIPPED), BLAME_MISUSE);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_story_has_its_verdict),
                                       cmocka_unit_test(without_a_replay_only_the_trace_can_blame)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
