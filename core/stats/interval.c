#include "core/stats/interval.h"

#include <math.h>

static const double MOST_CHANCE = 0.01;

double student_t(unsigned freedom)
{
    static const double few[] = {NAN, 12.706, 4.303, 3.182, 2.776};
    if (freedom < G_N_ELEMENTS(few))
        return few[freedom];
    /* Fisher's expansion around the normal point (Abramowitz and Stegun, 26.7.5). */
    double n = freedom;
    return 1.959964 + (2.372272 + (2.822499 + (2.555850 + 1.589534 / n) / n) / n) / n;
}

/* The chance of a t this far from 0, by its finite series (Abramowitz and Stegun, 26.7.3 and 4). */
static double student_tail(double t, unsigned freedom)
{
    double angle = atan(fabs(t) / sqrt(freedom)), cosine = cos(angle), sum = 0;
    double term = freedom % 2 ? cosine : 1;
    for (unsigned power = freedom % 2; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    return 1 - (freedom % 2 ? (angle + sin(angle) * sum) / G_PI_2 : sin(angle) * sum);
}

bool is_significant(double difference, double standard_error, unsigned freedom, unsigned tests)
{
    return student_tail(difference / standard_error, freedom) < MOST_CHANCE / tests;
}

double interval_error(const Interval *interval)
{
    return log(interval->high / interval->speedup) / student_t(interval->freedom);
}

double mean_of(const GArray *values)
{
    double sum = 0;
    array_each (double, value, values)
        sum += *value;
    return values->len ? sum / values->len : NAN;
}

double variance_of(const GArray *values)
{
    double mean = mean_of(values), sum = 0;
    array_each (double, value, values)
        sum += (*value - mean) * (*value - mean);
    return values->len > 1 ? sum / (values->len - 1) : NAN;
}

static int ascending(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static GArray *sorted_copy(const GArray *values)
{
    GArray *sorted = g_array_copy((GArray *)values);
    g_array_sort(sorted, ascending);
    return sorted;
}

double median_of(const GArray *values)
{
    g_autoptr(GArray) sorted = sorted_copy(values);
    unsigned count = sorted->len;
    return count ? (g_array_index(sorted, double, (count - 1) / 2) +
                    g_array_index(sorted, double, count / 2)) /
                       2
                 : NAN;
}

double trimmed_mean_of(const GArray *values)
{
    g_autoptr(GArray) sorted = sorted_copy(values);
    unsigned cut = (sorted->len + 2) / 5;
    g_array_set_size(sorted, sorted->len - cut);
    return mean_of(g_array_remove_range(sorted, 0, cut));
}

Interval interval_around(double gain, double standard_error, unsigned freedom, unsigned pairs)
{
    double reach = student_t(freedom) * standard_error;
    return (Interval){exp(gain), exp(gain - reach), exp(gain + reach), pairs, freedom, DOUBT_NONE};
}

/* The degrees of freedom are Welch's. */
Interval interval_ratio(const Interval *over, const Interval *under)
{
    double a = pow(interval_error(over), 2), b = pow(interval_error(under), 2);
    double freedom = a + b > 0 ? pow(a + b, 2) / (a * a / over->freedom + b * b / under->freedom)
                               : MIN(over->freedom, under->freedom);
    return interval_around(log(over->speedup / under->speedup), sqrt(a + b), (unsigned)freedom,
                           over->pairs + under->pairs);
}

/* A busy machine spoils single runs badly, so the mean is trimmed (Tukey and McLaughlin, 1963). */
Interval interval_of(const GArray *gains)
{
    unsigned count = gains->len, cut = count < 8 ? 0 : count * 3 / 20, kept = count - 2 * cut;
    if (!count)
        return NO_INTERVAL;
    g_autoptr(GArray) sorted = sorted_copy(gains);
    double *value = array_at(sorted, double, 0), sum = 0;
    for (unsigned i = cut; i < count - cut; i++)
        sum += value[i];
    for (unsigned i = 0; i < cut; i++) {
        value[i] = value[cut];
        value[count - 1 - i] = value[count - 1 - cut];
    }
    double error = sqrt(variance_of(sorted) * (count - 1) / ((double)kept * (kept - 1)));
    return interval_around(sum / kept, error, kept - 1, count);
}

/* The chance that so many tosses of a coin give as few as this of either side. */
static double sign_tail(unsigned fewer, unsigned count)
{
    double sum = 0;
    for (unsigned i = 0; i <= fewer; i++)
        sum += exp(lgamma(count + 1) - lgamma(i + 1) - lgamma(count - i + 1) - count * G_LN2);
    return 2 * sum;
}

/* Noise spoils either run of a pair alike. The farthest are tested first, lest it dilute them. */
Doubt doubt_of_trimming(const GArray *gains, double threshold, unsigned tests)
{
    enum {
        FEWEST = 8 /* that can be significant */
    };
    double mean = mean_of(gains), middle = median_of(gains);
    if (gains->len < FEWEST || fabs(mean) <= log1p(threshold))
        return DOUBT_NONE;
    g_autoptr(GArray) sorted = sorted_copy(gains);
    const double *low = array_at(sorted, double, 0), *high = low + sorted->len - 1;
    double far = 3.5 * (*(high - sorted->len / 4) - low[sorted->len / 4]); /* Tukey's fences */
    unsigned losses = 0, count = 0;
    for (bool has_more = MAX(middle - *low, *high - middle) > far; has_more;) {
        bool is_loss = middle - *low > *high - middle;
        losses += is_loss;
        low += is_loss;
        high -= !is_loss;
        count++;
        has_more = MAX(middle - *low, *high - middle) > far;
        unsigned against = mean < middle ? count - losses : losses;
        if ((!has_more || !(count & (count - 1))) &&
            sign_tail(against, count) < MOST_CHANCE / tests)
            return mean < middle ? DOUBT_RARE_LOSSES : DOUBT_RARE_GAINS;
    }
    return DOUBT_NONE;
}

char *interval_phrase(const Interval *interval)
{
    if (isnan(interval->low))
        return g_strdup_printf("%.3fx (too few runs for an interval)", interval->speedup);
    return g_strdup_printf("%.3fx (95%% interval %.3f to %.3f)", interval->speedup, interval->low,
                           interval->high);
}

const char *verdict_name(Verdict verdict)
{
    return (const char *[]){"not-tried", "inconclusive", "no-difference", "faster",
                            "slower"}[verdict];
}

Verdict verdict_among(Interval interval, double threshold, unsigned tests)
{
    double above = 1 + threshold, below = 1 / above;
    bool differs =
        is_significant(log(interval.speedup), interval_error(&interval), interval.freedom, tests);
    if (differs && interval.speedup > above)
        return VERDICT_FASTER;
    if (differs && interval.speedup < below)
        return VERDICT_SLOWER;
    return !interval.doubt && interval.low >= below && interval.high <= above
               ? VERDICT_NO_DIFFERENCE
               : VERDICT_INCONCLUSIVE;
}
