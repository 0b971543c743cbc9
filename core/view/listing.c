/* Instructions beside all that is known of them. */
#include "core/base/files.h"
#include "core/base/text.h"
#include "core/binary/debug/source_age.h"
#include "core/profile/branches.h"
#include "core/profile/symbolize.h"
#include "core/study/modelled.h"
#include "core/view/view.h"

enum {
    CONTEXT_INSNS = 3,
    MOST_FOCUS_INSNS = 24,
    MOST_PAGE_FUNCTIONS = 16,
    HOTTEST_PAGE_FUNCTIONS = 6, /* that no finding can displace */
    MOST_PAGE_INSNS = 140,      /* of one function for their heat, and as many again for findings */
    LARGEST_SOURCE = 16 << 20
};

/* Empty if the file cannot be read, or is known not to be the one that was compiled. */
static GPtrArray *source_lines(View *view, Module *module, const ListingLine *first)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *text = file_read_text(first->file, LARGEST_SOURCE);
    SourceAge age = text ? source_age(module->image, first->address, first->file) : SOURCE_CURRENT;
    if (age != SOURCE_CURRENT)
        warn(view->warnings, "source-changed", "%s %s since %s was built, so its %s.", first->file,
             age == SOURCE_CHANGED ? "has changed" : "was modified", text_basename(module->path),
             age == SOURCE_CHANGED ? "text is not shown, and line numbers are those of the build"
                                   : "text may not be that of the instructions beside it");
    for (char *rest = age == SOURCE_CHANGED ? NULL : text, *line; (line = text_next_line(&rest));)
        g_ptr_array_add(lines, g_strdup(g_strstrip(g_strdelimit(line, "\t", ' '))));
    return lines;
}

static void add_source(View *view, Module *module, GArray *lines)
{
    g_autoptr(GHashTable) files =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    array_each (ListingLine, line, lines) {
        SourcePosition position = image_position_at(module->image, line->address);
        line->file = module_keep(module, source_path(&position));
        line->line = position.line;
        if (!line->file || line->line <= 0)
            continue;
        GPtrArray *text = g_hash_table_lookup(files, line->file);
        if (!text)
            g_hash_table_insert(files, (void *)line->file, text = source_lines(view, module, line));
        if ((unsigned)line->line <= text->len)
            line->source = module_keep(module, g_strdup(text->pdata[line->line - 1]));
    }
}

char *listing_line_text(const ListingLine *line, const char *callee_name)
{
    return line->callee ? g_strdup_printf("%s <%s>", line->text, callee_name)
                        : g_strdup(line->text);
}

static ListingLine line_for(const Study *study, const ModelledFunction *function, unsigned index)
{
    const LayoutInsn *placed = layout_of(function->layout, index);
    const Insn *insn = placed->insn;
    Tally tally = module_tally(function->module, insn->address, insn_end(insn));
    bool direct = insn_is_branch(insn) && insn->kind != INSN_INDIRECT_CALL &&
                  insn->kind != INSN_INDIRECT_JUMP;
    const char *callee = direct && insn->target_index < 0
                             ? symbolize((Location){function->module, insn->target})->symbol
                             : NULL;
    return (ListingLine){
        .address = insn->address,
        .length = insn->length,
        .slots = insn_is_data(insn) ? 0 : placed->slots,
        .way = placed->way,
        .text = module_keep(function->module, code_text_of(function->code, index)),
        .callee = callee,
        .is_call = insn_is_call(insn),
        .fused = placed->fused,
        .cached = function->layout->windows[placed->window].cached,
        .has_cache_model = function->layout->cpu->core->window_bytes,
        .samples = study->profile->total.samples ? (double)tally.samples : NAN,
        .share = profile_share(study->profile, tally.time),
        .taken_rate = insn->kind == INSN_CONDITIONAL
                          ? branch_taken_rate(branch_site_find(function->module, insn->address))
                          : NAN,
        .mite = function->layout->cpu->core->window_bytes && study->footprint.fit != FIT_BEYOND
                    ? placed->mite
                    : NAN,
        .target = direct ? insn->target : 0,
    };
}

