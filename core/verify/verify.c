#include "core/verify/checker.h"

bool checker_fault(Checker *checker, uint64_t address, const char *format, ...)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&checker->lock);
    if (checker->fault && checker->fault_address <= address)
        return false;
    va_list arguments;
    va_start(arguments, format);
    g_free(checker->fault);
    checker->fault = g_strdup_vprintf(format, arguments);
    checker->fault_address = address;
    va_end(arguments);
    return false;
}

static void checker_clear(Checker *checker)
{
    stubs_free(checker->stubs);
    g_array_unref(checker->origins);
    g_array_unref(checker->old_frames);
    g_array_unref(checker->new_frames);
    g_array_unref(checker->covered);
    g_hash_table_unref(checker->pointers);
    g_mutex_clear(&checker->lock);
    g_free(checker->marks);
    g_free(checker->fault);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Checker, checker_clear)

static void check_origins(Checker *checker)
{
    const OriginsHeader *header = &checker->header;
    const Segment *segment = image_segment_at(checker->copy, header->start);
    Cursor code = image_bytes_at(checker->copy, header->start);
    if (!segment || !segment->executable || segment->writable || header->end <= header->start ||
        header->end - header->start > cursor_left(&code) || !checker->origins->len ||
        image_segment_at(checker->original, header->start)) {
        checker_fault(checker, header->start, "the moved code is not in a segment of its own");
        return;
    }
    const Origin *first = array_at(checker->origins, Origin, 0);
    array_each (Origin, origin, checker->origins)
        if (origin->offset >= header->end - header->start ||
            (origin > first && origin->offset <= origin[-1].offset))
            checker_fault(checker, header->start + origin->offset,
                          "the table of original addresses is out of order");
}

/* Whether a debugger would put breakpoints in the copy by the original's line tables. */
static bool has_old_lines(const Checker *checker)
{
    static const char *const names[] = {".debug_line", ".zdebug_line", ".gnu_debuglink"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        GElf_Shdr twin, old;
        if (!image_section(checker->copy, names[i], &twin) ||
            !image_section(checker->original, names[i], &old))
            continue;
        Cursor now = image_section_bytes(checker->copy, &twin),
               before = image_section_bytes(checker->original, &old);
        if (cursor_left(&now) == cursor_left(&before) &&
            !memcmp(now.at, before.at, cursor_left(&now)))
            return true;
    }
    return false;
}

bool verify_copy(Image *original, Image *copy, Verified *verified, GError **error)
{
    BuildId source = image_original_build_id(copy);
    g_autofree char *was = build_id_hex(&source), *is = build_id_hex(&original->build_id);
    if (g_strcmp0(was, is) != 0)
        return fail(error,
                    "the original is now another build, with another build-id (%s, not %s); if it "
                    "was updated, make the copy again",
                    is ? is : "none", was ? was : "none");
    g_auto(Checker) checker = {.original = original,
                               .copy = copy,
                               .stubs = stubs_new(original),
                               .old_frames = unwind_entries(original),
                               .new_frames = unwind_entries(copy),
                               .covered = array_new(Covered),
                               .pointers = g_hash_table_new(NULL, NULL)};
    checker.has_old_lines = has_old_lines(&checker);
    checker.origins = image_origins(copy, &checker.header);
    /* These tables are loaded on first use, which must come before the threads start. */
    image_functions(original);
    image_relocations(original);
    image_relocations(copy);
    /* Each check assumes that the earlier ones passed. */
    void (*const steps[])(Checker *) = {check_origins,  check_headers,   mark_new_code,
                                        find_crossings, check_new_code,  check_old_code,
                                        check_data,     check_old_frames};
    for (size_t i = 0; i < G_N_ELEMENTS(steps) && !checker.fault; i++)
        steps[i](&checker);
    *verified = checker.verified;
    return !checker.fault ||
           fail(error, "at 0x%" PRIx64 ", %s", checker.fault_address, checker.fault);
}
