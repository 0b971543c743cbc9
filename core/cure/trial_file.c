#include "core/cure/trial_file.h"

#include "core/cure/order.h"

json_t *trial_file_entry(const Cure *cure)
{
    json_t *pads = json_array(), *loops = json_array();
    array_each (Pad, pad, cure->pads)
        json_array_append_new(pads,
                              json_pack("{so si sb so so sb}", "address",
                                        json_address(pad->address), "bytes", (int)pad->bytes,
                                        "executed", pad->executed, "file", json_text(pad->file),
                                        "line", json_count(pad->line > 0 ? (double)pad->line : NAN),
                                        "starts_line", pad->starts_line));
    array_each (PinnedLoop, loop, cure->source.loops) {
        json_t *lines = json_array();
        for (size_t i = 0; i < G_N_ELEMENTS(loop->lines) && loop->lines[i]; i++)
            json_array_append_new(lines, json_integer(loop->lines[i]));
        json_array_append_new(loops, json_pack("{si si si so so so sb}", "index", (int)loop->index,
                                               "offset", (int)loop->offset, "bytes",
                                               (int)loop->bytes, "file", json_text(loop->file),
                                               "label", json_text(loop->label), "lines", lines,
                                               "starts_line", loop->starts_line));
    }
    return json_pack("{ss? ss? s{si si so sb} sb s{so so so so} so}", "cure", id_or_null(&cure->id),
                     "alternative_to", id_or_null(&cure->alternative_to), "plan", "align",
                     LINE_BYTES, "offset", (int)cure->offset, "pads", pads, "bypass_plt",
                     cure->kind == CURE_PLT_BYPASS, "reproducible", cure->source.reproducible,
                     "source", "file", json_text(cure->source.file), "line",
                     json_count(cure->source.line > 0 ? (double)cure->source.line : NAN),
                     "producer", json_text(cure->source.producer), "built",
                     json_count(ceil(cure->source.built)), "loops", loops);
}

json_t *trial_file_rewriting(const Cure *cure)
{
    g_autofree char *digest = image_code_digest(cure->location.module->image),
                    *order = cure->order ? module_order_encode(cure->order) : NULL;
    return json_pack("{ss ss?}", "code_digest", digest, "order", order);
}

static unsigned get_number(const json_t *object, const char *key)
{
    double value = json_get_figure(object, key);
    return value > 0 && value < INT_MAX ? (unsigned)value : 0;
}

static uint64_t get_address(const json_t *object)
{
    const char *text = json_get_text(object, "address");
    return text ? g_ascii_strtoull(text, NULL, 16) : 0;
}

static Id get_id(const json_t *object, const char *key)
{
    const char *text = json_get_text(object, key);
    return text ? id_from(g_ascii_strtoull(text, NULL, 16)) : (Id){0};
}

/* A cure from a file has no module to own its strings, so they are interned. They are few. */
static const char *get_name(const json_t *object, const char *key)
{
    return g_intern_string(json_get_text(object, key));
}

static PinnedLoop loop_from(const json_t *stored)
{
    PinnedLoop loop = {get_number(stored, "index"),
                       get_number(stored, "offset") % LINE_BYTES,
                       get_number(stored, "bytes"),
                       get_name(stored, "file"),
                       get_name(stored, "label"),
                       .starts_line = json_is_true(json_object_get(stored, "starts_line"))};
    for (size_t i = 0; i < G_N_ELEMENTS(loop.lines); i++)
        loop.lines[i] = (int)CLAMP(
            json_integer_value(json_array_get(json_object_get(stored, "lines"), i)), 0, INT_MAX);
    return loop;
}

