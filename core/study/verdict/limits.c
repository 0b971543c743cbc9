/* Warnings about what a study could not see, or cannot be trusted on. */
#include "core/base/text.h"
#include "core/binary/debug/debug_files.h"
#include "core/binary/debug/source.h"
#include "core/binary/elf/objects.h"
#include "core/profile/jit_code.h"
#include "core/study/steps.h"

enum {
    MOST_MODULE_WARNINGS = 5,
    MOST_NAMED_MEMBERS = 3
};

static bool has_generated_images(const Profile *profile)
{
    pointers_each (Module, module, profile->modules)
        if (module_is_generated(module))
            return true;
    return false;
}

static void warn_of_module(Study *study, Module *module)
{
    GPtrArray *warnings = study->warnings;
    double percent = 100 * profile_share(study->profile, module->time);
    const char *name = text_basename(module->path);
    if (module->absence)
        warn(warnings, "missing-binary",
             "No symbols or advice for %s (%.1f%% of the time), and its addresses are file "
             "offsets: %s.%s",
             name, percent, module->absence,
             module->absence_code == ERROR_UNSUPPORTED_FILE ||
                     module->absence_code == ERROR_NOT_SUPPLIED
                 ? ""
                 : " 'uopscope report --binary-dir DIR' can supply it.");
    else if (module_is_generated(module))
        warn(warnings, "generated-code",
             "Generated code gets findings but no suggested changes: only its runtime can place "
             "it, and "
             "'uopscope try' and 'fix' cannot.");
    else if (module->kind == MODULE_ANONYMOUS && has_generated_images(study->profile))
        warn(warnings, "anonymous-code",
             "%.1f%% of the time is in generated code that no jitdump describes, which gets no "
             "advice.",
             percent);
    else if (module->kind == MODULE_ANONYMOUS)
        warn(warnings, "anonymous-code",
             "%.1f%% of the time is in generated code, which gets no advice%s. To have it "
             "analysed, record with a jitdump: " JITDUMP_FLAGS ".",
             percent,
             module->jit_symbols
                 ? ""
                 : " and, without lines of 'START SIZE NAME' in /tmp/perf-PID.map, no names");
    else if (module->kind == MODULE_UNMAPPED)
        warn(warnings, "unmapped-samples",
             "%.1f%% of the samples lie outside every recorded mapping.", percent);
    else if (module->image && !(percent < 10) && !image_has_lines(module->image)) {
        g_autofree char *why = image_why_no_lines(module->image);
        warn(warnings, "no-debug-info", "%s has no line information: %s.", name, why);
    }
}

static void warn_of_profile(Study *study)
{
    const Profile *profile = study->profile;
    GPtrArray *warnings = study->warnings;
    unsigned named = 0;
    pointers_each (Module, module, profile->modules)
        if (study_covers_module(study, module) &&
            (module == study->scope.binary || profile_share(profile, module->time) >= HOT_SHARE) &&
            named < MOST_MODULE_WARNINGS) {
            unsigned before = warnings->len;
            warn_of_module(study, module);
            named += warnings->len - before;
        }
    pointers_each (Module, module, profile->modules)
        if (module->image && module->image->lacks_descriptors)
            warn(warnings, "too-many-files",
                 "Some debug files could not be opened, so names and lines may be missing; raise "
                 "the limit on open files, 'ulimit -Hn'.");
    if (!profile->recordings->len ||
        (profile->total.samples < FEW_SAMPLES && warnings_find(warnings, "privileged-program")))
        return;
    pointers_each (Module, module, profile->modules)
        if (module->absence && profile_has_only_counts(profile))
            warn(warnings, "missing-binary",
                 "The counts of %s cannot be shown: %s. --binary-dir can supply it.",
                 text_basename(module->path), module->absence);
    if (profile_has_only_counts(profile))
        warn(warnings, "no-samples",
             "A file of counts holds no times, so code is listed by instructions executed.");
    else if (!profile->total.samples)
        warn(warnings, "no-samples",
             "There are no samples: the target used almost no CPU time in user space. Give it more "
             "work, or sample faster with 'uopscope record -F HZ'.");
    else if (profile->total.samples < FEW_SAMPLES)
        warn(warnings, "few-samples",
             "Only %" PRIu64 " time sample%s, so the shares are rough. Give the target more work, "
             "or sample faster with 'uopscope record -F HZ'.",
             profile->total.samples, plural(profile->total.samples));
    if (profile->counted[MEASURE_DSB] && profile->counted[MEASURE_MITE])
        warn(warnings, profile->ratios_distorted ? "ratios-withheld" : "skid", "%s",
             profile->ratios_distorted
                 ? "Measured MITE shares are withheld, because lost or throttled samples distort "
                   "them."
                 : "The DSB and MITE events skid by more than a window: trust their ratio for "
                   "loops and functions, and only DSB misses for windows.");
}

static void warn_of_objects(Study *study)
{
    const Image *image = study->scope.binary ? study->scope.binary->image : NULL;
    if (!image || !image->unlinked_sections)
        return;
    warn(study->warnings, "not-linked",
         "%s is not linked, so its addresses here are uopscope's own; go by names and lines.",
         text_basename(image->path));
    unsigned unread = image_unread_members(image), movable = 0;
    g_autoptr(GString) reasons = g_string_new(NULL);
    for (unsigned i = 0; i < MIN(unread, MOST_NAMED_MEMBERS); i++)
        g_string_append_printf(reasons, "%s%s", i ? "; " : "",
                               (char *)image->unread_members->pdata[i]);
    if (unread)
        warn(study->warnings, "unread-members", "%u member%s of %s could not be analysed: %s%s.",
             unread, plural(unread), text_basename(image->path), reasons->str,
             unread > MOST_NAMED_MEMBERS ? "; and others" : "");
    array_each (CodeRow, function, study->lists[LIST_FUNCTIONS])
        movable += image_alignment_at(image, function->start) < LINE_BYTES;
    if (movable)
        warn(
            study->warnings, "depends-on-link",
            "The linker can put %u of its %u function%s at several offsets, and only findings that "
            "they have at all of those are shown. -falign-functions=64 fixes their place.",
            movable, study->lists[LIST_FUNCTIONS]->len, plural(study->lists[LIST_FUNCTIONS]->len));
}

void study_warn_of_limits(Study *study)
{
    warn_of_objects(study);
    warn_of_profile(study);
    profile_warn_of_debug_files(study->profile, study->warnings);
    pointers_each (const CpuModel, cpu, study->scope.cpus)
        if (!cpu->events && !cpu->core->calibration)
            warn(study->warnings, "unknown-cpu",
                 "This CPU is not in uopscope's table, so only loop-straddle is checked. "
                 "'uopscope calibrate' measures it, and --cpu names a known one.");
        else if (!cpu_has_geometry(cpu))
            warn(study->warnings, "unknown-geometry",
                 "The uop cache geometry of %s is not published, so only loop-straddle is "
                 "checked; 'uopscope calibrate' measures what a layout costs on it.",
                 cpu->name);
    array_each (BranchRow, branch, study->lists[LIST_BRANCHES])
        if (branch->basis == BASIS_TRACED)
            warn(study->warnings, "time-weighted-branches",
                 "Taken rates come from short breakpoint traces, so slow phases weigh more than "
                 "fast ones.");
}
