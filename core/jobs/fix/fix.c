#include "core/base/text.h"
#include "core/binary/names/short_name.h"
#include "core/cure/trial_file.h"
#include "core/jobs/fix/edits.h"
#include "core/jobs/fix/ways.h"
#include "core/profile/symbolize.h"

#define LINKER_SCRIPT "uopscope.ld"

/* Each file is read once, so that all its changes go into one diff. */
static SourceFile *open_file(Fix *fix, const char *path, GError **error)
{
    pointers_each (SourceFile, known, fix->files)
        if (g_str_equal(known->path, path))
            return known;
    SourceFile *file = g_str_equal(path, LINKER_SCRIPT) ? source_file_new(path, EMPTY_LINKER_SCRIPT)
                                                        : source_file_read(path, error);
    if (file)
        g_ptr_array_add(fix->files, file);
    return file;
}

static SourceFile *open_source(Fix *fix, const Cure *cure, const char *directory, GError **error)
{
    g_autofree char *path = source_find(cure->source.file, directory);
    if (!path)
        return fail_null(error, "its source, %s, cannot be found; --source-dir says where it is",
                         cure->source.file);
    SourceFile *file = open_file(fix, path, error);
    struct stat status;
    if (file && stat(path, &status) == 0 && (double)status.st_mtim.tv_sec > cure->source.built)
        warn(fix->warnings, "source-changed",
             "%s is newer than the binary, so it may have changed since the build.", file->name);
    return file;
}

/* Copies of one function, such as a template's, share their source, and the first one decides. */
static bool shares_source(const Fix *fix, const SourceFile *file, const Cure *cure)
{
    array_each (Change, change, fix->changes)
        if (change->file == file && change->cure->source.line == cure->source.line)
            return true;
    return false;
}

/* `how` says what the build must then do. */
static void patch_linker_script(Fix *fix, Change *change, const char *how)
{
    g_autoptr(GError) obstacle = NULL;
    g_autofree char *earlier = source_find(LINKER_SCRIPT, NULL);
    SourceFile *file = open_file(fix, earlier ? earlier : LINKER_SCRIPT, &obstacle);
    if (file && edit_linker_script(file, change->cure, &obstacle))
        change->file = file;
    change->advice = g_strdup(obstacle ? obstacle->message : how);
}

/* A script knows a function only by its name, which a static one may share with others. */
static bool has_unique_name(const Cure *cure)
{
    const char *name = cure->source.linkage_name;
    return name && g_str_has_prefix(name, "_Z") && !g_str_has_prefix(name, "_ZL");
}

static void decline(Fix *fix, Change *change, const GError *obstacle, BuiltAttributes built,
                    bool has_source)
{
    const Cure *cure = change->cure;
    const char *why = obstacle->message;
    g_autofree char *attribute = placing_attribute(MAX(built.alignment, LINE_BYTES), cure);
    if (obstacle->domain == ATTRIBUTE_CLASH || (built.is_patchable && !has_source)) {
        change->advice = g_strdup(why);
    } else if (cure_is_in_assembly(cure)) {
        g_autofree char *by_hand = assembly_advice(cure);
        change->advice = g_strdup_printf("%s. %s", why, by_hand);
    } else if (cure->pads->len) {
        change->advice = g_strdup_printf("%s. Put %s before its return type by hand, and "
                                         "__asm__ volatile(\".nops N\") before each loop that "
                                         "the report gives nops",
                                         why, attribute);
    } else if (has_source && has_unique_name(cure)) {
        g_autofree char *how =
            g_strdup_printf("%s. So compile with -ffunction-sections, and link with "
                            "-Wl,-T," LINKER_SCRIPT " by GNU ld or lld",
                            why);
        patch_linker_script(fix, change, how);
    } else {
        change->advice =
            g_strdup_printf("%s. Put %s before its return type by hand", why, attribute);
    }
}

static void patch_source(Fix *fix, Change *change, const char *directory)
{
    const Cure *cure = change->cure;
    g_autoptr(GError) obstacle = NULL;
    SourceFile *file = open_source(fix, cure, directory, &obstacle);
    bool is_assembly = cure_is_in_assembly(cure);
    BuiltAttributes built =
        is_assembly ? (BuiltAttributes){0} : built_attributes_of(cure, fix->warnings);
    AssemblyEdit made = PAD_AT_ENTRY;
    if (file && shares_source(fix, file, cure))
        change->advice = g_strdup("it shares its source with a function that is placed already");
    else if (file && (is_assembly ? edit_assembly(file, cure, &made, &obstacle)
                                  : loop_pads_fit(file, cure, &obstacle) &&
                                        edit_c(file, cure, built, &obstacle)))
        change->file = file;
    else
        decline(fix, change, obstacle, built, file != NULL);
    if (change->file == file && file && !is_assembly)
        edit_loop_pads(file, change);
    if (made != PAD_AT_ENTRY)
        change->advice = g_strdup_printf(
            "%sthe nops are at the loop. They run each time that the loop is entered, in every "
            "function that is made from those lines, so time the new build",
            made == PADS_AT_LOOPS ? ""
                                  : "its own alignment would absorb a shift of its entry, so ");
    else if (change->file && !cure->source.reproducible)
        change->advice = g_strdup("its own alignment directives will absorb part of this; replace "
                                  "them with the nops that they now give");
}

