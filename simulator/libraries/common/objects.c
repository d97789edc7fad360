#include "core/common/index.h"
#include "simulator/libraries/common/library.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Index kinds; /* From the address of each live object. */

void *object_create(int kind, size_t size) {
    void *object = heap_zeroed(size);
    pthread_mutex_lock(&lock);
    index_put(&kinds, (uintptr_t)object, kind);
    pthread_mutex_unlock(&lock);
    return object;
}

bool object_is(int kind, const void *object) {
    pthread_mutex_lock(&lock);
    bool is_of_kind = index_get(&kinds, (uintptr_t)object) == (uint64_t)kind;
    pthread_mutex_unlock(&lock);
    return is_of_kind;
}

void object_destroy(void *object) {
    pthread_mutex_lock(&lock);
    index_take(&kinds, (uintptr_t)object);
    pthread_mutex_unlock(&lock);
    free(object);
}
