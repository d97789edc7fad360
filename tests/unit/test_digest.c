#include "playback/format/digest.h"
#include "tests/unit/unit.h"

/* The names are nvcc 13.0's for one file, built in two folders, with and without -rdc. */
TEST(a_kernel_is_the_same_in_every_build) {
    assert_int_equal(
        digest_of_kernel("_ZN32_GLOBAL__N__81c2f8b8_4_k_cu_main4anonEPi"),
        digest_of_kernel("__nv_static_21__98be3f2b_4_k_cu_main__ZN32_GLOBAL__N__98be3f2b_4_k_cu_main4anonEPi"));
    assert_int_equal(digest_of_kernel("_Z3appIZN30_INTERNAL_81c2f8b8_4_k_cu_main1hEvEUlvE_EvT_"),
                     digest_of_kernel("_Z3appIZN30_INTERNAL_98be3f2b_4_k_cu_main1hEvEUlvE_EvT_"));
    assert_int_equal(digest_of_kernel("_Z4statPi"), digest_of_kernel("__nv_static_21__81c2f8b8_4_k_cu_main__Z4statPi"));
}

TEST(kernels_behind_such_a_part_stay_apart) {
    assert_int_not_equal(digest_of_kernel("_ZN3c1032_GLOBAL__N__81c2f8b8_4_k_cu_main3oneEPi"),
                         digest_of_kernel("_ZN3c1032_GLOBAL__N__81c2f8b8_4_k_cu_main3twoEPi"));
    assert_int_equal(digest_of_kernel("_ZN3c1032_GLOBAL__N__81c2f8b8_4_k_cu_main3oneEPi"),
                     digest_of_kernel("_ZN3c1032_GLOBAL__N__98be3f2b_4_k_cu_main3oneEPi"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_kernel_is_the_same_in_every_build),
                                       cmocka_unit_test(kernels_behind_such_a_part_stay_apart)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