static void patch_rust(Fix *fix, Change *change, const char *directory)
{
    const Cure *cure = change->cure;
    g_autoptr(GError) obstacle = NULL;
    SourceFile *file = cure->pads->len ? open_source(fix, cure, directory, &obstacle) : NULL;
    if (obstacle || (file && !loop_pads_fit(file, cure, &obstacle))) {
        change->advice = g_strdup_printf("%s. Put core::arch::asm!(\".nops N\") before each loop "
                                         "that the report gives nops, and run it again",
                                         obstacle->message);
        return;
    }
    patch_linker_script(
        fix, change,
        "link with that script, by GNU ld or lld: add -C link-arg=-T$PWD/" LINKER_SCRIPT
        " to RUSTFLAGS or to rustc's arguments. Cargo does not notice when the script changes, "
        "so touch a source file then");
    if (file && change->file)
        edit_loop_pads(file, change);
}

static void change_clear(void *change)
{
    g_free(((Change *)change)->advice);
    g_free(((Change *)change)->name);
    g_clear_pointer(&((Change *)change)->commands, g_ptr_array_unref);
}

static char *name_of(const Cure *cure)
{
    enum {
        LONGEST_NAME = 60
    };
    if (cure->location.module && cure->kind == CURE_SOURCE)
        return location_phrase(cure->location);
    if (cure->location.module)
        return g_strdup(symbolize(cure->location)->name);
    if (!cure_moves_code(cure) && !cure->source.symbol)
        return g_strdup(text_basename(cure->source.module));
    if (cure->source.symbol)
        return symbol_shorten(cure->source.symbol, LONGEST_NAME);
    const char *file = text_basename(cure->source.module), *suffix = strstr(file, ".so");
    return g_strdup_printf("%.*s+0x%" PRIx64,
                           (int)(suffix ? (size_t)(suffix - file) : strlen(file)), file,
                           cure->location.address);
}

/* Takes over the array. */
static Fix *fix_new(GPtrArray *cures)
{
    Fix *fix = g_new(Fix, 1);
    *fix = (Fix){cures, g_ptr_array_new_with_free_func((GDestroyNotify)source_file_free),
                 array_new(Change), warnings_new(), NULL};
    g_array_set_clear_func(fix->changes, change_clear);
    return fix;
}

void fix_free(Fix *fix)
{
    if (!fix)
        return;
    g_array_unref(fix->changes);
    g_ptr_array_unref(fix->files);
    g_ptr_array_unref(fix->cures);
    g_ptr_array_unref(fix->warnings);
    g_free(fix->check);
    g_free(fix);
}

/* Untimed cures have no `trial_path`. */
static void add_change(Fix *fix, const Cure *cure, const char *directory, const char *trial_path)
{
    Change change = {.cure = cure, .name = name_of(cure), .advice = way_without_patch(cure)};
    if (!change.advice && cure_is_in_rust(cure))
        patch_rust(fix, &change, directory);
    else if (!change.advice)
        patch_source(fix, &change, directory);
    if (cure->kind == CURE_LAYOUT && !module_is_go(cure->location.module))
        change.commands = ways_to_lay_out(cure, trial_path);
    g_array_append_val(fix->changes, change);
    if (change.file && trial_path && !fix->check) {
        g_autofree char *binary = path_from_json(cure->source.module);
        fix->check = text_shell_words((char *const *)(const char *[]){
            "uopscope", "lint", "--expect-layout", trial_path, binary, NULL});
    }
}

static Fix *finish(Fix *fix)
{
    pointers_each (SourceFile, file, fix->files)
        source_file_finish(file);
    return fix;
}

Fix *fix_from_trial(const char *path, const char *source_directory, GError **error)
{
    g_autoptr(GPtrArray) winners = trial_file_read_winners(path, error);
    GPtrArray *untimed = winners ? trial_file_read_untimed(path, error) : NULL;
    if (!untimed)
        return NULL;
    Fix *fix = fix_new(g_steal_pointer(&winners));
    if (untimed->len)
        warn(
            fix->warnings, "untimed",
            "The trial could not time the flags or changes to source that it advised. Rebuild, and "
            "time the two builds with 'uopscope compare'.");
    g_ptr_array_extend_and_steal(fix->cures, untimed);
    pointers_each (Cure, cure, fix->cures)
        add_change(fix, cure, source_directory, path);
    return finish(fix);
}

