#include "core/common/secrets.h"

#include "core/common/heap.h"
#include "core/common/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* A shorter value, or a shorter number, is in too many other places. Up to the third length it must stand as a word. */
enum { SHORTEST_LEARNT = 4, SHORTEST_LEARNT_NUMBER = 6, LONGEST_LEARNT_AS_WORD = 7 };

#define BLANKS " \t\r\n"

typedef struct {
    const char *start, *end;
} Span;

static struct {
    char **values; /* The longest first, since one may be part of another. */
    size_t count;
} learnt;

static size_t length_of(Span span) {
    return (size_t)(span.end - span.start);
}

static bool ends_with(Span word, const char *ending) {
    return length_of(word) >= strlen(ending) && !strncasecmp(word.end - strlen(ending), ending, strlen(ending));
}

static bool is_word(Span word, const char *text) {
    return length_of(word) == strlen(text) && ends_with(word, text);
}

static bool is_number(Span value) {
    return strspn(value.start, "0123456789.") >= length_of(value);
}

/* Whole words, so that --tokenizer and --keyframes are none. A count of tokens is none either. */
static bool word_says_secret(Span word, Span value) {
    static const char *const endings[] = {"token", "key", "secret", "password", "passwd", "passphrase"};
    static const char *const innocent[] = {"monkey", "hotkey", "donkey", "turkey", "hockey"};
    bool is_plural = ends_with(word, "s");
    word.end -= is_plural;
    for (size_t i = 0; i < COUNT_OF(innocent); i++)
        if (is_word(word, innocent[i]))
            return false;
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (ends_with(word, endings[i]))
            return !is_plural || !is_number(value);
    return false;
}

static bool is_in_name(char letter) {
    return isalnum((unsigned char)letter) || letter == '_' || letter == '-' || letter == '.';
}

/* The words of HF_TOKEN, --api-key, db.password and accessToken. */
static bool name_says_secret(Span name, Span value) {
    if (ends_with(name, "Error") || ends_with(name, ".py"))
        return false;
    for (const char *at = name.start; at < name.end;) {
        Span word = {at, at};
        while (word.end < name.end && isalpha((unsigned char)*word.end) &&
               !(word.end > at && isupper((unsigned char)*word.end) && islower((unsigned char)word.end[-1])))
            word.end++;
        if (word_says_secret(word, value))
            return true;
        at = word.end > at ? word.end : at + 1;
    }
    return false;
}

/* To the quote that closes it, or else to the end of its line. A shell writes a quote between quotes as '\''. */
static const char *closing_quote(const char *at, char quote) {
    while (*at && *at != '\n' && (*at != quote || text_starts_with(at, "'\\''")))
        at += *at == quote ? strlen("'\\''") : 1U + (quote == '"' && *at == '\\' && at[1]);
    return at;
}

/* `open_quote` is one that stands right before the name, or 0. */
static Span value_at(const char *at, char open_quote) {
    if (text_starts_with(at, "'\\''"))
        at += strlen("'\\'");
    if (text_starts_with(at, "\\\""))
        return (Span){at + 2, at + 2 + strcspn(at + 2, "\\\n")};
    if (*at == '\'' || *at == '"') {
        bool is_nested = at[-1] == '\'' && at[-2] == '\\';
        return (Span){at + 1, is_nested ? at + 1 + strcspn(at + 1, "'\n") : closing_quote(at + 1, *at)};
    }
    if (open_quote && !text_starts_with(at, SECRET_MASK))
        return (Span){at, closing_quote(at, open_quote)};
    return (Span){at, at + strcspn(at, BLANKS "'\"")};
}

/* The value that follows a name in one of the ways to give one; or an empty span. */
static Span value_after(Span name, char before) {
    const char *at = name.end;
    bool is_quoted = before == '\'' || before == '"';
    if (*at == '=' && at[1] != '=')
        return value_at(at + 1, is_quoted ? before : '\0');
    if (is_quoted && (*at == before || text_starts_with(at, "\\\"")))
        at += *at == before ? 1 : 2;
    const char *sign = at + strspn(at, " \t");
    const char *value = *sign ? sign + 1 + strspn(sign + 1, " \t") : sign;
    bool is_text = *value == '\'' || *value == '"';
    if ((*sign == ':' && sign[1] != ':') || (*sign == '=' && is_text) ||
        (*sign == ',' && is_text && *name.start == '-'))
        return value_at(value, '\0');
    if (*name.start == '-' && sign > at && !text_starts_with(sign, "--"))
        return value_at(sign, '\0');
    return (Span){at, at};
}

