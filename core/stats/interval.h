/* From paired runs to a speed-up with its 95% interval, and from that to a verdict. */
#pragma once

#include "core/base/base.h"

/* Why even a narrow interval around 1 would not show that there is no difference. */
typedef enum {
    DOUBT_NONE,
    DOUBT_ROUNDING,
    DOUBT_RARE_LOSSES,
    DOUBT_RARE_GAINS,
} Doubt;

/* Ratios: above 1 is faster. All NAN with no pairs, and the bounds are with too few. */
typedef struct {
    double speedup, low, high;
    unsigned pairs, freedom;
    Doubt doubt;
} Interval;

#define NO_INTERVAL ((Interval){__builtin_nan(""), __builtin_nan(""), __builtin_nan(""), 0, 0, 0})

/* The two-sided 95% point of Student's t. */
double student_t(unsigned freedom);

/* `gains` are doubles: for each pair, the logarithm of the reference's cost over the other's. */
Interval interval_of(const GArray *gains);

/* Whether the pairs that it trims lie on one side, and put the plain mean past the threshold. */
Doubt doubt_of_trimming(const GArray *gains, double threshold, unsigned tests);

Interval interval_around(double gain, double standard_error, unsigned freedom, unsigned pairs);

/* The first over the second, which must rest on other pairs. */
Interval interval_ratio(const Interval *over, const Interval *under);

/* The standard error of its logarithm. */
double interval_error(const Interval *interval);

/* Whether noise would give such a difference in under 1% of cases, with this many looked at. */
bool is_significant(double difference, double standard_error, unsigned freedom, unsigned tests);

/* "1.420x (95% interval 1.400 to 1.440)". The caller frees it. */
char *interval_phrase(const Interval *interval);

/* These are NAN with too few values. */
double mean_of(const GArray *values);
double variance_of(const GArray *values);
double trimmed_mean_of(const GArray *values); /* without the lowest fifth and the highest */
double median_of(const GArray *values);

typedef enum {
    VERDICT_NOT_TRIED,
    VERDICT_INCONCLUSIVE,
    VERDICT_NO_DIFFERENCE,
    VERDICT_FASTER,
    VERDICT_SLOWER,
} Verdict;

const char *verdict_name(Verdict verdict);

/*
 * The one standard of evidence (docs/trials.md). A difference needs a 99% interval that is clear of
 * 1, and an estimate past the threshold, a fraction. The 1% is shared among `tests` of them.
 */
Verdict verdict_among(Interval interval, double threshold, unsigned tests);

static inline Verdict verdict_of(Interval interval, double threshold)
{
    return verdict_among(interval, threshold, 1);
}
