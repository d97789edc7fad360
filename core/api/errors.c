#include "core/api/errors.h"

#include "core/common/numbers.h"
#include "core/common/text.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

static const char *without_prefix(const char *name) {
    static const char prefix[] = "CUDA_ERROR_";
    return strncasecmp(name, prefix, strlen(prefix)) ? name : name + strlen(prefix);
}

ErrorName error_name(int code) {
    ErrorName out;
    const char *name = code == CUDA_SUCCESS ? "SUCCESS" : api_constant_name(api_driver_errors, code);
    if (name)
        snprintf(out.text, sizeof out.text, "%s", without_prefix(name));
    else
        snprintf(out.text, sizeof out.text, "error %d", code);
    return out;
}

static bool look_up(const ApiConstant *errors, Suggestion *wanted, uint64_t *code) {
    for (; errors->name; errors++) {
        if (!strcasecmp(without_prefix(errors->name), wanted->typed)) {
            *code = (uint64_t)errors->value;
            return true;
        }
        suggestion_consider(wanted, without_prefix(errors->name));
    }
    return false;
}

bool error_parse(const char *text, int *code, Problem *problem) {
    static const ApiConstant short_forms[] = {{"OOM", CUDA_ERROR_OUT_OF_MEMORY}, {"SUCCESS", CUDA_SUCCESS}, {NULL, 0}};
    Suggestion wanted = {.typed = without_prefix(text)};
    uint64_t value;
    bool known = parse_count(text, &value) || look_up(short_forms, &wanted, &value) ||
                 look_up(api_driver_errors, &wanted, &value) || look_up(api_runtime_errors, &wanted, &value);
    if (!known || value > INT_MAX)
        return PROBLEM(problem, "unknown error '%s'%s", text, suggestion_phrase(&wanted));
    if (value == CUDA_SUCCESS)
        return PROBLEM(problem, "'%s' means success, which is not an error", text);
    *code = (int)value;
    return true;
}

bool error_is_sticky(int code) {
    enum { CONTAINED = 226, TENSOR_MEMORY_LEAK = 721 }; /* Older headers lack these two. */
    switch (code) {
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
    case CONTAINED:
    case TENSOR_MEMORY_LEAK:
        return true;
    default:
        return false;
    }
}
