#include "core/binary/debug/debug_files.h"

#include "core/base/files.h"
#include "core/binary/debug/unpack.h"
#include "core/binary/elf/origins.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>

#define DEBUG_ROOT "/usr/lib/debug"

/* Symbols and DWARF have separate libdw sessions, so that symbols never wait for decompression. */
struct DebugFiles {
    Dwfl *symbols, *lines;
    Dwfl_Module *symbol_module;
    Elf *lent; /* for the session that is starting */
    Dwarf *dwarf, *supplement;
    Elf *supplement_elf;
    const char *supplement_name;
    char *dwarf_path, *last_found; /* the file that holds the DWARF, and the last that was found */
    GPtrArray *copies;             /* UnpackedElf, from which libdw reads */
    GError *failure;
    GThread *reader; /* while it runs, it owns all but the symbols' session */
};

void debug_files_free(DebugFiles *files)
{
    if (!files)
        return;
    g_clear_pointer(&files->reader, g_thread_join);
    dwfl_end(files->symbols);
    dwfl_end(files->lines);
    dwarf_end(files->supplement);
    elf_end(files->supplement_elf);
    g_ptr_array_unref(files->copies);
    g_clear_error(&files->failure);
    g_free(files->dwarf_path);
    g_free(files->last_found);
    g_free(files);
}

static DebugFiles *files_of(Image *image)
{
    if (!image->debug) {
        image->debug = g_new0(DebugFiles, 1);
        image->debug->copies = g_ptr_array_new_with_free_func((GDestroyNotify)unpacked_elf_free);
    }
    return image->debug;
}

static GError **first_failure(Image *image)
{
    return image->debug->failure ? NULL : &image->debug->failure;
}

static bool debuginfod_allowed;

void image_allow_debuginfod(bool allow)
{
    debuginfod_allowed = allow;
}

static char *installed_debug_path(const BuildId *id)
{
    g_autofree char *hex = build_id_hex(id);
    return hex ? g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2) : NULL;
}

/* libdw keeps each debug file open, so a few descriptors are reserved for writing the report. */
static bool has_spare_descriptors(void)
{
    enum {
        SPARE = 8
    };
    auto_fd int lowest = open("/", O_PATH | O_CLOEXEC);
    return lowest >= 0 && lowest < getdtablesize() - SPARE;
}

static bool holds_file(const char *directory, const char *subdirectory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, subdirectory, name, NULL);
    return access(path, F_OK) == 0;
}

/* Whether any of the places where libdw looks by name holds a file. */
static bool has_namesake(const char *file, const char *link)
{
    g_autofree char *directory = g_path_get_dirname(file), *own = g_path_get_basename(file),
                    *name = link ? g_strdup(link) : g_strconcat(own, ".debug", NULL);
    bool found = holds_file(directory, ".", name);
    for (const char **each = (const char *[]){name, link ? NULL : own, NULL}; *each; each++) {
        found |= holds_file(directory, ".debug", *each) || holds_file(DEBUG_ROOT, ".", *each);
        for (const char *tail = directory; (tail = strchr(tail, '/'));)
            found |= holds_file(DEBUG_ROOT, ++tail, *each);
    }
    return found;
}

/* A search that fails ends by loading the debuginfod client, whose libraries take long to link. */
static bool is_worth_searching(const Image *image, const char *file, const char *link,
                               GElf_Word checksum)
{
    bool may_be_supplement = link && !checksum;
    if (debuginfod_allowed || may_be_supplement || !file)
        return true;
    g_autofree char *installed = installed_debug_path(&image->build_id),
                    *resolved = realpath(file, NULL);
    return (installed && access(installed, F_OK) == 0) || has_namesake(file, link) ||
           (resolved && has_namesake(resolved, link));
}

/*
 * Only DEBUGINFOD_URLS turns libdw's downloads off. It is cleared for the search and then restored,
 * since the commands that we start must inherit it.
 */
