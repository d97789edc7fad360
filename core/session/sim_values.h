/* What the simulator offers to the adapter that computes a framework's operators on the CPU.
 *
 *     y = x @ w      1. the operator runs on the simulator, so its allocations and launches are the real ones
 *                    2. when its stream has come that far, the CPU computes it into the memory behind y
 *
 * None of this is a CUDA call, so nothing is recorded and nothing can be made to fail. Addresses are the device's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SIM_VALUES_SYMBOL "cufault_values"

/* In order: a range has the worst state of its bytes. */
typedef enum {
    VALUE_TRUE,
    VALUE_DERIVED, /* It was computed, from something that was not. */
    VALUE_BLANK    /* It was not computed. */
} ValueState;

/* What becomes of the copies and memsets that an operator asks for. */
typedef struct {
    bool is_muted;    /* They move no bytes, since they would mix the kernels' missing results into the operands. */
    uint64_t answer;  /* What a muted copy of one number brings to the host, such as the count in `nonzero`. */
    uint64_t filling; /* What a blank reads as on the host in a run with the other filling: 8 bytes, repeated. */
} Treatment;

typedef enum {
    TURN_NONE, /* It has asked for no work, but through other operators. */
    TURN_NOW,
    TURN_LATER,
    TURN_IN_GRAPH
} Turn;

/* One call of an operator, on its thread's stack. Starts zeroed. */
typedef struct OperatorCall {
    struct OperatorCall *outer;
    Treatment treatment;
    bool has_work; /* A launch, or a copy or memset that was muted. */
    void *stream, *captured;
} OperatorCall;

typedef struct {
    /* On the simulator's own thread, when a deferred computation has its turn. */
    void (*compute)(void *computation);

    /* Around a wait for the GPU while one is pending, since a computation needs the GIL. */
    void *(*before_wait)(void);
    void (*after_wait)(void *what_before_returned);
} SimValuesHooks;

typedef struct {
    /* Until then the simulator keeps no marks, and a kernel's output holds whatever was in that memory. */
    void (*start)(const SimValuesHooks *hooks);

    /* Blocks of the framework's cache. */
    void (*tensor_made)(uint64_t address);
    void (*tensor_freed)(uint64_t address);

    void (*enter)(OperatorCall *call);
    void (*leave)(OperatorCall *call);

    /* These are about the thread's innermost operator. One that does not run on the simulator has to name its stream.
     */
    Turn (*turn)(void);
    void (*use_stream)(uint64_t handle);
    void (*defer)(void *computation);
    void (*blank_in_graph)(uint64_t address, uint64_t size);
    void (*await_turn)(void);

    /* At the exit, while computations can still run. */
    void (*linger)(void);

    bool (*is_unwritten)(uint64_t address, uint64_t size); /* Or all blank. It then has only zeros. */
    ValueState (*state_of)(uint64_t address, uint64_t size);

    /* For bytes that are written through `bytes_of` or `store`. */
    void (*note_written)(uint64_t address, uint64_t size);

    void (*mark)(uint64_t address, uint64_t size, ValueState state);
    void (*settle)(uint64_t address, uint64_t size, ValueState state); /* The same, but VALUE_BLANK clears them too. */
    void (*clear)(uint64_t address, uint64_t size); /* To true zeros, which take no memory of the host's. */
    void (*fill_blanks)(uint64_t address, uint64_t size, uint64_t filling);

    /* Where the host has them; 0 if they do not lie together, as in an expandable segment. Then copy them. */
    uint64_t (*bytes_of)(uint64_t address, uint64_t size);
    bool (*load)(uint64_t address, uint64_t size, uint64_t host);
    bool (*store)(uint64_t address, uint64_t size, uint64_t host);

    /* Of the host's memory: what holds computed values, and how much of a range does not yet. */
    uint64_t (*computed_bytes)(void);
    uint64_t (*new_bytes)(uint64_t address, uint64_t size);
    bool (*is_large_model)(void);
} SimValues;

/* With more than this on its cards, a process is a large model. By default its computed values then take at most the
 * second of the host's memory, and as much again for masks and indices. */
#define SIM_VALUES_SMALL_MODEL ((uint64_t)2 << 30)
#define SIM_VALUES_ROOM ((uint64_t)512 << 20)