static Cure *cure_from(const json_t *trial)
{
    const json_t *plan = json_object_get(trial, "plan"), *source = json_object_get(trial, "source");
    const json_t *pads = json_object_get(plan, "pads"), *loops = json_object_get(trial, "loops");
    if (!json_get_text(trial, "module") ||
        !(json_get_figure(plan, "offset") >= 0 && json_get_figure(plan, "offset") < LINE_BYTES))
        return NULL;
    CureKind kind = json_is_true(json_object_get(plan, "bypass_plt")) ? CURE_PLT_BYPASS
                    : json_array_size(pads)                           ? CURE_PADS
                                                                      : CURE_SHIFT;
    bool is_layout = g_strcmp0(json_get_text(trial, "kind"), "layout") == 0;
    const char *spelt = json_get_text(trial, "flags");
    BuildFlags flags = spelt ? build_flags_parse(spelt) : 0;
    if (spelt && !flags)
        return NULL;
    Location location = {NULL, is_layout || flags ? NO_ADDRESS : get_address(trial)};
    Cure *cure = flags ? cure_building_with(location, flags)
                       : cure_new(is_layout ? CURE_LAYOUT : kind, location, NULL);
    cure->flags |= cure->kind == CURE_PLT_BYPASS ? FLAG_NO_PLT : 0;
    cure->id = get_id(trial, "cure");
    cure->alternative_to = get_id(trial, "alternative_to");
    cure->offset = get_number(plan, "offset");
    cure->speedup = json_get_figure(trial, "speedup");
    cure->source = (CureSource){
        .module = get_name(trial, "module"),
        .symbol = get_name(trial, "symbol"),
        .linkage_name = get_name(trial, "linkage_name"),
        .file = get_name(source, "file"),
        .producer = get_name(source, "producer"),
        .line = (int)get_number(source, "line"),
        .built = json_get_figure(source, "built"),
        .reproducible = json_is_true(json_object_get(trial, "reproducible")),
        .loops = cure->source.loops,
    };
    for (size_t i = 0; i < json_array_size(pads); i++) {
        const json_t *pad = json_array_get(pads, i);
        array_push(cure->pads, Pad, .address = get_address(pad), .bytes = get_number(pad, "bytes"),
                   .executed = json_is_true(json_object_get(pad, "executed")),
                   .starts_line = json_is_true(json_object_get(pad, "starts_line")),
                   .line = (int)get_number(pad, "line"), .file = get_name(pad, "file"));
    }
    for (size_t i = 0; i < json_array_size(loops); i++)
        g_array_append_vals(cure->source.loops, (PinnedLoop[]){loop_from(json_array_get(loops, i))},
                            1);
    return cure;
}

/* A cure that source can give comes before a faster one that it cannot. */
static int best_first(const void *left, const void *right)
{
    const Cure *a = *(Cure *const *)left, *b = *(Cure *const *)right;
    return a->source.reproducible != b->source.reproducible
               ? COMPARE(b->source.reproducible, a->source.reproducible)
               : COMPARE(b->speedup, a->speedup);
}

/* Drops the cures that conflict with better ones. The rest keep their order. */
static void drop_conflicts(GPtrArray *cures)
{
    g_autoptr(GPtrArray) ranked = g_ptr_array_new(), joined = g_ptr_array_new();
    g_ptr_array_extend(ranked, cures, NULL, NULL);
    g_ptr_array_sort(ranked, best_first);
    pointers_each (Cure, cure, ranked)
        if (!cures_join(joined, cure))
            g_ptr_array_remove(cures, cure);
}

static const char MAKER[] = "'uopscope try --format json'";

static json_t *read_document(const char *path, GError **error)
{
    json_auto_t *document = json_read_file(path, MAKER, error);
    if (!document)
        return NULL;
    if (!json_is_array(json_object_get(document, "trials")))
        return fail_null(error, "%s has no list of trials; write it with %s", path, MAKER);
    if (json_get_figure(document, "trial_format") > TRIAL_FORMAT)
        return fail_null(error, "%s was written by a newer uopscope; upgrade to read it", path);
    return json_incref(document);
}

static Cure *read_trial(const char *path, const json_t *trials, size_t index, GError **error)
{
    Cure *cure = cure_from(json_array_get(trials, index));
    return cure
               ? cure
               : fail_null(error,
                           "trial %zu in %s has no module or no valid plan; write it again with %s",
                           index + 1, path, MAKER);
}

static bool is_winner(const json_t *trial)
{
    return g_strcmp0(json_get_text(trial, "verdict"), "faster") == 0;
}

