/* What became of a case's faults in a Python program, from its adapters' notes. */
#pragma once

#include "core/store/sweep_file.h"
#include "tool/sweep/notes.h"

enum { MOST_ENCOUNTERS = 12 };

typedef enum { FINAL_NONE, FINAL_FAULT, FINAL_MEANT, FINAL_CHECK, FINAL_MISTAKE } FinalException;

/* Tensors that a recovery has left alive. */
typedef struct {
    uint64_t bytes;
    char lines[400]; /* "model.py:12 in forward, train.py:30 in step", the largest first; or "". */
    int first_length;
} LostTensors;

typedef struct {
    Encounter encounters[MOST_ENCOUNTERS]; /* The last to have had a fault comes last. */
    size_t count;
    bool has_raised, has_reached_own_code;
    HandlerPart last_part; /* What the last to catch the last fault did with it; PART_MISSED if none did. */
    FinalException final;
    char mistake[400];       /* The exception of the last PART_MISTAKE. */
    char later_mistake[400]; /* One that ended a function, outside the tests, whose handler had kept the last fault. */
    bool has_same_attempts;
    LostTensors held, left_over;
} Story;

/* By site and moment, how many tensors the clean run was left with. */
void survivors_read(Index *survivors, const Notes *clean);

void story_read(Story *story, const Notes *notes, const Index *clean_survivors, OwnCode *own);

static inline bool story_has_gone_on(const Story *story) {
    return story->last_part == PART_KEPT && story->final != FINAL_FAULT;
}

/* For a run that ended badly: whether that was only for want of memory. An exit, or an error that the program means to
 * raise, says so too if it comes before any more GPU work, or where memory stays short. */
CaseEnding story_ending(const Story *story, const SweepCase *item, bool has_worked_since);

/* Marks the handler whose recovery it was. One that has raised the error again answers only for what it did first. */
void story_blame(Story *story, bool is_for_its_attempts);
