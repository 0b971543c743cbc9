/* Cures in words, with the findings and stubs that call for them. */
#include "core/base/text.h"
#include "core/cure/stub_remedies.h"
#include "reports/text/report.h"

enum {
    MOST_PADS_SHOWN = 8,
    MOST_CALLERS_SHOWN = 3
};

static const char INDENT[] = "            ";

char *change_phrase(const Finding *finding)
{
    if (finding->cure)
        return g_strdup(finding->cure->how);
    if (finding->remedy)
        return text_sentence(finding->remedy);
    if (finding->is_timed)
        return g_strdup(finding->doubt);
    if (!finding->pad.bytes)
        return g_strdup("No single run of nops removes it.");
    g_autofree char *pad = pad_phrase(finding->row.location.module, &finding->pad);
    if (module_is_generated(finding->row.location.module))
        return g_strdup_printf("Only its runtime can move it. This would remove it: %s.", pad);
    return g_strdup_printf(
        "%s To remove this finding alone, insert %s.",
        !finding->function->planned       ? "No padding was worked out for its whole function."
        : finding->function->is_too_large ? "Its function is too large to pad as a whole."
        : finding->function->plan ? "The suggested padding leaves it, as not worth its nops."
                                  : "No padding of the function gains more than it costs.",
        pad);
}

static char *hazards_phrase(const GArray *hazards, bool only_new)
{
    GString *phrase = g_string_new(NULL);
    for (const Rule *const *rule = all_rules; *rule; rule++) {
        unsigned count = 0;
        array_each (PlanHazard, hazard, hazards)
            count += hazard->rule == hazard_name((*rule)->kind) && hazard->is_new == only_new;
        if (count)
            g_string_append_printf(phrase, "%s%u %s", phrase->len ? ", " : "", count,
                                   hazard_name((*rule)->kind));
    }
    return g_string_free(phrase, FALSE);
}

void put_cure(Page *page, const char *label, const Cure *cure)
{
    g_autofree char *indent = g_strnfill(strlen(label), ' ');
    page_paragraph(page, STYLE_GOOD, label, "%s", cure->how);
    unsigned pads = cure->pads->len;
    for (unsigned i = 0; pads > 1 && i < MIN(pads, MOST_PADS_SHOWN); i++) {
        g_autofree char *pad = pad_phrase(cure->location.module, array_at(cure->pads, Pad, i));
        page_item(page, indent, "%s", pad);
    }
    if (pads > MOST_PADS_SHOWN)
        page_paragraph(page, STYLE_DIM, indent, "and %u more, which annotate and the JSON show",
                       pads - MOST_PADS_SHOWN);
    if (!cure->clears || (cure->clears->len == 1 && !cure->leaves->len))
        return;
    g_autofree char *clears = hazards_phrase(cure->clears, false),
                    *leaves = hazards_phrase(cure->leaves, false),
                    *adds = hazards_phrase(cure->leaves, true);
    page_paragraph(page, STYLE_DIM, indent, "That %s%s%s%s%s%s.",
                   *clears ? "removes " : "makes its findings cheaper", clears,
                   *leaves ? "; leaves " : "", leaves, *adds ? "; adds " : "", adds);
}

void put_cure_with_gain(Page *page, const Cure *cure, bool in_full)
{
    g_autofree char *label = isnan(cure->gain.high) ? g_strdup("  ")
                             : cure->gain.basis == BASIS_TIMED
                                 ? g_strdup_printf("  timed %.3fx  ", cure->speedup)
                                 : g_strdup_printf("  up to %.3fx  ", cure->gain.high);
    if (in_full)
        put_cure(page, label, cure);
    else
        page_paragraph(page, STYLE_GOOD, label, "%s", cure->how);
}

static void put_caller(Page *page, const CallerRow *caller)
{
    g_autofree char *where = location_phrase(caller->row.location);
    g_autofree char *loop = !caller->in_loop ? g_strdup("not in a loop")
                            : isnan(caller->loop_share)
                                ? g_strdup("in a loop")
                                : g_strdup_printf("in a loop (%.0f%% of the loop's self time)",
                                                  100 * caller->loop_share);
    const char *via = caller->via == VIA_TAIL_CALL ? ", a tail call"
                      : caller->via == VIA_INDIRECT_CALL
                          ? ", an indirect call or a tail call behind it"
                          : "";
    page_paragraph(page, STYLE_PLAIN, "   From     ", "%.1f%% %s, %s%s%s", 100 * caller->row.share,
                   where, loop, via, caller->inferred ? " (inferred)" : "");
}

static void put_callers(Page *page, const StubRow *stub)
{
    for (unsigned i = 0; i < MIN(stub->callers->len, MOST_CALLERS_SHOWN); i++)
        put_caller(page, array_at(stub->callers, CallerRow, i));
    if (stub->callers->len > MOST_CALLERS_SHOWN)
        page_paragraph(page, STYLE_DIM, INDENT, "and %u more call site%s",
                       stub->callers->len - MOST_CALLERS_SHOWN,
                       plural(stub->callers->len - MOST_CALLERS_SHOWN));
    if (stub->unattributed > stub->row.share / 20 && stub->stub.kind != STUB_LAZY_BINDING)
        page_paragraph(page, STYLE_PLAIN, "   From     ",
                       "%.1f%% unknown: the samples do not prove a call site",
                       100 * stub->unattributed);
}

