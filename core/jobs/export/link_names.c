#include "core/jobs/export/link_names.h"

#include "core/base/files.h"
#include "core/binary/debug/debug_files.h"
#include "core/binary/debug/unpack.h"

#include <elfutils/libdwelf.h>

void link_names_free(LinkNames *names)
{
    if (!names)
        return;
    g_array_unref(names->functions);
    g_string_chunk_free(names->text);
    g_free(names->path);
    g_free(names);
}

typedef struct {
    LinkName name;
    bool is_local, is_function;
} Entry;

static int entry_order(const void *left, const void *right)
{
    const LinkName *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->end, b->end);
}

/* Data is read too, since BOLT numbers local variables and functions of one name together. */
static GArray *read_entries(Elf *elf, Elf_Scn *table, size_t strings)
{
    GArray *entries = array_new(Entry);
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Sym symbol;
    for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, strings, symbol.st_name);
        int type = GELF_ST_TYPE(symbol.st_info);
        GElf_Shdr section;
        if (!name || !*name || strchr(name, '\n') || type == STT_TLS ||
            !gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &section) ||
            !(section.sh_flags & SHF_ALLOC))
            continue;
        bool is_function =
            type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && symbol.st_size);
        array_push(entries, Entry, {symbol.st_value, symbol.st_value + symbol.st_size, name, 0},
                   GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
                   is_function && (section.sh_flags & SHF_EXECINSTR));
    }
    g_array_sort(entries, entry_order);
    return entries;
}

static LinkNames *read_names(Elf *elf, const char *path)
{
    Elf_Scn *table = NULL;
    GElf_Shdr header = {0};
    while (header.sh_type != SHT_SYMTAB)
        if (!gelf_getshdr(table = elf_nextscn(elf, table), &header))
            return NULL;
    LinkNames *names = g_new(LinkNames, 1);
    *names = (LinkNames){g_strdup(path), array_new(LinkName), g_string_chunk_new(1 << 16)};
    g_autoptr(GArray) entries = read_entries(elf, table, header.sh_link);
    g_autoptr(GHashTable) locals = g_hash_table_new(g_str_hash, g_str_equal);
    array_each (Entry, entry, entries) {
        LinkName name = entry->name;
        if (entry->is_local) {
            name.local_number = GPOINTER_TO_UINT(g_hash_table_lookup(locals, name.name)) + 1;
            g_hash_table_insert(locals, (void *)name.name, KEY(name.local_number));
        }
        if (entry->is_function) {
            name.name = g_string_chunk_insert(names->text, name.name);
            g_array_append_val(names->functions, name);
        }
    }
    return names;
}

/* Reads the file with libelf directly, since a debug file holds no code and cannot be an Image. */
static LinkNames *read_if_same_build(const char *path, const BuildId *wanted)
{
    struct stat status;
    auto_fd int fd = file_open_regular(path, &status, NULL);
    g_autoptr(Elf) elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const void *bytes;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    if (size <= 0)
        return NULL;
    BuildId id = build_id_from(bytes, (size_t)size);
    return build_id_equal(&id, wanted) ? read_names(elf, path) : NULL;
}

/* The unstripped file often has another name, so every file at the top is tried. */
static LinkNames *search_directory(const Module *module, const char *directory)
{
    g_autofree char *hex = build_id_hex(&module->build_id);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths, g_build_filename(directory, module->path, NULL));
    for (const char *const *end = (const char *[]){".debug", "", "/debug", "/elf", NULL}; *end;
         end++)
        g_ptr_array_add(paths,
                        g_strdup_printf("%s/.build-id/%.2s/%s%s", directory, hex, hex + 2, *end));
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        g_ptr_array_add(paths, g_build_filename(directory, name, NULL));
    LinkNames *names = NULL;
    for (unsigned i = 0; !names && i < paths->len; i++)
        names = read_if_same_build(paths->pdata[i], &module->build_id);
    return names;
}

static LinkNames *read_debug_file(Image *image)
{
    Dwfl_Module *debug = image_debug(image);
    GElf_Sym symbol;
    GElf_Addr address;
    Elf *elf = NULL;
    if (!debug || !dwfl_module_getsym_info(debug, 1, &symbol, &address, NULL, &elf, NULL))
        return NULL;
    return read_names(elf, image->path);
}

LinkNames *link_names_find(const Module *module, char **directories)
{
    LinkNames *names = read_names(module->image->elf, module->image->path);
    for (; !names && module->build_id.size && directories && *directories; directories++)
        names = search_directory(module, *directories);
    return names ? names : read_debug_file(module->image);
}

const LinkName *link_names_at(const LinkNames *names, uint64_t address)
{
    const LinkName *name = array_floor(names->functions, address);
    /* One without a size reaches to the next. */
    return name && (address < name->end || name->end == name->start) ? name : NULL;
}
