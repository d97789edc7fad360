/* The bad cases that a team has chosen to let pass. A line of the file is VERDICT CALL ERROR PLACE, where the last
 * three are globs, and the place is the call site's function or file. After the place, site=FINGERPRINT narrows it to
 * one site, and cause=DIGEST after that to one way of going wrong. */
#pragma once

#include "tool/sweep/fingerprint.h"

typedef struct {
    CaseVerdict verdict;
    char *call, *error, *place;
    bool is_for_one_site;
    Fingerprint site;
    uint32_t cause; /* 0 for any. */
} AcceptLine;

/* Starts zeroed. */
typedef struct {
    AcceptLine *items;
    size_t count;
} Accepted;

/* The same for the same lines, in any order. */
uint64_t accepted_digest(const Accepted *accepted);

bool accepted_read(Accepted *accepted, const char *path, Problem *problem);

/* `facts` are those of the case's sweep. */
bool accepted_has(const Accepted *accepted, const SweepCase *item, const Facts *facts);
void accepted_free(Accepted *accepted);

/* A file that accepts every bad case of the sweep, and no case of any other site or cause. */
bool accepted_write(const char *path, const Sweep *sweep, Problem *problem);
