/* uopscope calibrate: measures the front end of the CPU that it runs on, by timing alone. */
#pragma once

#include "core/base/warnings.h"
#include "core/experiment/test_loops.h"

typedef struct {
    unsigned size;
    double cycles; /* for each instruction or jump */
} CurvePoint;

typedef enum {
    CURVE_UOP_CACHE,
    CURVE_BTB,
    CURVE_ITLB,
    CURVES
} Curve;

/* A measured figure beside the built-in one. */
typedef struct {
    const char *name, *unit;
    char *timed;        /* NULL if the curve showed no limit */
    double nominal;     /* NAN if the table has none */
    const char *effect; /* what reports use; NULL if they use no such figure */
} CalibrationRow;

typedef struct {
    const CpuModel *table;
    const char *cpu_id;
    Calibration *calibration; /* NULL if nothing could be measured */
    GArray *curves[CURVES];   /* CurvePoint */
    GArray *rows;             /* CalibrationRow */
    double gigahertz, width;  /* the second in nops a cycle */
    double seconds, quiet_share;
    double margins[HAZARD_KINDS], shared_margins[HAZARD_KINDS]; /* of the penalties, at 95% */
    char *summary;
    const char *stored; /* the path; or NULL */
    GPtrArray *warnings;
} CalibrationReport;

CalibrationReport *calibrate(const LoopTimer *timer, const char *cpu_id, unsigned l1i_lines,
                             double budget, GError **error);
void calibration_report_free(CalibrationReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CalibrationReport, calibration_report_free)

/*
 * In levels.c. The sizes up to which the cost stays level, before each step of `least_miss` cycles
 * or more. They end with 0.
 */
void curve_levels(const GArray *curve, double least_miss, unsigned levels[MOST_LEVELS + 1]);

/* The last size before the cost starts to rise for good, or 0 if it hardly rises. */
unsigned curve_knee(const GArray *curve);

/* In rows.c. Fills in the rows and the summary, for a result that reports will use. */
void calibration_describe(CalibrationReport *report);

/* Takes back all that says that reports use the result. `why` is a sentence. */
void calibration_describe_unused(CalibrationReport *report, const char *why);
