#include "tool/runner/tree.h"

#include "core/common/clock.h"
#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/numbers.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* The line is "PID (NAME) STATE PARENT …", and the name may hold anything. */
int tree_parent_of(int pid) {
    OWNED char *path = heap_format("/proc/%d/stat", pid);
    OWNED char *line = file_read(path, 4096, NULL);
    const char *name_end = line ? strrchr(line, ')') : NULL;
    return name_end && strlen(name_end) > 4 ? (int)strtol(name_end + 4, NULL, 10) : 0;
}

int *tree_below(int root, size_t *found_count) {
    int *found = NULL;
    Index parents = {0};
    OWNED uint64_t *pids = NULL;
    size_t count = 0;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        uint64_t pid;
        uint64_t parent = parse_count(entry->d_name, &pid) ? (uint64_t)tree_parent_of((int)pid) : 0;
        if (parent) {
            index_put(&parents, pid, parent);
            APPEND(pids, count) = pid;
        }
    }
    if (processes)
        closedir(processes);
    uint64_t self = (uint64_t)root;
    for (size_t i = 0; i < count; i++) {
        uint64_t ancestor = index_get(&parents, pids[i]);
        for (size_t depth = 0; ancestor && ancestor != self && depth < count; depth++)
            ancestor = index_get(&parents, ancestor);
        if (ancestor == self)
            APPEND(found, *found_count) = (int)pids[i];
    }
    index_clear(&parents);
    return found;
}

void tree_signal(int number) {
    size_t count = 0;
    OWNED int *pids = tree_below(getpid(), &count);
    for (size_t i = 0; i < count; i++)
        kill(pids[i], number);
}

/* One that is stuck in the kernel, or belongs to another user, is given up on. */
void tree_end(void) {
    uint64_t deadline = clock_ns(CLOCK_MONOTONIC) + 30 * (uint64_t)SECOND;
    for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) >= 0 && clock_ns(CLOCK_MONOTONIC) < deadline;) {
        if (ended)
            continue;
        tree_signal(SIGKILL);
        nanosleep(&(struct timespec){0, MILLISECOND}, NULL);
    }
}
