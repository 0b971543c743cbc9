/* Finds each hot function of one build in the other. */
#include "core/base/text.h"
#include "core/jobs/diff/changes.h"
#include "core/match/fingerprint.h"
#include "core/profile/symbolize.h"

#include <math.h>

static const Version ABSENT = {
    .share = __builtin_nan(""), .samples = __builtin_nan(""), .instructions = __builtin_nan("")};

Version version_at(const Profile *profile, Module *module, uint64_t start, uint64_t end)
{
    Tally tally = module_tally(module, start, end);
    Version version = {.location = {module, start},
                       .code = module_code_at(module, start),
                       .share = profile_share(profile, tally.time),
                       .samples = (double)tally.samples,
                       .instructions = NAN};
    if (version.code) {
        g_autoptr(GArray) instructions = fingerprint_instructions(version.code);
        version.instructions = instructions->len;
    }
    return version;
}

static bool is_taken(const GArray *functions, int side, const Module *module, uint64_t address)
{
    array_each (FunctionChange, function, functions)
        if (function->versions[side].location.module == module &&
            function->versions[side].location.address == address)
            return true;
    return false;
}

static bool has_module_named(const Profile *profile, const Module *like)
{
    pointers_each (Module, module, profile->modules)
        if (g_str_equal(text_basename(module->path), text_basename(like->path)))
            return true;
    return false;
}

/*
 * Whether two modules may be builds of one file. Those with no namesake in the other recording may,
 * since builds are often called old and new.
 */
static bool may_correspond(const Module *one, const Profile *its, const Module *other,
                           const Profile *others)
{
    return g_str_equal(text_basename(one->path), text_basename(other->path)) ||
           (module_is_generated(one) && module_is_generated(other)) ||
           (!has_module_named(others, one) && !has_module_named(its, other));
}

static Matching *matching_of(Changes *changes, Module *old, Module *new)
{
    array_each (ModulePair, pair, changes->module_pairs)
        if (pair->modules[0] == old && pair->modules[1] == new)
            return pair->matching;
    Matching *matching = matching_new(old, new);
    array_push(changes->module_pairs, ModulePair, {old, new}, matching);
    return matching;
}

/* Finds a function by its code, in the module where it is hottest. */
static Version find_by_code(Changes *changes, int side, const Version *wanted)
{
    Module *own = wanted->location.module;
    const Profile *profile = changes->profiles[side];
    Version best = ABSENT;
    pointers_each (Module, module, profile->modules) {
        if (!module->image || !may_correspond(own, changes->profiles[!side], module, profile))
            continue;
        Matching *matching = matching_of(changes, side ? own : module, side ? module : own);
        const Symbol *found = matching_counterpart(matching, !side, wanted->location.address);
        if (!found || is_taken(changes->functions, side, module, found->start))
            continue;
        Version version = version_at(profile, module, found->start, found->end);
        best = !best.location.module || version.share > best.share ? version : best;
    }
    return best;
}

/* A stub, or a function of a file that cannot be read, has only its name. */
static Version find_by_name(const Changes *changes, int side, const Version *wanted,
                            const GArray *hot)
{
    const char *name = symbolize_names(wanted->location).symbol;
    array_each (Version, version, hot) {
        Module *module = version->location.module;
        if (name && !(version->code && wanted->code) &&
            g_strcmp0(name, symbolize_names(version->location).symbol) == 0 &&
            !is_taken(changes->functions, side, module, version->location.address) &&
            may_correspond(wanted->location.module, changes->profiles[!side], module,
                           changes->profiles[side]))
            return *version;
    }
    return ABSENT;
}

/* A library that was not sampled is missing from a recording, but not from the build. */
static bool is_counterpart(const Module *one, const Profile *its, const Module *other,
                           const Profile *others)
{
    return g_str_equal(text_basename(one->path), text_basename(other->path)) ||
           (one == its->modules->pdata[0] && other == others->modules->pdata[0] &&
            may_correspond(one, its, other, others));
}

/* Only a file whose symbols were read can be said to lack a function. */
static Change change_if_alone(const Version *version, Profile *const profiles[2], int side)
{
    bool was_searched = false;
    pointers_each (Module, module, profiles[!side]->modules)
        if (module->kind == MODULE_FILE &&
            is_counterpart(version->location.module, profiles[side], module, profiles[!side])) {
            if (!module->image)
                return CHANGE_UNKNOWN;
            was_searched = true;
        }
    if (!was_searched || !version->code || !symbolize_names(version->location).symbol)
        return CHANGE_UNKNOWN;
    return side ? CHANGE_ADDED : CHANGE_REMOVED;
}

void changes_find_counterparts(Changes *changes, GArray *const hot[2])
{
    for (int side = 1; side >= 0; side--)
        array_each (Version, own, hot[side]) {
            if (is_taken(changes->functions, side, own->location.module, own->location.address))
                continue;
            FunctionChange function = {0};
            Version *other = &function.versions[!side];
            function.versions[side] = *own;
            *other = own->code ? find_by_code(changes, !side, own) : ABSENT;
            if (!other->location.module)
                *other = find_by_name(changes, !side, own, hot[!side]);
            if (!other->location.module)
                function.change = change_if_alone(own, changes->profiles, side);
            g_array_append_val(changes->functions, function);
        }
}
