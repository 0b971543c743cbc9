/* All that is loaded and is not code must keep its bytes, but for pointers to moved functions. */
#include "core/verify/checker.h"

static bool is_same_header(const GElf_Phdr *twin, const GElf_Phdr *old)
{
    if (twin->p_type != old->p_type || twin->p_flags != old->p_flags)
        return false;
    /* These segments may move to make room for more headers, and the first PT_LOAD may grow. */
    if (old->p_type == PT_PHDR || old->p_type == PT_GNU_EH_FRAME)
        return true;
    if (old->p_type == PT_INTERP || old->p_type == PT_GNU_PROPERTY)
        return twin->p_filesz == old->p_filesz;
    bool may_grow = old->p_type == PT_LOAD && !old->p_offset && twin->p_filesz == twin->p_memsz;
    return twin->p_vaddr == old->p_vaddr &&
           (may_grow ? twin->p_filesz >= old->p_filesz
                     : twin->p_filesz == old->p_filesz && twin->p_memsz == old->p_memsz);
}

static bool has_same_content(const Checker *checker, const GElf_Phdr *twin, const GElf_Phdr *old)
{
    Cursor now = image_bytes_at(checker->copy, twin->p_vaddr),
           before = image_bytes_at(checker->original, old->p_vaddr);
    return (old->p_type != PT_INTERP && old->p_type != PT_GNU_PROPERTY) ||
           (now.at == checker->copy->bytes + twin->p_offset &&
            MIN(cursor_left(&now), cursor_left(&before)) >= old->p_filesz &&
            memcmp(now.at, before.at, old->p_filesz) == 0);
}

/* Added segments must lie after all others, and PT_PHDR must describe the new headers. */
static void check_added_headers(Checker *checker)
{
    const Image *copy = checker->copy;
    GArray *before = checker->original->segments;
    const Segment *last = array_at(before, Segment, before->len - 1);
    if (copy->segments->len <= before->len || copy->segments->len > before->len + 2)
        checker_fault(checker, last->address, "the copy does not have one or two more segments");
    for (unsigned i = before->len; i < copy->segments->len; i++) {
        const Segment *added = array_at(copy->segments, Segment, i);
        if (added->writable || added->address < added[-1].address + added[-1].memory_size)
            checker_fault(checker, added->address,
                          "an added segment is writable, or not at the end");
    }
    GElf_Phdr table;
    if (image_program_header(copy, PT_PHDR, &table) &&
        image_bytes_at(copy, table.p_vaddr).at != copy->bytes + copy->header.e_phoff)
        checker_fault(checker, table.p_vaddr, "PT_PHDR does not point at the program headers");
}

void check_headers(Checker *checker)
{
    const Image *original = checker->original, *copy = checker->copy;
    if (copy->header.e_entry != original->header.e_entry ||
        copy->header.e_type != original->header.e_type)
        checker_fault(checker, copy->header.e_entry, "the entry point has changed");
    check_added_headers(checker);
    GElf_Phdr old, twin;
    for (int i = 0; gelf_getphdr(original->elf, i, &old); i++) {
        bool is_kept = old.p_type == PT_NOTE || old.p_type == PT_NULL;
        for (int k = 0; !is_kept && gelf_getphdr(copy->elf, k, &twin); k++)
            is_kept = is_same_header(&twin, &old) && has_same_content(checker, &twin, &old);
        if (!is_kept)
            checker_fault(checker, old.p_vaddr, "program header %d is lost or changed", i);
    }
    array_each (Segment, segment, original->segments) {
        Cursor now = image_bytes_at(copy, segment->address),
               before = image_bytes_at(original, segment->address);
        if (cursor_left(&now) < cursor_left(&before))
            checker_fault(checker, segment->address, "the file holds too little of a segment");
    }
    Cursor now = image_appended_data(copy), before = image_appended_data(original);
    if (cursor_left(&before) && (cursor_left(&now) != cursor_left(&before) ||
                                 memcmp(now.at, before.at, cursor_left(&now)) != 0))
        checker_fault(checker, copy->size, "the file does not end in the data that was appended");
}

