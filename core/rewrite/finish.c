#include "core/rewrite/finish.h"

#include "core/base/files.h"
#include "core/binary/debug/debug_files.h"
#include "core/binary/elf/origins.h"
#include "core/rewrite/debug/debug_sections.h"

#include <errno.h>
#include <fcntl.h>
#include <zlib.h>

static void add_provenance(GArray *sections, char *const *lines)
{
    Section *maker = sections_named(sections, MAKER_SECTION);
    Cursor old = section_bytes(maker);
    GString *text = g_string_new_len((const char *)old.at, (gssize)cursor_left(&old));
    for (; lines && *lines; lines++)
        g_string_append_len(text, *lines, (gssize)strlen(*lines) + 1);
    section_set_content(maker, g_string_free_to_bytes(text));
}

static bool write_elf(const char *path, Elf64_Ehdr header, Cursor start, GArray *sections,
                      Cursor appended, GError **error)
{
    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);
    uint64_t end;
    return (fd >= 0 && file_write_at(fd, start.at, cursor_left(&start), 0) &&
            (end = sections_write(sections, header, fd, cursor_left(&start))) &&
            file_write_at(fd, appended.at, cursor_left(&appended), end)) ||
           fail(error, "cannot write %s: %s", path, g_strerror(errno));
}

/* As objcopy --only-keep-debug leaves it: the copy's headers, with no loaded bytes but the notes.
 */
static bool write_debug_file(const Image *draft, GArray *sections, const char *path, GError **error)
{
    size_t size = sizeof(Elf64_Ehdr);
    g_autoptr(GByteArray) start =
        g_byte_array_append(g_byte_array_new(), draft->bytes, (unsigned)size);
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(draft->elf, i, &header); i++) {
        header.p_offset = header.p_align ? header.p_offset % header.p_align : 0;
        header.p_filesz = 0;
        g_byte_array_append(start, (const uint8_t *)&header, sizeof(header));
    }
    array_each (Section, section, sections) {
        Cursor bytes = image_section_bytes(draft, &section->header);
        if (section->content || !(section->header.sh_flags & SHF_ALLOC))
            continue;
        if (section->header.sh_type == SHT_NOTE)
            section->content = g_bytes_new_static(bytes.at, cursor_left(&bytes));
        else
            section->header.sh_type = SHT_NOBITS;
        section->header.sh_offset = start->len;
    }
    Elf64_Ehdr hollow = draft->header;
    hollow.e_phoff = size;
    return write_elf(path, hollow, cursor_over(start->data, start->len), sections,
                     cursor_over("", 0), error);
}

static bool add_debug_link(GArray *sections, const Finishing *finishing, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(finishing->debug_path, FALSE, error);
    if (!file)
        return false;
    GByteArray *link =
        g_byte_array_append(g_byte_array_new(), (const uint8_t *)finishing->debug_name,
                            (unsigned)strlen(finishing->debug_name) + 1);
    bytes_pad(link, 4);
    bytes_put(link,
              crc32_z(0, (const uint8_t *)g_mapped_file_get_contents(file),
                      g_mapped_file_get_length(file)),
              4);
    sections_add(sections, ".gnu_debuglink",
                 (Elf64_Shdr){.sh_type = SHT_PROGBITS, .sh_addralign = 4},
                 g_byte_array_free_to_bytes(link));
    return true;
}

bool rewrite_finish(Image *original, const Image *draft, Finishing *finishing, GError **error)
{
    g_autoptr(GArray) sections = sections_read(draft->elf, draft->bytes, draft->size),
                      apart = sections_read(draft->elf, draft->bytes, draft->size);
    add_provenance(sections, finishing->provenance);
    bool is_apart = image_debug_file(original);
    bool has_dwarf = debug_sections_add(is_apart ? apart : sections, original, draft,
                                        &finishing->has_split_units, &finishing->debug_failure);
    finishing->has_debug_file = has_dwarf && is_apart;
    if (finishing->has_debug_file) {
        sections_named(apart, ORIGINS_SECTION)->is_dropped = true;
        debug_sections_add_symbols(apart, original, draft);
        if (!write_debug_file(draft, apart, finishing->debug_path, error) ||
            !add_debug_link(sections, finishing, error))
            return false;
    }
    return write_elf(finishing->path, draft->header,
                     cursor_over(draft->bytes, image_loaded_size(draft)), sections,
                     image_appended_data(draft), error);
}
