#include "tool/sweep/fingerprint.h"

#include "core/common/heap.h"
#include "core/common/index.h"
#include "core/place/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A reader of the sweep file takes a few more facts than are kept. */
enum { MOST_KEPT = 8000, FIELD_DIGITS = 8 };

FingerprintText fingerprint_text(Fingerprint fingerprint) {
    FingerprintText text;
    snprintf(text.text, sizeof text.text, "%08" PRIx32 ".%08" PRIx32 ".%08" PRIx32, fingerprint.build,
             fingerprint.addresses, fingerprint.route);
    return text;
}

bool fingerprint_parse(const char *text, Fingerprint *fingerprint) {
    uint32_t *const fields[] = {&fingerprint->build, &fingerprint->addresses, &fingerprint->route};
    for (size_t i = 0; i < COUNT_OF(fields); i++, text += FIELD_DIGITS + 1) {
        if (strspn(text, "0123456789abcdefABCDEF") != FIELD_DIGITS ||
            text[FIELD_DIGITS] != (i + 1 < COUNT_OF(fields) ? '.' : '\0'))
            return false;
        *fields[i] = (uint32_t)strtoul(text, NULL, 16);
    }
    return true;
}

bool fingerprints_match(Fingerprint one, Fingerprint other) {
    if (one.build == other.build)
        return one.addresses == other.addresses;
    return one.route && one.route == other.route;
}

/* Never 0. */
static uint32_t folded(uint64_t hash) {
    return (uint32_t)(hash_word(hash, 0) >> 32) | 1;
}

typedef struct {
    const SiteOfCall *site;
    SiteTraits traits;
} Description;

/* Those with one route go by their lines, which unlike the order of a run does not depend on its threads' timing. */
static int by_route(const void *a, const void *b) {
    const Description *left = a;
    const Description *right = b;
    if (left->traits.functions != right->traits.functions)
        return left->traits.functions < right->traits.functions ? -1 : 1;
    for (size_t i = 0; i < COUNT_OF(left->traits.lines); i++)
        if (left->traits.lines[i] != right->traits.lines[i])
            return left->traits.lines[i] < right->traits.lines[i] ? -1 : 1;
    return (left->site > right->site) - (left->site < right->site);
}

static FactKey fact_key(const char *site, const char *call) {
    OWNED char *name = heap_format("%s.%s", site, call);
    return fact_of(FACTS_OF_SITES, name);
}

static void keep(const Description *found, size_t rank, size_t rivals, Facts *facts) {
    OWNED char *name = heap_format("%016" PRIx64, found->site->identity);
    FactKey key = fact_key(name, found->site->api->name);
    Fingerprint fingerprint = {folded(found->traits.build), folded(found->traits.addresses), 0};
    if (found->traits.is_named)
        fingerprint.route = folded(hash_word(hash_word(found->traits.functions, rank), rivals));
    if (!*facts_text(facts, key))
        facts_set(facts, key, "%s", fingerprint_text(fingerprint).text);
}

void fingerprints_keep(Trace *clean, Symbols *symbols, const SiteOfCall *sites, size_t count, Facts *facts) {
    if (!count)
        return;
    OWNED Description *all = heap_resize(NULL, count, sizeof *all);
    for (size_t i = 0; i < count; i++)
        all[i] = (Description){&sites[i], stack_site_traits(trace_stack(clean, sites[i].stack), sites[i].api->name,
                                                            sites[i].identity, symbols_build_of, symbols)};
    qsort(all, count, sizeof *all, by_route);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && all[end].traits.functions == all[first].traits.functions)
            end++;
        for (size_t i = first; i < end && facts->count < MOST_KEPT; i++)
            keep(&all[i], i - first, end - first, facts);
    }
}

Fingerprint fingerprint_of_site_name(const SweepCase *item) {
    return (Fingerprint){.addresses = folded(hash_text(1, item->site))};
}

Fingerprint fingerprint_of_case(const SweepCase *item, const Facts *facts) {
    FactKey key = fact_key(item->site, item->call);
    Fingerprint fingerprint;
    return fingerprint_parse(facts_text(facts, key), &fingerprint) ? fingerprint : fingerprint_of_site_name(item);
}
