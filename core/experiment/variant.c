#include "core/experiment/variant.h"

#include "core/base/text.h"
#include "core/rewrite/rewriter.h"

#include <errno.h>
#include <math.h>

/*
 * The least part of the samples that must be in new code. It is lower for a layout, which leaves
 * what it cannot move, such as assembly, and may have been trained on another input.
 */
static const double LEAST_MOVED_SHARE = 0.9, LEAST_LAID_OUT_SHARE = 0.05;

enum {
    FEWEST_SAMPLES = 10
};

static int by_location(const void *left, const void *right)
{
    const Location *a = &(*(Cure *const *)left)->location, *b = &(*(Cure *const *)right)->location;
    return a->module == b->module ? COMPARE(a->address, b->address)
                                  : strcmp(a->module->path, b->module->path);
}

static void stand_in_clear(void *stand_in)
{
    g_free(((StandIn *)stand_in)->copy);
}

GArray *stand_ins_new(void)
{
    GArray *stand_ins = array_new(StandIn);
    g_array_set_clear_func(stand_ins, stand_in_clear);
    return stand_ins;
}

Variant *variant_new(Reference *reference, Cure *const *cures, unsigned count)
{
    Variant *variant = g_new(Variant, 1);
    *variant =
        (Variant){.program = {reference->program.words, stand_ins_new(), reference->program.server},
                  .reference = reference,
                  .cures = g_ptr_array_new(),
                  .moved_share = NAN,
                  .left = array_new(LeftAlone)};
    for (unsigned i = 0; i < count; i++)
        g_ptr_array_add(variant->cures, cures[i]);
    g_ptr_array_sort(variant->cures, by_location);
    g_ptr_array_add(reference->variants, variant);
    return variant;
}

void variant_free(Variant *variant)
{
    g_array_unref(variant->program.stand_ins);
    g_ptr_array_unref(variant->cures);
    g_array_unref(variant->left);
    g_free(variant->refusal);
    g_free(variant);
}

Variant *variant_original_of(const Variant *variant)
{
    Variant *original = variant_new(variant->reference, NULL, 0);
    original->is_original = true;
    const Module *latest = NULL;
    pointers_each (Cure, cure, variant->cures) {
        if (cure->location.module != latest)
            array_push(original->program.stand_ins, StandIn, cure->location.module->path,
                       g_strdup(cure->location.module->path));
        latest = cure->location.module;
    }
    return original;
}

/* A path in a new scratch folder, so that the copy keeps the original's file name. */
static char *scratch_path(const Bench *bench, const char *original, GError **error)
{
    g_autofree char *folder = g_build_filename(bench->directory, "XXXXXX", NULL);
    if (!g_mkdtemp(folder))
        return fail_null(error, "cannot create a folder in %s: %s; set TMPDIR", bench->directory,
                         g_strerror(errno));
    return g_build_filename(folder, text_basename(original), NULL);
}

bool variant_freshen(Variant *variant, const Bench *bench, GError **error)
{
    if (!variant->program.stand_ins)
        return true;
    array_each (StandIn, stand_in, variant->program.stand_ins) {
        /* Written from a mapping, the file would get no huge pages, though a saved copy does. */
        g_autofree char *bytes = NULL;
        size_t size;
        g_autofree char *path = !g_file_get_contents(stand_in->copy, &bytes, &size, error) ? NULL
                                : g_str_equal(stand_in->copy, stand_in->original)
                                    ? scratch_path(bench, stand_in->original, error)
                                    : g_strdup(stand_in->copy);
        if (!path)
            return false;
        unlink(path);
        if (!g_file_set_contents_full(path, bytes, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0755,
                                      error))
            return false;
        g_free(stand_in->copy);
        stand_in->copy = g_steal_pointer(&path);
    }
    return true;
}

/* Fails if the file has changed since the recording was made. */
static bool check_is_current(const Module *module, GError **error)
{
    g_autoptr(Image) now = image_open(module->path, error);
    const Image *recorded = module->image;
    return now &&
           ((now->size == recorded->size && memcmp(now->bytes, recorded->bytes, now->size) == 0) ||
            fail(error, "%s has changed since it was recorded; leave out -i", module->path));
}

const char *variant_add_copy(Variant *variant, const Module *module, GError **error)
{
    Bench *bench = variant->reference->bench;
    if (!check_is_current(module, error) ||
        !bench->operations->can_stand_in(bench, program_measured(&variant->program), module->path,
                                         error))
        return NULL;
    char *path = scratch_path(bench, module->path, error);
    if (!path)
        return NULL;
    array_push(variant->program.stand_ins, StandIn, module->path, path);
    bench->state.copied_bytes += module->image->size;
    return path;
}

bool variant_check_runnable(const char *copy, GError **error)
{
    return access(copy, X_OK) == 0 ||
           fail(error, "programs cannot be run from %s; set TMPDIR", g_get_tmp_dir());
}

/* The copy of one module, for all its cures. */
static bool write_copy(Variant *variant, WrittenCure *moved, unsigned count, GError **error)
{
    Module *module = moved->cure->location.module;
    const char *path = variant_add_copy(variant, module, error);
    Survey *survey = path ? reference_survey(variant->reference, module, error) : NULL;
    g_array_set_size(variant->left, 0);
    bool is_written = survey && rewrite_cures(survey, moved, count, variant->left, path, error) &&
                      variant_check_runnable(path, error);
    variant->culprit = is_written ? NULL : module;
    return is_written;
}

