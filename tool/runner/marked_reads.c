#include "tool/runner/marked_reads.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/numbers.h"
#include "core/common/text.h"

#include <string.h>

enum { MOST_NAMED = 8 };

char *marked_reads_lines(const Session *session) {
    OWNED char *path = session_path(session, SESSION_MARKED_READS);
    char *lines = file_read(path, MiB, NULL);
    return lines ? lines : heap_copy("");
}

bool marked_reads_are_among(const Session *session, const char *known) {
    OWNED char *lines = marked_reads_lines(session);
    OWNED char *all = heap_format("\n%s", known);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n")) && *line;) {
        OWNED char *whole = heap_format("\n%s\n", line);
        if (!strstr(all, whole))
            return false;
    }
    return true;
}

/* Each process lists its own, so ranks repeat them. */
char *marked_reads_text(const Session *session) {
    OWNED char *lines = marked_reads_lines(session);
    Index seen = {0};
    TextBuffer text;
    FILE *out = text_buffer_begin(&text);
    fputs("the program read values that were not computed", out);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n")) && *line;) {
        if (seen.count < MOST_NAMED && !index_get(&seen, hash_text(1, line)))
            fprintf(out, ", %s%.200s", seen.count ? "" : "at ", line);
        index_put(&seen, hash_text(1, line), true);
    }
    if (seen.count > MOST_NAMED)
        fprintf(out, " and %zu more", seen.count - MOST_NAMED);
    index_clear(&seen);
    return text_buffer_end(&text);
}

const char *marked_reads_remedy(const Session *session) {
    if (session->values.compute == COMPUTE_ALL)
        return "record them on a GPU with --results, and give that trace to --sim-results";
    return "compute them with --sim-compute all; or, if they come from Triton, an extension or a CUDA graph, record "
           "them on a GPU with --results, and give that trace to --sim-results";
}