static void add_plan(const ModelledFunction *function, const Cure *plan, GArray *lines)
{
    const Code *code = function->code;
    g_autofree uint8_t *pads = cure_pad_bytes(plan, code);
    g_autoptr(Layout) layout = layout_new(code, function->heat, 0, code->insns->len - 1);
    layout_place(layout, round_down(code->start, LINE_BYTES) + plan->offset, pads);
    frontend_model(layout, function->layout->cpu);
    array_each (ListingLine, line, lines) {
        const LayoutInsn *placed = layout_of(layout, (unsigned)code_index_at(code, line->address));
        line->pad_bytes = pads[placed->index];
        line->planned_address = placed->address;
        line->planned_length = placed->length;
        line->planned_way = placed->way;
        line->planned_cached = layout->windows[placed->window].cached;
    }
}

static bool is_in(const Location *location, const ModelledFunction *function)
{
    return location->module == function->module &&
           code_index_over(function->code, location->address) >= 0;
}

typedef struct {
    uint64_t number;
    unsigned insns;
    double time, weight;
} CodeLine;

static int hottest_line_first(const void *left, const void *right)
{
    const CodeLine *a = left, *b = right;
    return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(b->weight, a->weight);
}

static GArray *lines_by_heat(const ModelledFunction *function)
{
    const Code *code = function->code;
    GArray *lines = array_new(CodeLine);
    for (unsigned i = 0; i < code->insns->len; i++) {
        uint64_t number = code_insn(code, i)->address / LINE_BYTES;
        if (!i || code_insn(code, i - 1)->address / LINE_BYTES != number)
            array_push(lines, CodeLine, .number = number);
        CodeLine *line = array_at(lines, CodeLine, lines->len - 1);
        line->insns++;
        line->time += module_time_in(function->module, code, i, i);
        line->weight += function->heat[i].weight;
    }
    g_array_sort(lines, hottest_line_first);
    return lines;
}

/* Adds the lines of a finding, while `room` for instructions lasts. */
static void choose_finding(GHashTable *chosen, const ModelledFunction *function,
                           const Finding *finding, int *room)
{
    const Code *code = function->code;
    if (!finding || !is_in(&finding->row.location, function))
        return;
    unsigned first = (unsigned)code_index_over(code, finding->row.location.address);
    for (unsigned i = first; i <= MAX(first, finding->hazard.last) && *room > 0; i++) {
        uint64_t number = code_insn(code, i)->address / LINE_BYTES;
        if (i - first <= MOST_FOCUS_INSNS && g_hash_table_add(chosen, KEY(number)))
            *room -= LINE_BYTES / 4; /* the usual length of an instruction */
    }
}

/* A set of the 64-byte lines worth showing: all of a small function, else heat and then findings.
 */
static GHashTable *choose_lines(const View *view, const ModelledFunction *function)
{
    g_autoptr(GArray) lines = lines_by_heat(function);
    GHashTable *chosen = g_hash_table_new(NULL, NULL);
    unsigned insns = 0;
    array_each (CodeLine, line, lines)
        if (function->code->insns->len <= MOST_PAGE_INSNS ||
            ((line->time > 0 || line->weight > 0) && insns < MOST_PAGE_INSNS)) {
            g_hash_table_add(chosen, KEY(line->number));
            insns += line->insns;
        }
    int room = MOST_PAGE_INSNS;
    array_each (Headline, headline, view->headlines)
        choose_finding(chosen, function, headline->finding, &room);
    array_each (Finding, finding, view->lists[LIST_FINDINGS])
        choose_finding(chosen, function, finding, &room);
    return chosen;
}

