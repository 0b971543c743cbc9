#include "core/cure/cure.h"

#include "core/base/text.h"
#include "core/cure/order.h"

#include <math.h>

const char *cure_kind_name(CureKind kind)
{
    return (const char *[]){"shift", "pads", "plt-bypass", "layout", "flag", "source"}[kind];
}

Pad pad_before(const Code *code, unsigned index, unsigned bytes)
{
    bool executed = code_is_fallen_into(code, index);
    int loop = code_loop_of(code, index);
    /* Before a loop's first instruction, nops run once for each time that it is entered. */
    while (executed && loop >= 0 && !code_loop_within(code, code_loop_of(code, index - 1), loop))
        loop = code_loop(code, loop)->parent;
    return (Pad){.address = code_insn(code, index)->address,
                 .bytes = bytes,
                 .executed = executed,
                 .in_loop = executed && loop >= 0};
}

Gain gain_up_to(double share_saved)
{
    /* Capped, since a share near 1 would promise an unbounded gain. */
    static const double MOST_SAVED = 0.75;
    return isnan(share_saved)
               ? (Gain){NAN, NAN, BASIS_MODELLED}
               : (Gain){1, 1 / (1 - CLAMP(share_saved, 0, MOST_SAVED)), BASIS_MODELLED};
}

/* The same change to the same build has the same id in every command. */
static void assign_id(Cure *cure, const char *cause)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const Module *module = cure->location.module;
    g_string_printf(text, "%s %" PRIx64 " %s %u %s", module ? text_basename(module->path) : "",
                    cure->location.address, cure_kind_name(cure->kind), cure->offset, cause);
    array_each (Pad, pad, cure->pads)
        g_string_append_printf(text, " %" PRIx64 "+%u", pad->address, pad->bytes);
    cure->id = id_from(hash_text(0, text->str));
}

Cure *cure_new(CureKind kind, Location location, char *how)
{
    Cure *cure = g_new(Cure, 1);
    *cure = (Cure){.location = location,
                   .kind = kind,
                   .pads = array_new(Pad),
                   .how = how,
                   .gain = gain_up_to(NAN),
                   .share = NAN,
                   .speedup = NAN,
                   .saving = NAN,
                   .source.loops = array_new(PinnedLoop)};
    assign_id(cure, "");
    return cure;
}

Cure *cure_advising(CureKind kind, Location location, const char *cause, BuildFlags flags,
                    char *how)
{
    Cure *cure = cure_new(kind, location, how);
    cure->flags = flags;
    assign_id(cure, cause);
    return cure;
}

Cure *cure_building_with(Location location, BuildFlags flags)
{
    const char *text = build_flags_text(flags);
    return cure_advising(CURE_FLAG, location, text, flags, g_strdup_printf("Build with %s.", text));
}

Cure *cure_moving(Module *module, const Code *code, unsigned offset, const uint8_t *pads,
                  bool bypass_plt)
{
    Cure *cure = cure_new(CURE_SHIFT, (Location){module, code->start}, NULL);
    for (unsigned i = 1; pads && i < code->insns->len; i++)
        if (pads[i])
            g_array_append_vals(cure->pads, (Pad[]){pad_before(code, i, pads[i])}, 1);
    cure->kind = bypass_plt ? CURE_PLT_BYPASS : cure->pads->len ? CURE_PADS : CURE_SHIFT;
    cure->flags = bypass_plt ? FLAG_NO_PLT : 0;
    cure->offset = offset % LINE_BYTES;
    assign_id(cure, "");
    return cure;
}

Cure *cure_copy(const Cure *cure)
{
    g_assert(!cure->order);
    Cure *copy = g_memdup2(cure, sizeof(*cure));
    copy->pads = g_array_copy(cure->pads);
    copy->source.loops = g_array_copy(cure->source.loops);
    copy->clears = cure->clears ? g_array_copy(cure->clears) : NULL;
    copy->leaves = cure->leaves ? g_array_copy(cure->leaves) : NULL;
    copy->how = g_strdup(cure->how);
    return copy;
}

void cure_free(Cure *cure)
{
    if (!cure)
        return;
    g_array_unref(cure->pads);
    g_array_unref(cure->source.loops);
    g_clear_pointer(&cure->clears, g_array_unref);
    g_clear_pointer(&cure->leaves, g_array_unref);
    module_order_free(cure->order);
    g_free(cure->how);
    g_free(cure);
}

GPtrArray *cures_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)cure_free);
}

/* A cure that was read from a trial file has only its module's path. */
static bool have_same_place(const Cure *a, const Cure *b)
{
    return location_equal(&a->location, &b->location) &&
           (a->location.module || g_str_equal(a->source.module, b->source.module));
}

static bool conflict(const Cure *a, const Cure *b)
{
    bool both_place = a->kind <= CURE_PADS && b->kind <= CURE_PADS,
         both_order = a->kind == CURE_LAYOUT && b->kind == CURE_LAYOUT;
    return have_same_place(a, b) && (both_place || both_order || a->flags & b->flags);
}

bool cures_join(GPtrArray *joined, Cure *cure)
{
    pointers_each (Cure, member, joined)
        if (conflict(member, cure))
            return false;
    g_ptr_array_add(joined, cure);
    return true;
}

uint8_t *cure_pad_bytes(const Cure *cure, const Code *code)
{
    uint8_t *bytes = g_new0(uint8_t, code->insns->len);
    array_each (Pad, pad, cure->pads)
        bytes[code_index_at(code, pad->address)] = (uint8_t)pad->bytes;
    return bytes;
}
