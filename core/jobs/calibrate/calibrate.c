/*
 * Every loop is timed once a round, between two readings of the clock and of the core's width. A
 * thread on the same core halves the width and the caches, so capacities come only from readings
 * at full width. Penalties are found both there and beside that thread.
 *
 * The clock is a chain of multiplies. Nops size the uop cache, jumps 16 bytes apart the branch
 * target buffer, and one jump a page the iTLB. Each rule has a loop with its hazard and one
 * without. A penalty under 0.08 cycles, or 0.3 on a shared core, counts as none. From Golden Cove
 * on, on Zen 5 and on unknown cores, quiet readings alone do not clear loop-straddle: seven eighths
 * of those beside a busy thread must show no cost too.
 */
#include "core/jobs/calibrate/calibrate.h"

#include "core/stats/interval.h"

enum {
    FEWEST_READINGS = 9,
    FEWEST_CURVE_READINGS = 3, /* once the budget is spent */
    FEWEST_TRIPS = 4,
    GAUGE_TRIPS = 200
};

static const double READING_SECONDS = 40e-6;

/* Of the widest readings, and of the table's width. */
static const double QUIET_WIDTH = 0.95, LEAST_WIDTH = 0.8;

typedef struct {
    double cycles, least_width, most_width;
} Reading;

typedef struct {
    TestLoop loop;
    const LoopTimer *timer;
    void *loaded;
    uint64_t trips;
    GArray *readings; /* Reading */
} TimedLoop;

typedef struct {
    const CpuModel *cpu;
    const LoopTimer *timer;
    GArray *loops; /* TimedLoop; the clock and the width come first */
    GArray *widths, *rates;
    double seconds;
} Rounds;

typedef struct {
    double hertz, width;
} Gauge;

static void timed_loop_clear(void *data)
{
    TimedLoop *timed = data;
    if (timed->loaded)
        timed->timer->unload(timed->loaded, &timed->loop);
    test_loop_clear(&timed->loop);
    g_array_unref(timed->readings);
}

static bool add_loop(Rounds *rounds, LoopKind kind, unsigned size, GError **error)
{
    const LoopTimer *timer = rounds->timer;
    TimedLoop timed = {test_loop_new(rounds->cpu, kind, size), timer, NULL, FEWEST_TRIPS,
                       array_new(Reading)};
    timed.loaded = timer->load(&timed.loop, error);
    g_array_append_val(rounds->loops, timed);
    return timed.loaded;
}

/* Four sizes to an octave, among them the powers of two and their halves. */
static bool add_curve(Rounds *rounds, LoopKind kind, unsigned least, unsigned most, GError **error)
{
    for (unsigned size = least; size <= most; size += (1U << g_bit_storage(size)) / 8)
        if (!add_loop(rounds, kind, size, error))
            return false;
    return true;
}

static bool add_loops(Rounds *rounds, GError **error)
{
    if (!add_loop(rounds, LOOP_CLOCK, 0, error) || !add_loop(rounds, LOOP_WIDTH, 0, error))
        return false;
    for (HazardKind kind = 0; kind < HAZARD_KINDS; kind++)
        if (!add_loop(rounds, LOOP_CLEAN, kind, error) ||
            !add_loop(rounds, LOOP_HAZARD, kind, error))
            return false;
    return add_curve(rounds, LOOP_INSTRUCTIONS, 256, 32768, error) &&
           add_curve(rounds, LOOP_JUMPS, 32, 49152, error) &&
           add_curve(rounds, LOOP_PAGES, 8, 1024, error);
}

/* For each unit. The first run fills the caches and trains the predictors. */
static double time_loop(Rounds *rounds, const TimedLoop *timed, uint64_t trips)
{
    double warm_up = timed->timer->seconds(timed->loaded, 2 * trips),
           seconds = timed->timer->seconds(timed->loaded, trips);
    rounds->seconds += warm_up + seconds;
    return seconds / (double)trips / timed->loop.units;
}

