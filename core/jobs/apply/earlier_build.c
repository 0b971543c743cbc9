/* Finds the earlier build that a recording counted, and gives its counts to the binary. */
#include "core/base/text.h"
#include "core/binary/elf/relocations.h"
#include "core/jobs/apply/apply.h"
#include "core/match/transfer.h"

#include <math.h>

/* Below this, most of the hot code would stay behind or be laid out by guesses. */
static const double LEAST_MATCHED_SHARE = 0.5;

static bool has_same_name(const Module *old, const Module *binary)
{
    const char *soname = old->image ? image_soname(old->image) : NULL;
    return g_str_equal(text_basename(old->path), text_basename(binary->path)) ||
           (soname && g_strcmp0(soname, image_soname(binary->image)) == 0);
}

/* Those of the binary's name; or else all that were counted and are of its kind. */
static GPtrArray *find_candidates(const Profile *profile, const Module *binary, GError **error)
{
    g_autoptr(GPtrArray) named = g_ptr_array_new(), others = g_ptr_array_new();
    const Module *absent = NULL, *sampled = NULL;
    pointers_each (Module, old, profile->modules) {
        if (old == binary || old->kind != MODULE_FILE)
            continue;
        if (!old->image)
            absent = !absent || has_same_name(old, binary) ? old : absent;
        else if (has_same_name(old, binary) && !old->runs->len)
            sampled = old;
        else if (has_same_name(old, binary))
            g_ptr_array_add(named, old);
        else if (old->runs->len && image_is_library(old->image) == image_is_library(binary->image))
            g_ptr_array_add(others, old);
    }
    if (named->len)
        return g_steal_pointer(&named);
    if (absent && (!others->len || has_same_name(absent, binary)))
        return fail_null(error,
                         "the recording has no time in this file; if it is of another build, "
                         "matching its counts needs that build's %s: %s; name a folder that holds "
                         "it with --binary-dir",
                         text_basename(absent->path), absent->absence);
    if (sampled || !others->len)
        return fail_null(error,
                         "the recording has no time in this build, and no counts of an earlier "
                         "one; make some with 'uopscope record --count'");
    return g_steal_pointer(&others);
}

/* Takes over the counts. */
static void add_counts(Profile *profile, Module *binary, Counts *counts)
{
    GPtrArray *modules = g_ptr_array_new();
    g_ptr_array_add(modules, binary);
    profile_add_counts(profile, counts, modules);
    profile_apply_counts(profile);
}

bool apply_earlier_counts(Profile *profile, Module *binary, Applied *applied, GError **error)
{
    g_autoptr(GPtrArray) candidates = find_candidates(profile, binary, error);
    g_autoptr(Counts) best = NULL;
    if (!candidates)
        return false;
    pointers_each (Module, old, candidates) {
        double share;
        g_autoptr(Counts) counts = counts_transfer(old, binary, &share);
        if (best && share <= applied->matched_share)
            continue;
        g_clear_pointer(&best, counts_free);
        best = g_steal_pointer(&counts);
        applied->earlier = old;
        applied->matched_share = share;
    }
    if (applied->matched_share < LEAST_MATCHED_SHARE)
        return fail(
            error,
            "the recording is not of this build, and only %.1f%% of the work that it counted "
            "in %s was found here; count this build with 'uopscope record --count'",
            100 * applied->matched_share, text_basename(applied->earlier->path));
    add_counts(profile, binary, g_steal_pointer(&best));
    return true;
}

void apply_other_builds(Profile *profile, Module *binary, Applied *applied)
{
    const Module *taken = applied->earlier;
    pointers_each (Module, old, profile->modules) {
        if (old == binary || old == taken || old->kind != MODULE_FILE ||
            !has_same_name(old, binary) || (old->image && !old->runs->len))
            continue;
        double share = 0;
        g_autoptr(Counts) counts = old->image ? counts_transfer(old, binary, &share) : NULL;
        if (share < LEAST_MATCHED_SHARE) {
            warn(applied->warnings, "other-build-unused", "Another build of %s was left out: %s.",
                 text_basename(old->path), old->image ? "too little of it matches" : old->absence);
            continue;
        }
        add_counts(profile, binary, g_steal_pointer(&counts));
        applied->earlier = old;
        applied->matched_share = fmin(applied->matched_share, share);
    }
}
