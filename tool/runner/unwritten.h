#pragma once

#include "tool/runner/elf_file.h"

/* The functions of the runtime and of NVIDIA's libraries that a file links to and that are not simulated, as a list for
 * a sentence; or NULL. The caller frees it. */
char *unwritten_functions_of(const ElfFile *file);
