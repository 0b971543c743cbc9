/* A page being rendered. All that goes through these calls is made printable first. */
#pragma once

#include "core/base/json.h"
#include "core/base/warnings.h"

enum {
    PAGE_COLUMNS = 100
};

typedef struct {
    GString *text;
    bool is_terminal, colour;
    const char *table; /* the list that CSV shows; NULL for its default */
    /* If set, paragraphs are also kept here by topic, so that HTML can say what text does. */
    json_t *statements, *topic;
} Page;

typedef enum {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_BAD
} Style;

/* Text on the current line. */
void page_put(Page *page, Style style, const char *format, ...) G_GNUC_PRINTF(3, 4);
void page_end_line(Page *page);

/* One whole line, however long. */
void page_line(Page *page, Style style, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Words wrapped to the page. `label` opens the first line, and the others are indented as far. */
void page_paragraph(Page *page, Style style, const char *label, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

/* An item of a list that continues the paragraph before it. */
void page_item(Page *page, const char *indent, const char *format, ...) G_GNUC_PRINTF(3, 4);

/*
 * The topic of the paragraphs that follow. Headings belong to none. An HTML page opens with the
 * topics "verdict", "next" and "opening", and ends with "limits".
 */
void page_topic(Page *page, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* A bold line after an empty one. */
void page_heading(Page *page, const char *format, ...) G_GNUC_PRINTF(2, 3);

void page_warnings(Page *page, const GPtrArray *warnings);

/*
 * A table whose columns fit their cells. The widest ones are narrowed until it fits the page.
 * A title that starts with '>' marks a column of numbers, which are aligned right and kept whole.
 * One that starts with '~' marks names from the program, which may be cut. Other cells, and all
 * titles, are wrapped between words. Titles end with NULL.
 */
typedef struct Table Table;
Table *table_new(const char *const *titles);
#define TABLE(...) table_new((const char *const[]){__VA_ARGS__, NULL})
void table_cell(Table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* These show NAN as "-". */
void table_percent(Table *table, double fraction);
void table_number(Table *table, int decimals, double value);

/* Renders the table and frees it. Columns that hold nothing but "-" are left out. */
void page_table(Page *page, Table *table);

/* The keys that every JSON result opens with. */
json_t *document_new(const char *command, const GPtrArray *warnings);

/* Renders the document and releases it. */
void page_document(Page *page, json_t *document);