static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                           const char *file, const char *link, GElf_Word checksum, char **found)
{
    Image *image = *data;
    if (!has_spare_descriptors()) {
        image->lacks_descriptors = true;
        return -1;
    }
    /* A rewritten copy has a build-id of its own, and the debug file of its original. */
    BuildId original = image_original_build_id(image);
    g_autofree char *path = installed_debug_path(&original);
    if (path && g_strcmp0(file, name) == 0 && access(path, R_OK) == 0)
        return open(*found = g_steal_pointer(&path), O_RDONLY | O_CLOEXEC);
    if (!is_worth_searching(image, file, link, checksum)) {
        errno = 0;
        return -1;
    }
    static GMutex lock;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    g_autofree char *servers = debuginfod_allowed ? NULL : g_strdup(g_getenv("DEBUGINFOD_URLS"));
    if (servers) /* unsetenv would race with threads that call getenv */
        g_setenv("DEBUGINFOD_URLS", "", TRUE);
    int fd = dwfl_standard_find_debuginfo(module, data, name, base, file, link, checksum, found);
    if (servers)
        g_setenv("DEBUGINFOD_URLS", servers, TRUE);
    return fd;
}

static int note_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                           const char *file, const char *link, GElf_Word checksum, char **found)
{
    DebugFiles *files = ((Image *)*data)->debug;
    int fd = find_debug_file(module, data, name, base, file, link, checksum, found);
    g_free(files->last_found);
    files->last_found = fd < 0 ? NULL : g_strdup(*found);
    return fd;
}

/* Hands libdw the mapped file, so that it holds no descriptor for each binary. */
static int lend_elf(G_GNUC_UNUSED Dwfl_Module *module, void **data, const char *name,
                    G_GNUC_UNUSED Dwarf_Addr base, char **file, Elf **elf)
{
    *file = strdup(name);
    *elf = elf_begin(-1, ELF_C_READ_MMAP, ((Image *)*data)->debug->lent);
    return -1;
}

/* Reports the module at its link address, so that libdw's addresses are ELF addresses. */
static Dwfl_Module *report(Dwfl *session, Image *image, Elf *elf, const char *path)
{
    GElf_Phdr first = {0};
    image_program_header(image, PT_LOAD, &first);
    Dwfl_Module *module =
        dwfl_report_module(session, path, first.p_vaddr & -first.p_align, UINT64_C(1) << 57);
    dwfl_report_end(session, NULL, NULL);
    void **data;
    if (!elf || !dwfl_module_info(module, &data, NULL, NULL, NULL, NULL, NULL, NULL))
        return NULL;
    *data = image;
    image->debug->lent = elf;
    Dwarf_Addr bias;
    return dwfl_module_getelf(module, &bias) ? module : NULL;
}

Dwfl_Module *image_debug(Image *image)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = lend_elf,
                                             .find_debuginfo = find_debug_file};
    DebugFiles *files = files_of(image);
    if (!files->symbols) {
        files->symbols = dwfl_begin(&callbacks);
        files->symbol_module = report(files->symbols, image, image->elf, image->path);
    }
    return files->symbol_module;
}

/* An open ELF file, or a decompressed copy of one. */
typedef struct {
    Elf *elf; /* NULL if it cannot be read */
    int fd;   /* -1 for a copy */
} DwarfFile;

static void dwarf_file_clear(DwarfFile *file)
{
    elf_end(file->elf);
    fd_close(&file->fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DwarfFile, dwarf_file_clear)

static DwarfFile open_as_is(Image *image, const char *path)
{
    struct stat status;
    int fd = file_open_regular(path, &status, NULL);
    if (fd < 0 && !has_spare_descriptors())
        image->lacks_descriptors = true;
    return (DwarfFile){fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL), fd};
}

static DwarfFile unpack(Image *image, Elf *elf)
{
    UnpackedElf *copy = unpacked_elf_new(elf, first_failure(image));
    if (copy)
        g_ptr_array_add(image->debug->copies, copy);
    return (DwarfFile){copy ? elf_begin(-1, ELF_C_READ_MMAP, copy->elf) : NULL, -1};
}

/* Makes a copy only for zstd, since libdw finds .dwo files from the descriptor's path. */
static DwarfFile open_readable(Image *image, const char *path)
{
    DwarfFile file = open_as_is(image, path);
    if (!file.elf || !elf_has_zstd_sections(file.elf))
        return file;
    DwarfFile copy = unpack(image, file.elf);
    dwarf_file_clear(&file);
    return copy;
}

