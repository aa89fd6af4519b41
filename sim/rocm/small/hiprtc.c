// libhiprtc: a program's code is its source, which the simulated HIP never reads.
#include <stdlib.h>
#include <string.h>

#include "common.h"
#include "rocsim.h"

enum { SUCCESS, INVALID_INPUT = 3 };

struct rocsim_program {
    char* source;
};

int hiprtcCreateProgram(hiprtcProgram* program, const char* source, const char* name,
    int header_count, const char** headers, const char** header_names) {
    if (!program || !source) return INVALID_INPUT;
    *program = allocate(sizeof **program);
    (*program)->source = duplicate(source);
    return SUCCESS;
}

int hiprtcCompileProgram(hiprtcProgram program, int option_count, const char** options) {
    return program ? SUCCESS : INVALID_INPUT;
}

int hiprtcGetProgramLogSize(hiprtcProgram program, size_t* bytes) {
    *bytes = 0;
    return SUCCESS;
}

int hiprtcGetProgramLog(hiprtcProgram program, char* log) { return SUCCESS; }

int hiprtcGetCodeSize(hiprtcProgram program, size_t* bytes) {
    *bytes = strlen(program->source) + 1;
    return SUCCESS;
}

int hiprtcGetCode(hiprtcProgram program, char* code) {
    strcpy(code, program->source);
    return SUCCESS;
}

int hiprtcDestroyProgram(hiprtcProgram* program) {
    free((*program)->source);
    free(*program);
    *program = NULL;
    return SUCCESS;
}

const char* hiprtcGetErrorString(int result) { return result ? "invalid input" : "no error"; }
