/* Writes the copy: the patched original, the added segments, and sections and symbols for them. */
#include "core/base/files.h"
#include "core/rewrite/copy.h"

#include <errno.h>
#include <fcntl.h>

/* strip keeps only what a section covers. An old one of this name steps aside. */
static void add_loaded(const Copy *copy, const char *name, Extent extent, uint64_t flags,
                       uint64_t alignment)
{
    if (extent.end <= extent.start)
        return;
    for (Section *old; (old = sections_named(copy->sections, name));) {
        g_free(old->name);
        old->name = g_strconcat(OLD_SECTION_PREFIX, name, NULL);
    }
    sections_add(copy->sections, name,
                 (Elf64_Shdr){.sh_type = SHT_PROGBITS,
                              .sh_flags = SHF_ALLOC | flags,
                              .sh_addr = extent.start,
                              .sh_offset = copy_file_offset(copy, extent.start),
                              .sh_size = extent.end - extent.start,
                              .sh_addralign = alignment},
                 NULL);
}

static void add_origins(const Copy *copy)
{
    const BuildId *id = &copy->image->build_id;
    OriginsHeader header = {copy->code.start, copy->runtime ? copy->runtime : copy->code.end,
                            copy->survey->lowest, .build_id_size = id->size};
    memcpy(header.build_id, id->bytes, id->size);
    GArray *origins = array_new(Origin);
    pointers_each (Fragment, fragment, copy->placed)
        array_each (Origin, origin, fragment->origins)
            array_push(origins, Origin, (uint32_t)(fragment->address - copy->base) + origin->offset,
                       origin->old_offset);
    GByteArray *content =
        g_byte_array_append(g_byte_array_new(), (const uint8_t *)&header, sizeof(header));
    g_byte_array_append(content, (const uint8_t *)origins->data,
                        origins->len * (unsigned)sizeof(Origin));
    g_array_unref(origins);
    sections_add(copy->sections, ORIGINS_SECTION,
                 (Elf64_Shdr){.sh_type = SHT_PROGBITS, .sh_addralign = 8},
                 g_byte_array_free_to_bytes(content));
}

static void add_sections(const Copy *copy, CopyDetail detail)
{
    /* Debug information and static relocations hold the old addresses. */
    array_each (Section, section, copy->sections)
        section->is_dropped = section_is_debug_info(section) ||
                              (section->header.sh_type == SHT_RELA && section->content);
    unsigned code_section = copy->sections->len;
    add_loaded(copy, MOVED_CODE_SECTION, copy->code, SHF_EXECINSTR, LINE_BYTES);
    add_loaded(copy, MOVED_TABLES_SECTION, copy->tables, 0, 8);
    add_loaded(copy, ADDED_SYMBOLS_SECTION, copy->added_symbols, 0, 8);
    add_loaded(copy, ".gnu.version.uopscope", copy->added_versions, 0, 2);
    add_loaded(copy, ".gcc_except_table.uopscope", copy->exception_tables, 0, 4);
    add_loaded(copy, ".eh_frame", copy->frames, 0, 8);
    add_loaded(copy, ".eh_frame_hdr", copy->frame_index, 0, 4);
    if (copy->shared_size)
        sections_add(copy->sections, COUNTERS_SECTION,
                     (Elf64_Shdr){.sh_type = SHT_NOBITS,
                                  .sh_flags = SHF_ALLOC | SHF_WRITE,
                                  .sh_addr = copy->shared,
                                  .sh_size = copy->shared_size,
                                  .sh_addralign = SMALL_PAGE_BYTES},
                     NULL);
    if (detail == COPY_WITH_ORIGINS) {
        copy_add_symbols(copy, code_section);
        add_origins(copy);
    }
    char *maker = g_strconcat("uopscope " UOPSCOPE_VERSION ": ", copy->purpose, NULL);
    sections_add(copy->sections, MAKER_SECTION,
                 (Elf64_Shdr){.sh_type = SHT_PROGBITS, .sh_addralign = 1},
                 g_bytes_new_take(maker, strlen(maker) + 1));
}

/* A copy is another binary, and must not be taken for the original by us or by perf. */
static void change_build_id(const Copy *copy)
{
    const BuildId *id = &copy->image->build_id;
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    g_checksum_update(sum, id->bytes, id->size);
    g_checksum_update(sum, copy->segment->data, copy->segment->len);
    uint8_t digest[16];
    g_checksum_get_digest(sum, digest, &(gsize){sizeof(digest)});
    array_each (Section, section, copy->sections) {
        const Elf64_Shdr *note = &section->header;
        bool is_added = note->sh_addr >= copy->base;
        if (note->sh_type != SHT_NOTE || id->size < 8 ||
            (!is_added &&
             note->sh_size > copy->image->size - MIN(note->sh_offset, copy->image->size)))
            continue;
        if (is_added && note->sh_size > copy_here(copy) - MIN(note->sh_addr, copy_here(copy)))
            continue;
        uint8_t *stored =
            memmem(is_added ? copy_bytes_at(copy, note->sh_addr) : copy->file + note->sh_offset,
                   note->sh_size, id->bytes, id->size);
        if (stored)
            memcpy(stored, digest, MIN(sizeof(digest), id->size));
    }
}

bool copy_write(Copy *copy, CopyDetail detail, const char *path, GError **error)
{
    if (copy->damage)
        return fail(error,
                    "it is damaged at offset %" PRIu64
                    ": a function or pointer lies in its headers; build it again",
                    copy->damage - 1);
    change_build_id(copy);
    add_sections(copy, detail);
    Elf64_Ehdr header;
    memcpy(&header, copy->file, sizeof(header));
    header.e_phnum = (uint16_t)copy->headers->len;
    size_t table_size = header.e_phnum * sizeof(Elf64_Phdr);
    /*
     * Appended data stays in place and is repeated at the end: a program may seek from either end.
     */
    Cursor appended = image_appended_data(copy->image);
    uint64_t end = MAX(copy_file_offset(copy, copy_here(copy)), header.e_phoff + table_size);
    auto_fd int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);
    return (fd >= 0 && file_write_at(fd, copy->file, copy->kept_size, 0) &&
            file_write_at(fd, copy->headers->data, table_size, header.e_phoff) &&
            file_write_at(fd, copy->segment->data, copy->segment->len, copy->base_offset) &&
            (end = sections_write(copy->sections, header, fd, end)) &&
            file_write_at(fd, appended.at, cursor_left(&appended), end)) ||
           fail(error, "cannot write %s: %s", path, g_strerror(errno));
}
