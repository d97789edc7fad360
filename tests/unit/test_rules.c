/* check's rules, on traces that are written call by call. */
#include "core/common/heap.h"
#include "core/common/text.h"
#include "core/store/writer.h"
#include "tests/unit/unit.h"
#include "tool/analysis/check/findings.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    A = 0x10000000,
    B = 0x20000000,
    C = 0x30000000,
    SIZE = 2 << 20,
    STREAM = 0x500,
    OTHER_STREAM = 0x600,
    HANDLE = 0x700
};
enum { OOM = CUDA_ERROR_OUT_OF_MEMORY, INVALID = CUDA_ERROR_INVALID_VALUE };

static TraceWriter *writer;
static char path[] = "/tmp/cufault-rules-XXXXXX";
static uint64_t now_ns;

/* The program's line is this file's, or for a helper that of its caller. */
static void add(uint32_t line, int result, const Call *call) {
    static Stack stack = {.count = 1};
    uint64_t words[PACK_MAX_WORDS];
    stack.frames[0] = (Frame){"/home/program", "main", "main.c", .offset = line, .line = line};
    writer_add_call(writer, &(TraceCall){.seq = writer_last_seq(writer) + 1,
                                         .thread = 1,
                                         .stack = writer_add_stack(writer, line, &stack),
                                         .finished = true,
                                         .result = result,
                                         .start_ns = now_ns += 1000,
                                         .call = *call,
                                         .words = words,
                                         .word_count = call_pack(call, PACK_ALL, words)});
}

#define GIVES(result, ...) add(__LINE__, result, CALL(__VA_ARGS__))
#define DO(...) GIVES(0, __VA_ARGS__)
#define ALLOCATE(result, address, size) GIVES(result, "cuMemAlloc_v2", OUT(address), size)

static void begin(void) {
    Problem problem;
    memset(path + strlen(path) - 6, 'X', 6);
    close(mkstemp(path));
    writer = writer_create(path, true, &problem);
    writer_add_process(writer, &(TraceProcess){1, 1, 100, 99, -1, false, "program"});
    writer_add_thread(writer, &(TraceThread){1, 1, 1, 100, ""});
    DO("cuDevicePrimaryCtxRetain", OUT(0x100), 0);
    DO("cuCtxSetCurrent", 0x100);
}

static void ends_with(const char *status, const char *expected) {
    Problem problem;
    Findings findings;
    TextBuffer buffer;
    FILE *out = text_buffer_begin(&buffer);
    writer_set_fact(writer, 1, FACT_EXIT_STATUS, status);
    assert_true(writer_commit(writer, &problem));
    assert_true(check_trace(writer_trace(writer), &(CheckOptions){0}, &findings, &problem));
    for (size_t i = 0; i < findings.count; i++)
        fprintf(out, "%s%s %s", i ? ", " : "", severity_names[findings.items[i]->severity],
                findings.items[i]->rule->name);
    OWNED char *found = text_buffer_end(&buffer);
    findings_free(&findings);
    writer_close(writer);
    unlink(path);
    assert_string_equal(found, expected);
}

TEST(a_mistake_has_its_rule_and_explains_the_end) {
    begin();
    ALLOCATE(0, A, SIZE);
    DO("cuMemFree_v2", A);
    GIVES(INVALID, "cuMemFree_v2", A);
    GIVES(INVALID, "cuMemsetD8_v2", A, 0, SIZE);
    ends_with("1", "error invalid-free, error use-after-free");
}

TEST(a_bad_end_is_put_down_to_the_last_failure_or_else_to_itself) {
    begin();
    ALLOCATE(OOM, 0, SIZE);
    ends_with("1", "error out-of-memory");
    begin();
    ALLOCATE(OOM, 0, SIZE);
    ALLOCATE(0, A, SIZE / 2);
    ends_with("1", "error bad-exit, note out-of-memory");
    begin();
    ends_with("139", "error crash");
}

