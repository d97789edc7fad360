/* The driver's log of errors, which PyTorch listens to for its messages. The simulator's stays empty. */
#include "simulator/driver/gpu.h"

static CUresult listen(const void *listener, const void *data, const void **registration) {
    (void)data;
    if (registration)
        *registration = listener;
    return CUDA_SUCCESS;
}

static CUresult stop_listening(void) {
    return CUDA_SUCCESS;
}

static CUresult get_position(unsigned *position) {
    *position = 0;
    return CUDA_SUCCESS;
}

static CUresult dump(const unsigned *position, char *text, size_t *length) {
    (void)position;
    if (*length)
        *text = '\0';
    *length = 0;
    return CUDA_SUCCESS;
}

HANDLERS(HANDLER(cuLogsRegisterCallback, listen, BEFORE_INIT, 1),
         HANDLER(cuLogsUnregisterCallback, stop_listening, BEFORE_INIT, 1),
         HANDLER(cuLogsCurrent, get_position, BEFORE_INIT, 1), HANDLER(cuLogsDumpToMemory, dump, BEFORE_INIT, 2 | 4));
