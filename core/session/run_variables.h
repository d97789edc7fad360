/* What marks the environment of a process as that of a run. */
#pragma once

#define SESSION_FOLDER_PREFIX "cufault-run-"

/* The folder of the run that a fork of preloaded modules has gone over to. */
#define OWN_RUN_VARIABLE "CUFAULT_FORKED_INTO"

/* In ASAN_OPTIONS. Without it, a sanitized program refuses any library that is preloaded. */
#define ASAN_MAY_COME_LATER "verify_asan_link_order=0"
