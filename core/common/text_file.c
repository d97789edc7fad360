#include "core/common/text_file.h"

#include "core/common/files.h"
#include "core/common/heap.h"
#include "core/common/numbers.h"
#include "core/common/text.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

/* Windows PowerShell writes UTF-16 when output is redirected to a file. */
static char *from_utf16(char *bytes, size_t length) {
    size_t room = 2 * length;
    OWNED char *text = heap_zeroed(room + 1);
    char *end = text;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return NULL;
    bool converted = iconv(converter, &bytes, &length, &end, &room) != (size_t)-1;
    iconv_close(converter);
    return converted && text + strlen(text) == end ? heap_copy(text) : NULL;
}

char *text_file_read(const char *path, const char *what, Problem *problem) {
    size_t length;
    OWNED char *bytes = file_read(path, 16 * MiB, &length);
    if (!bytes) {
        problem_describe(problem, "cannot read the %s %s: %s", what, path, strerror(errno));
        return NULL;
    }
    bool is_utf16 = text_starts_with(bytes, "\xff\xfe") || text_starts_with(bytes, "\xfe\xff");
    OWNED char *decoded = is_utf16 ? from_utf16(bytes, length) : NULL;
    const char *text = is_utf16 ? decoded : bytes;
    if (!text || (!is_utf16 && strlen(text) != length)) {
        problem_describe(problem, "%s is not a %s: it is not text", path, what);
        return NULL;
    }
    text += text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0;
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
