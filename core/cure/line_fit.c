/*
 * The front end fetches and predicts within one line at a time, so each boundary on a path costs
 * another fetch, and in a large program often a miss. The best pads are found by dynamic
 * programming over the offset at which each stretch of code starts.
 */
#include "core/cure/line_fit.h"

/* How much of its share of a line's fetches a byte of padding costs, by thinning out the caches. */
static const double THINNING = 0.3;

/* The cost of one byte before the instruction. A line of executed nops costs two fetches. */
static double pad_price(const FittedInsn *insn, double byte_price)
{
    return byte_price + (THINNING * insn->executions + 2 * insn->arrivals) / LINE_BYTES;
}

/* Adds what the instruction costs for each offset that `position` could be counted from. */
static void add_crossings(const FittedInsn *insn, unsigned position, double costs[LINE_BYTES])
{
    costs[-position % LINE_BYTES] += insn->is_return_site ? 0 : insn->arrivals;
    for (unsigned i = 1; i < insn->length; i++)
        costs[-(position + i) % LINE_BYTES] += insn->executions;
}

double line_fit_cost(const GArray *insns, unsigned offset, double byte_price)
{
    double costs[LINE_BYTES] = {0}, padding = 0;
    unsigned position = 0;
    array_each (FittedInsn, insn, insns) {
        padding += insn->pad * pad_price(insn, byte_price);
        add_crossings(insn, position + insn->pad, costs);
        position += insn->pad + insn->length;
    }
    return costs[offset] + padding;
}

/* Instructions from one that takes a pad up to the next. */
typedef struct {
    FittedInsn *first;
    uint8_t pads[LINE_BYTES]; /* the best, by the offset at which the code before it ends */
    unsigned bytes;
} Stretch;

/* Turns costs by where the stretch starts into costs by where the code before it ends. */
static void choose_pads(Stretch *stretch, double price, double costs[LINE_BYTES])
{
    for (unsigned i = 2 * LINE_BYTES; i-- > 0;) {
        unsigned here = i % LINE_BYTES, after = (i + 1) % LINE_BYTES;
        if (costs[after] + price < costs[here]) {
            costs[here] = costs[after] + price;
            stretch->pads[here] = (uint8_t)(stretch->pads[after] + 1);
        }
    }
}

unsigned line_fit(GArray *insns, unsigned alignment, double byte_price)
{
    g_autoptr(GArray) stretches = array_new(Stretch);
    array_each (FittedInsn, insn, insns) {
        if (insn->takes_pad || !stretches->len)
            array_push(stretches, Stretch, insn, {0}, 0);
        array_at(stretches, Stretch, stretches->len - 1)->bytes += insn->length;
    }
    double rest[LINE_BYTES] = {0};
    for (unsigned i = stretches->len; i-- > 0;) {
        Stretch *stretch = array_at(stretches, Stretch, i);
        double costs[LINE_BYTES];
        for (unsigned offset = 0; offset < LINE_BYTES; offset++)
            costs[offset] = rest[(offset + stretch->bytes) % LINE_BYTES];
        const FittedInsn *insn = stretch->first;
        for (unsigned position = 0; position < stretch->bytes; position += insn++->length)
            add_crossings(insn, position, costs);
        if (i)
            choose_pads(stretch, pad_price(stretch->first, byte_price), costs);
        memcpy(rest, costs, sizeof(rest));
    }
    unsigned best = 0;
    for (unsigned offset = 0; offset < LINE_BYTES; offset += alignment)
        best = rest[offset] < rest[best] ? offset : best;
    unsigned position = best;
    array_each (Stretch, stretch, stretches) {
        stretch->first->pad = stretch->pads[position % LINE_BYTES];
        position += stretch->first->pad + stretch->bytes;
    }
    return best;
}