GPtrArray *trial_file_read_winners(const char *path, GError **error)
{
    json_auto_t *document = read_document(path, error);
    if (!document)
        return NULL;
    const json_t *trials = json_object_get(document, "trials");
    g_autoptr(GPtrArray) winners = cures_new();
    for (size_t i = 0; i < json_array_size(trials); i++) {
        if (!is_winner(json_array_get(trials, i)))
            continue;
        Cure *cure = read_trial(path, trials, i, error);
        if (!cure)
            return NULL;
        g_ptr_array_add(winners, cure);
    }
    drop_conflicts(winners);
    return g_steal_pointer(&winners);
}

static bool was_tried(const json_t *trials, const json_t *cure)
{
    for (size_t i = 0; i < json_array_size(trials); i++)
        if (json_equal(json_object_get(json_array_get(trials, i), "cure"),
                       json_object_get(cure, "id")))
            return true;
    return false;
}

GPtrArray *trial_file_read_untimed(const char *path, GError **error)
{
    json_auto_t *document = read_document(path, error);
    if (!document)
        return NULL;
    const json_t *listed = json_object_get(document, "cures");
    GPtrArray *untimed = cures_new();
    for (size_t i = 0; i < json_array_size(listed); i++) {
        const json_t *row = json_array_get(listed, i);
        const char *kind = json_get_text(row, "kind"), *how = json_get_text(row, "how");
        bool is_flag = g_strcmp0(kind, cure_kind_name(CURE_FLAG)) == 0;
        if (!(is_flag || g_strcmp0(kind, cure_kind_name(CURE_SOURCE)) == 0) || !how || !*how ||
            !json_get_text(row, "module") || was_tried(json_object_get(document, "trials"), row))
            continue;
        Location location = {NULL, json_get_text(row, "address") ? get_address(row) : NO_ADDRESS};
        Cure *cure = cure_new(is_flag ? CURE_FLAG : CURE_SOURCE, location, g_strdup(how));
        cure->id = get_id(row, "id");
        cure->risk = get_name(row, "catch");
        cure->source.module = get_name(row, "module");
        cure->source.symbol = get_name(row, "symbol");
        cure->source.linkage_name = get_name(row, "linkage_name");
        g_ptr_array_add(untimed, cure);
    }
    return untimed;
}

/* Whether a trial is of this binary. Files of format 1 have build-ids in place of digests. */
static bool is_about(const json_t *document, const json_t *trial, const Module *binary,
                     const char *digest)
{
    if (json_get_text(trial, "code_digest"))
        return g_str_equal(json_get_text(trial, "code_digest"), digest);
    g_autofree char *id = build_id_hex(&binary->build_id);
    const json_t *modules = json_object_get(document, "modules");
    for (size_t i = 0; id && i < json_array_size(modules); i++)
        if (g_strcmp0(json_get_text(json_array_get(modules, i), "build_id"), id) == 0)
            return g_strcmp0(json_get_text(json_array_get(modules, i), "path"),
                             json_get_text(trial, "module")) == 0;
    return false;
}

GPtrArray *trial_file_read_kept(const char *path, Module *binary, GError **error)
{
    json_auto_t *document = read_document(path, error);
    if (!document)
        return NULL;
    const json_t *trials = json_object_get(document, "trials");
    g_autoptr(GPtrArray) kept = cures_new();
    g_autofree char *digest = image_code_digest(binary->image);
    bool has_any = false;
    for (size_t i = 0; i < json_array_size(trials); i++) {
        const json_t *trial = json_array_get(trials, i), *mark = json_object_get(trial, "kept");
        bool is_kept = mark ? json_is_true(mark) : is_winner(trial);
        has_any |= is_kept;
        if (!is_kept || !is_about(document, trial, binary, digest))
            continue;
        Cure *cure = read_trial(path, trials, i, error);
        if (!cure)
            return NULL;
        if (cure->kind == CURE_LAYOUT &&
            !(cure->order = module_order_decode(json_get_text(trial, "order")))) {
            cure_free(cure);
            return fail_null(error, "the layout of trial %zu in %s is damaged; run try again",
                             i + 1, path);
        }
        cure->location.module = binary;
        g_ptr_array_add(kept, cure);
    }
    drop_conflicts(kept);
    if (!kept->len)
        return fail_null(error,
                         has_any ? "%s is not of this build of it; run try again"
                                 : "%s has nothing that was faster than the original",
                         path);
    return g_steal_pointer(&kept);
}
