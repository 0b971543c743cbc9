#include "core/binary/calls/thunks.h"

#include "core/binary/decode/code.h"
#include "core/binary/elf/relocations.h"

/* The start of a function, past any endbr64. */
static Cursor opening_of(const Image *image, const Symbol *function)
{
    Cursor rest = image_bytes_at(image, function->start),
           bytes = cursor_split(&rest, function->end - function->start);
    if (cursor_left(&bytes) >= 4 && memcmp(bytes.at, "\xf3\x0f\x1e\xfa", 4) == 0)
        bytes.at += 4;
    return bytes;
}

static bool starts_with(Cursor bytes, const char *pattern)
{
    return cursor_left(&bytes) >= strlen(pattern) &&
           memcmp(bytes.at, pattern, strlen(pattern)) == 0;
}

static bool is_loader(const Image *image)
{
    uint64_t names, name;
    if (!image_dynamic_entry(image, DT_STRTAB, &names) ||
        !image_dynamic_entry(image, DT_SONAME, &name))
        return false;
    Cursor text = image_bytes_at(image, names + name);
    return g_str_has_prefix(cursor_string(&text), "ld-linux");
}

static void add_with_callees(Image *image, const Symbol *function, GHashTable *binders, int depth)
{
    if (!function || !g_hash_table_add(binders, KEY(function->start)) || !depth)
        return;
    g_autoptr(Code) code = code_decode(image, function);
    if (code)
        array_each (Insn, insn, code->insns)
            if (insn->kind == INSN_CALL)
                add_with_callees(image, image_function_at(image, insn->target), binders, depth - 1);
}

GHashTable *thunks_find_binders(Image *image)
{
    /* From the trampoline: _dl_fixup, _dl_lookup_symbol_x, do_lookup_x, and its comparisons. */
    enum {
        BINDER_DEPTH = 4
    };
    GHashTable *binders = g_hash_table_new(NULL, NULL);
    if (is_loader(image))
        array_each (Symbol, function, image_functions(image))
            /* push %rbx; mov %rsp,%rbx; and $-N,%rsp: only the trampolines realign the stack so. */
            if (starts_with(opening_of(image, function), "\x53\x48\x89\xe3\x48\x83\xe4"))
                add_with_callees(image, function, binders, BINDER_DEPTH);
    return binders;
}

/* call; pause; lfence: the trap that catches speculation. */
static bool is_retpoline(Cursor bytes)
{
    enum {
        LONGEST = 48
    };
    return cursor_left(&bytes) <= LONGEST && starts_with(bytes, "\xe8") &&
           memmem(bytes.at, cursor_left(&bytes), "\xf3\x90\x0f\xae\xe8", 5);
}

ZydisRegister stub_retpoline_register(const Image *image, uint64_t address)
{
    enum {
        CALL_AND_TRAP = 10
    };
    Cursor rest = image_bytes_at(image, address), opening = cursor_split(&rest, CALL_AND_TRAP);
    Insn call;
    InsnDetail store;
    /* The call skips the trap, to a store of the target over its own return address. */
    if (!is_retpoline(opening) || !insn_decode(opening, address, &call) ||
        !insn_decode_detail(image_bytes_at(image, call.target), &store))
        return ZYDIS_REGISTER_NONE;
    return store.head.mnemonic == ZYDIS_MNEMONIC_MOV &&
                   store.operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER
               ? store.operands[1].reg.value
               : ZYDIS_REGISTER_NONE;
}

bool stub_is_lookup_name(const char *name)
{
    /* The variants for super and for returned structures do not take the receiver first. */
    return name && g_str_has_prefix(name, "objc_msg") &&
           (symbol_matches(name, "objc_msg_lookup") || symbol_matches(name, "objc_msgSend") ||
            symbol_matches(name, "objc_msgSend_fpret"));
}

static bool holds_pointer(Image *image, uint64_t address)
{
    return image_relocation_at(image, address) ||
           (image->header.e_type == ET_EXEC &&
            image_segment_at(image, image_pointer_at(image, address)));
}

/*
 * Whether a slot is in the vtable of a base class that does not start its object. In the Itanium
 * ABI such a table opens with a negative offset to the top, and then a type_info pointer, which is
 * null under -fno-rtti.
 */
static bool is_in_secondary_vtable(Image *image, uint64_t slot)
{
    while (holds_pointer(image, slot - 8))
        slot -= 8;
    Cursor header = image_bytes_at(image, slot - 16);
    int64_t earlier = (int64_t)cursor_u64(&header), last = (int64_t)cursor_u64(&header),
            offset_to_top = last ? last : earlier;
    return offset_to_top < 0 && offset_to_top > INT32_MIN && offset_to_top % 8 == 0;
}

