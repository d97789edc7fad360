#include "core/api/kernel_arguments.h"
#include "core/signatures/signature.h"
#include "tests/unit/unit.h"

#include <stdio.h>
#include <stdlib.h>

/* "p 4 ?": a pointer, four bytes that are none, and something of unknown size. */
static const char *shape_of(Signature signature) {
    static char shape[256];
    char *end = shape + sprintf(shape, "%s", signature.is_known ? "" : "unknown");
    for (size_t i = 0; signature.is_known && i < signature.count && i < 32; i++) {
        const Parameter *parameter = &signature.parameters[i];
        if (parameter->traits & POINTER_IS_PROVEN || !parameter->size)
            end += sprintf(end, "%s%s", i ? " " : "", parameter->size ? "p" : "?");
        else
            end += sprintf(end, "%s%u", i ? " " : "", parameter->size);
    }
    free(signature.parameters);
    return shape;
}

/* The names are g++'s for the declarations beside them. */
static const char *const names[][2] = {
    {"_Z4fillPfi", "p 4"},             /* fill(float *, int) */
    {"_Z4nonev", ""},                  /* none() */
    {"_Z3addPKfS0_Pfm", "p p p 8"},    /* add(const float *, const float *, float *, size_t) */
    {"_ZN2ns4stepEdbsPPi", "8 1 2 p"}, /* ns::step(double, bool, short, int **) */
    {"_Z5scaleIdEvPT_S0_", "p 8"},     /* template <class T> scale(T *, T), with double */
    {"_Z4show4Viewi", "? 4"},          /* show(View, int) */
    {"plain_c_kernel", "unknown"}};

TEST(a_mangled_name_tells_its_parameters) {
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        assert_string_equal(shape_of(signature_from_name(names[i][0])), names[i][1]);
}

TEST(only_a_pointer_to_numbers_leads_nowhere_else) {
    Signature numbers = signature_from_name("_Z4fillPfi");
    Signature nodes = signature_from_name("_Z4walkP4Node");
    assert_true(numbers.is_complete && !nodes.is_complete);
    free(numbers.parameters);
    free(nodes.parameters);
}

static const char ptx[] = ".version 8.0\n"
                          ".visible .entry fill_all(.param .u32 fill_all_0) { ret; }\n"
                          ".visible .entry fill(\n .param .u64 fill_0,\n .param .u64 fill_1,\n"
                          " .param .u64 .ptr .global .align 4 fill_2,\n .param .align 8 .b8 fill_3[24]\n)\n{\n"
                          " ld.param.u64 %rd1, [fill_0];\n ld.param.u64 %rd2, [fill_1];\n"
                          " cvta.to.global.u64 %rd3, %rd1;\n ret;\n}\n";

TEST(ptx_tells_a_pointer_from_a_number_of_its_size) {
    assert_string_equal(shape_of(signature_from_ptx(ptx, "fill")), "p 8 p 24");
    assert_string_equal(shape_of(signature_from_ptx(ptx, "fill_all")), "4");
    assert_string_equal(shape_of(signature_from_ptx(ptx, "fil")), "unknown");
}

TEST(damaged_text_never_gives_more_parameters_than_it_has_letters) {
    for (int round = 0; round < 3000; round++) {
        char text[sizeof ptx];
        size_t length = (size_t)sprintf(text, "%s", round % 2 ? ptx : names[random_below(6)][0]);
        text[random_below(length)] = "\0(){}[]PSIE_9"[random_below(13)];
        Signature signature = round % 2 ? signature_from_ptx(text, "fill") : signature_from_name(text);
        assert_in_range(signature.count, 0, length);
        free(signature.parameters);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_mangled_name_tells_its_parameters),
                                       cmocka_unit_test(only_a_pointer_to_numbers_leads_nowhere_else),
                                       cmocka_unit_test(ptx_tells_a_pointer_from_a_number_of_its_size),
                                       cmocka_unit_test(damaged_text_never_gives_more_parameters_than_it_has_letters)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
