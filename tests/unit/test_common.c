#include "core/common/careful.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"
#include "core/store/varint.h"
#include "unit.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

TEST(sizes_as_people_type_them) {
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {{"4096", 4096},     {"512M", 512 * MiB}, {"512 MiB", 512 * MiB}, {"0.5GB", 512 * MiB},
                {"16gi", 16 * GiB}, {"1.5 k", 1536},     {"7 bytes", 7},         {"1T", 1024 * GiB}};
    static const char *const bad[] = {
        "", "M", "-1", "1.5", "12X", "1,5G", "1e9", "16 GiBs", "99999999999999999999", "9999999T"};
    uint64_t bytes;
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(parse_size(good[i].text, &bytes));
        assert_int_equal(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(parse_size(bad[i], &bytes));
}

TEST(an_exact_size_reads_back) {
    for (int i = 0; i < 2000; i++) {
        uint64_t size = random_below(5000) << random_below(45);
        uint64_t parsed;
        assert_true(parse_size(size_exact(size).text, &parsed));
        assert_int_equal(parsed, size);
    }
    assert_string_equal(size_exact(32 * MiB).text, "32 MiB");
    assert_string_equal(size_rounded(85017493504).text, "79.2 GiB");
    assert_string_equal(size_rounded(1).text, "1 byte");
}

TEST(only_printable_text_gets_through) {
    OWNED char *escaped = text_escaped("größe 日本 \x1b[2J\r\xc2\x9b\xff\xe2\x80\xac\xc0\x9b\xe6");
    assert_string_equal(escaped, "größe 日本 \\x1b[2J\\x0d\\xc2\\x9b\\xff\\xe2\\x80\\xac\\xc0\\x9b\\xe6");
}

TEST(commands_are_quoted_for_a_shell) {
    OWNED char *line = text_shell_command((char *[]){"./a-b", "", "it's", "$(x) y", NULL});
    assert_string_equal(line, "./a-b '' 'it'\\''s' '$(x) y'");
}

TEST(only_close_words_are_suggested) {
    Suggestion swapped = {.typed = "fial"};
    Suggestion unrelated = {.typed = "zebra"};
    static const char *const words[] = {"defer", "fail", "file"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        suggestion_consider(&swapped, words[i]);
        suggestion_consider(&unrelated, words[i]);
    }
    assert_string_equal(suggestion_phrase(&swapped), "; did you mean 'fail'?");
    assert_string_equal(suggestion_phrase(&unrelated), "");
}

TEST(an_index_keeps_the_last_value_of_each_key) {
    uint64_t expected[500] = {0};
    Index index = {0};
    for (uint64_t value = 1; value < 2000; value++) {
        uint64_t key = random_below(COUNT_OF(expected));
        index_put(&index, key << 32, expected[key] = value);
    }
    for (uint64_t key = 0; key < COUNT_OF(expected); key++)
        assert_int_equal(index_get(&index, key << 32), expected[key]);
    index_clear(&index);
}

TEST(varints_read_back_and_refuse_what_is_cut) {
    const uint64_t words[] = {0, 127, 128, 1ULL << 47, UINT64_MAX};
    uint64_t decoded[5];
    unsigned char bytes[5 * VARINT_MAX_BYTES];
    size_t length = varints_encode(words, 5, bytes);
    assert_int_equal(length, 1 + 1 + 2 + 7 + 10);
    assert_int_equal(varints_decode(bytes, length, decoded, 5), 5);
    assert_memory_equal(decoded, words, sizeof words);
    assert_int_equal(varints_decode(bytes, length - 1, decoded, 5), SIZE_MAX);
    assert_int_equal(varints_decode(bytes, length, decoded, 4), SIZE_MAX);
}

/* An emulator refuses the filter, but lacks the call anyway. */
static void forbid_process_vm_readv(void) {
    struct sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                   BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(filter), filter});
}

TEST(a_careful_copy_stops_at_a_bad_page_also_in_a_sandbox) {
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
    memcpy(pages + page - 4, "end", 4);
    for (int round = 0; round < 2; round++, forbid_process_vm_readv()) {
        char copy[16] = "";
        assert_int_equal(copy_carefully(copy, pages + page - 4, sizeof copy), 4);
        assert_string_equal(copy, "end");
        assert_int_equal(copy_carefully(pages + page, copy, sizeof copy), 0);
        assert_false(is_readable(NULL));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sizes_as_people_type_them),
                                       cmocka_unit_test(an_exact_size_reads_back),
                                       cmocka_unit_test(only_printable_text_gets_through),
                                       cmocka_unit_test(commands_are_quoted_for_a_shell),
                                       cmocka_unit_test(only_close_words_are_suggested),
                                       cmocka_unit_test(an_index_keeps_the_last_value_of_each_key),
                                       cmocka_unit_test(varints_read_back_and_refuse_what_is_cut),
                                       cmocka_unit_test(a_careful_copy_stops_at_a_bad_page_also_in_a_sandbox)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
