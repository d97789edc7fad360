/* How the simulated NCCL gives a kernel something to do. */
#pragma once

#include <stdbool.h>

#define KERNEL_BODY_SYMBOL "cufault_set_kernel_body"

typedef struct KernelBody {
    /* When the launch has its turn, on the simulator's own thread. It must not block. While it returns false the stream
     * waits and others go on, and it is called again. In a graph it has a turn at each launch. */
    bool (*advance)(struct KernelBody *body);

    /* The simulator has no more use for it. It holds its lock meanwhile. */
    void (*end)(struct KernelBody *body);
} KernelBody;

/* For this thread's next launch that succeeds. Returns the one that was set before, if no launch has taken it. */
typedef KernelBody *KernelBodySetter(KernelBody *body);
