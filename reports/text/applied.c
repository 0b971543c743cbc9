/* The result of apply. */
#include "core/base/text.h"
#include "core/jobs/apply/apply.h"
#include "core/profile/branches.h"
#include "core/profile/symbolize.h"
#include "reports/formats.h"

enum {
    MOST_NAMED = 10 /* of the functions that stayed */
};

/* The caller frees it. */
static char *changes_phrase(const Applied *applied)
{
    const struct {
        unsigned count;
        const char *change;
    } parts[] = {{applied->reordered, "reordered"},
                 {applied->functions - applied->reordered - applied->bypassing, "realigned"},
                 {applied->bypassing, "bypassing the PLT"}};
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i].count)
            g_string_append_printf(text, "%s%u function%s %s", text->len ? " and " : "",
                                   parts[i].count, plural(parts[i].count), parts[i].change);
    return g_string_free(text, FALSE);
}

static void put_layout(Page *page, const Applied *applied)
{
    const Profile *profile = applied->profile;
    uint64_t taken = 0;
    table_each (BranchSite, branch, applied->binary->branches)
        taken += branch->taken;
    g_autofree char *branches =
        applied->fewer_taken >= 0.005 * (double)taken && profile->taken_branches && taken &&
                !applied->earlier
            ? g_strdup_printf(", which saves about %.0f%% of its taken branches",
                              100 * applied->fewer_taken / (double)taken)
            : g_strdup("");
    g_autofree char *changes = changes_phrase(applied);
    page_line(page, STYLE_PLAIN,
              "uopscope: wrote %s, with %s%s; it passed verify, and has not been run or timed",
              applied->output, changes, branches);
    if (applied->earlier)
        page_line(page, STYLE_PLAIN,
                  "uopscope: it took counts of another build, of %s; %.1f%% of the instructions "
                  "that it executed were matched in this one, and the rest is inferred",
                  text_basename(applied->earlier->path), 100 * applied->matched_share);
}

static void put_function(Page *page, const Applied *applied, const Stayed *stayed)
{
    g_autofree char *reason = obstacle_phrase(stayed->obstacle),
                    *share =
                        stayed->time > 0
                            ? g_strdup_printf(" (%.1f%%)",
                                              100 * profile_share(applied->profile, stayed->time))
                            : g_strdup("");
    page_line(page, STYLE_PLAIN, "uopscope:   %s%s: %s",
              stayed->address == NO_ADDRESS
                  ? "other code"
                  : symbolize((Location){applied->binary, stayed->address})->name,
              share, reason);
}

static void put_stayed(Page *page, const Applied *applied)
{
    const Profile *profile = applied->profile;
    const GArray *stayed = applied->stayed;
    double time = 0;
    array_each (Stayed, each, stayed)
        time += each->time;
    if (profile->total.samples && !applied->earlier)
        page_line(page, STYLE_PLAIN,
                  "uopscope: some code that ran could not be moved; it holds %.1f%% of the "
                  "recording's time, by %" PRIu64 " sample%s in all:",
                  100 * profile_share(profile, time), profile->total.samples,
                  plural(profile->total.samples));
    else
        page_line(page, STYLE_PLAIN, "uopscope: some code that ran could not be moved:");
    for (unsigned i = 0; i < MIN(stayed->len, MOST_NAMED); i++)
        put_function(page, applied, array_at(stayed, Stayed, i));
    if (stayed->len > MOST_NAMED)
        page_line(page, STYLE_PLAIN, "uopscope:   and %u more, none of which holds more time",
                  stayed->len - MOST_NAMED);
}

void applied_text(Page *page, const void *result)
{
    const Applied *applied = result;
    if (applied->counts_path)
        page_line(page, STYLE_PLAIN,
                  "uopscope: wrote %s, which counts the branches of %u function%s. As it runs, it "
                  "adds to %s.*.counts; give those files to 'uopscope apply -i'. Delete them at "
                  "will, but never truncate one: that kills the program",
                  applied->output, applied->functions, plural(applied->functions),
                  applied->counts_path);
    else
        put_layout(page, applied);
    if (applied->stayed->len)
        put_stayed(page, applied);
    pointers_each (Warning, warning, applied->warnings)
        page_line(page, STYLE_PLAIN, "uopscope: %s", warning->message);
}
