#include "core/common/heap.h"
#include "core/common/secrets.h"
#include "tests/unit/unit.h"

#include <string.h>

static void assert_masked(const char *text, const char *expected) {
    OWNED char *once = secrets_masked(text);
    OWNED char *twice = secrets_masked(once);
    assert_string_equal(once, expected);
    assert_string_equal(twice, expected);
}

TEST(each_way_to_give_a_value) {
    static const char *const pairs[][2] = {
        {"train --hf-token abc --lr 1", "train --hf-token *** --lr 1"},
        {"train --password '1 2' x", "train --password '***' x"},
        {"train '--api_key=a b'\\''c' x", "train '--api_key=***' x"},
        {"env AWS_SECRET_ACCESS_KEY=a/b PGPASSWORD=1 x", "env AWS_SECRET_ACCESS_KEY=*** PGPASSWORD=*** x"},
        {"sh -c 'run --key '\\''a b'\\'' x'", "sh -c 'run --key '\\''***'\\'' x'"},
        {"{\"accessToken\": \"a\\\"b\", \"n\": 1}", "{\"accessToken\": \"***\", \"n\": 1}"},
        {"['--token', 'abc', 'x']", "['--token', '***', 'x']"},
        {"login(token = 'abc')", "login(token = '***')"},
        {"db.password: abc\nnext", "db.password: ***\nnext"},
        {"redis://:a@b@host/0 https://me:abc@host", "redis://:***@host/0 https://me:***@host"},
        {"https://ghp_0123456789abcdefghij@host", "https://***@host"},
        {"https://host/file?token=abc", "https://host/file?token=***"}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_masked(pairs[i][0], pairs[i][1]);
}

TEST(what_only_looks_like_one_stays) {
    static const char *const texts[] = {"--tokenizer gpt2 --max-tokens 128 --max_new_tokens=8 --keyframes 3",
                                        "--use-token --next x",
                                        "KeyError: 'weight'",
                                        "if key == other: monkey=1",
                                        "token.py:12 in split",
                                        "keys.c:40 and Key::find",
                                        "ssh://git@host:22/x http://host:8080/a@b",
                                        "--token"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_masked(texts[i], texts[i]);
}

TEST(any_text_is_safe_to_mask) {
    static const char *const pieces[] = {"key", "--token", "=",   ":", " ", "'", "\"",
                                         "\\",  "'\\''",   "://", "@", "x", ","};
    for (int round = 0; round < 20000; round++) {
        char text[128] = "";
        char *end = text;
        for (uint64_t count = random_below(12); count; count--)
            end = stpcpy(end, pieces[random_below(COUNT_OF(pieces))]);
        OWNED char *exact = heap_copy(text); /* So that a sanitizer sees a read past its end. */
        OWNED char *masked = secrets_masked(exact);
        assert_true(!strcmp(masked, text) || strstr(masked, SECRET_MASK));
    }
}

TEST(a_learnt_value_is_masked_under_any_name) {
    secrets_learn((char *[]){"train", "--secret", "two words", "--key", "loss", NULL},
                  (char *[]){"HF_TOKEN=hf_abcdefgh", "USE_TOKEN=false", "KEY_COUNT=1000", "DB=a://b:hunter2@c", NULL});
    assert_masked("two words, xhf_abcdefghx, hunter2", "***, x***x, ***");
    assert_masked("loss, glossy, false, 1000", "***, glossy, false, 1000");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_way_to_give_a_value), cmocka_unit_test(what_only_looks_like_one_stays),
        cmocka_unit_test(any_text_is_safe_to_mask), cmocka_unit_test(a_learnt_value_is_masked_under_any_name)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
