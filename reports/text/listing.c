/* Instructions against the boundaries of windows and lines. */
#include "core/base/text.h"
#include "reports/formats.h"
#include "reports/text/report.h"

enum {
    TEXT_COLUMNS = 44,
    MOST_FOCUS_LINES = 14,
    MOST_FOCUS_BOUNDARIES = 3
};

static void put_boundary(Page *page, uint64_t boundary, bool splits)
{
    bool is_line = boundary % LINE_BYTES == 0;
    const char *rule = is_line ? "==========" : "- - - - - ";
    page_line(page, is_line ? STYLE_WARNING : STYLE_DIM, "   %s 0x%" PRIx64 ": %s%s %s", rule,
              boundary, is_line ? "64-byte line" : "32-byte window",
              splits ? ", inside the instruction above" : "", rule);
}

static void put_instruction(Page *page, const ListingLine *line, bool with_ways)
{
    page_put(page, line->findings ? STYLE_BAD : STYLE_PLAIN, "  %c%8" PRIx64 " %3u ",
             line->findings ? '>' : ' ', line->address, line->length);
    if (line->share >= 0.0005)
        page_put(page, STYLE_PLAIN, "%5.1f%% ", 100 * line->share);
    else
        page_put(page, STYLE_PLAIN, "%7s", "");
    if (line->slots)
        page_put(page, STYLE_PLAIN, "%4u ", line->slots);
    else
        page_put(page, STYLE_PLAIN, "%5s", "");
    if (with_ways && line->way)
        page_put(page, line->cached ? STYLE_PLAIN : STYLE_BAD, "%3u%c ", line->way,
                 line->cached ? ' ' : '!');
    else if (with_ways)
        page_put(page, STYLE_PLAIN, "%5s", "");
    g_autofree char *whole = listing_line_text(line, line->callee), *text = text_printable(whole),
                    *shown = g_utf8_substring(text, 0, MIN(g_utf8_strlen(text, -1), TEXT_COLUMNS));
    page_put(page, STYLE_PLAIN, "%c %-*s", line->fused ? '+' : ' ', TEXT_COLUMNS, shown);
    if (!isnan(line->taken_rate))
        page_put(page, STYLE_DIM, " %.0f%% taken", 100 * line->taken_rate);
}

static void put_source(Page *page, const ListingLine *line, const ListingLine *before)
{
    if (!line->file || line->line <= 0 ||
        (before && before->file == line->file && before->line == line->line))
        return;
    g_autofree char *text = text_printable(line->source ? line->source : ""),
                    *shown = g_utf8_substring(text, 0, MIN(g_utf8_strlen(text, -1), 66));
    page_line(page, STYLE_DIM, "   %.24s:%d  %s", text_basename(line->file), line->line, shown);
}

/* Of a long loop, only its two ends, its findings and the code at its first boundaries are shown.
 */
static bool is_shown(const Listing *listing, unsigned index)
{
    const ListingLine *line = array_at(listing->lines, ListingLine, index);
    if (!listing->focus || listing->lines->len <= MOST_FOCUS_LINES || line->findings || index < 2 ||
        index + 2 >= listing->lines->len)
        return true;
    uint64_t windows = line->address / WINDOW_BYTES -
                       array_at(listing->lines, ListingLine, 0)->address / WINDOW_BYTES;
    bool ends_window = line->address % WINDOW_BYTES + line->length >= WINDOW_BYTES,
         starts_window = line->address / WINDOW_BYTES != line[-1].address / WINDOW_BYTES;
    return (ends_window && windows < MOST_FOCUS_BOUNDARIES) ||
           (starts_window && windows <= MOST_FOCUS_BOUNDARIES);
}

static void put_listing(Page *page, const Listing *listing, bool with_source)
{
    bool with_ways = cpu_limits_ways(listing->cpu);
    page_line(page, STYLE_DIM, "    address len   time uops %s",
              with_ways ? "way    instruction (+ fused, ! not cached; uops and ways are modelled)"
                        : "  instruction (+ fused; uops are modelled)");
    for (unsigned i = 0, skipped = 0; i < listing->lines->len; i++) {
        const ListingLine *line = array_at(listing->lines, ListingLine, i);
        if (!is_shown(listing, i)) {
            skipped++;
            continue;
        }
        if (skipped)
            page_line(page, STYLE_DIM, "%35s(%u more)", "", skipped);
        skipped = 0;
        if (!i && line->address % WINDOW_BYTES == 0)
            put_boundary(page, line->address, false);
        if (with_source)
            put_source(page, line, i ? line - 1 : NULL);
        if (line->pad_bytes)
            page_line(page, STYLE_GOOD, "%35s.nops %u, %d    <- suggested", "", line->pad_bytes,
                      LONGEST_NOP);
        put_instruction(page, line, with_ways);
        if (!with_source && line->line > 0)
            page_put(page, STYLE_DIM, " line %d", line->line);
        page_end_line(page);
        if (with_source && line->findings)
            page_paragraph(page, STYLE_BAD, "                                   ^ ", "%s",
                           line->findings);
        uint64_t end = line->address + line->length, boundary = round_down(end, WINDOW_BYTES);
        if (boundary > line->address)
            put_boundary(page, boundary, boundary < end);
    }
}

void put_finding_listing(Page *page, const View *view, const Finding *finding)
{
    array_each (Listing, listing, view->listings)
        if (finding && listing->focus == finding) {
            page_end_line(page);
            put_listing(page, listing, false);
        }
}

void annotation_text(Page *page, const void *result)
{
    const View *view = result;
    array_each (Listing, listing, view->listings) {
        Location entry = listing->row.location;
        g_autofree char *share =
            isnan(listing->row.share)
                ? g_strdup("")
                : g_strdup_printf(", %.1f%% of the time", 100 * listing->row.share);
        if (page->text->len)
            page_end_line(page);
        page_paragraph(page, STYLE_BOLD, "", "%s in %s%s; modelled for %s", symbolize(entry)->name,
                       text_basename(entry.module->path), share, listing->cpu->name);
        if (listing->plan)
            put_cure(page, "  ", listing->plan);
        page_end_line(page);
        put_listing(page, listing, true);
    }
    GArray *findings = view->lists[LIST_FINDINGS];
    if (!findings->len) {
        page_end_line(page);
        page_line(page, STYLE_PLAIN, "No rule finds a problem in %s.",
                  view->study->scope.has_no_profile ? "this code" : "the code that ran");
    }
    for (unsigned i = 0; i < findings->len; i++)
        put_headline(page, view, &(Headline){.finding = array_at(findings, Finding, i)}, i + 1);
    put_omitted(page, view, LIST_FINDINGS);
    page_warnings(page, view->warnings);
}
