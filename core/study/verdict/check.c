/* The checks that lint can fail: new findings, and hot loops that have left where they were timed.
 */
#include "core/base/text.h"
#include "core/binary/elf/objects.h"
#include "core/study/steps.h"

static const Code *find_function(Module *module, const char *name)
{
    array_each (Symbol, function, image_functions(module->image)) {
        g_autofree char *linked = symbol_linkage_name(function->name);
        if (!function->is_old && g_strcmp0(linked, name) == 0)
            return module_code_at(module, function->start);
    }
    return NULL;
}

/* What is no longer as in the trial, or NULL. Sets `address` to where. */
static char *find_departure(const Code *code, const Cure *cure, uint64_t *address)
{
    *address = code->start;
    array_each (PinnedLoop, expected, cure->source.loops) {
        if (expected->index >= code->loops->len)
            return g_strdup("The loop that was timed is gone.");
        const Loop *loop = code_loop(code, (int)expected->index);
        uint64_t bytes = code_span(code, loop->first, loop->last);
        *address = code_insn(code, loop->first)->address;
        if (bytes != expected->bytes || *address % LINE_BYTES != expected->offset)
            return g_strdup_printf("The loop is now %" PRIu64 " bytes at %" PRIu64
                                   " modulo 64; it was timed as %u bytes at %u.",
                                   bytes, *address % LINE_BYTES, expected->bytes, expected->offset);
    }
    if (cure->source.loops->len || code->start % LINE_BYTES == cure->offset)
        return NULL;
    return g_strdup_printf("The entry is now at %" PRIu64 " modulo 64; it was timed at %u.",
                           code->start % LINE_BYTES, cure->offset);
}

static void add_stale(Study *study, const Cure *cure, uint64_t address, char *message)
{
    Finding finding = {
        .row = row_at(study->scope.binary, address, NAN, INFINITY),
        .rule = "stale-layout",
        .message = module_keep(study->scope.binary, message),
        .remedy = "apply the patch from fix, or if it is in place, run try and fix again",
        .cpus = UINT64_MAX,
        .confidence = CONFIDENCE_HIGH,
        .basis = BASIS_MODELLED,
        .expected_loss = NAN,
        .matters = true,
        .fails = true,
    };
    finding.id = id_from(hash_text(hash_text(0, finding.rule), cure->source.linkage_name));
    g_array_append_val(study->lists[LIST_FINDINGS], finding);
    study->check.stale_layouts++;
}

static bool check_layouts(Study *study, GError **error)
{
    Module *module = study->scope.binary;
    Check *check = &study->check;
    const Cure *missing = NULL;
    pointers_each (Cure, cure, study->scope.expected) {
        if (cure->kind == CURE_PLT_BYPASS || !cure->source.linkage_name ||
            !(cure->source.reproducible || cure_is_in_assembly(cure)))
            continue;
        const Code *code = find_function(module, cure->source.linkage_name);
        /* A trial can have winners in several modules, and this may be only one of them. */
        if (!code &&
            !g_str_equal(text_basename(cure->source.module), text_basename(module->path))) {
            missing = cure;
            continue;
        }
        uint64_t address = NO_ADDRESS;
        char *departure = code ? find_departure(code, cure, &address)
                               : g_strdup_printf("%s is gone: it was renamed, inlined or stripped.",
                                                 cure->source.linkage_name);
        check->layouts++;
        if (departure)
            add_stale(study, cure, address, departure);
    }
    if (missing && !check->layouts)
        return fail(error, "%s has no function %s; the trial is about %s", module->path,
                    missing->source.linkage_name, missing->source.module);
    return check->layouts || fail(error, "the trial has no faster layout that source can give, so "
                                         "there is nothing to expect");
}

static bool is_judged(const Study *study, Location location)
{
    const Symbol *function = module_function_at(location.module, location.address);
    if (study->scope.symbol || !function)
        return function;
    Tally tally = module_tally(location.module, function->start, function->end);
    return (double)tally.samples >= FEWEST_CURE_SAMPLES &&
           profile_share(study->profile, tally.time) >= 2 * HOT_SHARE;
}

/* The study's finding that stands for one that was found for its nth CPU alone; or NULL. */
static Finding *merged_finding(const Study *study, const Finding *alone, unsigned cpu)
{
    const Location *place = &alone->row.location;
    const Symbol *function = module_function_at(place->module, place->address);
    array_each (Finding, finding, study->lists[LIST_FINDINGS])
        if (finding->cpus >> cpu & 1 && !finding->row.is_minor &&
            finding->hazard.rule == alone->hazard.rule &&
            (alone->hazard.rule ? hazard_is_same(&finding->hazard, &alone->hazard)
                                : finding->hazard.first == alone->hazard.first) &&
            module_function_at(finding->row.location.module, finding->row.location.address) ==
                function)
            return finding;
    return NULL;
}

