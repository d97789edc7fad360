#include "tool/analysis/site_names.h"

#include "core/common/heap.h"

#include <stdlib.h>
#include <unistd.h>

/* No name is 1. */
enum { SHARED = 1, NO_FRAMES = 1 };

void site_book_add(SiteBook *book, Trace *trace) {
    if (!book->working_folder && !(book->working_folder = getcwd(NULL, 0)))
        book->working_folder = heap_copy("");
    for (int64_t id = 0; (id = trace_next_stack(trace, id));) {
        SiteNames names = stack_site_names(trace_stack(trace, id), trace_own_code(trace), book->working_folder);
        uint64_t known = index_get(&book->exact_names, names.whole);
        index_put(&book->exact_names, names.whole, !known || known == names.exact ? names.exact : SHARED);
    }
}

uint64_t site_name_of(const SiteBook *book, Trace *trace, Index *names, int64_t id) {
    uint64_t name = index_get(names, (uint64_t)id);
    if (!name) {
        const Stack *stack = trace_stack(trace, id);
        SiteNames its = stack_site_names(stack, trace_own_code(trace), book->working_folder);
        name = index_get(&book->exact_names, its.whole) == SHARED ? its.exact : its.whole;
        index_put(names, (uint64_t)id, name = stack->count ? name : NO_FRAMES);
    }
    return name == NO_FRAMES ? 0 : name;
}

void site_book_free(SiteBook *book) {
    free(book->working_folder);
    index_clear(&book->exact_names);
}
