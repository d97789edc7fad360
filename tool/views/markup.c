#include "tool/views/markup.h"

#include "core/common/heap.h"
#include "core/common/text.h"

#include <string.h>

void print_markup(FILE *out, const char *text) {
    OWNED char *printable = text_escaped_lines(text ? text : "", text ? strlen(text) : 0);
    for (const char *at = printable; *at; at++) {
        if (strchr("<>&\"'", *at))
            fprintf(out, "&#%d;", *at);
        else
            fputc(*at, out);
    }
}

void print_attribute(FILE *out, const char *name, const char *value) {
    fprintf(out, " %s=\"", name);
    print_markup(out, value);
    fputc('"', out);
}

void print_element(FILE *out, const char *tag, const char *text) {
    fprintf(out, "<%s>", tag);
    print_markup(out, text);
    fprintf(out, "</%s>", tag);
}
