/* Generated loops that each press on one part of the front end, and the means to time them. */
#pragma once

#include "core/cpu/calibration.h"

typedef enum {
    LOOP_CLOCK,        /* a chain of multiplies, whose units are cycles */
    LOOP_WIDTH,        /* nops that fit every cache; a busy sibling thread slows them most */
    LOOP_INSTRUCTIONS, /* `size` instructions, long enough that the decoders cannot keep up */
    LOOP_JUMPS,        /* `size` taken jumps */
    LOOP_PAGES,        /* a jump in each of `size` pages */
    LOOP_CLEAN,        /* the same instructions as LOOP_HAZARD, without the hazard */
    LOOP_HAZARD,       /* `size` is the HazardKind */
} LoopKind;

/* A function to load at the start of a page. Its argument is the number of iterations. */
typedef struct {
    LoopKind kind;
    unsigned size;
    unsigned units; /* in one trip: instructions, jumps or hazards */
    GByteArray *code;
} TestLoop;

/* Only LOOP_INSTRUCTIONS needs the CPU. */
TestLoop test_loop_new(const CpuModel *cpu, LoopKind kind, unsigned size);
void test_loop_clear(TestLoop *loop);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TestLoop, test_loop_clear)

/* Runs generated code for core/, which may not itself. Tests use a scripted one. */
typedef struct {
    /* NULL, with the error set, if the code cannot be made executable. */
    void *(*load)(const TestLoop *loop, GError **error);
    double (*seconds)(void *loaded, uint64_t trips);
    void (*unload)(void *loaded, const TestLoop *loop);
} LoopTimer;

/* The clock rate at this moment, in a few microseconds; NAN if code cannot be generated here. */
double loop_timer_gigahertz(const LoopTimer *timer);
