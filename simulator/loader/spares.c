#include "simulator/loader/spares.h"

#include "simulator/loader/loader.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/param.h>

/* The libraries of PyTorch 2.16 and the driver's NVML together have fewer than 1,000 names that the simulator lacks. */
#define SPARE_COUNT 2048
#define SPARE_BYTES 16
#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)

/* A spare goes on to call_spare with its own number in place of the first argument. */
#if defined(__x86_64__)
#define SPARE_CODE "endbr64; mov $\\@, %edi; jmp call_spare"
#else
#define SPARE_CODE "hint 34; mov w0, \\@; b call_spare"
#endif

/* clang-format off */
__asm__(".macro spare\n"
        ".balign " TEXT(SPARE_BYTES) "\n"
        ".globl cufault_spare_\\@; .type cufault_spare_\\@, %function\n"
        "cufault_spare_\\@: " SPARE_CODE "\n"
        ".endm\n"
        ".pushsection .text.spares, \"ax\"; .balign " TEXT(SPARE_BYTES) "\n"
        "spare_code:\n"
        ".rept " TEXT(SPARE_COUNT) "\nspare\n.endr\n"
        ".popsection\n");
/* clang-format on */

extern const char spare_code[] __attribute__((visibility("hidden")));

static struct {
    const char *name;
    const SimulatedLibrary *library;
} spares[SPARE_COUNT];

/* A symbol gives its name and its address as offsets into the library, so both have to lie inside it. */
static char names[SPARE_COUNT * 64];
static _Alignas(64) char variables[256 * 1024];

static struct {
    TextRoom names;
    size_t variables_used;
    size_t next_symbol, symbol_count;
    bool is_writable;
} table;

__attribute__((used)) static int call_spare(unsigned number) {
    void *library = dlopen(spares[number].library->soname, RTLD_LAZY | RTLD_NOLOAD);
    __typeof__(cufault_not_simulated) *answer = dlsym(library, "cufault_not_simulated");
    return answer(spares[number].name);
}

/* The tables are in the first segment, in an order that depends on the linker. */
static bool make_writable(const ElfObject *self, bool is_writable) {
    uintptr_t end = MAX((uintptr_t)&self->symbols[table.symbol_count],
                        (uintptr_t)hash_table_entry(self->hashes, table.symbol_count));
    int protection = is_writable ? PROT_READ | PROT_WRITE : PROT_READ;
    if (table.is_writable != is_writable && BARE_CALL(mprotect, self->base, end - self->base, protection) == 0)
        table.is_writable = is_writable;
    return table.is_writable;
}

/* SPARE_COUNT or more for any other symbol. */
static size_t number_of(const ElfObject *self, size_t symbol) {
    return (self->base + self->symbols[symbol].st_value - (uintptr_t)spare_code) / SPARE_BYTES;
}

static uint64_t *bloom_word(HashTable *hashes, uint32_t hash) {
    return &hashes->bloom[hash / 64 % hashes->bloom_words];
}

static uint64_t bloom_bits(const HashTable *hashes, uint32_t hash) {
    return (uint64_t)1 << hash % 64 | (uint64_t)1 << (hash >> hashes->bloom_shift) % 64;
}

/* A symbol's place decides its bucket, and any name has to fit any place. So all chains become one. The filter forgets
 * the spares' first names, and then keeps nearly every search out of that long chain. Other threads may be searching,
 * and each step leaves a table in which they find what they found before. */
static void join_chains(const ElfObject *self) {
    HashTable *hashes = self->hashes;
    static uint64_t bloom[SPARE_COUNT];
    for (size_t i = hashes->first_symbol; i < table.symbol_count; i++) {
        uint32_t hash = hash_of_name(self->strings + self->symbols[i].st_name);
        if (number_of(self, i) >= SPARE_COUNT)
            bloom[bloom_word(hashes, hash) - hashes->bloom] |= bloom_bits(hashes, hash);
        if (i + 1 < table.symbol_count)
            *hash_table_entry(hashes, i) &= ~1U;
    }
    for (size_t i = 0; i < hashes->bloom_words; i++)
        __atomic_store_n(&hashes->bloom[i], bloom[i], __ATOMIC_RELEASE);
    for (size_t i = 0; i < hashes->bucket_count; i++)
        __atomic_store_n(&hash_table_buckets(hashes)[i], hashes->first_symbol, __ATOMIC_RELEASE);
    table.next_symbol = hashes->first_symbol;
    table.names = TEXT_ROOM(names);
}

static bool turn_into_variable(const ElfObject *self, ElfW(Sym) * symbol, size_t size) {
    if (size >= sizeof variables - table.variables_used)
        return false;
    symbol->st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT);
    symbol->st_value = (uintptr_t)&variables[table.variables_used] - self->base;
    symbol->st_size = size;
    table.variables_used += (size | 63) + 1;
    return true;
}

void spares_define(const ElfObject *self, const char *name, const ElfW(Sym) * like, const SimulatedLibrary *library) {
    if (!table.symbol_count)
        table.symbol_count = elf_object_symbol_count(self);
    if (!make_writable(self, true))
        return;
    if (!table.next_symbol)
        join_chains(self);
    while (table.next_symbol < table.symbol_count && number_of(self, table.next_symbol) >= SPARE_COUNT)
        table.next_symbol++;
    size_t index = table.next_symbol;
    if (index == table.symbol_count || !(name = bare_keep(&table.names, name, SIZE_MAX)))
        return;
    ElfW(Sym) *symbol = &self->symbols[index];
    spares[number_of(self, index)].name = name;
    spares[number_of(self, index)].library = library;
    if (ELF64_ST_TYPE(like->st_info) == STT_OBJECT && !turn_into_variable(self, symbol, like->st_size))
        return;
    table.next_symbol++;
    symbol->st_name = (ElfW(Word))(name - self->strings);
    uint32_t hash = hash_of_name(name);
    uint32_t *entry = hash_table_entry(self->hashes, index);
    __atomic_store_n(entry, (hash & ~1U) | (*entry & 1), __ATOMIC_RELEASE);
    __atomic_or_fetch(bloom_word(self->hashes, hash), bloom_bits(self->hashes, hash), __ATOMIC_RELEASE);
}

void spares_finish(const ElfObject *self) {
    if (table.is_writable)
        make_writable(self, false);
}
