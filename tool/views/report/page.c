/* What the pages of traces and sweeps share. */
#include "tool/views/labelled.h"
#include "tool/views/report/parts.h"

extern const char report_style[], report_common[], report_plot[], report_timeline[], report_scenes[];

enum { LONGEST_TEXT = 600, ALL_TEXTS = 400000 };

void page_begin(FILE *out, const char *what, const Facts *facts) {
    OWNED char *title = heap_format("cufault %s: %.100s", what, facts_text(facts, FACT_COMMAND));
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" "
          "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n",
          out);
    print_element(out, "title", title);
    fprintf(out, "\n<style>\n%s</style>\n</head>\n<body>\n", report_style);
}

void page_end(FILE *out, json_t *data) {
    if (data) {
        OWNED char *text = json_dumps(data, JSON_COMPACT);
        json_decref(data);
        fputs("<script id=\"data\" type=\"application/json\">", out);
        /* So that no text can end the element. */
        for (const char *at = text ? text : ""; *at; at++) {
            if (*at == '<')
                fputs("\\u003c", out);
            else
                fputc(*at, out);
        }
        fprintf(out, "</script>\n<script>\n%s%s%s%s</script>\n", report_common, report_plot, report_timeline,
                report_scenes);
    }
    fputs("<footer>Made by cufault " CUFAULT_VERSION "</footer>\n</body>\n</html>\n", out);
}

void page_print_labelled(FILE *out, char *lines) {
    fputs("<dl>\n", out);
    for (char *value; (value = strsep(&lines, "\n")) && strchr(value, ':');) {
        print_element(out, "dt", strsep(&value, ":"));
        OWNED char *shown = heap_format("%.4000s", value + strspn(value, " "));
        print_element(out, "dd", shown);
        fputc('\n', out);
    }
    fputs("</dl>\n", out);
}

json_t *json_numbers(const uint64_t *numbers, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_amount(numbers[i]));
    return list;
}

uint64_t texts_add(Texts *texts, const char *text) {
    uint64_t key = hash_text(1, text);
    if (!texts->list)
        texts->list = json_pack("[s]", "…");
    uint64_t known = index_get(&texts->places, key);
    if (known || texts->bytes > ALL_TEXTS)
        return known;
    OWNED char *printable = text_escaped_lines(text, strnlen(text, LONGEST_TEXT));
    texts->bytes += strlen(printable);
    index_put(&texts->places, key, json_array_size(texts->list));
    json_array_append_new(texts->list, json_sprintf("%s%s", printable, strlen(text) > LONGEST_TEXT ? "…" : ""));
    return json_array_size(texts->list) - 1;
}

uint64_t texts_add_site(Texts *texts, Trace *trace, int64_t stack) {
    const char *site = trace_place(trace, stack)->text;
    return texts_add(texts, site);
}

json_t *texts_end(Texts *texts) {
    texts_add(texts, "");
    index_clear(&texts->places);
    return texts->list;
}
