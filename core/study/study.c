#include "core/binary/names/namesakes.h"
#include "core/study/steps.h"

bool study_covers_module(const Study *study, const Module *module)
{
    const Scope *scope = &study->scope;
    return (!scope->binary || module == scope->binary) &&
           (!scope->module || module_matches(module, scope->module));
}

bool study_covers_function(const Study *study, const Module *module, const Symbol *function)
{
    const char *wanted = study->scope.symbol;
    if (!wanted || !function)
        return !wanted;
    if (namesake_address_in(wanted))
        return function->start == g_ascii_strtoull(namesake_address_in(wanted), NULL, 16) &&
               symbol_matches(function->name, wanted);
    const char *plus = g_strrstr(wanted, "+0x"); /* as a nameless function is printed */
    if (plus) {
        g_autofree char *file = g_strndup(wanted, (gsize)(plus - wanted));
        if (!module_is_named(module, file))
            return symbol_matches(function->name, wanted);
        wanted = plus + 1;
    }
    if (!g_str_has_prefix(wanted, "0x"))
        return symbol_matches(function->name, wanted);
    char *end;
    uint64_t address = g_ascii_strtoull(wanted, &end, 16);
    return !*end && address >= function->start && address < function->end;
}

bool study_covers(const Study *study, Location location)
{
    return !study->scope.symbol ||
           study_covers_function(study, location.module,
                                 module_function_at(location.module, location.address));
}

int location_order(const Location *a, const Location *b)
{
    return a->module != b->module ? strcmp(a->module->path, b->module->path)
                                  : COMPARE(a->address, b->address);
}

int row_order(const void *left, const void *right)
{
    const Row *a = left, *b = right;
    return a->rank != b->rank ? COMPARE(b->rank, a->rank)
                              : location_order(&a->location, &b->location);
}

static void stub_clear(void *stub)
{
    g_array_unref(((StubRow *)stub)->callers);
}

static void dispatch_clear(void *site)
{
    g_array_unref(((DispatchRow *)site)->targets);
    g_array_unref(((DispatchRow *)site)->caches);
}

static void function_findings_free(void *function)
{
    g_ptr_array_unref(((FunctionFindings *)function)->findings);
    g_free(function);
}

static Study *study_empty(Profile *profile, const Scope *scope)
{
    Study *study = g_new(Study, 1);
    *study = (Study){
        .profile = profile,
        .scope = *scope,
        .warnings = warnings_new(),
        .lists =
            {
                [LIST_FUNCTIONS] = array_new(CodeRow),
                [LIST_WINDOWS] = array_new(CodeRow),
                [LIST_LOOPS] = array_new(LoopRow),
                [LIST_BRANCHES] = array_new(BranchRow),
                [LIST_FINDINGS] = array_new(Finding),
                [LIST_STUBS] = array_new(StubRow),
                [LIST_DISPATCH] = array_new(DispatchRow),
            },
        .stub_share = NAN,
        .pressure = array_new(Pressure),
        .sweeps = array_new(SweepRow),
        .cures = cure_set_new(),
        .suspect = g_ptr_array_new_with_free_func(function_findings_free),
    };
    g_array_set_clear_func(study->lists[LIST_STUBS], stub_clear);
    g_array_set_clear_func(study->lists[LIST_DISPATCH], dispatch_clear);
    warnings_add_all(study->warnings, profile->warnings);
    if (!scope->has_no_profile)
        study->simulation = simulation_new(profile, scope->cpus->pdata[0], study->warnings);
    return study;
}

void study_free(Study *study)
{
    if (!study)
        return;
    for (int i = 0; i < LIST_COUNT; i++)
        g_array_unref(study->lists[i]);
    array_each (Pressure, pressure, study->pressure)
        g_array_unref(pressure->culprits);
    g_array_unref(study->pressure);
    array_each (SweepRow, row, study->sweeps)
        sweep_free(row->sweep);
    g_array_unref(study->sweeps);
    simulation_free(study->simulation);
    g_hash_table_unref(study->cures);
    g_ptr_array_unref(study->suspect);
    g_ptr_array_unref(study->warnings);
    g_free(study->check.summary);
    g_free(study);
}

static bool examine_modules(Study *study, Coverage *coverage, GError **error)
{
    const Scope *scope = &study->scope;
    bool any_module = false;
    pointers_each (Module, module, study->profile->modules) {
        if (!study_covers_module(study, module))
            continue;
        any_module = true;
        if (!study_examine(study, module, coverage, error))
            return false;
        if (!scope->has_no_profile) {
            study_add_branches(study, module);
            study_add_dispatch(study, module);
        }
    }
    if (scope->module && !any_module)
        return fail(error, "no module matches '%s'; a report without --module lists those that ran",
                    scope->module);
    if (!scope->symbol || study->lists[LIST_FUNCTIONS]->len)
        return true;
    if (g_str_has_suffix(scope->symbol, "@plt"))
        return fail(error,
                    "'%s' is a call stub, not a function; name one of its callers, which a report "
                    "lists under Stubs, or drop '@plt' for the function that it leads to",
                    scope->symbol);
    if (scope->has_no_profile && scope->binary)
        return fail(error,
                    "no function in %s matches '%s'; it may be inlined or stripped, and an address "
                    "such as 0x1250 works too",
                    scope->binary->path, scope->symbol);
    return fail(error,
                "no sampled function matches '%s'; it may be inlined or cold, and 'uopscope report "
                "--all' lists those that ran",
                scope->symbol);
}

Study *study_new(Profile *profile, const Scope *scope, GError **error)
{
    g_autoptr(Study) study = study_empty(profile, scope);
    Coverage coverage = {0};
    if (!scope->has_no_profile)
        study_read_ahead(study);
    if (!examine_modules(study, &coverage, error))
        return NULL;
    if (scope->has_no_profile) /* not earlier, since examining all the code used every core */
        study_read_ahead(study);
    g_array_sort(study->lists[LIST_FUNCTIONS], row_order); /* threads find them in any order */
    study_split_time(study, &coverage);
    study_measure_footprint(study, &coverage);
    study_weigh_pressure(study);
    if (study->footprint.fit == FIT_BEYOND)
        study_withhold_modelled_mite(study);
    if (!scope->has_no_profile) {
        study_add_stubs(study);
        study_cure_stubs(study);
    }
    if (!study_check(study, error))
        return NULL;
    for (int list = LIST_FUNCTIONS + 1; list < LIST_COUNT; list++)
        g_array_sort(study->lists[list], row_order);
    study_plan_what_matters(study);
    if (!scope->has_no_profile && !scope->check)
        study_take_stored_sweeps(study);
    study_cure_modules(study);
    study_finish_reading(study);
    study_warn_of_limits(study);
    study_assess(study);
    study_finish_top_rows(study);
    return g_steal_pointer(&study);
}
