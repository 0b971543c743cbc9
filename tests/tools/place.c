/*
 * place BINARY ENTRY PREFIX PLAN...: writes a copy for each plan of one function, named by the
 * prefix and the plan. A plan is OFFSET[,INDEX:BYTES]..., with pads before those instructions.
 */
#include "core/rewrite/rewriter.h"

static Cure *parse_plan(Module *module, const Code *code, char *plan)
{
    g_autofree uint8_t *pads = g_new0(uint8_t, code->insns->len);
    unsigned offset = (unsigned)strtoul(plan, &plan, 10);
    while (*plan == ',') {
        size_t index = strtoul(plan + 1, &plan, 10) % code->insns->len;
        pads[index] = (uint8_t)strtoul(plan + 1, &plan, 10);
    }
    return cure_moving(module, code, offset, pads, false);
}

static bool place(Module *module, char **words, GError **error)
{
    const Code *code = module_code_at(module, strtoull(words[0], NULL, 0));
    if (!code)
        return fail(error, "no function is at %s", words[0]);
    g_autoptr(Survey) survey = survey_new(module->image, module->stubs, error);
    for (char **plan = words + 2; survey && *plan; plan++) {
        g_autoptr(Cure) cure = parse_plan(module, code, *plan);
        g_autofree char *path = g_strconcat(words[1], *plan, NULL);
        g_autoptr(GArray) left = array_new(LeftAlone);
        if (!rewrite_cures(survey, &(WrittenCure){.cure = cure}, 1, left, path, error))
            return false;
    }
    return survey != NULL;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    Image *image = argc > 4 ? image_open(argv[1], &error) : NULL;
    if (image) {
        Module *module = module_new(argv[1], MODULE_FILE, image);
        place(module, argv + 2, &error);
        module_free(module);
    }
    if (error || !image)
        fprintf(stderr, "%s\n", error ? error->message : "usage: place BINARY ENTRY PREFIX PLAN");
    return error || !image;
}
