/* Finds the file that the loader would take for a library's name if cufault were not there, by the rules in ld.so(8).
 * Not followed: $LIB and $PLATFORM, the glibc-hwcaps folders, and a library that is in a default folder but not in the
 * loader's cache. */
#pragma once

#include "simulator/loader/elf_object.h"

/* `asker` needs the library, or calls dlopen. The path of what is found lasts until the next search. */
bool search_library(ElfObject *found, const char *name, const ElfObject *asker, const ElfObject *executable);
