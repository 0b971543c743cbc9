/* Reads and models every function in scope. Only hot ones are kept: all might not fit in memory. */
#include "core/base/parallel.h"
#include "core/base/text.h"
#include "core/binary/elf/relocations.h"
#include "core/profile/runs.h"
#include "core/study/steps.h"

typedef struct {
    Study *study;
    Module *module;
    GMutex lock; /* for the study's lists, and all below */
    Coverage *coverage;
    GArray *window_models;
    unsigned undecodable;
    uint64_t first_undecodable;
} Examination;

static void append(GArray *all, const GArray *part)
{
    g_array_append_vals(all, part->data, part->len);
}

void coverage_add(Coverage *coverage, const ModelledFunction *function)
{
    const Code *code = function->code;
    coverage->time += module_tally(function->module, code->start, code->end).time;
    coverage->lines += round_up(code->end - code->start, LINE_BYTES) / LINE_BYTES;
    for (const LayoutInsn *insn = function->layout->insns;
         insn < function->layout->insns + function->layout->count; insn++) {
        coverage->uops += insn->weight * insn->slots;
        coverage->bytes += insn->weight * insn->length;
    }
}

static void examine(void *item, void *context)
{
    const Symbol *extent = item;
    Examination *shared = context;
    Study *study = shared->study;
    Module *module = shared->module;
    bool is_plt = module->stubs && stubs_in_plt(module->stubs, extent->start);
    bool has_code = module->image && !is_plt;
    g_autoptr(Code) code = has_code ? code_decode(module->image, extent) : NULL;
    g_autoptr(ModelledFunction) function = code ? modelled_new(study, module, code) : NULL;
    g_autoptr(GArray) loops = array_new(LoopRow), findings = array_new(Finding),
                      windows = window_models_new();
    CodeRow row = function_row(study, module, extent, function);
    if (function) {
        windows_model(study, function, windows);
        loops_add(study, function, loops);
        findings_add(study, function, findings);
    }
    if (study->scope.has_no_profile)
        array_each (Finding, finding, findings)
            row.row.rank += finding->row.rank;

    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&shared->lock);
    g_array_append_val(study->lists[LIST_FUNCTIONS], row);
    append(study->lists[LIST_LOOPS], loops);
    append(study->lists[LIST_FINDINGS], findings);
    append(shared->window_models, windows);
    study->functions_examined += has_code;
    if (function)
        coverage_add(shared->coverage, function);
    else if (is_plt)
        shared->coverage->time += row.delivery.time;
    /*
     * JIT runtimes put data after a function's code, so undecoded bytes count there only if they
     * have samples.
     */
    bool is_whole =
        code && (code->complete || (module_is_generated(module) &&
                                    !module_tally(module, code->end, extent->end).samples));
    if (has_code && !is_whole && !(row.row.share < HOT_SHARE)) {
        shared->undecodable++;
        shared->first_undecodable =
            MIN(shared->first_undecodable, code ? code->end : extent->start);
    }
    if (code && row.row.share >= KEPT_SHARE)
        module_keep_code(module, g_steal_pointer(&code));
}

/* The functions and PLT entries that were sampled. All else in the module gets one row. */
static GArray *find_sampled(Study *study, Module *module)
{
    GArray *extents = array_new(Symbol);
    Tally nameless = {0};
    bool has_nameless = false;
    uint64_t covered = 0;
    array_each (Site, site, module->sites) {
        const Symbol *function = module_function_at(module, site->address);
        if (!function && !site->stub) {
            tally_add(&nameless, &site->tally);
            has_nameless = true;
        } else if (site->address >= covered) {
            Symbol extent =
                function ? *function
                         : (Symbol){site->stub->start, site->stub->end, NULL, .is_inferred = false};
            if (study_covers_function(study, module, function))
                g_array_append_val(extents, extent);
            covered = extent.end;
        }
    }
    double share = profile_share(study->profile, nameless.time);
    if (has_nameless && !study->scope.symbol)
        array_push(study->lists[LIST_FUNCTIONS], CodeRow,
                   {{module, NO_ADDRESS}, share, isnan(share) ? 0 : share, share < HOT_SHARE},
                   delivery_of(study, &nameless, NAN, NAN), 0, 0, NAN, NAN, false, NAN);
    return extents;
}

static void add_counted(const Study *study, Module *module, GArray *extents)
{
    uint64_t covered = 0;
    array_each (Run, run, module->runs) {
        const Symbol *function =
            module->left && run->start >= covered ? module_function_at(module, run->start) : NULL;
        if (!function)
            continue;
        covered = function->end;
        const Site *sampled = array_floor(module->sites, function->end - 1);
        if ((!sampled || sampled->address < function->start) &&
            study_covers_function(study, module, function))
            g_array_append_val(extents, *function);
    }
}

static GArray *find_all(const Study *study, Module *module)
{
    GArray *extents = array_new(Symbol);
    array_each (Symbol, function, image_functions(module->image))
        if (!function->is_old && !stubs_in_plt(module->stubs, function->start) &&
            study_covers_function(study, module, function))
            g_array_append_val(extents, *function);
    return extents;
}

bool study_examine(Study *study, Module *module, Coverage *coverage, GError **error)
{
    if (study->scope.has_no_profile && !module->image)
        return true;
    g_autoptr(GArray) extents =
        study->scope.has_no_profile ? find_all(study, module) : find_sampled(study, module);
    if (!study->scope.has_no_profile)
        add_counted(study, module, extents);
    if (module->image) /* read now, so that the threads share nothing that changes */
        image_relocations(module->image);
    g_autoptr(GArray) models = window_models_new();
    Examination shared = {study, module, .coverage = coverage, models, 0, UINT64_MAX};
    parallel_each_element(extents, examine, &shared);
    g_mutex_clear(&shared.lock);
    study_add_windows(study, module, models);

    if (study->scope.symbol && study->scope.has_no_profile && extents->len && !coverage->lines)
        return fail(error,
                    "'%s' starts at 0x%" PRIx64 " with bytes that do not decode; it may be data",
                    study->scope.symbol, shared.first_undecodable);
    if (shared.undecodable)
        warn(study->warnings, "undecodable",
             "%u function%s of %s held bytes that do not decode, first at 0x%" PRIx64
             ", or ran past 2 MiB; each was analysed up to there.",
             shared.undecodable, plural(shared.undecodable), text_basename(module->path),
             shared.first_undecodable);
    return true;
}