/* Opens the image's own file, or copies its mapping if the path now names another file. */
static DwarfFile open_again(Image *image)
{
    struct stat now;
    bool is_there = stat(image->path, &now) == 0 && now.st_dev == image->status.st_dev &&
                    now.st_ino == image->status.st_ino;
    return is_there ? open_readable(image, image->path) : unpack(image, image->elf);
}

/* Takes over `taken`, which is the file at `path` or a copy of it. */
static void load_dwarf(Image *image, DwarfFile taken, const char *path)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = lend_elf,
                                             .find_debuginfo = note_debug_file};
    DebugFiles *files = image->debug;
    g_auto(DwarfFile) file = taken;
    dwfl_end(files->lines);
    files->lines = dwfl_begin(&callbacks);
    Dwfl_Module *module = report(files->lines, image, file.elf, path);
    Dwarf_Addr bias;
    const char *separate = NULL;
    files->dwarf = module ? dwfl_module_getdwarf(module, &bias) : NULL;
    dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, &separate);
    g_free(files->dwarf_path);
    files->dwarf_path = g_strdup(separate ? separate : path);
    elf_cntl(file.elf, ELF_C_FDREAD);
}

Cursor dwarf_section_bytes(Dwarf *dwarf, const char *name)
{
    Elf *elf = dwarf_getelf(dwarf);
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *own =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        const char *suffix = own ? strstr(own, "debug_") : NULL;
        Elf_Data *data = suffix && g_str_equal(suffix + strlen("debug_"), name)
                             ? elf_getdata(section, NULL)
                             : NULL;
        if (data && data->d_buf)
            return cursor_over(data->d_buf, data->d_size);
    }
    return cursor_over("", 0);
}

/* .debug_sup holds a version, a flag, the other file's name, and a checksum that both share. */
static const char *read_supplement_link(Dwarf *dwarf, BuildId *checksum)
{
    Cursor link = dwarf_section_bytes(dwarf, "sup");
    cursor_take(&link, 3, 1);
    const char *name = cursor_string(&link);
    Cursor sum = cursor_split(&link, cursor_leb128(&link, false));
    *checksum = build_id_from(sum.at, cursor_left(&sum));
    return link.failed ? NULL : name;
}

/* Attaches dwz's shared file. `wanted` is the checksum that it must have, or NULL for no check. */
static void attach_supplement(Image *image, const char *path, const BuildId *wanted)
{
    DebugFiles *files = image->debug;
    g_auto(DwarfFile) file = open_readable(image, path);
    BuildId found;
    if (file.elf && (file.fd < 0 || elf_cntl(file.elf, ELF_C_FDREAD) == 0)) {
        files->supplement_elf = g_steal_pointer(&file.elf);
        files->supplement = dwarf_begin_elf(files->supplement_elf, DWARF_C_READ, NULL);
    }
    if (files->supplement && (!wanted || (read_supplement_link(files->supplement, &found) &&
                                          build_id_equal(wanted, &found))))
        dwarf_setalt(files->dwarf, files->supplement);
}

/* libdw finds and checks the file of dwz's GNU form, but not that of its DWARF 5 form. */
static void find_supplement(Image *image)
{
    DebugFiles *files = image->debug;
    const void *id;
    BuildId wanted;
    if (dwelf_dwarf_gnu_debugaltlink(files->dwarf, &files->supplement_name, &id) > 0) {
        if (files->last_found && file_has_zstd_sections(files->last_found))
            attach_supplement(image, files->last_found, NULL);
    } else if ((files->supplement_name = read_supplement_link(files->dwarf, &wanted))) {
        g_autofree char *holder = realpath(files->dwarf_path, NULL),
                        *directory = g_path_get_dirname(holder ? holder : "/"),
                        *path = g_canonicalize_filename(files->supplement_name, directory);
        attach_supplement(image, path, &wanted);
    }
}

static bool has_own_dwarf(const Image *image)
{
    GElf_Shdr section;
    return image_section(image, ".debug_info", &section) ||
           image_section(image, ".zdebug_info", &section);
}

static __attribute__((noreturn)) void run_out_of_memory(void)
{
    g_error("libdw failed to allocate memory");
}

