/* The layout of the file that an instrumented copy shares with us. Assembly includes this too. */
#pragma once

/* Offsets in the shared file. Until a process has mapped it, it sees zeros of its own there. */
#define SHARED_QUIET 0       /* 32 bits: no stretch of the path is wanted now */
#define SHARED_ATTACHED 4    /* 32 bits: set by whoever creates the file */
#define SHARED_STEPS 64      /* 32 bits: taken so far in this stretch */
#define SHARED_PROCESSES 128 /* 32 bits: how many have mapped the file */
#define SHARED_DROPPED 192   /* 32 bits: a target found no room in the table */
#define SHARED_BASES 4096    /* the latest of them: each one's id, and where its runtime lies */
#define SHARED_DATA 0x11000  /* the counters and then the table of targets; or the steps */

#define SHARED_PAGE_BYTES 4096
#define MOST_BASES 4096
#define STRETCH_STEPS 65536
#define PATH_FILE_BYTES (SHARED_DATA + 8 * STRETCH_STEPS)

/* A slot of the table of targets has a key, which is site * TARGET_FACTOR + target, its count and
 * its site. */
#define TARGET_FACTOR 0x9e3779b97f4a7c15
#define TARGET_SLOT_BYTES 32
#define TARGET_PROBES 64

/* A step has its site or class in the low half, and above that its module, its CPU and this mark.
 */
#define STEP_MODULE_SHIFT 32
#define STEP_CPU_SHIFT 48
#define STEP_CLASS_BIT 63

/*
 * A swept function has a count of the slices that have begun, and then the slices. We write each
 * slice's placement, and optionally its length in ticks. The copy's runtime fills in the rest.
 */
#define SLICES_AT 64
#define MOST_SLICES 65536
#define SLICE_BYTES 16
#define SLICE_CYCLES 0
#define SLICE_TICKS 4
#define SLICE_PLACEMENT 8
#define SWEEP_BYTES (SLICES_AT + MOST_SLICES * SLICE_BYTES)

#define MOST_PLACEMENTS 80
