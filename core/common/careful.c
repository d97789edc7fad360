#include "core/common/careful.h"

#include <errno.h>
#include <stdint.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { SMALLEST_PAGE = 4096, KERNEL_SIGSET_SIZE = 8 };

/* The kernel reads the set before it refuses the meaningless action. */
static bool page_is_readable(uintptr_t address) {
    uintptr_t page = address - address % SMALLEST_PAGE;
    return page && (syscall(SYS_rt_sigprocmask, -1, page, NULL, KERNEL_SIGSET_SIZE) == 0 || errno != EFAULT);
}

/* It cannot tell a destination that is read-only. Sanitizers would object to its reading past the end of a text. */
__attribute__((no_sanitize("address", "thread"))) static size_t copy_by_pages(volatile char *to, const char *from,
                                                                              size_t length) {
    size_t done = 0;
    while (done < length && page_is_readable((uintptr_t)from + done) && page_is_readable((uintptr_t)to + done)) {
        size_t used = MAX(((uintptr_t)from + done) % SMALLEST_PAGE, ((uintptr_t)to + done) % SMALLEST_PAGE);
        for (size_t end = done + MIN(SMALLEST_PAGE - used, length - done); done < end; done++)
            to[done] = from[done];
    }
    return done;
}

size_t copy_carefully(void *to, const void *from, size_t length) {
    int saved_errno = errno;
    size_t done = 0;
    for (ssize_t count = 1; done < length && count > 0; done += count > 0 ? (size_t)count : 0) {
        struct iovec ends[] = {{(char *)to + done, length - done}, {(char *)from + done, length - done}};
        count = process_vm_readv(getpid(), &ends[0], 1, &ends[1], 1, 0);
        if (count < 0 && errno != EFAULT) /* A sandbox forbids the call, or an emulator lacks it. */
            done += copy_by_pages(ends[0].iov_base, ends[1].iov_base, length - done);
    }
    errno = saved_errno;
    return done;
}
