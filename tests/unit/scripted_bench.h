/*
 * A Bench that starts no process and has a clock of its own, so every answer is known. Its commands
 * are this test program, in which the functions `hot` and `warm` take the samples. Copies are real.
 * If the bench is given a metric, every run prints 0.
 */
#pragma once

#include "core/experiment/bench.h"

enum {
    AS_BUILT = 64 /* the offset given for a run with no stand-in */
};

typedef struct Script {
    /* Of one run, without noise. `offset` is where `hot` lies in what runs, modulo 64. */
    double (*seconds)(const struct Script *script, char **words, unsigned offset);
    double gain, noise, spoiled; /* the last is the chance that a run is slowed badly */
    double budget, interrupt_at; /* seconds; the second is 0 for never */
    double fixed_part;           /* of a run, that lasts so long whatever gets done */
    double cut_part;             /* that is left undone if it gets signals */
    unsigned seed;
    /* What goes wrong in copies with `hot` at `bad_offset`, once so many runs have been made. */
    enum {
        FAULT_NONE,
        FAULT_OUTPUT,
        FAULT_STATUS,
        FAULT_OLD_CODE
    } fault;
    unsigned bad_offset, bad_after;
    bool has_metric; /* as if --metric were given */
} Script;

Bench *scripted_bench_new(Script script);
void scripted_bench_free(Bench *bench);

typedef Bench ScriptedBench;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ScriptedBench, scripted_bench_free)

/* This program's path. */
char *scripted_program(void);

/* The logarithm of one run's slow-down. */
double scripted_noise(GRand *random, double noise, double spoiled);