/* What follows "://". A user without a password is mostly a token, as in https://TOKEN@host. */
static Span password_in_url(const char *authority) {
    const char *at_sign = memrchr(authority, '@', strcspn(authority, BLANKS "/\""));
    const char *colon = at_sign ? memchr(authority, ':', (size_t)(at_sign - authority)) : NULL;
    enum { LONGEST_USER = 19 };
    if (colon)
        return (Span){colon + 1, at_sign};
    return (Span){authority, at_sign && at_sign - authority > LONGEST_USER ? at_sign : authority};
}

/* The first at or after `from`; or an empty span. */
static Span next_secret(const char *text, const char *from) {
    static const char any_value[] = "x";
    for (const char *at = from; *at;) {
        Span name = {at, at};
        while (is_in_name(*name.end))
            name.end++;
        at = name.end > at ? name.end : at + 1;
        Span value = {at, at};
        if (text_starts_with(name.end, "://"))
            value = password_in_url(name.end + strlen("://"));
        else if (name_says_secret(name, (Span){any_value, any_value + 1}))
            value = value_after(name, name.start > text ? name.start[-1] : '\0');
        if (length_of(value) && (text_starts_with(name.end, "://") || name_says_secret(name, value)))
            return value;
    }
    return (Span){from, from};
}

static void learn_value(Span value) {
    static const char *const switches[] = {"true", "false", "none", "null"};
    if (length_of(value) < (is_number(value) ? SHORTEST_LEARNT_NUMBER : SHORTEST_LEARNT))
        return;
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (is_word(value, switches[i]))
            return;
    APPEND(learnt.values, learnt.count) = heap_format("%.*s", (int)length_of(value), value.start);
    APPEND(learnt.values, learnt.count) = text_escaped_lines(value.start, length_of(value));
}

/* `next` is the argument after it, or NULL. A word is one value, whatever blanks it has. */
static void learn_word(const char *word, const char *next) {
    Span name = {word, word};
    while (is_in_name(*name.end))
        name.end++;
    const char *value = *name.end == '=' ? name.end + 1 : NULL;
    if (*word == '-' && !*name.end && next && !text_starts_with(next, "--"))
        value = next;
    if (value && name_says_secret(name, (Span){value, value + strlen(value)}))
        learn_value((Span){value, value + strlen(value)});
    for (Span found = {word, word}; length_of(found = next_secret(word, found.end));)
        learn_value(found);
}

static int longest_first(const void *a, const void *b) {
    size_t left = strlen(*(char *const *)a);
    size_t right = strlen(*(char *const *)b);
    return (left < right) - (left > right);
}

void secrets_learn(char *const *argv, char *const *variables) {
    for (; *argv; argv++)
        learn_word(*argv, argv[1]);
    for (; *variables; variables++)
        learn_word(*variables, NULL);
    if (learnt.values)
        qsort(learnt.values, learnt.count, sizeof *learnt.values, longest_first);
}

static Span next_copy(const char *text, const char *from, const char *value) {
    size_t length = strlen(value);
    for (const char *at = from; (at = strstr(at, value)); at++)
        if (length > LONGEST_LEARNT_AS_WORD ||
            ((at == text || !isalnum((unsigned char)at[-1])) && !isalnum((unsigned char)at[length])))
            return (Span){at, at + length};
    return (Span){from, from};
}

/* Frees the text. With no `value`, it masks what has a secret's name. */
static char *mask_each(char *text, const char *value) {
    TextBuffer buffer = {0};
    const char *from = text;
    for (Span found; length_of(found = value ? next_copy(text, from, value) : next_secret(text, from));
         from = found.end)
        fprintf(buffer.out ? buffer.out : text_buffer_begin(&buffer), "%.*s" SECRET_MASK, (int)(found.start - from),
                from);
    if (!buffer.out)
        return text;
    fputs(from, buffer.out);
    free(text);
    return text_buffer_end(&buffer);
}

char *secrets_masked(const char *text) {
    char *masked = heap_copy(text);
    for (size_t i = 0; i < learnt.count; i++)
        masked = mask_each(masked, learnt.values[i]);
    return mask_each(masked, NULL);
}
