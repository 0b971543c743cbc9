#include "reports/page.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static char *rendered(Table *table)
{
    Page page = {.text = g_string_new(NULL)};
    page_table(&page, table);
    g_auto(GStrv) lines = g_strsplit(page.text->str, "\n", -1);
    for (char **line = lines; *line; line++)
        assert_in_range(strlen(*line), 0, PAGE_COLUMNS);
    return g_string_free(page.text, FALSE);
}

static void words_are_wrapped_and_numbers_kept_whole(G_GNUC_UNUSED void **state)
{
    g_autofree char *number = g_strnfill(76, '7');
    Table *table = TABLE("change", ">figure");
    table_cell(table, "entry at 16, nops in 2 places (alternative)");
    table_cell(table, "%s", number);
    g_autofree char *text = rendered(table),
                    *row = g_strdup_printf("  entry at 16, nops in  %s\n  2 places\n"
                                           "  (alternative)\n",
                                           number);
    assert_string_equal(strchr(text, '\n') + 1, row);
}

static void names_are_cut_and_titles_wrapped(G_GNUC_UNUSED void **state)
{
    Table *table = TABLE(">op cache misses", "~function", ">figure");
    table_cell(table, "1");
    table_cell(table, "a_function_with_a_long_name");
    table_cell(table, "%074d", 0);
    g_autofree char *text = rendered(table);
    assert_true(g_str_has_prefix(text, "  op cache  function"));
    assert_non_null(strstr(text, "figure\n    misses\n         1  a_fu..g_name  000"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(words_are_wrapped_and_numbers_kept_whole),
                                       cmocka_unit_test(names_are_cut_and_titles_wrapped)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
