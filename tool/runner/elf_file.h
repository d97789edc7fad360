/* An executable or a library, read with libelf. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

/* `elf` and `bytes` are NULL if it cannot be read. */
typedef struct {
    const char *path;
    int descriptor;
    Elf *elf;
    const char *bytes;
    size_t length;
} ElfFile;

ElfFile elf_file_open(const char *path);
void elf_file_close(const ElfFile *file);

/* NULL if it is linked statically. */
const char *elf_file_loader(const ElfFile *file);

/* Goes through the symbols that it exports or imports. */
void elf_file_visit_symbols(const ElfFile *file, void (*visit)(const char *name, const GElf_Sym *symbol, void *context),
                            void *context);
