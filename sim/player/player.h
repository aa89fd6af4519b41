// rocsim-player: an ordinary HIP program whose work is given by a script.
#pragma once

#include "common.h"
#include "rocsim.h"

// A kernel of the script, and how it is launched.
struct kernel {
    const char* id;
    struct rocsim_kernel behaviour;
    dim3 grid, block;
    bool by_module_call;
    hipModule_t module;
    hipFunction_t function;
    struct kernel* next;
};

// rooftrace_cost of rooftrace.h.
struct cost {
    uint64_t flops, bytes;
    uint32_t precision;
};

// One line of a script.
struct step {
    const struct command* command;
    int line;
    char** words; // after the command's own; ends in NULL
    int word_count;
    struct step *body, *next;
    // Worked out once, before anything runs.
    uint64_t number;
    struct kernel* kernel;
    struct cost cost;
    const char* shape;
};

struct command {
    const char* name;
    int least_words;
    void (*run)(const struct step*);
    void (*prepare)(struct step*);
    bool has_body;
};

// Each list ends in a command without a name.
extern const struct command GPU_COMMANDS[], OP_COMMANDS[], PROCESS_COMMANDS[];

// script.c
struct step* parse_script(char* text);
void run_steps(const struct step* first);
__attribute__((noreturn, format(printf, 2, 3))) void fail(const struct step*, const char* format,
    ...);
uint64_t parse_number(const struct step* step, const char* text);
void prepare_number(struct step* step);
// What follows `key=` in `word`, or NULL.
const char* value_of(const char* word, const char* key);
