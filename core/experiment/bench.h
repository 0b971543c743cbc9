/* How core code has commands run and timed, without starting a process itself. */
#pragma once

#include "core/base/warnings.h"
#include "core/experiment/harness.h"
#include "core/profile/profile.h"

/* A file that the command gets in place of another. */
typedef struct {
    const char *original;
    char *copy;
} StandIn;

typedef struct {
    char **words;
    GArray *stand_ins; /* StandIn; may be NULL */
    char **server;     /* if set, it is what is measured, and `words` are its load */
} Program;

static inline char **program_measured(const Program *program)
{
    return program->server ? program->server : program->words;
}

enum {
    MOST_BENCHMARKS = 512,
    DIGEST_CHARACTERS = 33
};

typedef enum {
    OUTPUT_STANDARD,
    OUTPUT_ERRORS,
    OUTPUT_FILES,
    OUTPUT_KINDS
} OutputKind;

typedef struct {
    int exit_status, signal; /* -1 and 0 where they do not apply */
    bool timed_out, lacks_file;
    bool has_standard_output;
    bool has_output;       /* on standard output or error */
    bool lost_server;      /* it failed; `last_words` say how */
    bool may_miss_workers; /* `cpu_seconds` may omit workers that the server did not reap */
    double seconds, cpu_seconds;
    double queued_seconds;           /* the time that an observed run waited for a CPU */
    double metric;                   /* the geometric mean of `figures`; NAN if there are none */
    double figures[MOST_BENCHMARKS]; /* indexed like the bench's `benchmarks`; 0 if absent */
    float steps[MOST_BENCHMARKS];    /* each figure's last printed digit, as a fraction of it */
    bool failures[MOST_BENCHMARKS];  /* the harness reported an error in place of a figure */
    bool is_listed[MOST_BENCHMARKS]; /* the harness named it, with a figure or not */
    const char *why_missing;         /* why the last missing figure is missing; or NULL */
    unsigned numbering;              /* a hash of the figures' names that are mere positions */
    char digests[OUTPUT_KINDS][DIGEST_CHARACTERS];
    char last_words[160]; /* the end of its standard error */
} Outcome;

typedef enum {
    PAIRING_AUTO,
    PAIRING_ALTERNATE,
    PAIRING_CONCURRENT
} Pairing;

typedef enum {
    HINDRANCE_NONE,
    HINDRANCE_TOKEN, /* a control: stopped as often, but resumed at once */
    HINDRANCE_HALF   /* stopped half of the time, and shown wall time as its CPU time */
} Hindrance;

typedef struct Bench Bench;

/*
 * An operation fails only if no more runs can be made. A command's own failure is in its Outcome.
 */
typedef struct {
    bool (*run)(Bench *bench, const Program *program, Outcome *outcome, GError **error);
    /* Runs two programs, in random order or at once on one CPU, as the state's `pairing` says. */
    bool (*run_pair)(Bench *bench, const Program programs[2], Outcome outcomes[2], GError **error);
    /*
     * Runs it while watching its system calls. Sets `obstacle` to any side effect that a concurrent
     * run could notice, or to NULL.
     */
    bool (*observe)(Bench *bench, const Program *program, Outcome *outcome, const char **obstacle,
                    GError **error);
    /* Adds the run's samples to a profile that is not yet finished. */
    bool (*sample)(Bench *bench, const Program *program, Profile *profile, Outcome *outcome,
                   GError **error);
    /* Fails, with the reason, if no copy could stand in for this file when the command runs. */
    bool (*can_stand_in)(Bench *bench, char **words, const char *path, GError **error);
    double (*elapsed)(const Bench *bench);
    /*
     * Runs copies that trace their basic blocks into `shared`, and collects short traces from it
     * for about `seconds`.
     */
    bool (*take_stretches)(Bench *bench, const Program *program, uint8_t *shared, double seconds,
                           GPtrArray *stretches, Outcome *outcome, GError **error);
    /*
     * Runs it while stopping and resuming it, as `how` says. With a server, the server is stopped.
     */
    bool (*hinder)(Bench *bench, const Program *program, Hindrance how, Outcome *outcome,
                   GError **error);
    /* Runs it with these variables added, and no hooks or timeout. Fails unless it exits with 0. */
    bool (*run_untimed)(Bench *bench, const Program *program, char **variables, GError **error);
} BenchOperations;

/* What the user asked for. It never changes once the bench has started. */
typedef struct {
    double budget;       /* seconds for all runs together */
    bool is_budget_open; /* the user gave no budget, so a job may raise the default */
    double timeout;      /* seconds for one run; 0 for no limit */
    double threshold;    /* the least difference that matters, as a fraction */
    double precision;    /* the half-width that an interval should reach, or 0 */
    Pairing pairing;
    bool has_metric, higher_is_better; /* --metric reads the figure from the output */
    bool has_choice;                   /* --benchmark selects among the figures */
    bool has_server, has_hooks;
    void (*tell)(const char *text);            /* shows a note on progress; may be NULL */
    void (*show_progress)(const Bench *bench); /* called after each run; may be NULL */
} BenchOptions;