/* With `focus`, only the code around that finding. */
static void add_listing(View *view, const Row *row, const Finding *focus)
{
    const Study *study = view->study;
    Module *module = row->location.module;
    const Code *code = module_code_at(module, row->location.address);
    if (!code)
        return;
    g_autoptr(ModelledFunction) function = modelled_new(study, module, code);
    unsigned first = 0, last = code->insns->len - 1;
    if (focus) {
        if (focus->hazard.cpu)
            frontend_model(function->layout, focus->hazard.cpu);
        int around = code_loop_of(code, focus->hazard.last);
        const Loop *loop = around < 0 ? NULL : code_loop(code, around);
        bool whole_loop = loop && (loop->last - loop->first < MOST_FOCUS_INSNS ||
                                   loop->first == focus->hazard.first);
        first = whole_loop ? MIN(loop->first, focus->hazard.first)
                           : focus->hazard.first - MIN(focus->hazard.first, CONTEXT_INSNS);
        last = whole_loop ? loop->last : MIN(last, focus->hazard.last + CONTEXT_INSNS);
    }
    Listing listing = {*row, array_new(ListingLine), function->layout->cpu, NULL, focus, 0};
    g_autoptr(GHashTable) chosen =
        view->options.listings == LISTING_HOT_PARTS ? choose_lines(view, function) : NULL;
    for (unsigned i = first; i <= last; i++) {
        if (chosen && !g_hash_table_contains(chosen, KEY(code_insn(code, i)->address / LINE_BYTES)))
            continue;
        ListingLine line = line_for(study, function, i);
        g_array_append_val(listing.lines, line);
    }
    listing.omitted = code->insns->len - listing.lines->len;
    add_source(view, module, listing.lines);
    array_each (Finding, finding, view->lists[LIST_FINDINGS]) {
        ListingLine *line = array_floor(listing.lines, finding->row.location.address);
        if (!is_in(&finding->row.location, function) || !line ||
            finding->row.location.address >= line->address + line->length)
            continue;
        line->findings =
            line->findings
                ? module_keep(module, g_strconcat(line->findings, ", ", finding->rule, NULL))
                : finding->rule;
    }
    pointers_each (Cure, plan, view->plans)
        if (!focus && is_in(&plan->location, function)) {
            listing.plan = plan;
            add_plan(function, plan, listing.lines);
        }
    g_array_append_val(view->listings, listing);
}

static void add_page_listing(View *view, Location inside)
{
    const Symbol *function = module_function_at(inside.module, inside.address);
    if (!function || view->listings->len == MOST_PAGE_FUNCTIONS)
        return;
    Location entry = {inside.module, function->start};
    array_each (Listing, listing, view->listings)
        if (location_equal(&listing->row.location, &entry))
            return;
    double time = module_tally(entry.module, function->start, function->end).time;
    add_listing(view, &(Row){entry, .share = profile_share(view->study->profile, time)}, NULL);
}

/* Without samples all compare equal, and so stay in the order of their findings. */
static int hottest_listing_first(const void *a, const void *b)
{
    return COMPARE(((const Listing *)b)->row.share, ((const Listing *)a)->row.share);
}

static void add_page_listings(View *view)
{
    array_each (CodeRow, function, view->lists[LIST_FUNCTIONS])
        if (function->row.share > 0 && view->listings->len < HOTTEST_PAGE_FUNCTIONS)
            add_page_listing(view, function->row.location);
    array_each (Headline, headline, view->headlines)
        add_page_listing(view, headline->finding ? headline->finding->row.location
                                                 : headline->cure->location);
    array_each (Finding, finding, view->lists[LIST_FINDINGS])
        if (finding->matters || view->study->scope.has_no_profile)
            add_page_listing(view, finding->row.location);
    array_each (CodeRow, function, view->lists[LIST_FUNCTIONS])
        add_page_listing(view, function->row.location);
    array_each (Finding, finding, view->lists[LIST_FINDINGS])
        add_page_listing(view, finding->row.location);
    g_array_sort(view->listings, hottest_listing_first);
}

void view_add_listings(View *view)
{
    if (view->options.listings == LISTING_HOT_PARTS) {
        add_page_listings(view);
    } else if (view->options.listings == LISTING_FUNCTIONS) {
        array_each (CodeRow, function, view->lists[LIST_FUNCTIONS])
            add_listing(view, &function->row, NULL);
    } else {
        array_each (Headline, headline, view->headlines) {
            const Finding *finding = headline->finding;
            if (finding && (finding->hazard.rule || finding->hazard.last) && !view->listings->len)
                add_listing(view, &finding->row, finding);
        }
    }
}
