#include "core/common/text.h"

#include "core/common/heap.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

static bool steers_terminal(uint32_t code) {
    bool reorders_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || reorders_text;
}

/* The length of the printable character that `text` starts with, or 0. */
static size_t printable_length(const unsigned char *text) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80)
        return !steers_terminal(text[0]);
    if (text[0] < 0xc0 || text[0] > 0xf4)
        return 0;
    size_t length = 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    uint32_t code = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    bool valid =
        code >= smallest[length] && code <= 0x10ffff && (code | 1) != 0xffff && (code < 0xd800 || code > 0xdfff);
    return valid && !steers_terminal(code) ? length : 0;
}

void text_print(FILE *out, const char *text) {
    const unsigned char *next = (const unsigned char *)text;
    while (*next) {
        size_t run = 0;
        for (size_t length; (length = printable_length(next + run)) != 0;)
            run += length;
        fwrite(next, 1, run, out);
        next += run;
        if (*next)
            fprintf(out, "\\x%02x", *next++);
    }
}

char *text_escaped(const char *text) {
    size_t capacity = 4 * strlen(text) + 2;
    char *escaped = heap_zeroed(capacity);
    FILE *out = fmemopen(escaped, capacity, "w");
    if (out) {
        text_print(out, text);
        fclose(out);
    }
    return escaped;
}

char *text_escaped_lines(const char *bytes, size_t length) {
    OWNED unsigned char *ended = memcpy(heap_zeroed(length + 1), bytes, length);
    char *escaped = heap_zeroed(4 * length + 1);
    char *end = escaped;
    for (size_t at = 0; at < length;) {
        size_t run = ended[at] == '\n' || ended[at] == '\t' ? 1 : printable_length(ended + at);
        end = run ? mempcpy(end, ended + at, run) : end + sprintf(end, "\\x%02x", ended[at]);
        at += run ? run : 1;
    }
    return escaped;
}

static char *append_shell_word(char *end, const char *word) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
    if (*word && !word[strspn(word, plain)])
        return stpcpy(end, word);
    *end++ = '\'';
    for (size_t run; *word; word += run ? run : 1) {
        run = *word == '\n' ? 1 : printable_length((const unsigned char *)word);
        if (*word == '\'')
            end = stpcpy(end, "'\\''");
        else if (run)
            end = mempcpy(end, word, run);
        else
            end += sprintf(end, "'\"$(printf '\\%03o')\"'", (unsigned char)*word);
    }
    *end++ = '\'';
    return end;
}

char *text_shell_command(char *const *argv) {
    size_t capacity = 1;
    for (size_t i = 0; argv[i]; i++)
        capacity += 20 * strlen(argv[i]) + 3;
    char *line = heap_zeroed(capacity);
    char *end = line;
    for (size_t i = 0; argv[i]; i++) {
        if (i)
            *end++ = ' ';
        end = append_shell_word(end, argv[i]);
    }
    return line;
}

bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

const char *text_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

enum { LONGEST_WORD = 63 };

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Edit distance, ignoring case, with a swap of neighbours as one edit. */
static size_t distance(const char *a, const char *b) {
    size_t a_length = strnlen(a, LONGEST_WORD);
    size_t b_length = strnlen(b, LONGEST_WORD);
    unsigned char cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            size_t best = i + j;
            if (i && j) {
                best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = MIN(best, cost[i - 1][j - 1] + (size_t)!same_letter(a[i - 1], b[j - 1]));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + (size_t)1);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[a_length][b_length];
}

void suggestion_consider(Suggestion *suggestion, const char *candidate) {
    size_t edits = distance(suggestion->typed, candidate);
    bool close = edits <= 1 + strlen(suggestion->typed) / 4;
    if (close && (!suggestion->best || edits < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = edits;
    }
}

const char *suggestion_phrase(Suggestion *suggestion) {
    if (!suggestion->best)
        return "";
    snprintf(suggestion->phrase, sizeof suggestion->phrase, "; did you mean '%s'?", suggestion->best);
    return suggestion->phrase;
}

const char *text_last_lines(const char *text, size_t count) {
    const char *start = text + strlen(text);
    if (start > text)
        start--;
    while (start > text && (start[-1] != '\n' || --count))
        start--;
    return start;
}

FILE *text_buffer_begin(TextBuffer *buffer) {
    buffer->out = open_memstream(&buffer->text, &buffer->length);
    if (!buffer->out)
        heap_exhausted();
    return buffer->out;
}

char *text_buffer_end(TextBuffer *buffer) {
    if (fclose(buffer->out) != 0 || !buffer->text)
        heap_exhausted();
    return buffer->text;
}

char *text_last_line(const char *text) {
    const char *end = text + strlen(text);
    while (end > text && strchr(" \t\r\n", end[-1]))
        end--;
    const char *start = end;
    while (start > text && start[-1] != '\n')
        start--;
    return heap_format("%.*s", (int)(end - start), start);
}
