/* Instructions beside all that is known of them. */
#include "core/analysis/analysis.h"
#include "core/image/source.h"
#include "core/profile/branches.h"

enum {
    CONTEXT_INSNS = 3,
    MOST_FOCUS_INSNS = 24,
    LARGEST_SOURCE = 16 << 20
};

/* The lines of a source file, or an empty list if it cannot be read. */
static char **source_lines(GHashTable *files, const char *path)
{
    char **lines = g_hash_table_lookup(files, path);
    if (!lines) {
        struct stat status;
        g_autofree char *text = NULL;
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
            status.st_size < LARGEST_SOURCE)
            g_file_get_contents(path, &text, NULL, NULL);
        lines = g_strsplit(text ? text : "", "\n", -1);
        g_hash_table_insert(files, (void *)path, lines);
    }
    return lines;
}

static void add_source(Report *report, Image *image, GArray *lines)
{
    g_autoptr(GHashTable) files =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_strfreev);
    g_autoptr(GHashTable) lengths = g_hash_table_new(NULL, NULL);
    array_each (ListingLine, line, lines) {
        SourcePosition position = image_position_at(image, line->address);
        line->file = report_keep(report, source_path(&position));
        line->line = position.line;
        if (!line->file || line->line <= 0)
            continue;
        char **text = source_lines(files, line->file);
        if (!g_hash_table_contains(lengths, text))
            g_hash_table_insert(lengths, text, KEY(g_strv_length(text)));
        if ((size_t)line->line <= GPOINTER_TO_SIZE(g_hash_table_lookup(lengths, text)))
            line->source = report_keep(
                report, g_strstrip(g_strdelimit(g_strdup(text[line->line - 1]), "\t", ' ')));
    }
}

static ListingLine line_for(Analysis *analysis, const Subject *subject, unsigned index)
{
    const Placed *placed = layout_of(subject->layout, index);
    const Insn *insn = placed->insn;
    uint64_t samples = module_tally(subject->module, insn->address, insn_end(insn)).samples;
    bool direct = insn_is_branch(insn) && insn->kind != INSN_INDIRECT_CALL &&
                  insn->kind != INSN_INDIRECT_JUMP;
    g_autofree char *text = insn_text(code_bytes_of(subject->code, index), insn->address);
    Place callee = place_at(subject->module, insn->target);
    if (direct && insn->target_index < 0)
        report_resolve(analysis->report, &callee);
    return (ListingLine){
        .address = insn->address,
        .length = insn->length,
        .slots = placed->slots,
        .way = placed->way,
        .text = report_keep(analysis->report, callee.symbol
                                                  ? g_strdup_printf("%s <%s>", text, callee.symbol)
                                                  : g_strdup(text)),
        .fused = placed->fused,
        .cached = subject->layout->windows[placed->window].cached,
        .samples = analysis->profile->total.samples ? (double)samples : NAN,
        .share = profile_share(analysis->profile, samples),
        .taken_rate = insn->kind == INSN_CONDITIONAL
                          ? branch_taken_rate(branch_site_find(subject->module, insn->address))
                          : NAN,
        .mite = subject->layout->cpu->core->window_bytes ? placed->mite : NAN,
        .target = direct ? insn->target : 0,
    };
}

static void add_plan(const Subject *subject, const PlanRow *plan, unsigned first, GArray *lines)
{
    const Code *code = subject->code;
    g_autofree uint8_t *pads = g_new0(uint8_t, code->insns->len);
    array_each (PadRow, pad, plan->pads)
        pads[code_index_at(code, pad->place.address)] = (uint8_t)pad->bytes;
    g_autoptr(Layout) layout = layout_new(code, subject->heat, 0, code->insns->len - 1);
    layout_place(layout, round_down(code->start, LINE_BYTES) + plan->offset, pads);
    frontend_model(layout, subject->layout->cpu);
    for (unsigned i = 0; i < lines->len; i++) {
        ListingLine *line = array_at(lines, ListingLine, i);
        const Placed *placed = layout_of(layout, first + i);
        line->pad_bytes = pads[first + i];
        line->planned_address = placed->address;
        line->planned_length = placed->length;
        line->planned_way = placed->way;
        line->planned_cached = layout->windows[placed->window].cached;
    }
}

static bool is_in(const Place *place, const Subject *subject)
{
    return place->module == subject->module && code_index_over(subject->code, place->address) >= 0;
}

/* With `focus`, only the code around that finding. */
static void add_listing(Analysis *analysis, const Row *row, const Finding *focus)
{
    Report *report = analysis->report;
    const Code *code =
        row->place.has_address ? module_code_at(row->place.module, row->place.address) : NULL;
    if (!code)
        return;
    g_autoptr(Subject) subject = subject_new(analysis, row->place.module, code);
    unsigned first = 0, last = code->insns->len - 1;
    if (focus) {
        if (focus->hazard.cpu)
            frontend_model(subject->layout, focus->hazard.cpu);
        int around = code_loop_of(code, focus->hazard.last);
        const Loop *loop = around < 0 ? NULL : code_loop(code, around);
        bool whole_loop = loop && (loop->last - loop->first < MOST_FOCUS_INSNS ||
                                   loop->first == focus->hazard.first);
        first = whole_loop ? MIN(loop->first, focus->hazard.first)
                           : focus->hazard.first - MIN(focus->hazard.first, CONTEXT_INSNS);
        last = whole_loop ? loop->last : MIN(last, focus->hazard.last + CONTEXT_INSNS);
    }
    Listing listing = {*row, report_keep_array(report, array_new(ListingLine)),
                       subject->layout->cpu, NULL, focus};
    for (unsigned i = first; i <= last; i++) {
        ListingLine line = line_for(analysis, subject, i);
        g_array_append_val(listing.lines, line);
    }
    add_source(report, subject->module->image, listing.lines);
    array_each (Finding, finding, report->lists[LIST_FINDINGS]) {
        unsigned index = is_in(&finding->row.place, subject)
                             ? (unsigned)code_index_over(code, finding->row.place.address)
                             : UINT_MAX;
        if (index < first || index > last)
            continue;
        ListingLine *line = array_at(listing.lines, ListingLine, index - first);
        line->findings =
            line->findings
                ? report_keep(report, g_strconcat(line->findings, ", ", finding->rule, NULL))
                : finding->rule;
    }
    array_each (PlanRow, plan, report->lists[LIST_PADDING])
        if (!focus && is_in(&plan->row.place, subject)) {
            listing.plan = plan;
            add_plan(subject, plan, first, listing.lines);
        }
    g_array_append_val(report->listings, listing);
}

void analysis_add_listings(Analysis *analysis)
{
    Report *report = analysis->report;
    if (analysis->request->listings == LISTING_FUNCTIONS) {
        array_each (CodeRow, function, report->lists[LIST_FUNCTIONS])
            add_listing(analysis, &function->row, NULL);
        return;
    }
    array_each (Finding, finding, report->lists[LIST_FINDINGS])
        if (finding_matters(report, finding) ||
            (report->is_focused && !report->mattering_findings)) {
            if (finding->hazard.rule || finding->hazard.last)
                add_listing(analysis, &finding->row, finding);
            return;
        }
}
