/* The layout cure's order of functions, by the names of their symbols and of their sections. */
#include "core/cure/order.h"
#include "core/jobs/export/export.h"

typedef struct {
    LinkOrder *order;
    GHashTable *listed;     /* static functions can share a name, and then go together */
    GHashTable *have_parts; /* the names of functions with a cold part */
} Listing;

/* The function that "scan.cold" or "scan.cold.1" is a part of; NULL for other names. */
static char *whole_of(const char *name)
{
    const char *suffix = g_strrstr(name, ".cold");
    return suffix && strchr(".", suffix[strlen(".cold")]) ? g_strndup(name, (size_t)(suffix - name))
                                                          : NULL;
}

static void add_section(Listing *listing, const char *prefix, const char *name)
{
    g_ptr_array_add(listing->order->sections, g_strconcat(prefix, name, NULL));
}

/*
 * Lists a section under every prefix: the linked file does not say which the compiler chose, and
 * patterns are slow in gold.
 */
static void add_name(Listing *listing, const char *name)
{
    if (!g_hash_table_add(listing->listed, (void *)name))
        return;
    g_ptr_array_add(listing->order->symbols, (void *)name);
    g_autofree char *whole = whole_of(name);
    if (whole) {
        add_section(listing, ".text.unlikely.", whole);
        add_section(listing, ".text.split.", whole);
        return;
    }
    add_section(listing, ".text.", name);
    add_section(listing, ".text.hot.", name);
    add_section(listing, ".text.startup.", name);
    if (!g_hash_table_contains(listing->have_parts, name))
        add_section(listing, ".text.unlikely.", name);
}

LinkOrder *link_order_new(const ExportRequest *request, GError **error)
{
    LinkedModule linked;
    if (!export_choose_module(request, &linked, error))
        return NULL;
    LinkOrder *order = g_new(LinkOrder, 1);
    *order = (LinkOrder){linked, g_ptr_array_new(), g_ptr_array_new_with_free_func(g_free), 0};
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal),
                          have_parts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Listing listing = {order, listed, have_parts};
    array_each (LinkName, name, linked.names->functions) {
        char *whole = whole_of(name->name);
        if (whole)
            g_hash_table_add(have_parts, whole);
    }
    const LinkName *first = array_at(linked.names->functions, LinkName, 0);
    g_autoptr(ModuleOrder) plan = module_order_plan(linked.module, false);
    array_each (FunctionOrder, function, plan->functions) {
        const LinkName *name = link_names_at(linked.names, function->entry);
        if (!name)
            continue;
        order->functions++;
        /* A section is named after only one of a function's aliases. */
        for (ptrdiff_t i = name - first; i >= 0 && first[i].start == name->start; i--)
            add_name(&listing, first[i].name);
    }
    return order;
}

void link_order_free(LinkOrder *order)
{
    if (!order)
        return;
    g_ptr_array_unref(order->symbols);
    g_ptr_array_unref(order->sections);
    link_names_free(order->linked.names);
    g_free(order);
}
