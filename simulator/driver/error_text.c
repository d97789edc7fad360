#include "simulator/driver/error_text.h"

#include "core/api/api.h"

const char *error_text(int code, const char *name) {
    static const ApiConstant texts[] = {{"no error", 0},
                                        {"invalid argument", 1},
                                        {"out of memory", 2},
                                        {"initialization error", 3},
                                        {"driver shutting down", 4},
                                        {"invalid configuration argument", 9},
                                        {"invalid pitch argument", 12},
                                        {"invalid device symbol", 13},
                                        {"invalid copy direction for memcpy", 21},
                                        {"no CUDA-capable device is detected", 100},
                                        {"invalid device ordinal", 101},
                                        {"invalid device context", 201},
                                        {"invalid resource handle", 400},
                                        {"device not ready", 600},
                                        {"an illegal memory access was encountered", 700},
                                        {"device-side assert triggered", 710},
                                        {"unspecified launch failure", 719},
                                        {"operation not permitted", 800},
                                        {"operation not supported", 801},
                                        {"operation not permitted when stream is capturing", 900},
                                        {"operation failed due to a previous error during capture", 901},
                                        {"unknown error", 999},
                                        {NULL, 0}};
    const char *text = api_constant_name(texts, code);
    return text ? text : name;
}
