/* What would remove each stub. Stubs that one change removes share a cure. */
#include "core/base/text.h"
#include "core/cure/stub_remedies.h"
#include "core/profile/symbolize.h"
#include "core/study/steps.h"

/* Stubs with less of the time than this are not worth removing. */
static const double LEAST_WORTH_SHARE = 0.02;

enum {
    FEWEST_SAMPLES = 10
};

/* The entry of the function that calls a PLT stub most, if the rewriter could change it. */
static const Code *main_caller(const StubRow *stub)
{
    const Location *site =
        stub->callers->len ? &array_at(stub->callers, CallerRow, 0)->row.location : NULL;
    return site && site->module == stub->row.location.module
               ? module_code_at(site->module, site->address)
               : NULL;
}

/* A look-up lies in the loader or a runtime, but what must change is the code that calls it. */
static Module *module_to_change(const StubRow *stub)
{
    StubKind kind = stub->stub.kind;
    bool is_look_up =
        kind == STUB_TLS_GET_ADDR || kind == STUB_TLS_DESCRIPTOR || kind == STUB_OBJC_LOOKUP;
    return is_look_up && stub->callers->len
               ? array_at(stub->callers, CallerRow, 0)->row.location.module
               : stub->row.location.module;
}

static bool is_large(const Study *study, const Cure *cure)
{
    return cure->share >= LEAST_WORTH_SHARE &&
           cure->share * (double)study->profile->total.samples >= FEWEST_SAMPLES;
}

static void cure_stub(Study *study, StubRow *stub)
{
    Module *module = module_to_change(stub);
    const StubRemedy *remedy = stub_remedy(&stub->stub);
    const Code *caller = remedy->kind == CURE_PLT_BYPASS ? main_caller(stub) : NULL;
    Cure *cure = stub->cure = cure_set_add(
        study->cures,
        caller ? cure_moving(module, caller, (unsigned)caller->start, NULL, true)
               : cure_advising(remedy->kind == CURE_PLT_BYPASS ? CURE_FLAG : remedy->kind,
                               (Location){module, NO_ADDRESS}, remedy->name, remedy->flags,
                               text_sentence(remedy->fix)));
    cure->risk = remedy->risk;
    cure->confidence = CONFIDENCE_HIGH;
    double share = caller ? 0 : stub->row.share;
    array_each (CallerRow, site, stub->callers)
        if (caller && site->row.location.module == module &&
            code_index_at(caller, site->row.location.address) >= 0)
            share += site->row.share;
    cure->share = share + (isnan(cure->share) ? 0 : cure->share);
    cure->gain = study_gain(study, cure->share * remedy->most_won);
    cure->worth_trying = is_large(study, cure) && study_gains_enough(study, cure);
}

static void add_own_plt_finding(Study *study, Module *module)
{
    const StubRow *hottest = NULL;
    double share = 0;
    unsigned count = 0;
    array_each (StubRow, stub, study->lists[LIST_STUBS])
        if (stub->row.location.module == module && stub->stub.is_own && stub->cure) {
            hottest = !hottest || stub->row.share > hottest->row.share ? stub : hottest;
            share += stub->row.share;
            count++;
        }
    if (!hottest)
        return;
    if (hottest->target) {
        g_autofree char *callees = g_strconcat(symbolize_short_name(module, hottest->target),
                                               count > 1 ? " and the like" : "", NULL);
        g_autofree char *fix = own_function_fix(callees);
        g_free(hottest->cure->how);
        hottest->cure->how = text_sentence(fix);
    }
    const char *name = text_basename(module->path);
    g_autofree char *stem = g_strndup(name, strcspn(name, "."));
    /* Ranked below its share, which overstates what removing a stub wins. */
    array_push(
        study->lists[LIST_FINDINGS], Finding,
        .row = {hottest->row.location, share, share / 3, share < HOT_SHARE},
        .id = id_from(hash_text(hash_text(0, "self-plt"), stem)), .rule = "self-plt",
        .message = module_keep(
            module,
            g_strdup_printf("%s calls %u of its own functions through its PLT, %s most of all.",
                            name, count,
                            hottest->target ? symbolize_short_name(module, hottest->target)
                                            : "a nameless one")),
        .doubt = stub_remedy(&hottest->stub)->risk, .remedy = stub_remedy(&hottest->stub)->fix,
        .cure = hottest->cure, .cpus = UINT64_MAX, .confidence = CONFIDENCE_HIGH,
        .matters = is_large(study, hottest->cure), .basis = study->profile->time_basis);
}

void study_cure_stubs(Study *study)
{
    array_each (StubRow, stub, study->lists[LIST_STUBS])
        if (stub->stub.kind != STUB_GOT_CALL && stub->row.rank > 0)
            cure_stub(study, stub);
    pointers_each (Module, module, study->profile->modules)
        add_own_plt_finding(study, module);
}
