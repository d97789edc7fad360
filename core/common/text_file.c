#include "core/common/text_file.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"

#include <errno.h>
#include <string.h>

char *text_file_read(const char *path, const char *what, Problem *problem) {
    size_t length;
    OWNED char *bytes = file_read(path, 16 * MiB, &length);
    if (!bytes) {
        problem_describe(problem, "cannot read the %s %s: %s", what, path, strerror(errno));
        return NULL;
    }
    if (strlen(bytes) != length) {
        problem_describe(problem, "%s is not a %s: it is not UTF-8 text. If it is UTF-16, save it as UTF-8", path,
                         what);
        return NULL;
    }
    const char *text = bytes + (text_starts_with(bytes, "\xef\xbb\xbf") ? 3 : 0);
    return heap_copy(text + (text_starts_with(text, "#!") ? strcspn(text, "\r\n") : 0));
}

#define BLANKS " \t"

static char *without_comment(char *line) {
    size_t length = strcspn(line, "#");
    while (length && strchr(BLANKS, line[length - 1]))
        length--;
    line[length] = '\0';
    return line + strspn(line, BLANKS);
}

bool text_file_read_lines(const char *path, const char *what, LineTaker *take, void *context, Problem *problem) {
    OWNED char *text = text_file_read(path, what, problem);
    char *line = text;
    for (size_t number = 1; line && *line; number++) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (text_starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        line = without_comment(line);
        if (*line && !take(line, context, problem))
            return PROBLEM(problem, "%s:%zu: %s", path, number, problem->text);
        line = next;
    }
    return text;
}

const char *text_file_next_word(char **line) {
    char *word = *line;
    char *end = word + strcspn(word, BLANKS);
    *line = end + strspn(end, BLANKS);
    *end = '\0';
    return word;
}
