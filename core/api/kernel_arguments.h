/* Where a launch's parameters point. Traces store these words. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MOST_KERNEL_POINTERS = 60 };

typedef enum {
    POINTER_IS_PROVEN = 1,  /* By the kernel's mangled name or its PTX. Any other word may be a number by chance. */
    POINTER_MAY_BE_END = 2, /* It may be the end of a range that the parameter before it begins. */
    POINTER_IS_UNREAD = 4   /* No pointer, and the last in its list: the size of some parameter was not known. */
} PointerTrait;

/* In a trace, an address inside a live allocation is that allocation's start, and any other is a proven pointer's. */
typedef struct {
    uint32_t parameter; /* From 0. */
    uint32_t traits;
    uint64_t address;
} KernelPointer;

typedef struct {
    uint32_t count;
    uint32_t is_complete; /* The kernel can get at no other memory, such as through a table of pointers. */
    KernelPointer pointers[MOST_KERNEL_POINTERS];
} KernelArguments;