/*
 * Loads the debug file that a package installed under the image's build-id; false if there is none.
 * Distributions compress these, and left to libdw that would take most of a short report's time.
 */
static bool load_installed(Image *image)
{
    g_autofree char *link = installed_debug_path(&image->build_id),
                    *path = link ? realpath(link, NULL) : NULL;
    if (!path)
        return false;
    g_auto(DwarfFile) file = open_as_is(image, path);
    const void *id;
    ssize_t size = file.elf ? dwelf_elf_gnu_build_id(file.elf, &id) : 0;
    BuildId found = size > 0 ? build_id_from(id, (size_t)size) : (BuildId){0};
    if (!build_id_equal(&found, &image->build_id) || !file_has_compressed_sections(path))
        return false;
    load_dwarf(image, unpack(image, file.elf), path);
    return true;
}

static void *read_dwarf(void *data)
{
    Image *image = data;
    DebugFiles *files = image->debug;
    bool is_installed = !has_own_dwarf(image) && load_installed(image);
    if (!is_installed)
        load_dwarf(image, open_again(image), image->path);
    g_autofree char *separate =
        g_strcmp0(files->dwarf_path, image->path) == 0 ? NULL : g_strdup(files->dwarf_path);
    if (separate && !is_installed && file_has_zstd_sections(separate))
        load_dwarf(image, open_readable(image, separate), separate);
    if (files->dwarf) {
        dwarf_new_oom_handler(files->dwarf, run_out_of_memory);
        find_supplement(image);
    } else if (has_own_dwarf(image) || separate) {
        (void)fail(first_failure(image), "libdw says '%s'", dwfl_errmsg(-1));
    }
    return NULL;
}

void image_await_dwarf(Image *image)
{
    g_clear_pointer(&files_of(image)->reader, g_thread_join);
}

Dwarf *image_dwarf(Image *image)
{
    if (image->generated)
        return NULL;
    DebugFiles *files = files_of(image);
    image_await_dwarf(image);
    if (!files->lines)
        read_dwarf(image);
    return files->dwarf;
}

void image_read_dwarf_ahead(Image *image)
{
    if (image->generated)
        return;
    image_debug(image); /* the two sessions must not start at once */
    DebugFiles *files = files_of(image);
    if (!files->reader && !files->lines)
        files->reader = g_thread_try_new("dwarf", read_dwarf, image, NULL);
}

const char *image_supplement_name(Image *image)
{
    return image_dwarf(image) ? image->debug->supplement_name : NULL;
}

const char *image_debug_file(Image *image)
{
    return image_dwarf(image) && !g_str_equal(image->debug->dwarf_path, image->path)
               ? image->debug->dwarf_path
               : NULL;
}

bool file_has_compressed_sections(const char *path)
{
    struct stat status;
    auto_fd int fd = file_open_regular(path, &status, NULL);
    g_autoptr(Elf) elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_COMPRESSED))
            return true;
    return false;
}

bool file_has_zstd_sections(const char *path)
{
    struct stat status;
    auto_fd int fd = file_open_regular(path, &status, NULL);
    g_autoptr(Elf) elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
    return elf && elf_has_zstd_sections(elf);
}

char *image_why_no_lines(Image *image)
{
    bool is_read = image_dwarf(image);
    const GError *failure = files_of(image)->failure;
    if (image->lacks_descriptors)
        return g_strdup("its debug file could not be looked for, with so many open files; raise "
                        "'ulimit -Hn'");
    if (failure)
        return g_strdup_printf("its debug information cannot be read: %s", failure->message);
    if (is_read && has_own_dwarf(image))
        return g_strdup("its debug information covers none of its code, or is damaged");
    GElf_Word checksum;
    const char *link = dwelf_elf_gnu_debuglink(image->elf, &checksum);
    GElf_Shdr symbols;
    if (link)
        return g_strdup_printf("its debug information was moved to %s, which is missing or of "
                               "another build; install its debug package, or put that file "
                               "beside it",
                               link);
    return g_strdup(image_section(image, ".symtab", &symbols)
                        ? "it was built without -g, or its debug information was stripped"
                        : "it is stripped; use the unstripped build, or install its debug package");
}
