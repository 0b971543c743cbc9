/* Benchmarks that measure nothing: an empty hot loop, or little but start-up. */
#include "core/base/text.h"
#include "core/profile/symbolize.h"
#include "core/recording/reader.h"
#include "core/study/idle/loop_fate.h"
#include "core/study/idle/suspects.h"
#include "core/study/steps.h"

static const double HOT_LOOP_SHARE = 0.3, START_UP_SHARE = 0.8, BRIEF_SECONDS = 0.02;

enum {
    FEWEST_SAMPLES = 5
};

static void warn_of_empty_loops(Study *study)
{
    array_each (LoopRow, loop, study->lists[LIST_LOOPS]) {
        const Location *start = &loop->row.location;
        /*
         * A benchmark is checked however cold it is, since one of a suite holds little of the time.
         */
        const Symbol *function = module_function_at(start->module, start->address);
        bool is_benchmark = function && is_benchmark_name(function->name);
        if (!(is_benchmark || loop->row.share >= HOT_LOOP_SHARE) ||
            loop->delivery.samples < FEWEST_SAMPLES)
            continue;
        const Code *code = module_code_at(start->module, start->address);
        int index = code_loop_of(code, (unsigned)code_index_at(code, start->address));
        if (!loop_is_empty(code, index) ||
            insn_end(code_insn(code, code_loop(code, index)->last)) != loop->end)
            continue;
        table_each (Cure, cure, study->cures) /* a faster empty loop is no gain */
            if (cure->location.module == start->module && cure->location.address >= code->start &&
                cure->location.address < code->end)
                cure->worth_trying = false;
        g_autofree char *where = location_phrase(*start);
        warn(study->warnings, "empty-loop",
             "The loop in %s holds %.0f%% of the time, but its body is empty: it only counts. If "
             "this is a benchmark, make the work depend on data and use its result.",
             where, 100 * loop->row.share);
    }
}

/*
 * The loader's stubs, such as __tls_get_addr, serve the program long after it has started. So does
 * nearly all of musl's loader, which is its libc.
 */
static Tally loader_tally(const Profile *profile)
{
    Tally sum = {0};
    pointers_each (Module, module, profile->modules)
        if (g_regex_match_simple("^ld-(linux|2\\.)", text_basename(module->path), G_REGEX_RAW, 0))
            array_each (Site, site, module->sites)
                if (!site->stub)
                    tally_add(&sum, &site->tally);
    return sum;
}

static void warn_of_start_up(Study *study)
{
    static const char advice[] = "If this is a benchmark, its work is too small or was optimised "
                                 "away; 'uopscope scale' tells which.";
    const Profile *profile = study->profile;
    Tally loading = loader_tally(profile);
    const RecordingHeader *only =
        profile->recordings->len == 1 ? ((Recording *)profile->recordings->pdata[0])->header : NULL;
    if (loading.samples >= FEWEST_SAMPLES && profile_share(profile, loading.time) >= START_UP_SHARE)
        warn(study->warnings, "mostly-start-up",
             "%.0f%% of the time is start-up, in the dynamic loader. %s",
             100 * profile_share(profile, loading.time), advice);
    else if (only && only->exit_status == 0 && only->seconds < BRIEF_SECONDS &&
             profile->total.samples - loading.samples < 2)
        warn(study->warnings, "mostly-start-up",
             "The command ended after %.1f ms, with next to no samples beyond its start-up. %s",
             1000 * only->seconds, advice);
}

bool study_warn_of_idle_work(Study *study)
{
    unsigned before = study->warnings->len;
    /* lint and annotate are about a file, not a run; and work that was not sampled is not idle. */
    if (!study->scope.binary && !warnings_find(study->warnings, "privileged-program")) {
        warn_of_empty_loops(study);
        warn_of_start_up(study);
    }
    return study->warnings->len > before;
}
