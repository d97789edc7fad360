#include "tool/cli/output.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/store/writer.h"
#include "tool/cli/commands.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

bool output_is_file(const char *path) {
    return path && strcmp(path, "-") != 0;
}

FILE *output_begin(const Arguments *arguments, const char *path) {
    Problem problem;
    refuse_same_file(argument(arguments, NULL), path);
    if (output_is_file(path) && !writer_check_path(path, argument(arguments, &force_option), &problem))
        refuse("%s", problem.text);
    int descriptor = file_temporary();
    FILE *draft = descriptor < 0 ? NULL : fdopen(descriptor, "w+");
    if (!draft)
        refuse("cannot make a temporary file: %s; set TMPDIR to a folder with room", strerror(errno));
    return draft;
}

static bool copy(FILE *draft, FILE *out) {
    char block[1 << 16];
    rewind(draft);
    for (size_t length; !ferror(out) && (length = fread(block, 1, sizeof block, draft));)
        fwrite(block, 1, length, out);
    return !ferror(draft) && !ferror(out);
}

/* Beside the file first, so that a full disk does not cost the old one. */
static void replace(FILE *draft, const char *path) {
    OWNED char *target = realpath(path, NULL);
    OWNED char *partial = heap_format("%s.%d", target ? target : path, getpid());
    FILE *out = fopen(partial, "wx");
    if (!out)
        refuse("cannot create %s: %s", path, strerror(errno));
    if (copy(draft, out) && fclose(out) == 0 && file_rename_over(partial, target ? target : path))
        return;
    int cause = errno;
    unlink(partial);
    refuse("cannot write %s: %s", path, strerror(cause));
}

void output_end(FILE *draft, const char *path) {
    if (fflush(draft) != 0 || ferror(draft))
        refuse("cannot write a temporary file: %s; set TMPDIR to a folder with room", strerror(errno));
    if (output_is_file(path))
        replace(draft, path);
    else if (!copy(draft, stdout))
        refuse("cannot write to standard output: %s", strerror(errno));
    fclose(draft);
}
