/* The bad cases that a team has chosen to let pass. A line of the file is VERDICT CALL ERROR PLACE, where the last
 * three are globs, and the place is the call site's function or file. After the place, site=FINGERPRINT narrows it to
 * one site. */
#pragma once

#include "tool/sweep/fingerprint.h"

/* Starts zeroed. */
typedef struct {
    struct {
        CaseVerdict verdict;
        char *call, *error, *place;
        bool is_for_one_site;
        Fingerprint site;
    } * items;
    size_t count;
} Accepted;

bool accepted_read(Accepted *accepted, const char *path, Problem *problem);

/* `facts` are those of the case's sweep. */
bool accepted_has(const Accepted *accepted, const SweepCase *item, const Facts *facts);
void accepted_free(Accepted *accepted);

/* A file that accepts every bad case of the sweep, and no case of any other site. */
bool accepted_write(const char *path, const Sweep *sweep, Problem *problem);