/* Notes and the loader's tables may move, since only headers and dynamic entries lead to them. */
static uint64_t new_address_of(const Checker *checker, const GElf_Shdr *old)
{
    const char *name = image_section_name(checker->original, old);
    GElf_Shdr twin;
    bool may_move = old->sh_type == SHT_NOTE || old->sh_type == SHT_HASH ||
                    old->sh_type == SHT_DYNSYM || old->sh_type == SHT_STRTAB ||
                    (old->sh_type >= SHT_GNU_HASH && old->sh_type <= SHT_GNU_versym) ||
                    g_str_equal(name, ".interp");
    return may_move && image_section(checker->copy, name, &twin) ? twin.sh_addr : old->sh_addr;
}

static void check_symbols(Checker *checker, uint64_t address, Cursor now, Cursor before)
{
    for (Elf64_Sym twin, old; cursor_left(&before) >= sizeof(old); address += sizeof(old)) {
        memcpy(&twin, cursor_take(&now, 1, sizeof(twin)), sizeof(twin));
        memcpy(&old, cursor_take(&before, 1, sizeof(old)), sizeof(old));
        if (twin.st_name != old.st_name || twin.st_info != old.st_info ||
            twin.st_other != old.st_other ||
            symbol_has_address(&twin) != symbol_has_address(&old) ||
            (twin.st_value == old.st_value ? twin.st_size != old.st_size
                                           : !symbol_has_address(&old)))
            checker_fault(checker, address, "a dynamic symbol has changed");
        else if (symbol_has_address(&old))
            check_pointer(checker, address, twin.st_value, old.st_value);
    }
}

/* An added symbol gives moved code the name of the export that it came from. */
static void check_added_symbols(Checker *checker, const GElf_Shdr *old_table)
{
    GElf_Shdr table;
    g_autoptr(GHashTable) exports = g_hash_table_new(NULL, NULL);
    symbols_each (symbol, checker->original, old_table)
        if (symbol_has_address(&symbol))
            g_hash_table_add(exports, KEY(symbol.st_value << 32 ^ symbol.st_name));
    if (!image_section(checker->copy, ADDED_SYMBOLS_SECTION, &table))
        return;
    table.sh_type = SHT_DYNSYM;
    symbols_each (symbol, checker->copy, &table) {
        const Symbol *function =
            image_function_at(checker->original, image_origin_of(checker->copy, symbol.st_value));
        if (!function ||
            !g_hash_table_contains(exports, KEY(function->start << 32 ^ symbol.st_name)))
            checker_fault(checker, symbol.st_value, "an added dynamic symbol has another's name");
    }
}

/* The count of symbols, or the mark that ends the last chain, makes way for added symbols. */
static bool counts_symbols(const GElf_Shdr *section, uint64_t offset, uint8_t difference)
{
    return section->sh_type == SHT_HASH ? offset / 4 == 1
                                        : section->sh_type == SHT_GNU_HASH &&
                                              offset + 4 == section->sh_size && difference == 1;
}

static void check_dynamic(Checker *checker, uint64_t address, Cursor now, Cursor before)
{
    for (; cursor_left(&before) >= sizeof(Elf64_Dyn); address += sizeof(Elf64_Dyn)) {
        uint64_t tag = cursor_u64(&before), value = cursor_u64(&before), expected = value;
        bool names_table = tag == DT_HASH || tag == DT_GNU_HASH || tag == DT_SYMTAB ||
                           tag == DT_STRTAB || tag == DT_VERSYM || tag == DT_VERNEED ||
                           tag == DT_VERDEF;
        sections_each (section, checker->original)
            if (names_table && section.sh_addr == value && section.sh_size)
                expected = new_address_of(checker, &section);
        uint64_t new_tag = cursor_u64(&now), new_value = cursor_u64(&now);
        if (new_tag != tag || new_value != expected)
            checker_fault(checker, address, "a dynamic entry has changed");
    }
}