/* How the next runs will be made. It starts from the options, and jobs adjust it. */
typedef struct {
    double budget, timeout;
    Pairing pairing; /* never auto after bench_choose_pairing */
    const char *pairing_reason;
    bool samples_by_timer; /* even where cycles can be counted */
    uint64_t copied_bytes; /* in the scratch directory */
    bool interrupted, told_of_overrun;
} BenchState;

/* What the runs so far have shown about the command. */
typedef struct {
    unsigned runs;
    const Harness *harness;      /* once one is seen, its figures are the metric */
    GPtrArray *benchmarks;       /* the names of the figures */
    bool has_wall_figures;       /* some figures are not known to be CPU time */
    bool has_dropped_benchmarks; /* there were too many to keep */
    bool has_fixed_time;         /* the command runs for a set time, so timing it says nothing */
    GPtrArray *warnings;
} BenchResults;

struct Bench {
    const BenchOperations *operations;
    const char *directory; /* for scratch files; removed afterwards */
    BenchOptions options;
    BenchState state;
    BenchResults results;
};

/* For implementations: a bench that has made no run yet, and the release of its results. */
Bench bench_start(const BenchOperations *operations, const BenchOptions *options);
void bench_clear(Bench *bench);

/* Whether runs are judged by a figure that the command prints, and not by their time. */
static inline bool bench_has_metric(const Bench *bench)
{
    return bench->options.has_metric || bench->results.harness;
}

static inline bool bench_higher_is_better(const Bench *bench)
{
    const Harness *harness = bench->results.harness;
    return harness ? harness->higher_is_better : bench->options.higher_is_better;
}

static inline double bench_elapsed(const Bench *bench)
{
    return bench->operations->elapsed(bench);
}

/* Runs that were planned to fit may turn out slower, so the budget stretches by a tenth. */
static inline bool bench_has_time(const Bench *bench, double seconds)
{
    return bench_elapsed(bench) + seconds <= 1.1 * bench->state.budget;
}

/* The default timeout for a rewritten copy, in case it hangs. */
static inline double bench_timeout_after(double usual_seconds)
{
    return 5 + 20 * usual_seconds;
}

void bench_tell(const Bench *bench, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Tells the user if `runs` runs of this length, about what a verdict needs, exceed the budget. */
void bench_foresee(const Bench *bench, double run_seconds, unsigned runs);

/* If the user gave no budget, raises it so that `seconds` more fit, up to a limit, and says so. */
void bench_make_room(Bench *bench, double seconds);

/* Applies --pairing. Fails if that is concurrent, and the other options rule it out. */
bool bench_ask_pairing(Bench *bench, bool has_files, GError **error);

/* Runs each program once to see whether it is safe to run beside another. */
bool bench_choose_pairing(Bench *bench, const Program *programs, unsigned count, Outcome *outcomes,
                          GError **error);

/* In figures.c. Stores a run's figures in its outcome; with `chosen`, only those that match it. */
void bench_note_figures(Bench *bench, const Harness *harness, const GArray *figures,
                        const GRegex *chosen, Outcome *outcome);

/* The name of a benchmark that failed in the one run and not in the other, or NULL. */
const char *bench_lone_failure(const Bench *bench, const Outcome *outcome, const Outcome *other);

/*
 * In fixed_time.c. Tests whether the command runs for a set time, and sets `has_fixed_time`. It
 * needs two earlier runs, the first of which ran alone.
 */
bool bench_look_for_fixed_time(Bench *bench, const Program *program, const Outcome *first,
                               const Outcome *second, GError **error);

/* The figure that is compared; less is better. */
double bench_cost(const Bench *bench, const Outcome *outcome);

/* Fails unless the run exited with 0, or with `any_status` at all, and gave a usable figure. */
bool bench_check(const Bench *bench, const Program *program, const Outcome *outcome,
                 bool any_status, GError **error);

/* The profile of one run. */
Profile *bench_profile(Bench *bench, const Program *program, Outcome *outcome, GError **error);

static inline bool outcomes_end_alike(const Outcome *a, const Outcome *b)
{
    return a->exit_status == b->exit_status && a->signal == b->signal;
}

/* Whether a run took clearly less than that part of another's CPU time. */
static inline bool outcome_did_less(const Outcome *outcome, const Outcome *other, double part)
{
    return outcome->cpu_seconds < part * other->cpu_seconds - 0.005;
}

/* The word of the command or its server that leads to this file, perhaps by a link; or NULL. */
const char *program_word_for(const Program *program, const char *path);

/* Names each module as the user typed it: redis-server, say, is a link to redis-check-rdb. */
void program_name_modules(const Program *program, const Profile *profile);

/* The caller frees these. The second is like "exited with status 3". */
char *program_phrase(const Program *program);
char *outcome_ending(const Outcome *outcome);

/* What is compared between runs. */
typedef enum {
    TIMED_BY_METRIC,
    TIMED_BY_SERVER_CPU_TIME,
    TIMED_BY_CPU_TIME,
    TIMED_BY_WALL_TIME
} TimedBy;

/* How a result was timed. */
typedef struct {
    bool is_concurrent;
    const char *pairing_reason;
    TimedBy figure;
    const Harness *harness; /* or NULL */
    double threshold, seconds;
    unsigned runs;
} Method;

Method bench_method(const Bench *bench);
