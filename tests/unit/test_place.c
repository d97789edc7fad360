#include "core/common/heap.h"
#include "core/place/globs.h"
#include "core/place/place.h"
#include "core/place/stored.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

#define PACKAGES "/env/lib/python3.12/site-packages/"
#define NATIVE(path, name)                                                                                             \
    { .module = (path), .function = (name), .file = "", .offset = 0x100 }
#define PYTHON(path, name, number)                                                                                     \
    { .module = FRAME_PYTHON_MODULE, .function = (name), .file = (path), .line = (number) }
#define RUNTIME NATIVE(PACKAGES "torch/lib/../../nvidia/lib/libcudart.so.13", "cudaMalloc")
#define CUBLAS(name) NATIVE(PACKAGES "torch/lib/../../nvidia/lib/libcublas.so.13", name)
#define TORCH(library) NATIVE(PACKAGES "torch/lib/" library, "at::native::mm(at::Tensor const&)")
#define STEP PYTHON("/project/train.py", "Model.step", 12)
#define MAIN                                                                                                           \
    { .module = "/project/a.out", .function = "main", .file = "/project/a (1).c", .offset = 0x20, .line = 7 }

static Stack stack;
static Place place;

static const Place *resolve(const char *own_globs, const Frame *frames, size_t count) {
    OwnCode own = {.globs = own_globs};
    stack = (Stack){.count = count};
    memcpy(stack.frames, frames, count * sizeof *frames);
    own_code_mark(&own, &stack);
    place_end(&place);
    place = place_of(&stack, &own);
    own_code_forget(&own);
    return &place;
}

#define PLACE(own_globs, ...) resolve(own_globs, (Frame[]){__VA_ARGS__}, COUNT_OF(((Frame[]){__VA_ARGS__})))

TEST(the_own_line_leads) {
    PLACE("", RUNTIME, TORCH("libc10_cuda.so"), PYTHON(PACKAGES "torch/nn/conv.py", "Conv2d.forward", 90), STEP);
    assert_string_equal(place.text, "train.py:12 in Model.step, through Conv2d.forward and cudaMalloc");
    assert_int_equal(place.lead_length, strlen("train.py:12 in Model.step"));
    assert_true(place.is_through_runtime && place.is_in_python_library && !place.is_own_call);
    assert_true(PLACE("", RUNTIME, MAIN)->is_own_call);
}

TEST(the_first_library_on_the_way_out_owns_the_memory) {
    assert_int_equal(PLACE("", RUNTIME, MAIN)->owner, OWNER_PROGRAM);
    assert_int_equal(PLACE("", RUNTIME, TORCH("libc10_cuda.so"), STEP)->owner, OWNER_EMPTIED_CACHE);
    assert_int_equal(PLACE("torch", RUNTIME, TORCH("libc10_cuda.so"), STEP)->owner, OWNER_PROGRAM);
    assert_int_equal(PLACE("", CUBLAS(""), CUBLAS("cublasCreate_v2"), MAIN)->owner, OWNER_PROGRAM);
    assert_int_equal(PLACE("", CUBLAS("cublasCreate_v2"), TORCH("libtorch_cuda.so"), STEP)->owner, OWNER_LIBRARY);
    assert_int_equal(PLACE("", CUBLAS("cublasSgemm_v2"), MAIN)->owner, OWNER_LIBRARY);
}

TEST(globs_fit_names_files_lines_and_libraries) {
    static char *const fitting[] = {"step",    "Model.*",  "train.py", "train.py:12", "project/train.py",
                                    "libc10*", "at::*::mm"};
    static char *const others[] = {"project", "train.py:1", "ject/train.py", "Model", "torch"};
    PLACE("", RUNTIME, TORCH("libc10_cuda.so"), STEP);
    for (size_t i = 0; i < COUNT_OF(fitting); i++)
        assert_true(globs_fit_stack(&fitting[i], 1, &stack));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(globs_fit_stack(&others[i], 1, &stack));
    assert_true(globs_fit_stack((char *[]){"cudaMalloc", "step"}, 2, &stack));
    assert_false(globs_fit_stack((char *[]){"step", "cudaMalloc"}, 2, &stack));
}

TEST(a_stored_stack_is_read_as_it_was_written) {
    PLACE("", RUNTIME, MAIN);
    OWNED char *stored = stored_stack_write(&stack);
    OWNED char *text = stored_stack_text(stored);
    OWNED char *bare = stored_stack_text("Pool::grow(int (*)(int)) (/project/libpool.so+0x1f)\nmain (a.c:3)");
    assert_string_equal(text, place.text);
    assert_string_equal(bare, "Pool::grow(int (*)(int)) (libpool.so+0x1f)");
    assert_true(stored_stack_begins_at(stored, &place.own));
    assert_false(stored_stack_begins_at("main (/project/a (1).c:70)", &place.own));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_own_line_leads),
                                       cmocka_unit_test(the_first_library_on_the_way_out_owns_the_memory),
                                       cmocka_unit_test(globs_fit_names_files_lines_and_libraries),
                                       cmocka_unit_test(a_stored_stack_is_read_as_it_was_written)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
