#include "simulator/loader/elf_object.h"

#include <sys/param.h>

extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

uint32_t hash_of_name(const char *name) {
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    return hash;
}

static const ElfW(Phdr) * segments_of(MappedFile file, size_t *count) {
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)file.bytes;
    *count = header->e_phnum;
    return (const ElfW(Phdr) *)(file.bytes + header->e_phoff);
}

static void *find_in_file(MappedFile file, ElfW(Addr) address) {
    size_t count;
    for (const ElfW(Phdr) *segment = segments_of(file, &count); count--; segment++)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return (void *)(file.bytes + segment->p_offset + (address - segment->p_vaddr));
    return NULL;
}

static const ElfW(Dyn) * find_entry(const ElfObject *object, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry;
    return NULL;
}

/* The loader has added the base to a loaded object's addresses, unless its dynamic section is read-only. */
static void *find_table(const ElfObject *object, ElfW(Sxword) tag) {
    const ElfW(Dyn) *entry = find_entry(object, tag);
    if (!entry)
        return NULL;
    ElfW(Addr) address = entry->d_un.d_ptr;
    if (object->file.bytes)
        return find_in_file(object->file, address);
    return (void *)(address < object->base ? object->base + address : address);
}

static const char *find_string(const ElfObject *object, ElfW(Sxword) tag) {
    const ElfW(Dyn) *entry = find_entry(object, tag);
    return entry && object->strings ? object->strings + entry->d_un.d_val : NULL;
}

static void read_dynamic_section(ElfObject *object) {
    object->strings = find_table(object, DT_STRTAB);
    object->symbols = find_table(object, DT_SYMTAB);
    object->hashes = find_table(object, DT_GNU_HASH);
    object->old_hashes = object->hashes ? NULL : find_table(object, DT_HASH);
    object->runpath = find_string(object, DT_RUNPATH);
    object->rpath = object->runpath ? NULL : find_string(object, DT_RPATH);
    if (!(object->soname = find_string(object, DT_SONAME)))
        object->soname = bare_file_name(object->path);
}

ElfObject elf_object_loaded(const char *path, ElfW(Addr) base, const ElfW(Dyn) * dynamic) {
    ElfObject object = {.path = path, .base = base, .dynamic = dynamic};
    read_dynamic_section(&object);
    return object;
}

static bool lies_in(MappedFile file, uint64_t offset, uint64_t length) {
    return offset <= file.length && length <= file.length - offset;
}

/* NULL for what the loader would refuse, and for a file that was cut short. What is inside is trusted, as it is there.
 */
static const ElfW(Dyn) * dynamic_section_of(MappedFile file) {
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)file.bytes;
    if (file.length < sizeof *header ||
        strncmp((const char *)header->e_ident, (const char *)own_header.e_ident, EI_VERSION + 1) != 0 ||
        header->e_machine != own_header.e_machine || header->e_type != ET_DYN ||
        !lies_in(file, header->e_phoff, header->e_phnum * sizeof(ElfW(Phdr))))
        return NULL;
    const ElfW(Dyn) *dynamic = NULL;
    size_t count;
    for (const ElfW(Phdr) *segment = segments_of(file, &count); count--; segment++) {
        if (segment->p_type == PT_LOAD && !lies_in(file, segment->p_offset, segment->p_filesz))
            return NULL;
        if (segment->p_type == PT_DYNAMIC)
            dynamic = find_in_file(file, segment->p_vaddr);
    }
    return dynamic;
}

bool elf_object_open(ElfObject *object, const char *path) {
    MappedFile file = bare_map(path);
    *object = (ElfObject){.path = path, .file = file, .dynamic = dynamic_section_of(file)};
    if (object->dynamic)
        read_dynamic_section(object);
    if (!object->strings || !object->symbols)
        bare_unmap(file);
    return object->strings && object->symbols;
}

const char *elf_object_next_needed(const ElfObject *object, size_t *at) {
    while (object->strings && object->dynamic[*at].d_tag != DT_NULL) {
        const ElfW(Dyn) *entry = &object->dynamic[(*at)++];
        if (entry->d_tag == DT_NEEDED)
            return object->strings + entry->d_un.d_val;
    }
    return NULL;
}

bool elf_object_is_cufaults(const ElfObject *object) {
    static const char prefix[] = "libcufault-";
    size_t at = 0;
    for (const char *needed; (needed = elf_object_next_needed(object, &at));)
        if (!strncmp(needed, prefix, sizeof prefix - 1))
            return true;
    return false;
}

static size_t last_symbol_of_relocations(const ElfObject *object, ElfW(Sxword) table_tag, ElfW(Sxword) size_tag) {
    const ElfW(Rela) *relocations = find_table(object, table_tag);
    const ElfW(Dyn) *size = find_entry(object, size_tag);
    size_t last = 0;
    for (size_t i = 0; relocations && size && i < size->d_un.d_val / sizeof *relocations; i++)
        last = MAX(last, ELF64_R_SYM(relocations[i].r_info));
    return last;
}

/* DT_GNU_HASH does not state it, but its last chain ends with the last symbol. An object that exports nothing has no
 * chain, and only its relocations tell. */
size_t elf_object_symbol_count(const ElfObject *object) {
    const HashTable *table = object->hashes;
    if (!table)
        return object->old_hashes ? object->old_hashes[1] : 0;
    size_t last = 0;
    for (size_t i = 0; i < table->bucket_count; i++)
        last = MAX(last, hash_table_buckets(table)[i]);
    if (!last)
        return 1 + MAX(last_symbol_of_relocations(object, DT_RELA, DT_RELASZ),
                       last_symbol_of_relocations(object, DT_JMPREL, DT_PLTRELSZ));
    while (!(*hash_table_entry(table, last) & 1))
        last++;
    return last + 1;
}

static bool is_definition_of(const ElfObject *object, size_t index, const char *name) {
    const ElfW(Sym) *symbol = &object->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && !strcmp(object->strings + symbol->st_name, name);
}

bool elf_object_defines(const ElfObject *object, const char *name) {
    const HashTable *table = object->hashes;
    if (!table) {
        for (size_t i = 0, count = elf_object_symbol_count(object); i < count; i++)
            if (is_definition_of(object, i, name))
                return true;
        return false;
    }
    uint32_t hash = hash_of_name(name);
    for (size_t i = table->bucket_count ? hash_table_buckets(table)[hash % table->bucket_count] : 0; i; i++) {
        uint32_t entry = *hash_table_entry(table, i);
        if ((entry | 1) == (hash | 1) && is_definition_of(object, i, name))
            return true;
        if (entry & 1)
            break;
    }
    return false;
}
