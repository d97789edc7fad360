#include "simulator/driver/ptx.h"

#include "core/common/careful.h"
#include "core/common/heap.h"
#include "core/common/text.h"

#include <ctype.h>
#include <elf.h>
#include <stdlib.h>

/* The end of the comment or string that begins at `at`; or `at`, if none does. */
static const char *skip_quoted(const char *at) {
    const char *end = NULL;
    if (text_starts_with(at, "//"))
        return strchrnul(at, '\n');
    if (text_starts_with(at, "/*") && (end = strstr(at + 2, "*/")))
        return end + 2;
    if (*at == '"' && (end = strchr(at + 1, '"')))
        return end + 1;
    return at;
}

/* These have no semicolon. */
static bool ends_with_its_line(const char *statement) {
    static const char *const openings[] = {".version", ".target", ".address_size", ".file", "#", "@@"};
    for (size_t i = 0; i < COUNT_OF(openings); i++)
        if (text_starts_with(statement, openings[i]))
            return true;
    return false;
}

bool ptx_has_outline(const char *ptx) {
    long depth = 0;
    const char *statement = NULL; /* The one outside all braces that is being read. */
    for (const char *at = ptx; *at && depth >= 0;) {
        if (skip_quoted(at) != at) {
            at = skip_quoted(at);
            continue;
        }
        if (!statement && !isspace((unsigned char)*at)) {
            if (!strchr(".;,#@", *at))
                return false;
            statement = at;
        }
        depth += (*at == '{') - (*at == '}');
        bool ends_line = statement && *at == '\n' && at[-1] != ',' && ends_with_its_line(statement);
        if (!depth && (*at == ';' || *at == '}' || ends_line))
            statement = NULL;
        at++;
    }
    return !depth;
}

static bool is_part_of_name(char letter) {
    return isalnum((unsigned char)letter) || letter == '_' || letter == '$';
}

/* Where the name is declared, after a directive such as ".entry" or ".b8"; or NULL. */
static const char *declaration_of(const char *ptx, const char *name, const char **directive) {
    for (const char *at = ptx; *name && (at = strstr(at, name)); at++) {
        if (at == ptx || !isspace((unsigned char)at[-1]) || is_part_of_name(at[strlen(name)]))
            continue;
        for (*directive = at; *directive > ptx && isspace((unsigned char)(*directive)[-1]);)
            --*directive;
        while (*directive > ptx && is_part_of_name((*directive)[-1]))
            --*directive;
        if (*directive > ptx && (*directive)[-1] == '.')
            return at + strlen(name);
    }
    return NULL;
}

CUresult ptx_size_of(const char *ptx, const char *name, uint64_t *size) {
    const char *directive;
    const char *rest = declaration_of(ptx, name, &directive);
    REQUIRE_OR(rest, NOT_FOUND);
    *size = strtoull(directive + 1, NULL, 10) / 8;
    for (char *end; *rest == '['; rest = end + (*end == ']'))
        *size = saturating_multiply(*size, strtoull(rest + 1, &end, 10));
    return CUDA_SUCCESS;
}

bool ptx_is_managed(const char *ptx, const char *name) {
    const char *directive;
    for (const char *at = declaration_of(ptx, name, &directive); at > ptx && at[-1] != ';'; at--)
        if (text_starts_with(at, ".managed"))
            return true;
    return false;
}

/* Nothing says how long an image is, and programs hand the simulator made-up ones. */
static bool read_exactly(void *to, const char *from, size_t size) {
    return copy_carefully(to, from, size) == size;
}

static bool find_section(const char *image, const char *name, Elf64_Shdr *section) {
    Elf64_Ehdr header;
    Elf64_Shdr names;
    char found[32];
    if (!text_starts_with(image, ELFMAG) || !read_exactly(&header, image, sizeof header) ||
        !read_exactly(&names, image + header.e_shoff + header.e_shstrndx * sizeof names, sizeof names))
        return false;
    for (size_t i = 0; i < header.e_shnum; i++) {
        if (!read_exactly(section, image + header.e_shoff + i * sizeof *section, sizeof *section))
            return false;
        if (read_exactly(found, image + names.sh_offset + section->sh_name, strlen(name) + 1) &&
            !memcmp(found, name, strlen(name) + 1))
            return true;
    }
    return false;
}

/* Each of its lines ends in a NUL. */
char *ptx_kept_in(const char *image) {
    Elf64_Shdr section;
    if (!find_section(image, ".nv_debug_ptx_txt", &section) || section.sh_size > 256 * MiB)
        return NULL;
    char *ptx = heap_zeroed(section.sh_size + 1);
    size_t length = copy_carefully(ptx, image + section.sh_offset, section.sh_size);
    for (char *at = ptx; (at = memchr(at, '\0', length - (size_t)(at - ptx)));)
        *at = '\n';
    return ptx;
}
