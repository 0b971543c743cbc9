/* The smallest change that clears one hazard, whatever it does to the others. */
#include "core/cure/pad_sites.h"

#include <math.h>

static bool is_cleared(Layout *layout, const Hazard *hazard, const uint8_t *pads, GArray *found)
{
    layout->is_candidate = true;
    if (!layout_place(layout, code_insn(layout->code, layout->first)->address, pads))
        return false;
    g_array_set_size(found, 0);
    rules_find(layout, hazard->cpu, found);
    return !hazards_include(found, hazard);
}

bool pad_for_hazard(const Problem *problem, const Hazard *hazard, Pad *pad)
{
    g_autoptr(GArray) places = array_new(unsigned);
    g_autoptr(GArray) found = array_new(Hazard);
    g_autofree uint8_t *pads = g_new0(uint8_t, problem->code->insns->len);
    pad_sites_for_hazard(problem, hazard, 0, places);
    double least = INFINITY;
    *pad = (Pad){0};
    /* Farthest first, which is cheapest first: a free pad then rules out the rest untried. */
    for (unsigned i = places->len; i-- > 0;) {
        unsigned index = g_array_index(places, unsigned, i);
        double price = pad_price(problem, index);
        g_autoptr(Layout) layout = layout_around(problem, MIN(index, hazard->first), hazard->last);
        for (unsigned bytes = 1;
             bytes < LINE_BYTES &&
             (bytes * price < least || (bytes * price == least && bytes <= pad->bytes));
             bytes++) {
            pads[index] = (uint8_t)bytes;
            if (is_cleared(layout, hazard, pads, found)) {
                least = bytes * price;
                *pad = pad_before(problem->code, index, bytes);
            }
        }
        pads[index] = 0;
    }
    return pad->bytes > 0;
}
