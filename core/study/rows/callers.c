/*
 * A stub's caller comes from the sampled top of the stack, which needs no frame pointer, or else
 * from branch stacks or call chains. If that call leads to another function, the time goes to that
 * function's tail call and is marked inferred; with several tail calls, it is unknown.
 */
#include "core/study/rows/callers.h"

#include "core/binary/elf/relocations.h"

static const Stub *stub_reached(Module *module, const Insn *branch)
{
    bool direct =
        branch->kind == INSN_CALL || branch->kind == INSN_JUMP || branch->kind == INSN_CONDITIONAL;
    return direct && branch->target_index < 0 ? stubs_at(module->stubs, branch->target) : NULL;
}

/* The symbol that a branch reaches through the PLT or the GOT, or NULL. */
static const char *symbol_reached(Module *module, const Insn *branch)
{
    const Stub *stub = stub_reached(module, branch);
    if (stub)
        return stub->kind == STUB_PLT ? stub->target : NULL;
    bool through_slot = branch->relative_at &&
                        (branch->kind == INSN_INDIRECT_CALL || branch->kind == INSN_INDIRECT_JUMP);
    const Relocation *slot =
        through_slot ? image_relocation_at(module->image, branch->target) : NULL;
    return slot ? slot->symbol : NULL;
}

/* The stub to charge if this branch leads straight to the sampled one, else NULL. */
static const Stub *charged_stub(Module *module, const Insn *branch, const CallerSample *seen)
{
    const Stub *reached = stub_reached(module, branch), *sampled = seen->stub;
    if (reached == sampled ||
        (reached && sampled->is_shared && reached->kind == STUB_PLT && module == seen->stub_module))
        return reached;
    const char *name = sampled->section ? NULL : symbol_reached(module, branch);
    return name && sampled->kind != STUB_ADJUSTOR && symbol_matches(sampled->target, name) ? sampled
                                                                                           : NULL;
}

/* The function that a call enters, also when it lies in the stub's module behind a PLT. */
static Location callee_of(Module *module, const Insn *call, const CallerSample *seen)
{
    const char *name = symbol_reached(module, call);
    if (!name)
        return (Location){call->kind == INSN_CALL ? module : NULL, call->target};
    array_each (Symbol, function, image_functions(seen->stub_module->image))
        if (function->name && g_str_has_prefix(function->name, name) &&
            strchr("@", function->name[strlen(name)]))
            return (Location){seen->stub_module, function->start};
    return (Location){0};
}

/*
 * When the call stack skipped a function, finds its call site. That is certain only if it has a
 * single call to the stub.
 */
static bool find_only_site(Location callee, const CallerSample *seen, Caller *caller)
{
    const Code *code = callee.module ? module_code_at(callee.module, callee.address) : NULL;
    unsigned sites = 0;
    if (code)
        array_each (Insn, insn, code->insns) {
            bool leaves = insn_is_branch(insn) && !insn_is_call(insn) &&
                          insn->kind != INSN_RETURN && insn->target_index < 0;
            const Stub *stub = leaves || (insn_is_call(insn) && seen->kind == CALLER_FROM_FRAME)
                                   ? charged_stub(callee.module, insn, seen)
                                   : NULL;
            if (stub) {
                *caller = (Caller){
                    {callee.module, insn->address}, stub, leaves ? VIA_TAIL_CALL : VIA_CALL, true};
                sites++;
            }
        }
    return sites == 1;
}

bool caller_verify(const CallerSample *seen, Caller *caller)
{
    Module *module = seen->location.module;
    uint64_t address = seen->location.address - (seen->kind == CALLER_FROM_BRANCH ? 0 : 1);
    const Code *code = module_code_at(module, address);
    int index = code ? code_index_over(code, address) : -1;
    const Insn *insn = index < 0 ? NULL : code_insn(code, (unsigned)index);
    if (!insn ||
        (seen->kind == CALLER_FROM_BRANCH ? insn->address != address
                                          : !insn_is_call(insn) || insn_end(insn) != address + 1))
        return false;

    *caller = (Caller){{module, insn->address},
                       charged_stub(module, insn, seen),
                       insn_is_call(insn) ? VIA_CALL : VIA_TAIL_CALL,
                       false};
    /* A call chain skips the caller of a stub without a frame, even if the next one calls it too.
     */
    bool skips_caller = seen->kind == CALLER_FROM_FRAME && seen->stub->kind != STUB_OBJC_LOOKUP;
    if (caller->stub && !skips_caller)
        return true;
    bool only_indirect =
        seen->stub->kind == STUB_ADJUSTOR || seen->stub->kind == STUB_TLS_DESCRIPTOR;
    if (only_indirect && !skips_caller &&
        (insn->kind == INSN_INDIRECT_CALL || insn->kind == INSN_INDIRECT_JUMP)) {
        caller->stub = seen->stub;
        caller->via = VIA_INDIRECT_CALL;
        return true;
    }
    return seen->kind != CALLER_FROM_BRANCH &&
           find_only_site(callee_of(module, insn, seen), seen, caller);
}
