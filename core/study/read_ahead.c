/* Starts threads that read the DWARF for a study's rows while the study is being made. */
#include "core/binary/debug/debug_files.h"
#include "core/study/steps.h"

/* A function with this much of the time nearly always gets a row, and so a source line. */
static const double SHOWN_SHARE = 0.01;

enum {
    MOST_READERS = 4 /* each holds descriptors while it reads */
};

static bool has_shown_function(const Study *study, Module *module)
{
    uint64_t covered = 0;
    array_each (Site, site, module->sites) {
        const Symbol *function =
            site->address >= covered ? module_function_at(module, site->address) : NULL;
        if (!function)
            continue;
        covered = function->end;
        double time = module_tally(module, function->start, function->end).time;
        if (profile_share(study->profile, time) >= SHOWN_SHARE &&
            study_covers_function(study, module, function))
            return true;
    }
    return false;
}

void study_read_ahead(const Study *study)
{
    unsigned readers = 0;
    pointers_each (Module, module, study->profile->modules) /* the hottest come first */
        if (readers < MOST_READERS && module->image && study_covers_module(study, module) &&
            (module == study->scope.binary || has_shown_function(study, module))) {
            image_read_dwarf_ahead(module->image);
            readers++;
        }
}

void study_finish_reading(const Study *study)
{
    pointers_each (Module, module, study->profile->modules)
        if (module->image)
            image_await_dwarf(module->image);
}