/* Returns a WrittenCure for each cure. */
static GArray *write_copies(Variant *variant)
{
    GArray *moved = array_new(WrittenCure);
    pointers_each (Cure, cure, variant->cures)
        array_push(moved, WrittenCure, .cure = cure);
    g_autoptr(GError) refusal = NULL;
    WrittenCure *first = array_at(moved, WrittenCure, 0);
    array_each (WrittenCure, last, moved) {
        if (last + 1 < last_after && last[1].cure->location.module == first->cure->location.module)
            continue;
        if (!write_copy(variant, first, (unsigned)(last + 1 - first), &refusal))
            break;
        first = last + 1;
    }
    variant->refusal = refusal ? g_strdup(refusal->message) : NULL;
    return moved;
}

void variant_write(Variant *variant)
{
    g_array_unref(write_copies(variant));
}

void variant_discard(Variant *variant)
{
    array_each (StandIn, stand_in, variant->program.stand_ins) {
        g_autofree char *folder = g_path_get_dirname(stand_in->copy);
        unlink(stand_in->copy);
        rmdir(folder);
    }
    g_array_set_size(variant->program.stand_ins, 0);
}

static bool is_copy_of(const Variant *variant, const Module *module, const char *original)
{
    array_each (StandIn, stand_in, variant->program.stand_ins)
        if (module->image && g_str_equal(module->image->path, stand_in->copy))
            return g_str_equal(stand_in->original, original);
    return false;
}

static uint64_t end_of(const Image *image)
{
    const Segment *last = array_at(image->segments, Segment, image->segments->len - 1);
    return last->address + last->memory_size;
}

/*
 * Refuses a layout of modules that this command does not run, as from another program's recording.
 */
static char *check_modules_ran(const Variant *variant, const Profile *profile)
{
    pointers_each (Cure, cure, variant->cures) {
        uint64_t samples = 0;
        pointers_each (Module, module, profile->modules)
            if (is_copy_of(variant, module, cure->location.module->path) ||
                g_str_equal(module->path, cure->location.module->path))
                samples += module->samples;
        if (cure->order && !samples && cure->share >= 0.1 &&
            cure->share * (double)profile->total.samples >= 2 * FEWEST_SAMPLES)
            return g_strdup_printf(
                "%s holds %.0f%% of the recording, but this command never ran it",
                cure->location.module->name, 100 * cure->share);
    }
    return NULL;
}

/* Returns why a sampled run does not show that the moved code is what ran, or NULL. */
static char *check_moved_share(Variant *variant, const Profile *profile, const GArray *moved)
{
    uint64_t inside = 0, outside = 0;
    double least = LEAST_MOVED_SHARE;
    array_each (WrittenCure, function, moved)
        pointers_each (Module, module, profile->modules) {
            const Location *entry = &function->cure->location;
            bool is_copy = is_copy_of(variant, module, entry->module->path);
            if (!is_copy && !g_str_equal(module->path, entry->module->path))
                continue;
            if (function->cure->order) {
                least = LEAST_LAID_OUT_SHARE;
                inside +=
                    is_copy ? module_tally(module, function->start, function->end).samples : 0;
                outside += is_copy ? module_tally(module, 0, end_of(entry->module->image)).samples
                                   : module->samples;
                continue;
            }
            /* The jump from the old entry counts as new code, since every copy pays for it. */
            uint64_t from = is_copy && function->crossing ? function->crossing + 1 : entry->address;
            uint64_t end = module_code_at(entry->module, entry->address)->end;
            outside += module_tally(module, from, end).samples;
            inside += is_copy ? module_tally(module, function->start, function->end).samples : 0;
        }
    if (inside + outside < FEWEST_SAMPLES)
        return g_strdup_printf(
            "only %" PRIu64
            " samples fell in its hot code, too few to show that the copy runs; give it more work",
            inside + outside);
    variant->moved_share = (double)inside / (double)(inside + outside);
    return variant->moved_share >= least
               ? NULL
               : g_strdup_printf("only %.0f%% of its hot code's time was spent in the copy",
                                 100 * variant->moved_share);
}

bool variant_build(Variant *variant, GError **error)
{
    if (!variant->cures || !variant->cures->len || variant->refusal || !isnan(variant->moved_share))
        return true;
    g_autoptr(GArray) moved = write_copies(variant);
    if (!variant->refusal) {
        Outcome outcome;
        Bench *bench = variant->reference->bench;
        g_autoptr(Profile) profile = NULL;
        int excuses = 0;
        do {
            profile_free(profile);
            if (!(profile = bench_profile(bench, &variant->program, &outcome, error)))
                return false;
        } while (excuses++ < MOST_EXCUSES && variant_is_excused(variant, bench, &outcome, false));
        if (bench->state.interrupted)
            variant->refusal = g_strdup("its check was interrupted");
        if (variant_check(variant, bench, &outcome, error) && !variant->refusal &&
            !(variant->refusal = check_modules_ran(variant, profile)))
            variant->refusal = check_moved_share(variant, profile, moved);
    }
    if (variant->refusal)
        variant_discard(variant);
    return true;
}

bool variant_check(Variant *variant, const Bench *bench, const Outcome *outcome, GError **error)
{
    if (!variant->reference)
        return bench_check(bench, &variant->program, outcome, false, error);
    if (variant->is_original && outcome->exit_status != variant->reference->outcome.exit_status) {
        g_autofree char *ending = outcome_ending(outcome);
        variant->refusal = g_strdup_printf("the original itself %s, unlike its first run", ending);
    }
    if (!variant->refusal)
        variant->refusal = reference_objection(variant->reference, outcome);
    return true;
}
