/* Memory of this process that may not be there. Errno is left alone. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Copies as far as it can without a fault, and returns how far that was. */
size_t copy_carefully(void *to, const void *from, size_t length);

static inline bool is_readable(const void *address) {
    char byte;
    return copy_carefully(&byte, address, 1);
}
