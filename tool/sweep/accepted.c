#include "tool/sweep/accepted.h"

#include "core/api/errors.h"
#include "core/api/selection.h"
#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/common/text.h"
#include "core/common/text_file.h"
#include "core/place/globs.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define SITE_KEY "site="
#define CAUSE_KEY "cause="

enum { CAUSE_DIGITS = 8 };

/* Cuts it off the end of the place. NULL if there is none. */
static const char *split_off(char *place, const char *key) {
    char *last_word = place + strlen(place);
    while (last_word > place && !isblank((unsigned char)last_word[-1]))
        last_word--;
    if (last_word == place || !text_starts_with(last_word, key))
        return NULL;
    for (char *end = last_word; isblank((unsigned char)end[-1]); end--)
        end[-1] = '\0';
    return last_word + strlen(key);
}

/* As cases have it; or NULL. The caller frees it. */
static char *read_error(const char *call, const char *text, Problem *problem) {
    int code;
    if (strchr(text, '*'))
        return heap_copy(text);
    if (!strcasecmp(text, CASE_STALL))
        return heap_copy(CASE_STALL);
    if (!error_parse_of(text_starts_with(call, "nvml") ? LIBRARY_NVML : LIBRARY_DRIVER, text, &code, problem))
        return NULL;
    return heap_copy(error_name(code).text);
}

static bool add_line(char *line, void *context, Problem *problem) {
    Accepted *accepted = context;
    const char *name = text_file_next_word(&line);
    const char *call = text_file_next_word(&line);
    const char *error = text_file_next_word(&line);
    Suggestion suggestion = {.typed = name};
    CaseVerdict verdict = VERDICT_FAILED;
    for (; verdict < VERDICT_COUNT && strcasecmp(name, verdict_names[verdict]) != 0; verdict++)
        suggestion_consider(&suggestion, verdict_names[verdict]);
    if (verdict == VERDICT_COUNT)
        return PROBLEM(problem, "'%.100s' is not one of the bad verdicts%s", name, suggestion_phrase(&suggestion));
    if (!*line)
        return PROBLEM(problem, "expected VERDICT CALL ERROR PLACE, such as: leak cuMemMap OUT_OF_MEMORY pool_grow");
    Fingerprint fingerprint = {0};
    const char *cause = split_off(line, CAUSE_KEY);
    const char *site = split_off(line, SITE_KEY);
    if (cause && (strspn(cause, "0123456789abcdefABCDEF") != CAUSE_DIGITS || cause[CAUSE_DIGITS]))
        return PROBLEM(problem,
                       "'" CAUSE_KEY "%.100s' is not as --write-accepted writes it; leave it off to accept every cause",
                       cause);
    if (site && !fingerprint_parse(site, &fingerprint))
        return PROBLEM(
            problem,
            "'" SITE_KEY "%.100s' is not as --write-accepted writes it; leave it off to accept every such site", site);
    if (!strpbrk(call, "*?[") && !call_set_add(&(CallSet){0}, call, problem))
        return false;
    char *error_glob = read_error(call, error, problem);
    if (!error_glob)
        return false;
    APPEND(accepted->items, accepted->count) = (AcceptLine){verdict,
                                                            heap_copy(call),
                                                            error_glob,
                                                            heap_copy(line),
                                                            site != NULL,
                                                            fingerprint,
                                                            cause ? (uint32_t)strtoul(cause, NULL, 16) : 0};
    return true;
}

bool accepted_read(Accepted *accepted, const char *path, Problem *problem) {
    return text_file_read_lines(path, "list of accepted cases", add_line, accepted, problem);
}

static bool fits(const char *glob, const char *text) {
    return fnmatch(glob, text, 0) == 0;
}

/* A case keeps its functions without a compiler's suffix, so only a Python method has a dot. */
static bool fits_frame(const char *glob, const char *function, const char *file, int64_t line) {
    const char *module = strchr(function, '.') ? FRAME_PYTHON_MODULE : "";
    return !strcmp(glob, "*") ||
           glob_fits_frame(glob,
                           &(Frame){.module = module, .function = function, .file = file, .line = (uint32_t)line});
}

