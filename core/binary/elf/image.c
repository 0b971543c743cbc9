#include "core/binary/elf/image.h"

#include "core/base/files.h"
#include "core/binary/debug/debug_files.h"
#include "core/binary/debug/source.h"
#include "core/binary/elf/origins.h"

#include <elfutils/libdwelf.h>
#include <errno.h>

void image_free(Image *image)
{
    if (!image)
        return;
    debug_files_free(image->debug); /* first, since a thread may still be reading them */
    g_clear_pointer(&image->functions, g_array_unref);
    g_clear_pointer(&image->objects, g_array_unref);
    g_clear_pointer(&image->labels, g_array_unref);
    g_clear_pointer(&image->relocations, g_array_unref);
    source_index_free(image->sources);
    g_clear_pointer(&image->generated, g_array_unref);
    g_clear_pointer(&image->dump, jitdump_unref);
    g_clear_pointer(&image->unlinked_sections, g_array_unref);
    g_clear_pointer(&image->unread_members, g_ptr_array_unref);
    elf_end(image->elf);
    g_array_unref(image->segments);
    g_free(image->path);
    g_free(image);
}

static bool check_kind(const Image *image, GError **error)
{
    const GElf_Ehdr *header = &image->header;
    if (header->e_machine == EM_386 ||
        (header->e_machine == EM_X86_64 && header->e_ident[EI_CLASS] != ELFCLASS64))
        return fail_as(error, ERROR_UNSUPPORTED_FILE,
                       "%s is 32-bit code; uopscope analyses x86-64 only", image->path);
    if (header->e_machine != EM_X86_64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
        return fail_as(
            error, ERROR_UNSUPPORTED_FILE,
            "%s is for another architecture (ELF machine %u); uopscope analyses x86-64 only",
            image->path, header->e_machine);
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return fail(error,
                    "%s is not an executable or shared library; link it first, since the linker "
                    "decides where its code lies",
                    image->path);
    return true;
}

static bool fail_damaged(const Image *image, uint64_t offset, const char *what, GError **error)
{
    return fail(error, "%s is damaged at offset %" PRIu64 ": %s; copy or build it again",
                image->path, offset, what);
}

/* Rejects a section table that is cut off, which libelf would take for a file without sections. */
static bool check_section_table(const Image *image, GError **error)
{
    const GElf_Ehdr *header = &image->header;
    uint64_t room = (image->size - MIN(image->size, header->e_shoff)) / sizeof(Elf64_Shdr);
    uint64_t count = header->e_shnum;
    if (!count && header->e_shoff) /* the first entry then holds the count */
        count =
            room ? load_u64(image->bytes + header->e_shoff, offsetof(Elf64_Shdr, sh_size) / 8) : 1;
    return count <= room ||
           fail_damaged(image, offsetof(Elf64_Ehdr, e_shoff),
                        "its table of sections runs past the end of the file", error);
}

static bool read_segments(Image *image, GError **error)
{
    if (image->header.e_phnum && image->header.e_phoff < sizeof(Elf64_Ehdr))
        return fail_damaged(image, offsetof(Elf64_Ehdr, e_phoff),
                            "its program headers overlap its file header", error);
    for (int i = 0; i < image->header.e_phnum; i++) {
        uint64_t offset = image->header.e_phoff + (uint64_t)i * sizeof(Elf64_Phdr);
        GElf_Phdr header;
        if (!gelf_getphdr(image->elf, i, &header))
            return fail_damaged(image, offset, "a program header cannot be read", error);
        if (header.p_type != PT_LOAD)
            continue;
        if (header.p_filesz &&
            (header.p_offset > image->size || header.p_filesz > image->size - header.p_offset))
            return fail_damaged(image, offset, "a segment runs past the end of the file", error);
        if ((header.p_vaddr | header.p_memsz) >> 56 || header.p_filesz > header.p_memsz)
            return fail_damaged(image, offset, "a segment does not fit in user space", error);
        array_push(image->segments, Segment, header.p_vaddr, header.p_memsz, header.p_offset,
                   header.p_filesz, header.p_flags & PF_X, header.p_flags & PF_W);
    }
    array_each (Segment, segment, image->segments)
        if (segment->executable && segment->file_size)
            return true;
    return fail(error, "%s holds no code; if it is a debug file, name the binary itself",
                image->path);
}

Image *image_open(const char *path, GError **error)
{
    g_autoptr(Image) image = g_new0(Image, 1);
    image->path = g_strdup(path);
    image->segments = array_new(Segment);
    auto_fd int fd = file_open_regular(path, &image->status, error);
    if (fd < 0)
        return NULL;
    elf_version(EV_CURRENT);
    errno = 0;
    image->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    image->bytes = (const uint8_t *)elf_rawfile(image->elf, &image->size);
    if (!image->bytes && errno == ENOMEM)
        return fail_null(error, "there is not enough memory to read %s; raise 'ulimit -v'", path);
    elf_cntl(image->elf, ELF_C_FDDONE);
    if (!image->elf || !gelf_getehdr(image->elf, &image->header))
        return fail_null(
            error, "%s is not an ELF file; name an x86-64 executable or shared library", path);
    if (!check_kind(image, error) || !read_segments(image, error) ||
        !check_section_table(image, error))
        return NULL;
    GElf_Shdr origins;
    Cursor file = cursor_over(image->bytes, image->size);
    if (image_section(image, ORIGINS_SECTION, &origins) && cursor_take(&file, origins.sh_offset, 1))
        image->origins = cursor_split(&file, origins.sh_size);
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(image->elf, &id);
    if (size > 0)
        image->build_id = build_id_from(id, (size_t)size);
    return g_steal_pointer(&image);
}

bool image_address_of(const Image *image, uint64_t file_offset, uint64_t *address)
{
    array_each (Segment, segment, image->segments)
        if (segment->executable && file_offset - segment->offset < segment->file_size) {
            *address = file_offset - segment->offset + segment->address;
            return true;
        }
    return false;
}

const Segment *image_segment_at(const Image *image, uint64_t address)
{
    if (image->generated) { /* one segment for each function, sorted */
        const Segment *segment = array_floor(image->segments, address);
        return segment && address - segment->address < segment->memory_size ? segment : NULL;
    }
    array_each (Segment, segment, image->segments)
        if (address - segment->address < segment->memory_size)
            return segment;
    return NULL;
}

Cursor image_bytes_at(const Image *image, uint64_t address)
{
    const Segment *segment = image_segment_at(image, address);
    uint64_t inside = segment ? address - segment->address : 0;
    if (!segment || inside >= segment->file_size)
        return (Cursor){image->bytes, image->bytes, true};
    return cursor_over(image->bytes + segment->offset + inside, segment->file_size - inside);
}

bool image_section(const Image *image, const char *name, GElf_Shdr *section)
{
    size_t names;
    if (elf_getshdrstrndx(image->elf, &names) != 0)
        return false;
    for (Elf_Scn *each = NULL; (each = elf_nextscn(image->elf, each));)
        if (gelf_getshdr(each, section) &&
            g_strcmp0(elf_strptr(image->elf, names, section->sh_name), name) == 0)
            return true;
    return false;
}

const char *image_section_name(const Image *image, const GElf_Shdr *section)
{
    const char *name = elf_strptr(image->elf, image->header.e_shstrndx, section->sh_name);
    return name ? name : "";
}

Cursor image_section_bytes(const Image *image, const GElf_Shdr *section)
{
    Cursor file = cursor_over(image->bytes, image->size);
    cursor_take(&file, section->sh_type == SHT_NOBITS ? UINT64_MAX : section->sh_offset, 1);
    return cursor_split(&file, section->sh_size);
}

Cursor image_appended_data(const Image *image)
{
    const GElf_Ehdr *header = &image->header;
    uint64_t end = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
    array_each (Segment, segment, image->segments)
        end = MAX(end, segment->offset + segment->file_size);
    sections_each (section, image)
        if (section.sh_type != SHT_NOBITS)
            end = MAX(end, section.sh_offset + section.sh_size);
    end = MIN(end, image->size);
    return cursor_over(image->bytes + end, image->size - end);
}

uint64_t image_loaded_size(const Image *image)
{
    uint64_t end = image->header.e_phoff + image->header.e_phnum * sizeof(Elf64_Phdr);
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(image->elf, i, &header); i++)
        if (header.p_filesz)
            end = MAX(end, header.p_offset + header.p_filesz);
    return MIN(end, image->size);
}

bool image_program_header(const Image *image, uint32_t type, GElf_Phdr *header)
{
    for (int i = 0; i < image->header.e_phnum; i++)
        if (gelf_getphdr(image->elf, i, header) && header->p_type == type)
            return true;
    return false;
}

char *image_code_digest(const Image *image)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    array_each (Segment, segment, image->segments) {
        uint64_t skipped = segment->offset ? 0 : MIN(sizeof(Elf64_Ehdr), segment->file_size);
        if (segment->executable)
            g_checksum_update(sum, image->bytes + segment->offset + skipped,
                              (gssize)(segment->file_size - skipped));
    }
    return g_strdup(g_checksum_get_string(sum));
}
