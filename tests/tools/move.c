/*
 * move BINARY COPY SEED HOW: rewrites a binary at random, so a copy that still works tests the
 * rewriter well. HOW is one of:
 *   pads    every function at some offset, with nops inside
 *   layout  every function and its blocks in some order, with some of the blocks cold
 *   mixed   the same, but one function in four stays, and a library binds its own calls
 */
#include "core/rewrite/finish.h"
#include "core/rewrite/rewriter.h"
#include "tests/tools/random_cures.h"

/* Asks less of the function, step by step. False once there is nothing left to give up. */
static bool ease(Cure *cure)
{
    if (cure->kind == CURE_SHIFT)
        return false;
    cure->kind = cure->kind == CURE_PLT_BYPASS ? CURE_PADS : CURE_SHIFT;
    if (cure->kind == CURE_SHIFT)
        g_array_set_size(cure->pads, 0);
    return true;
}

static bool calls_plt(const Code *code, const Stubs *stubs)
{
    array_each (Insn, insn, code->insns)
        if (insn->kind == INSN_CALL && stubs_in_plt(stubs, insn->target))
            return true;
    return false;
}

static bool is_left(GArray *left, const Cure *cure)
{
    const LeftAlone *function = array_floor(left, cure->location.address);
    return function && function->entry == cure->location.address;
}

static bool move_all(Module *module, const char *path, GRand *random, GError **error)
{
    g_autoptr(Survey) survey = survey_new(module->image, module->stubs, error);
    g_autoptr(GPtrArray) cures = cures_new();
    g_autoptr(GArray) moves = array_new(WrittenCure), left = array_new(LeftAlone);
    array_each (Symbol, function, image_functions(module->image)) {
        const Code *code = stubs_in_plt(module->stubs, function->start)
                               ? NULL
                               : module_code_at(module, function->start);
        if (!code)
            continue;
        bool bypasses = g_rand_boolean(random) && calls_plt(code, module->stubs);
        Cure *cure = random_move(module, code, true, bypasses, random);
        g_ptr_array_add(cures, cure);
        array_push(moves, WrittenCure, .cure = cure);
    }
    while (survey && !rewrite_cures(survey, array_at(moves, WrittenCure, 0), moves->len,
                                    g_array_set_size(left, 0), path, error)) {
        if (!left->len)
            return false;
        g_clear_error(error);
        g_array_sort(left, compare_leading_u64);
        for (unsigned i = moves->len; i-- > 0;) {
            const WrittenCure *move = array_at(moves, WrittenCure, i);
            if (is_left(left, move->cure) && !ease((Cure *)move->cure))
                g_array_remove_index(moves, i);
        }
    }
    printf("moved %u of %u\n", survey ? moves->len : 0, cures->len);
    return survey != NULL;
}

static bool lay_out(Module *module, const char *path, bool is_mixed, GRand *random, GError **error)
{
    g_autoptr(Survey) survey = survey_new(module->image, module->stubs, error);
    g_autoptr(Cure) cure = random_layout(module, is_mixed ? 4 : 0, is_mixed, random);
    g_autoptr(GArray) left = array_new(LeftAlone);
    WrittenCure written = {.cure = cure};
    bool is_written = survey && rewrite_cures(survey, &written, 1, left, path, error);
    array_each (LeftAlone, function, left) {
        g_autofree char *reason = obstacle_phrase(function->obstacle);
        printf("left 0x%" PRIx64 ": %s\n", function->entry, reason);
    }
    printf("moved %u of %u\n", written.functions, written.functions + left->len);
    return is_written;
}

static void finish(Image *image, const char *draft_path, const char *path, GError **error)
{
    g_autofree char *debug_path = g_strconcat(path, ".debug", NULL),
                    *debug_name = g_path_get_basename(debug_path);
    g_autoptr(Image) draft = image_open(draft_path, error);
    Finishing finishing = {path, debug_path, .debug_name = debug_name};
    if (draft && rewrite_finish(image, draft, &finishing, error) && finishing.debug_failure)
        g_propagate_error(error, finishing.debug_failure);
    unlink(draft_path);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    Image *image = argc == 5 ? image_open(argv[1], &error) : NULL;
    if (image) {
        Module *module = module_new(argv[1], MODULE_FILE, image);
        g_autoptr(GRand) random =
            g_rand_new_with_seed((guint32)g_ascii_strtoull(argv[3], NULL, 10));
        g_autofree char *draft = g_strconcat(argv[2], ".draft", NULL);
        if (g_str_equal(argv[4], "pads")
                ? move_all(module, draft, random, &error)
                : lay_out(module, draft, g_str_equal(argv[4], "mixed"), random, &error))
            finish(image, draft, argv[2], &error);
        module_free(module);
    }
    if (error || !image)
        fprintf(stderr, "%s\n", error ? error->message : "usage: move BINARY COPY SEED HOW");
    return error || !image;
}