static bool secondary_vtable_holds(Image *image, uint64_t function)
{
    array_each (Relocation, relocation, image_relocations(image))
        if (relocation->value == function && is_in_secondary_vtable(image, relocation->address))
            return true;
    /* Code that is not position-independent has no relocations for its own functions. */
    if (image->header.e_type == ET_EXEC)
        array_each (Segment, segment, image->segments) {
            uint64_t slot = round_up(segment->address, 8);
            for (Cursor words = image_bytes_at(image, slot); cursor_left(&words) >= 8; slot += 8)
                if (cursor_u64(&words) == function && is_in_secondary_vtable(image, slot))
                    return true;
        }
    return false;
}

/* The mangled names of non-virtual, virtual and covariant thunks. */
static bool is_thunk_name(const char *name)
{
    return g_str_has_prefix(name, "_ZTh") || g_str_has_prefix(name, "_ZTv") ||
           g_str_has_prefix(name, "_ZTc");
}

/*
 * Recognises a thunk that adjusts `this` and jumps to a method. Returns the method's address, or 0.
 */
static uint64_t adjusted_method(Image *image, const Symbol *function)
{
    enum {
        LONGEST = 32
    };
    g_autoptr(Code) code =
        function->end - function->start <= LONGEST ? code_decode(image, function) : NULL;
    if (!code || code->insns->len < 2 || (function->name && !is_thunk_name(function->name)))
        return 0;
    unsigned last = code->insns->len - 1;
    const Insn *jump = code_insn(code, last);
    InsnDetail adjust;
    if (jump->kind != INSN_JUMP || jump->target_index >= 0 || code_block_count(code) != 1 ||
        !insn_decode_detail(code_bytes_of(code, last - 1), &adjust))
        return 0;
    const ZydisDecodedOperand *to = &adjust.operands[0], *by = &adjust.operands[1];
    bool adds = adjust.head.mnemonic == ZYDIS_MNEMONIC_ADD,
         subtracts = adjust.head.mnemonic == ZYDIS_MNEMONIC_SUB;
    if (!(adds || subtracts) || to->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return 0;
    if (function->name)
        return jump->target;
    /*
     * A stripped thunk lowers `this`. So does C that steps back to a header or to an enclosing
     * struct, so a vtable must hold the function too.
     */
    bool steps_back = by->type == ZYDIS_OPERAND_TYPE_IMMEDIATE
                          ? (by->imm.value.s < 0) == adds
                          : by->type == ZYDIS_OPERAND_TYPE_MEMORY && by->mem.disp.value < 0;
    bool is_thunk = to->reg.value == ZYDIS_REGISTER_RDI && steps_back &&
                    secondary_vtable_holds(image, function->start);
    return is_thunk ? jump->target : 0;
}

static bool is_tls_descriptor(const Image *image, Cursor bytes)
{
    /* mov 8(%rax),%rax; ret for static TLS. The dynamic one saves %rsi below the stack pointer. */
    return (starts_with(bytes, "\x48\x8b\x40\x08\xc3") ||
            starts_with(bytes, "\x48\x89\x74\x24\xf0\x64\x48\x8b\x34\x25")) &&
           is_loader(image);
}

bool thunk_recognise(Image *image, const Symbol *function, GHashTable *binders, Stub *stub)
{
    const char *name = function->name ? function->name : "";
    Cursor bytes = opening_of(image, function);
    uint64_t method = adjusted_method(image, function);
    *stub = (Stub){.start = function->start, .end = function->end, .target = function->name};
    if (method) {
        const Symbol *target = image_function_at(image, method);
        stub->kind = STUB_ADJUSTOR;
        stub->target = target ? target->name : NULL;
    } else if (is_retpoline(bytes)) {
        stub->kind = STUB_RETPOLINE;
    } else if (symbol_matches(name, "__tls_get_addr")) {
        stub->kind = STUB_TLS_GET_ADDR;
    } else if (g_str_has_prefix(name, "_dl_tlsdesc_") || is_tls_descriptor(image, bytes)) {
        stub->kind = STUB_TLS_DESCRIPTOR;
    } else if (g_str_has_prefix(name, "objc_msg_lookup") ||
               g_str_has_prefix(name, "objc_msgSend")) {
        stub->kind = STUB_OBJC_LOOKUP;
    } else if (g_hash_table_contains(binders, KEY(function->start))) {
        stub->kind = STUB_LAZY_BINDING;
    } else {
        return false;
    }
    return true;
}