static Gauge read_gauge(Rounds *rounds)
{
    const TimedLoop *clock = array_at(rounds->loops, TimedLoop, 0);
    double hertz = 1 / time_loop(rounds, clock, GAUGE_TRIPS),
           width = 1 / time_loop(rounds, clock + 1, 2 * (uint64_t)GAUGE_TRIPS) / hertz;
    g_array_append_val(rounds->widths, width);
    g_array_append_val(rounds->rates, hertz);
    return (Gauge){hertz, width};
}

static void run_round(Rounds *rounds)
{
    Gauge before = read_gauge(rounds);
    for (unsigned i = 2; i < rounds->loops->len; i++) {
        TimedLoop *timed = array_at(rounds->loops, TimedLoop, i);
        double seconds = time_loop(rounds, timed, timed->trips);
        Gauge after = read_gauge(rounds);
        array_push(timed->readings, Reading, seconds * fmax(before.hertz, after.hertz),
                   fmin(before.width, after.width), fmax(before.width, after.width));
        timed->trips =
            (uint64_t)fmin(fmax(READING_SECONDS / seconds / timed->loop.units, FEWEST_TRIPS), 1e6);
        before = after;
    }
}

static int ascending(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

/*
 * An interrupted reading of the clock makes the width look greater, so the very best are no use.
 * They are needed only where the other thread seldom rests, and the table then bounds them.
 */
static double full_width(Rounds *rounds)
{
    g_array_sort(rounds->widths, ascending);
    double usual = g_array_index(rounds->widths, double, rounds->widths->len * 9 / 10),
           rare = g_array_index(rounds->widths, double, rounds->widths->len * 49 / 50),
           nominal = rounds->cpu->core->issue_width;
    return usual >= QUIET_WIDTH * nominal || !cpu_has_geometry(rounds->cpu) ? usual
                                                                            : fmin(rare, nominal);
}

/* A median, and how far its 95% interval reaches. Both are NAN with too few readings. */
typedef struct {
    double cycles, margin;
} Median;

static Median median_within(GArray *values, unsigned fewest)
{
    if (values->len < fewest)
        return (Median){NAN, NAN};
    g_array_sort(values, ascending);
    unsigned low = (unsigned)fmax(values->len / 2.0 - sqrt(values->len) - 0.5, 0);
    double median = median_of(values);
    return (Median){median, fmax(median - g_array_index(values, double, low),
                                 g_array_index(values, double, values->len - 1 - low) - median)};
}

static Median quiet_cycles(const TimedLoop *timed, double width, unsigned fewest)
{
    g_autoptr(GArray) quiet = array_new(double);
    array_each (Reading, reading, timed->readings)
        if (reading->least_width >= QUIET_WIDTH * width)
            g_array_append_val(quiet, reading->cycles);
    return median_within(quiet, fewest);
}

static double in_hundredths(double cycles)
{
    return isnan(cycles) ? NAN : round(100 * fmax(cycles, 0)) / 100;
}

/*
 * From the rounds in which both loops met a busy thread; NAN with too few. A cost can come and go,
 * so it is none only if nearly all of them agree.
 */
static Median shared_penalty(const TimedLoop *clean, const TimedLoop *hazard, double width)
{
    g_autoptr(GArray) losses = array_new(double);
    for (unsigned i = 0; i < clean->readings->len; i++) {
        const Reading *without = array_at(clean->readings, Reading, i),
                      *with = array_at(hazard->readings, Reading, i);
        if (fmax(without->most_width, with->most_width) < LEAST_WIDTH * width)
            array_push(losses, double, with->cycles - without->cycles);
    }
    Median usual = median_within(losses, FEWEST_READINGS);
    return usual.cycles < LEAST_SHARED_PENALTY &&
                   g_array_index(losses, double, losses->len * 7 / 8) >= LEAST_SHARED_PENALTY
               ? (Median){NAN, NAN}
               : usual;
}

/*
 * Cores without a uop cache have no second thread, and do not reach their width on one path. An
 * unknown core is held to the least width of any that has one.
 */
static bool is_too_narrow(const CalibrationReport *report)
{
    const CpuCore *core = report->table->core;
    bool lacks_uop_cache = cpu_has_geometry(report->table) && !core->uop_cache_ops;
    return !lacks_uop_cache && report->width < LEAST_WIDTH * core->issue_width;
}

static bool is_settled(const Rounds *rounds, const CalibrationReport *report)
{
    for (unsigned i = 2; i < rounds->loops->len; i++)
        if (isnan(
                quiet_cycles(array_at(rounds->loops, TimedLoop, i), report->width, FEWEST_READINGS)
                    .cycles))
            return false;
    return !is_too_narrow(report);
}

static void read_uop_cache(const GArray *curve, Calibration *calibration)
{
    unsigned levels[MOST_LEVELS + 1];
    curve_levels(curve, 0, levels);
    if (!levels[0] &&
        curve->len) /* a narrow core's decoders nearly keep up, so its step is a gentle slope */
        levels[0] = curve_knee(curve);
    calibration->uop_cache_ops = levels[0] ? (double)levels[0] : NAN;
    calibration->mite_slowdown = NAN;
    double fastest = INFINITY;
    array_each (CurvePoint, point, curve) {
        fastest = fmin(fastest, point->cycles);
        if (levels[0] && point->size <= 2 * levels[0])
            calibration->mite_slowdown = point->cycles / fastest;
    }
}

/* In cycles. A smaller step is the branch target buffer's, which far jumps fill sooner. */
static const double LEAST_ITLB_MISS = 3;

/* Zen 3 refills its first level in one cycle, so a small step counts where the table has one. */
static void read_itlb(const GArray *curve, unsigned nominal, unsigned levels[MOST_LEVELS + 1])
{
    curve_levels(curve, 0, levels);
    if (levels[0] != nominal)
        curve_levels(curve, LEAST_ITLB_MISS, levels);
}

/* A curve with a hole is dropped, since the hole may hold a step. */
static void read_curves(const Rounds *rounds, CalibrationReport *report, double width)
{
    bool has_hole[CURVES] = {0};
    array_each (TimedLoop, timed, rounds->loops) {
        const TestLoop *loop = &timed->loop;
        if (loop->kind < LOOP_INSTRUCTIONS || loop->kind > LOOP_PAGES)
            continue;
        double cycles = quiet_cycles(timed, width, FEWEST_CURVE_READINGS).cycles;
        has_hole[loop->kind - LOOP_INSTRUCTIONS] |= isnan(cycles);
        array_push(report->curves[loop->kind - LOOP_INSTRUCTIONS], CurvePoint, loop->size, cycles);
    }
    for (Curve curve = 0; curve < CURVES; curve++)
        if (has_hole[curve])
            g_array_set_size(report->curves[curve], 0);
}

/* False if none could be timed. */
static bool read_penalties(const Rounds *rounds, CalibrationReport *report, double width)
{
    bool has_any = false;
    array_each (TimedLoop, timed, rounds->loops) {
        if (timed->loop.kind != LOOP_HAZARD)
            continue;
        unsigned kind = timed->loop.size;
        Median with = quiet_cycles(timed, width, FEWEST_READINGS),
               without = quiet_cycles(timed - 1, width, FEWEST_READINGS),
               shared = shared_penalty(timed - 1, timed, width);
        report->calibration->penalties[kind] = in_hundredths(with.cycles - without.cycles);
        report->calibration->shared_penalties[kind] = in_hundredths(shared.cycles);
        report->margins[kind] = hypot(with.margin, without.margin);
        report->shared_margins[kind] = shared.margin;
        /* Reports drop a rule that costs nothing, which so wide an interval does not show. */
        if (with.cycles - without.cycles < LEAST_PENALTY &&
            report->margins[kind] > LEAST_SHARED_PENALTY)
            report->calibration->penalties[kind] = NAN;
        has_any |= !isnan(report->margins[kind]) || !isnan(shared.margin);
    }
    return has_any;
}

static void interpret(const Rounds *rounds, CalibrationReport *report, unsigned l1i_lines)
{
    Calibration *calibration = report->calibration = g_new0(Calibration, 1);
    calibration->cpu_id = g_strdup(report->cpu_id);
    calibration->l1i_lines = l1i_lines;
    /* Where the other thread never rested, no reading may pass for a quiet one. */
    double width = is_too_narrow(report) ? report->table->core->issue_width : report->width;
    read_curves(rounds, report, width);
    if (!read_penalties(rounds, report, width)) {
        g_clear_pointer(&report->calibration, calibration_free);
        return;
    }
    read_uop_cache(report->curves[CURVE_UOP_CACHE], calibration);
    curve_levels(report->curves[CURVE_BTB], 0, calibration->btb_entries);
    read_itlb(report->curves[CURVE_ITLB], report->table->core->itlb_pages, calibration->itlb_pages);
    calibration_apply(calibration);
    calibration_describe(report);
    if (!cpu_has_geometry(report->table))
        warn(report->warnings, "unknown-width",
             "This core's width is not known, so a thread that shared it all the while would have "
             "gone unnoticed, and halved the capacities. It ran %.1f nops a cycle; if it can run "
             "more, calibrate again on an idle machine.",
             report->width);
}

static char *explain_busy(const CalibrationReport *report)
{
    g_autofree char *sign =
        is_too_narrow(report)
            ? g_strdup_printf("it ran %.1f nops a cycle where %s %u", report->width,
                              cpu_has_geometry(report->table)
                                  ? "it can run"
                                  : "a core with a uop cache runs at least",
                              report->table->core->issue_width)
            : g_strdup_printf("it ran at full width for only %.0f%% of the time",
                              100 * report->quiet_share);
    return g_strdup_printf("Another thread seems to share this core: %s. Nothing was measured or "
                           "stored. Try again when it is quiet, or with a larger --budget.",
                           sign);
}

void calibration_report_free(CalibrationReport *report)
{
    if (!report)
        return;
    calibration_free(report->calibration);
    for (Curve curve = 0; curve < CURVES; curve++)
        g_array_unref(report->curves[curve]);
    array_each (CalibrationRow, row, report->rows)
        g_free(row->timed);
    g_array_unref(report->rows);
    g_ptr_array_unref(report->warnings);
    g_free(report->summary);
    g_free(report);
}

CalibrationReport *calibrate(const LoopTimer *timer, const char *cpu_id, unsigned l1i_lines,
                             double budget, GError **error)
{
    g_autoptr(GArray) loops = array_new(TimedLoop), widths = array_new(double),
                      rates = array_new(double);
    g_array_set_clear_func(loops, timed_loop_clear);
    Rounds rounds = {cpu_model_for(cpu_id_parse(cpu_id)), timer, loops, widths, rates, 0};
    if (!add_loops(&rounds, error))
        return NULL;
    CalibrationReport *report = g_new(CalibrationReport, 1);
    *report = (CalibrationReport){
        .table = rounds.cpu,
        .cpu_id = cpu_id,
        .curves = {array_new(CurvePoint), array_new(CurvePoint), array_new(CurvePoint)},
        .rows = array_new(CalibrationRow),
        .warnings = warnings_new()};
    run_round(&rounds); /* finds how many trips each loop needs */
    array_each (TimedLoop, timed, loops)
        g_array_set_size(timed->readings, 0);
    do {
        run_round(&rounds);
        report->width = full_width(&rounds);
    } while (!is_settled(&rounds, report) && rounds.seconds < budget);

    report->seconds = rounds.seconds;
    report->gigahertz = median_of(rates) / 1e9;
    array_each (double, width, widths)
        report->quiet_share += (*width >= QUIET_WIDTH * report->width) / (double)widths->len;
    if (is_too_narrow(report))
        report->quiet_share = 0;
    if (cpu_has_geometry(report->table) || !is_too_narrow(report))
        interpret(&rounds, report, l1i_lines);
    if (!report->calibration)
        report->summary = explain_busy(report);
    return report;
}
