#include "core/cure/order.h"

#include "core/base/parallel.h"
#include "core/profile/branches.h"
#include "core/profile/runs.h"

/* The taken branches that a cloned byte must save, for each instruction that the module executes.
 */
static const double CLONED_BYTE_PRICE = 2e-8;

static void function_order_clear(void *function)
{
    g_array_unref(((FunctionOrder *)function)->blocks);
    g_array_unref(((FunctionOrder *)function)->pads);
}

ModuleOrder *module_order_new(void)
{
    ModuleOrder *order = g_new0(ModuleOrder, 1);
    order->functions = array_new(FunctionOrder);
    g_array_set_clear_func(order->functions, function_order_clear);
    order->left_out = g_hash_table_new(NULL, NULL);
    return order;
}

void module_order_free(ModuleOrder *order)
{
    if (!order)
        return;
    g_array_unref(order->functions);
    g_hash_table_unref(order->left_out);
    g_free(order);
}

FunctionOrder *module_order_add(ModuleOrder *order, uint64_t entry)
{
    array_push(order->functions, FunctionOrder, entry, array_new(uint32_t), -1,
               .pads = array_new(Pad));
    return array_at(order->functions, FunctionOrder, order->functions->len - 1);
}

typedef struct {
    ExecutedFunction function;
    GArray *blocks; /* as FunctionOrder has them */
    double fewer_taken, entries;
} Job;

typedef struct {
    Module *module;
    bool may_clone;
    double instructions;
} Ordering;

/* An edge costs a taken branch unless it leads to the next block, and an indirect one always. */
static double fewer_taken(const Code *code, const GArray *flow, const GArray *order)
{
    g_autofree unsigned *next = g_new0(unsigned, code_block_count(code));
    for (unsigned i = 1; i < order->len; i++)
        next[g_array_index(order, unsigned, i - 1)] = g_array_index(order, unsigned, i);
    double fewer = 0;
    array_each (FlowEdge, edge, flow) {
        const Insn *last = code_insn(code, code_block(code, edge->from)->last);
        bool fell = edge->to == edge->from + 1 && insn_falls_through(last),
             falls = edge->to && edge->to == next[edge->from] && last->kind != INSN_INDIRECT_JUMP;
        fewer += (double)edge->count * (falls - fell);
    }
    return fewer;
}

static void order_blocks(void *item, void *context)
{
    Job *job = item;
    const Ordering *ordering = context;
    Module *module = ordering->module;
    g_autoptr(Code) code =
        code_decode(module->image, module_function_at(module, job->function.entry));
    g_autofree uint64_t *executions = code ? function_executions(module, code) : NULL;
    if (!executions)
        return;
    g_autoptr(GArray) flow = function_flow(module, code, executions),
                      order = blocks_in_order(code, executions, flow);
    job->fewer_taken = fewer_taken(code, flow, order);
    if (ordering->may_clone)
        job->fewer_taken +=
            clone_tails(code, executions, flow, CLONED_BYTE_PRICE * ordering->instructions, order);
    job->entries = (double)executions[0];
    array_each (unsigned, number, order) {
        const Block *block = code_block(code, *number & ~CLONED_BLOCK);
        array_push(job->blocks, uint32_t,
                   (uint32_t)(code_insn(code, block->first)->address - code->start) |
                       (*number & CLONED_BLOCK));
        job->function.bytes += (double)code_span(code, block->first, block->last);
    }
    for (unsigned i = 0; i < code->insns->len; i++)
        job->function.instructions += (double)executions[i];
}

static void job_clear(void *job)
{
    g_array_unref(((Job *)job)->blocks);
}

/* From an address to how often the module's direct calls and jumps led there. */
static GHashTable *count_direct_arrivals(const Module *module)
{
    GHashTable *arrivals = g_hash_table_new(NULL, NULL);
    table_each (BranchSite, branch, module->branches) {
        void *target = KEY(branch->insn.target);
        if (!branch->bursts && insn_is_direct(&branch->insn))
            g_hash_table_insert(
                arrivals, target,
                KEY(GPOINTER_TO_SIZE(g_hash_table_lookup(arrivals, target)) + branch->taken));
    }
    return arrivals;
}

ModuleOrder *module_order_plan(Module *module, bool may_clone)
{
    Ordering ordering = {module, may_clone, 0};
    g_autoptr(GArray) jobs = array_new(Job), functions = array_new(ExecutedFunction);
    g_array_set_clear_func(jobs, job_clear);
    uint64_t covered = 0;
    array_each (Run, run, module->runs) {
        ordering.instructions += run_weight(run);
        const Symbol *symbol =
            run->start >= covered ? module_function_at(module, run->start) : NULL;
        if (symbol) {
            array_push(jobs, Job, {.entry = symbol->start}, .blocks = array_new(uint32_t));
            covered = symbol->end;
        }
    }
    parallel_each_element(jobs, order_blocks, &ordering);
    array_each (Job, job, jobs)
        g_array_append_val(functions, job->function);
    g_autoptr(GArray) numbers = functions_in_order(module, functions);
    g_autoptr(GHashTable) direct = count_direct_arrivals(module);
    ModuleOrder *order = module_order_new();
    order->instructions = ordering.instructions;
    array_each (unsigned, number, numbers) {
        const Job *job = array_at(jobs, Job, *number);
        FunctionOrder *function = module_order_add(order, job->function.entry);
        size_t direct_calls = GPOINTER_TO_SIZE(g_hash_table_lookup(direct, KEY(function->entry)));
        function->instructions = job->function.instructions;
        function->fewer_taken = job->fewer_taken;
        function->pointer_calls = MAX(job->entries - (double)direct_calls, 0);
        g_array_append_vals(function->blocks, job->blocks->data, job->blocks->len);
    }
    return order;
}

char *module_order_encode(const ModuleOrder *order)
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    bytes_put_leb128(out, order->binds_own_calls);
    array_each (FunctionOrder, function, order->functions) {
        bytes_put_leb128(out, function->entry);
        bytes_put_leb128(out, (uint64_t)function->offset + 1);
        bytes_put_leb128(out, function->blocks->len);
        array_each (uint32_t, block, function->blocks)
            bytes_put_leb128(out, *block);
        bytes_put_leb128(out, function->pads->len);
        array_each (Pad, pad, function->pads) {
            bytes_put_leb128(out, pad->address - function->entry);
            bytes_put_leb128(out, pad->bytes);
        }
    }
    return g_base64_encode(out->data, out->len);
}

ModuleOrder *module_order_decode(const char *text)
{
    gsize size = 0;
    g_autofree uint8_t *bytes = g_base64_decode(text ? text : "", &size);
    Cursor cursor = cursor_over(bytes, size);
    g_autoptr(ModuleOrder) order = module_order_new();
    order->binds_own_calls = cursor_leb128(&cursor, false);
    while (cursor_left(&cursor)) {
        FunctionOrder *function = module_order_add(order, cursor_leb128(&cursor, false));
        function->offset = (int)(cursor_leb128(&cursor, false) % (LINE_BYTES + 1)) - 1;
        for (uint64_t count = cursor_leb128(&cursor, false); count-- && !cursor.failed;)
            array_push(function->blocks, uint32_t, (uint32_t)cursor_leb128(&cursor, false));
        for (uint64_t count = cursor_leb128(&cursor, false); count-- && !cursor.failed;) {
            uint64_t address = function->entry + cursor_leb128(&cursor, false);
            array_push(function->pads, Pad, .address = address,
                       .bytes = (uint8_t)cursor_leb128(&cursor, false));
        }
    }
    return cursor.failed ? NULL : g_steal_pointer(&order);
}