/* How the case went wrong, and in which files and function; but no number, so that it outlives edits. Of an exception's
 * message only the first sentence counts, since PyTorch goes on to tell the state of the card. Never 0. */
static uint32_t cause_of(const SweepCase *item) {
    uint64_t hash = hash_text(hash_word(1, (uint64_t)item->status), text_file_name(item->own_file));
    const char *full_stop = strstr(item->message, ". ");
    OWNED char *place = heap_format("%.*s", item->cause_lead_length, item->cause_place);
    OWNED char *message = heap_format("%.*s", full_stop ? (int)(full_stop - item->message) : INT_MAX, item->message);
    hash = hash_text_without_numbers(hash, place);
    if (item->verdict != VERDICT_HANG)
        hash = hash_text_without_numbers(hash, item->cause);
    if (item->verdict == VERDICT_FAILED)
        hash = hash_text_without_numbers(hash, message);
    return (uint32_t)(hash >> 32) | 1;
}

uint64_t accepted_digest(const Accepted *accepted) {
    uint64_t sum = 0;
    for (const AcceptLine *line = accepted->items; line && line < accepted->items + accepted->count; line++) {
        uint64_t hash = hash_text(hash_text(hash_text(line->verdict, line->call), line->error), line->place);
        sum += hash_word(hash_text(hash, fingerprint_text(line->site).text), line->cause);
    }
    return sum;
}

bool accepted_has(const Accepted *accepted, const SweepCase *item, const Facts *facts) {
    Fingerprint own = fingerprint_of_case(item, facts);
    for (size_t i = 0; i < accepted->count; i++) {
        const AcceptLine *line = &accepted->items[i];
        if (line->verdict != item->verdict || !fits(line->call, item->call) || !fits(line->error, item->error))
            continue;
        if (line->cause && line->cause != cause_of(item))
            continue;
        if (line->is_for_one_site && !fingerprints_match(line->site, own) &&
            !fingerprints_match(line->site, fingerprint_of_site_name(item)))
            continue;
        if (fits_frame(line->place, item->function, item->file, item->line) ||
            fits_frame(line->place, item->own_function, item->own_file, item->own_line))
            return true;
    }
    return false;
}

void accepted_free(Accepted *accepted) {
    for (size_t i = 0; i < accepted->count; i++) {
        free(accepted->items[i].call);
        free(accepted->items[i].error);
        free(accepted->items[i].place);
    }
    free(accepted->items);
}

bool accepted_write(const char *path, const Sweep *sweep, Problem *problem) {
    FILE *file = fopen(path, "we");
    Index written = {0};
    if (file)
        fputs(ACCEPT_FILE_OPENING " VERDICT CALL ERROR PLACE [site=ONE_SITE] [cause=ONE_CAUSE]\n", file);
    for (const SweepCase *item = sweep->cases; file && item && item < sweep->cases + sweep->count; item++) {
        if (!case_is_bad(item))
            continue;
        const char *function = function_without_class(*item->own_function ? item->own_function : item->function);
        OWNED char *line =
            heap_format("%s %s %s %s " SITE_KEY "%s " CAUSE_KEY "%08" PRIx32, verdict_names[item->verdict],
                        *item->call ? item->call : "*", item->error, *function ? function : "*",
                        fingerprint_text(fingerprint_of_case(item, &sweep->facts)).text, cause_of(item));
        for (char *odd = line; (odd = strpbrk(odd, "#\r\n"));)
            *odd = '?';
        if (!index_get(&written, hash_text(1, line)))
            fprintf(file, "%s\n", line);
        index_put(&written, hash_text(1, line), true);
    }
    index_clear(&written);
    return (file && fclose(file) == 0) || PROBLEM(problem, "cannot write %s: %s", path, strerror(errno));
}
