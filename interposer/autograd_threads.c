#include "interposer/autograd_threads.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/text.h"

#include <string.h>
#include <unistd.h>

enum { MOST_LOOKS = 1000, PAUSE_US = 1000 };

static bool look_at_thread(const char *folder, const struct stat *unused, void *is_busy) {
    OWNED char *path = heap_format("%s/status", folder);
    OWNED char *status = file_read(path, 1 << 16, NULL);
    (void)unused;
    *(bool *)is_busy |= status && text_starts_with(status, "Name:\tpt_autograd") && !strstr(status, "\nState:\tS");
    return true;
}

void autograd_await_rest(void) {
    for (int looks = 0; looks < MOST_LOOKS; looks++) {
        bool is_busy = false;
        folder_visit("/proc/self/task", look_at_thread, &is_busy);
        if (!is_busy)
            return;
        usleep(PAUSE_US);
    }
}