/*
 * Small hazards add up, so the threshold is for all that one CPU meets in one function. A finding
 * that several CPUs share has the loss of the worst, so the function is modelled anew for this one.
 */
static void judge(Study *study, Module *module, const Code *code, unsigned cpu)
{
    g_autoptr(GPtrArray) cpus = g_ptr_array_new(), counted = g_ptr_array_new();
    g_ptr_array_add(cpus, study->scope.cpus->pdata[cpu]);
    Study alone = *study;
    alone.scope.cpus = cpus;
    g_autoptr(ModelledFunction) function = modelled_new(&alone, module, code);
    g_autoptr(GArray) findings = array_new(Finding);
    findings_add(&alone, function, findings);
    double loss = 0;
    array_each (Finding, finding, findings) {
        Finding *merged = finding->matters ? merged_finding(study, finding, cpu) : NULL;
        if (merged && (merged->is_new || !study->scope.baseline)) {
            loss += finding->expected_loss;
            g_ptr_array_add(counted, merged);
        }
    }
    pointers_each (Finding, finding, counted)
        finding->fails |= loss > study->scope.threshold;
}

static void apply_gate(Study *study)
{
    array_each (CodeRow, function, study->lists[LIST_FUNCTIONS]) {
        Location entry = function->row.location;
        if (!is_judged(study, entry))
            continue;
        study->check.judged++;
        const Code *code = module_code_at(entry.module, entry.address);
        for (unsigned cpu = 0; code && cpu < study->scope.cpus->len; cpu++)
            judge(study, entry.module, code, cpu);
    }
}

static void describe_gate(const Check *check, const Scope *scope, GString *text)
{
    const char *chosen = scope->symbol ? "named" : "hot";
    if (!check->judged) {
        g_string_append(text, scope->has_no_profile
                                  ? "there was nothing to judge. Give a recording of this build "
                                    "with -i, or name a function with --symbol"
                                  : "there was nothing to judge, since no function has 10 samples "
                                    "and 1% of the time");
        return;
    }
    if (check->failures)
        g_string_append_printf(text, "%u %sfinding%s", check->failures,
                               scope->baseline ? "new " : "", plural(check->failures));
    else
        g_string_append(text, scope->baseline ? "nothing new" : "nothing");
    g_string_append_printf(text, " in %u %s function%s should cost over %g%% of %s time",
                           check->judged, chosen, plural(check->judged), 100 * scope->threshold,
                           !scope->symbol      ? "the"
                           : check->judged > 1 ? "their"
                                               : "its");
}

static char *check_summary(const Check *check, const Scope *scope)
{
    const char *kind = scope->baseline ? "new " : "";
    GString *text = g_string_new(check->failed ? "Failed: " : "Passed: ");
    if (check->stale_layouts)
        g_string_append_printf(text, "%u of %u timed layout%s went stale", check->stale_layouts,
                               check->layouts, plural(check->layouts));
    else if (check->layouts)
        g_string_append_printf(text, "%u function%s as timed", check->layouts,
                               check->layouts == 1 ? " is aligned" : "s are aligned");
    bool gates = scope->gate && (check->judged || !check->layouts);
    if (check->layouts && (scope->check || gates))
        g_string_append(text, "; ");
    if (gates)
        describe_gate(check, scope, text);
    if (scope->check && check->failures)
        g_string_append_printf(text, "%u %sfinding%s of medium or high confidence", check->failures,
                               kind, plural(check->failures));
    else if (scope->check)
        g_string_append_printf(text, "no %sfinding of medium or high confidence", kind);
    unsigned unread = scope->binary ? image_unread_members(scope->binary->image) : 0;
    if (unread && !scope->symbol)
        g_string_append_printf(text, "; %u member%s of the archive could not be analysed", unread,
                               plural(unread));
    return g_string_free(g_string_append_c(text, '.'), FALSE);
}

bool study_check(Study *study, GError **error)
{
    const Scope *scope = &study->scope;
    Check *check = &study->check;
    array_each (Finding, finding, study->lists[LIST_FINDINGS]) {
        if (finding->row.is_minor && !scope_is_focused(scope))
            continue;
        finding->is_new =
            scope->baseline && !g_hash_table_contains(scope->baseline, finding->id.text);
        finding->fails = scope->check && finding->confidence > CONFIDENCE_LOW &&
                         (finding->is_new || !scope->baseline);
    }
    if (scope->gate)
        apply_gate(study);
    array_each (Finding, finding, study->lists[LIST_FINDINGS])
        check->failures += finding->fails;
    if (scope->expected && !check_layouts(study, error))
        return false;
    check->failed = check->failures || check->stale_layouts;
    check->summary =
        scope->check || scope->gate || check->layouts ? check_summary(check, scope) : NULL;
    return true;
}