static void say_finding(GString *title, const Study *study, const Finding *finding)
{
    const GPtrArray *cpus = study->scope.cpus;
    g_autofree char *where = location_phrase(finding->row.location);
    g_string_printf(title, "%s%s in %s", finding->is_new ? "NEW " : "", finding->rule, where);
    for (unsigned i = 0, named = 0; cpus->len > 1 && i < cpus->len; i++)
        if (finding->cpus >> i & 1)
            g_string_append_printf(title, "%s%s", named++ ? ", " : " on ",
                                   ((const CpuModel *)cpus->pdata[i])->name);
}

static void say_stub(GString *title, const StubRow *stub)
{
    Module *module = stub->row.location.module;
    g_autofree char *nameless = g_strdup_printf("at 0x%" PRIx64, stub->stub.start);
    g_string_printf(title, "%s %s%s%s in %s", stub_kind_name(stub->stub.kind),
                    stub->stub.is_ifunc ? "IFUNC " : "", stub->stub.section ? "stub " : "",
                    stub->target ? symbolize_short_name(module, stub->target) : nameless,
                    text_basename(module->path));
}

static void put_title(Page *page, const Study *study, const Headline *headline, unsigned number)
{
    const Finding *finding = headline->finding;
    const Cure *cure = headline->cure;
    g_autoptr(GString) title = g_string_new(NULL);
    if (finding)
        say_finding(title, study, finding);
    else if (headline->stub)
        say_stub(title, headline->stub);
    else if (cure->gain.basis == BASIS_TIMED)
        g_string_printf(title, "%s is faster %s", symbolize(cure->location)->name,
                        cure->kind == CURE_PLT_BYPASS ? "without its PLT stubs"
                                                      : "at another alignment");
    else
        g_string_printf(title, "%s %s",
                        cure->kind == CURE_LAYOUT ? "Code layout of"
                        : cure->kind == CURE_FLAG ? "Build flags of"
                                                  : "A change to",
                        symbolize(cure->location)->name);
    double share = finding          ? finding->row.share
                   : headline->stub ? headline->stub->row.share
                                    : cure->share;
    if (!isnan(share))
        g_string_append_printf(title, ", %.1f%% of the time", 100 * share);
    if (finding && cure && cure->clears && cure->share - share >= 0.005)
        g_string_append_printf(title, " (its function: %.1f%%)", 100 * cure->share);
    g_autofree char *label = g_strdup_printf("%u. ", number);
    page_end_line(page);
    page_paragraph(page, headline_matters(headline) ? STYLE_BAD : STYLE_BOLD, label, "%s",
                   title->str);
}

void put_headline(Page *page, const View *view, const Headline *headline, unsigned number)
{
    const Finding *finding = headline->finding;
    const Cure *cure = headline->cure;
    put_title(page, view->study, headline, number);
    if (finding)
        page_paragraph(page, STYLE_PLAIN, "   Problem  ", "%s", finding->message);
    if (headline->stub)
        put_callers(page, headline->stub);
    if (cure) {
        put_cure(page, "   Change   ", cure);
    } else {
        g_autofree char *change = change_phrase(finding);
        page_paragraph(page, STYLE_GOOD, "   Change   ", "%s", change);
    }
    if (!view->options.is_summary && cure && finding && finding->pad.bytes &&
        finding_pad_is_alternative(finding)) {
        g_autofree char *pad = pad_phrase(finding->row.location.module, &finding->pad);
        page_paragraph(page, STYLE_DIM, INDENT, "Or, for this finding alone, insert %s.", pad);
    }
    bool is_timed = cure && cure->gain.basis == BASIS_TIMED;
    if (is_timed)
        page_paragraph(
            page, STYLE_PLAIN, "   Gain     ",
            "%.3fx for the whole command (95%% interval %.3f to %.3f); timed by a sweep.",
            cure->speedup, cure->gain.low, cure->gain.high);
    else if (cure && !isnan(cure->gain.high) && view->study->assessment.verdict == ASSESSED_UNKNOWN)
        page_paragraph(page, STYLE_PLAIN, "   Gain     ", "Unknown: it has not been timed.");
    else if (cure && !isnan(cure->gain.high))
        page_paragraph(page, STYLE_PLAIN, "   Gain     ",
                       "%.2fx to %.*fx for the whole command; %s, not timed.", cure->gain.low,
                       cure->gain.high < 1.01 ? 3 : 2, cure->gain.high,
                       basis_name(cure->gain.basis));
    if (cure && cure->risk)
        page_paragraph(page, STYLE_PLAIN, "   Risk     ", "%s", cure->risk);
    else if (is_timed && cure->kind != CURE_PLT_BYPASS && !cure->source.reproducible)
        page_paragraph(page, STYLE_PLAIN, "   Risk     ",
                       "A compiler cannot reproduce this alignment; 'uopscope apply' can.");
    else if (finding && !is_timed && isfinite(finding->row.rank)) /* a stale layout is certain */
        page_paragraph(page, STYLE_PLAIN, "   Evidence ", "%s, with %s confidence. %s",
                       finding->basis == BASIS_MODELLED   ? "Modelled"
                       : finding->basis == BASIS_MEASURED ? "Measured"
                                                          : "Sampled",
                       confidence_name(finding->confidence), finding->doubt ? finding->doubt : "");
}
