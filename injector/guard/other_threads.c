#include "injector/guard/other_threads.h"

#include "core/common/careful.h"
#include "core/common/clock.h"
#include "core/common/numbers.h"
#include "core/common/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define THREADS "/proc/self/task"

typedef struct {
    char text[256];
} Line;

/* From glibc 2.32. */
extern char has_never_had_threads __asm__("__libc_single_threaded") __attribute__((weak, visibility("default")));

/* A folder has two links, and one more for each folder in it. */
unsigned thread_count(void) {
    struct stat status;
    if (&has_never_had_threads && has_never_had_threads)
        return 1;
    return stat(THREADS, &status) == 0 && status.st_nlink > 2 ? (unsigned)status.st_nlink - 2 : 0;
}

/* Not file_read, since a thread that stands still may hold malloc's lock. */
static Line read_line(int threads, const char *thread, const char *file) {
    Line line = {""};
    char path[NAME_MAX + 32];
    snprintf(path, sizeof path, "%s/%s", thread, file);
    int descriptor = openat(threads, path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0 && read(descriptor, line.text, sizeof line.text - 1) > 0)
        line.text[strcspn(line.text, "\n")] = '\0';
    if (descriptor >= 0)
        close(descriptor);
    return line;
}

/* Driver 580 has cuda-EvtHandlr, and one such as cuda00001400006. Both are in poll for good. */
static bool is_the_drivers(const char *name) {
    return !strcmp(name, "cuda-EvtHandlr") ||
           (text_starts_with(name, "cuda") && strspn(name + strlen("cuda"), "0123456789abcdef") == 11);
}

static uint64_t nanoseconds_of(struct timespec time) {
    return saturating_add(saturating_multiply((uint64_t)time.tv_sec, SECOND), (uint64_t)time.tv_nsec);
}

/* The line is "running", or has the number of the system call and its arguments. Only FUTEX_WAIT_BITSET, which the C
 * library uses, says when its time is up. */
static bool waits_for_another_thread(const char *system_call, uint64_t before_ns) {
    enum { ADDRESS, OPERATION, VALUE, TIME_LIMIT, ARGUMENTS };
    uint64_t arguments[ARGUMENTS];
    char *rest;
    if (strtol(system_call, &rest, 10) != SYS_futex)
        return false;
    for (size_t i = 0; i < ARGUMENTS; i++)
        arguments[i] = strtoull(rest, &rest, 16);
    if (!arguments[TIME_LIMIT])
        return true;
    struct timespec limit;
    if (((int)arguments[OPERATION] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET ||
        !copy_carefully(&limit, (void *)arguments[TIME_LIMIT], sizeof limit))
        return false;
    clockid_t clock = arguments[OPERATION] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    return saturating_subtract(nanoseconds_of(limit), clock_ns(clock)) >
           saturating_subtract(before_ns, clock_ns(CLOCK_MONOTONIC));
}

/* The kernel's number for the clock of a thread's processor time, which pthread_getcpuclockid gives only for a
 * pthread_t. */
static uint64_t time_run_by(uint64_t thread) {
    struct timespec reading = {0};
    clock_gettime((clockid_t)(~(unsigned)thread << 3 | 6), &reading);
    return nanoseconds_of(reading);
}

/* Also gives the processor time of those that wait. */
static bool all_wait(int threads, uint64_t before_ns, uint64_t *time_run) {
    _Alignas(struct dirent64) char entries[4096];
    uint64_t thread;
    *time_run = 0;
    lseek(threads, 0, SEEK_SET);
    for (ssize_t length; (length = getdents64(threads, entries, sizeof entries)) > 0;) {
        for (const struct dirent64 *entry = (void *)entries; (char *)entry < entries + length;
             entry = (void *)((char *)entry + entry->d_reclen)) {
            if (!parse_count(entry->d_name, &thread) || thread == (uint64_t)gettid())
                continue;
            if (waits_for_another_thread(read_line(threads, entry->d_name, "syscall").text, before_ns))
                *time_run += time_run_by(thread);
            else if (!is_the_drivers(read_line(threads, entry->d_name, "comm").text))
                return false;
        }
    }
    return true;
}

/* Twice, since one thread may wake another that has been looked at, and then wait itself. */
bool other_threads_can_move(uint64_t before_ns) {
    uint64_t first;
    uint64_t second;
    int threads = open(THREADS, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (threads < 0)
        return true;
    bool stand_still = all_wait(threads, before_ns, &first) && all_wait(threads, before_ns, &second) && first == second;
    close(threads);
    return !stand_still;
}