static bool is_own_pointer(const Relocation *relocation)
{
    return relocation && !relocation->symbol &&
           (relocation->type == R_X86_64_RELATIVE || relocation->type == R_X86_64_IRELATIVE);
}

/* Whether the byte is a part of a pointer that check_relocations judges. */
static bool holds_pointer(const Checker *checker, const GElf_Shdr *section, Cursor before,
                          uint64_t offset)
{
    if (section->sh_type == SHT_RELA)
        return offset % sizeof(Elf64_Rela) >= offsetof(Elf64_Rela, r_addend) &&
               is_own_pointer(image_relocation_at(
                   checker->original,
                   load_u64(before.at + round_down(offset, sizeof(Elf64_Rela)), 0)));
    const Relocation *packed =
        array_floor(image_relocations(checker->original), section->sh_addr + offset);
    return packed && !packed->file_offset && section->sh_addr + offset - packed->address < 8;
}

static void check_section(Checker *checker, const GElf_Shdr *section)
{
    uint64_t address = new_address_of(checker, section);
    Cursor new_rest = image_bytes_at(checker->copy, address),
           old_rest = image_bytes_at(checker->original, section->sh_addr),
           before = cursor_split(&old_rest, section->sh_size),
           now = cursor_split(&new_rest, cursor_left(&before));
    const char *name = image_section_name(checker->original, section);
    const BuildId *id = &checker->original->build_id;
    const uint8_t *stored_id = section->sh_type == SHT_NOTE && id->size && !before.failed
                                   ? memmem(before.at, cursor_left(&before), id->bytes, id->size)
                                   : NULL;
    if (cursor_left(&now) != cursor_left(&before))
        checker_fault(checker, address, "%s is not loaded", name);
    else if (section->sh_type == SHT_DYNSYM)
        check_symbols(checker, address, now, before);
    else if (section->sh_type == SHT_DYNAMIC)
        check_dynamic(checker, address, now, before);
    else if (cursor_left(&before) && memcmp(now.at, before.at, cursor_left(&before)) != 0)
        for (uint64_t at = 0; at < cursor_left(&before); at++)
            if (now.at[at] != before.at[at] && !holds_pointer(checker, section, before, at) &&
                !counts_symbols(section, at, now.at[at] ^ before.at[at]) &&
                !(stored_id && (size_t)(before.at + at - stored_id) < id->size)) {
                checker_fault(checker, address + at, "data in %s has changed", name);
                return;
            }
}

static void check_relocations(Checker *checker)
{
    GArray *now = image_relocations(checker->copy), *before = image_relocations(checker->original);
    for (unsigned i = 0; i < before->len; i++) {
        const Relocation *old = array_at(before, Relocation, i),
                         *twin = i < now->len ? array_at(now, Relocation, i) : NULL;
        if (!twin || twin->address != old->address)
            checker_fault(checker, old->address, "a relocation is lost");
        else if (is_own_pointer(old))
            check_pointer(checker, old->address, twin->value, old->value);
    }
}

/* Without relocations, any word may be a pointer. */
static void check_possible_pointers(Checker *checker, const GElf_Shdr *section)
{
    uint64_t field = round_up(section->sh_addr, 8);
    for (Cursor words = image_bytes_at(checker->original, field);
         field + 8 <= section->sh_addr + section->sh_size && cursor_left(&words); field += 8) {
        uint64_t word = cursor_u64(&words);
        if (is_covered(checker, word) && image_function_at(checker->original, word))
            checker_fault(checker, field, "a pointer may lead into the jump added near 0x%" PRIx64,
                          word);
    }
}

void check_data(Checker *checker)
{
    sections_each (section, checker->original)
        if ((section.sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC &&
            section.sh_type != SHT_NOBITS) {
            check_section(checker, &section);
            if (section.sh_type == SHT_DYNSYM)
                check_added_symbols(checker, &section);
            if (checker->original->header.e_type == ET_EXEC && section.sh_type == SHT_PROGBITS)
                check_possible_pointers(checker, &section);
        }
    if (!checker->fault)
        check_relocations(checker);
}