/* The best shift that a build can give, or NULL if none is better than the present one. */
static Cure *nearest_reproducible(const Study *study, const Cure *plan)
{
    double costs[LINE_BYTES];
    study_costs_by_offset(study, plan->location, costs);
    unsigned now = (unsigned)(plan->location.address % LINE_BYTES), best = now,
             step = cure_is_in_rust(plan) ? 1 : COMPILER_ALIGNMENT;
    for (unsigned offset = now % step; offset < LINE_BYTES; offset += step)
        best = costs[offset] < 0.9 * costs[best] ? offset : best;
    if (best == now)
        return NULL;
    Cure *shift = study_new_shift(study, plan->location, best);
    shift->alternative_to = plan->id;
    return shift;
}

static void add_advised(Fix *fix, const Study *study, const Cure *cure, const char *directory)
{
    Cure *shift = cure->clears && cure->gain.basis != BASIS_TIMED && !cure->source.reproducible &&
                          cure_has_placeable_source(cure) && !cure_is_in_assembly(cure)
                      ? nearest_reproducible(study, cure)
                      : NULL;
    if (shift) {
        g_ptr_array_add(fix->cures, shift);
        warn(fix->warnings, "plan-not-reproducible",
             "A compiler cannot reproduce the suggested padding of %s, so the patch uses an "
             "alternative: "
             "the best entry offset that it can give, %u.",
             symbolize(cure->location)->name, shift->offset);
    }
    add_change(fix, shift ? shift : cure, directory, NULL);
}

/* A report lists it but does not advise it, so it must not ride into the source with the others. */
static void add_lesser(Fix *fix, const Cure *cure)
{
    g_autofree char *way =
        cure->kind <= CURE_PADS
            ? g_strdup_printf("for its entry at %u modulo 64, run fix with --symbol 0x%" PRIx64,
                              cure->offset, cure->location.address)
            : way_without_patch(cure);
    array_push(fix->changes, Change, .cure = cure, .name = name_of(cure),
               .advice = g_strconcat("this is not likely to pay, but ", way, NULL),
               .commands = cure->kind == CURE_LAYOUT && !module_is_go(cure->location.module)
                               ? ways_to_lay_out(cure, NULL)
                               : NULL);
}

static void warn_untimed(Fix *fix)
{
    bool has_layouts = false, has_untimed = false;
    array_each (Change, change, fix->changes) {
        bool is_untimed =
            change->cure->gain.basis != BASIS_TIMED &&
            (change->file || change->cure->worth_trying || change->cure->kind == CURE_SOURCE);
        has_untimed |= is_untimed;
        has_layouts |= is_untimed && change->cure->kind <= CURE_LAYOUT &&
                       !module_is_go(change->cure->location.module);
    }
    if (has_layouts)
        warn(fix->warnings, "untimed",
             "A layout that is only modelled often gains nothing. Time it with 'uopscope record "
             "--sweep', or with 'uopscope try', whose 'fix --trial' also gives a check for CI.");
    else if (has_untimed)
        warn(fix->warnings, "untimed",
             "Flags and changes to source are not timed. Rebuild, and time the two builds with "
             "'uopscope "
             "compare'.");
}

Fix *fix_from_study(const Study *study, const ViewOptions *options, const char *source_directory)
{
    bool is_focused = scope_is_focused(&study->scope);
    g_autoptr(View) report = view_new(study, options);
    g_autoptr(GPtrArray) ranked = cure_set_ranked(study->cures);
    Fix *fix = fix_new(cures_new());
    pointers_each (Cure, cure, ranked)
        if (cure->worth_trying || (is_focused && cure->clears)) {
            Cure *own = cure_copy(cure);
            g_ptr_array_add(fix->cures, own);
            cure_read_source(own);
            add_advised(fix, study, own, source_directory);
        } else if (g_ptr_array_find(report->cures, cure, NULL)) {
            add_lesser(fix, cure);
        }
    array_each (DispatchRow, site, report->lists[LIST_DISPATCH])
        if (site->advice) {
            Cure *cure = cure_advising(CURE_SOURCE, site->row.location, site->kind, 0,
                                       g_strdup(site->advice));
            g_ptr_array_add(fix->cures, cure);
            cure_read_source(cure);
            add_change(fix, cure, source_directory, NULL);
        }
    warn_untimed(fix);
    warnings_add_some(fix->warnings, study->warnings,
                      (const char *[]){"missing-binary", "few-samples", "no-samples", NULL});
    return finish(fix);
}
