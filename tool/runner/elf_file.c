#include "tool/runner/elf_file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

ElfFile elf_file_open(const char *path) {
    ElfFile file = {.path = path, .descriptor = open(path, O_RDONLY | O_CLOEXEC)};
    elf_version(EV_CURRENT);
    file.elf = elf_begin(file.descriptor, ELF_C_READ_MMAP, NULL);
    file.bytes = elf_rawfile(file.elf, &file.length);
    return file;
}

void elf_file_close(const ElfFile *file) {
    elf_end(file->elf);
    if (file->descriptor >= 0)
        close(file->descriptor);
}

const char *elf_file_loader(const ElfFile *file) {
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP && segment.p_offset < file->length &&
            memchr(file->bytes + segment.p_offset, 0, file->length - segment.p_offset))
            return file->bytes + segment.p_offset;
    return NULL;
}

void elf_file_visit_symbols(const ElfFile *file, void (*visit)(const char *name, const GElf_Sym *symbol, void *context),
                            void *context) {
    GElf_Shdr header;
    GElf_Sym symbol;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
            continue;
        for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
            const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
            if (name)
                visit(name, &symbol, context);
        }
    }
}