TEST(what_was_made_on_the_way_to_a_failure_is_a_leak_unless_it_is_used_or_freed) {
    for (int then = 0; then < 4; then++) {
        begin();
        ALLOCATE(0, A, SIZE);
        ALLOCATE(OOM, 0, SIZE);
        if (then == 1)
            DO("cuMemFree_v2", A);
        if (then == 2)
            DO("cuMemsetD8_v2", A, 0, SIZE);
        if (then == 3)
            ALLOCATE(0, B, SIZE / 2);
        ends_with("0", then ? "note out-of-memory" : "warning leak, note out-of-memory");
    }
}

TEST(starting_over_loses_the_first) {
    begin();
    for (int attempt = 0; attempt < 2; attempt++) {
        ALLOCATE(0, attempt ? B : A, SIZE);
        ALLOCATE(attempt ? 0 : OOM, attempt ? C : 0, SIZE);
    }
    ends_with("0", "warning leak, note out-of-memory");
}

TEST(retries_need_a_pause) {
    for (uint64_t pause_ns = 0; pause_ns <= 1000000; pause_ns += 1000000) {
        begin();
        for (int attempt = 0; attempt < 5; attempt++, now_ns += pause_ns)
            ALLOCATE(OOM, 0, SIZE);
        ends_with("0", pause_ns ? "note out-of-memory" : "warning busy-retry, note out-of-memory");
    }
}

TEST(building_on_a_failure_comes_before_the_mistake_that_it_makes) {
    begin();
    ALLOCATE(OOM, 0, SIZE);
    GIVES(INVALID, "cuMemsetD8_v2", 64, 0, 64);
    ends_with("0", "error ignored-error, note out-of-memory");
}

TEST(an_error_from_a_wait_has_to_be_retried) {
    for (int retries = 0; retries < 2; retries++) {
        begin();
        GIVES(OOM, "cuCtxSynchronize", 0);
        if (retries)
            DO("cuCtxSynchronize", 0);
        ends_with("0", retries ? "note deferred-error" : "warning deferred-error");
    }
}

TEST(another_stream_has_to_wait_for_an_allocation) {
    for (int waits = 0; waits < 2; waits++) {
        begin();
        DO("cuStreamCreate", OUT(STREAM), CU_STREAM_NON_BLOCKING);
        DO("cuStreamCreate", OUT(OTHER_STREAM), CU_STREAM_NON_BLOCKING);
        DO("cuMemAllocAsync", OUT(A), SIZE, STREAM);
        if (waits)
            DO("cuStreamSynchronize", STREAM);
        DO("cuMemsetD8Async", A, 0, SIZE, OTHER_STREAM);
        ends_with("0", waits ? "" : "error stream-race");
    }
}

TEST(a_mapping_needs_access) {
    begin();
    DO("cuMemAddressReserve", OUT(A), SIZE, 0, 0, 0);
    DO("cuMemMap", A, SIZE, 0, HANDLE, 0);
    ends_with("0", "warning no-access");
}

TEST(memory_that_piles_up_is_lost_only_if_each_round_keeps_it) {
    for (int way = 0; way < 3; way++) {
        bool frees = way == 1;
        begin();
        for (uint64_t round = 0; round < 20; round++) {
            ALLOCATE(0, A + round * SIZE, SIZE);
            DO("cuCtxSynchronize", 0);
            if (frees)
                DO("cuMemFree_v2", A + round * SIZE);
        }
        ends_with(way == 2 ? "1" : "0", (const char *[]){"warning growth", "", "error bad-exit, note growth"}[way]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mistake_has_its_rule_and_explains_the_end),
        cmocka_unit_test(a_bad_end_is_put_down_to_the_last_failure_or_else_to_itself),
        cmocka_unit_test(what_was_made_on_the_way_to_a_failure_is_a_leak_unless_it_is_used_or_freed),
        cmocka_unit_test(starting_over_loses_the_first),
        cmocka_unit_test(retries_need_a_pause),
        cmocka_unit_test(building_on_a_failure_comes_before_the_mistake_that_it_makes),
        cmocka_unit_test(an_error_from_a_wait_has_to_be_retried),
        cmocka_unit_test(another_stream_has_to_wait_for_an_allocation),
        cmocka_unit_test(a_mapping_needs_access),
        cmocka_unit_test(memory_that_piles_up_is_lost_only_if_each_round_keeps_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
