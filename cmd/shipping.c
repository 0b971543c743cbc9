#include "cmd/shipping.h"

#include "core/base/scratch.h"
#include "core/base/text.h"
#include "core/binary/debug/debug_files.h"
#include "core/binary/elf/origins.h"
#include "core/binary/elf/relocations.h"
#include "core/rewrite/finish.h"
#include "core/verify/verify.h"

static void add_input(GPtrArray *lines, const char *kind, const char *path)
{
    g_autoptr(GMappedFile) file =
        g_str_equal(path, "-") ? NULL : g_mapped_file_new(path, FALSE, NULL);
    g_autoptr(GBytes) bytes = file ? g_mapped_file_get_bytes(file) : NULL;
    g_autofree char *digest = bytes ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes) : NULL;
    g_ptr_array_add(lines,
                    digest ? g_strdup_printf("%s: %s, sha256 %s", kind, text_basename(path), digest)
                           : g_strdup_printf("%s: from a pipe", kind));
}

/* It holds no time and no folder, so that the same inputs give the same bytes. */
static GStrv provenance_of(const Shipment *shipment, Image *original)
{
    const Reporting *reporting = shipment->reporting;
    GPtrArray *lines = g_ptr_array_new();
    g_autofree char *id = build_id_hex(&original->build_id),
                    *digest = id ? NULL : image_code_digest(original);
    g_ptr_array_add(lines,
                    id ? g_strconcat("original: build-id ", id, NULL)
                       : g_strconcat("original: no build-id, md5 of its code ", digest, NULL));
    if (image_debug_file(original))
        g_ptr_array_add(
            lines, g_strconcat("debug file: ", text_basename(image_debug_file(original)), NULL));
    for (char **input = reporting->inputs; input && *input; input++)
        add_input(lines, "recording", *input);
    if (shipment->trial)
        add_input(lines, "trial", shipment->trial);
    for (unsigned i = 0;
         !shipment->trial && !shipment->is_counting && i < reporting->scope.cpus->len; i++)
        g_ptr_array_add(lines,
                        g_strconcat("cpu: ", ((CpuModel *)reporting->scope.cpus->pdata[i])->name,
                                    reporting->calibration ? ", calibrated" : "", NULL));
    g_ptr_array_add(lines, g_strconcat("options: ", shipment->options, NULL));
    g_ptr_array_add(lines, NULL);
    return (GStrv)g_ptr_array_free(lines, FALSE);
}

/* A core dump holds the first page of each file. */
static bool shows_build_id_in_core(const Image *image)
{
    GElf_Phdr header;
    for (int i = 0; image->build_id.size && gelf_getphdr(image->elf, i, &header); i++)
        if (header.p_type == PT_NOTE && header.p_offset < SMALL_PAGE_BYTES &&
            header.p_offset + header.p_filesz <= MIN(SMALL_PAGE_BYTES, image->size) &&
            memmem(image->bytes + header.p_offset, header.p_filesz, image->build_id.bytes,
                   image->build_id.size))
            return true;
    return false;
}

static void tell_of_limits(const Shipment *shipment, Image *original, const Image *copy,
                           const Finishing *finishing)
{
    const char *name = shipment->destination.path;
    g_autofree char *real = realpath(shipment->original, NULL);
    if (shipment->debug_file)
        warn(shipment->warnings, "debug-file", "The debug file %s was made from %s.",
             shipment->debug_file, image_debug_file(original));
    if (finishing->debug_failure)
        warn(shipment->warnings, "no-debug-info",
             "%s has no debug information, since the original's cannot be rewritten: %s.", name,
             finishing->debug_failure->message);
    if (finishing->has_split_units)
        warn(shipment->warnings, "partial-debug-info",
             "The moved code of %s has source lines, but no variables or inlined frames: "
             "those are in .dwo files, which are not rewritten.",
             name);
    if (shows_build_id_in_core(original) && !shows_build_id_in_core(copy))
        warn(
            shipment->warnings, "no-build-id-in-core",
            "Core dumps of %s will not show its build-id: its first page has no room for the note.",
            name);
    if (real && g_regex_match_simple("^/(usr/(?!local/)|lib\\w*/|s?bin/)", real, G_REGEX_RAW, 0)) {
        g_autofree char *sign =
            shipment->is_counting
                ? g_strdup("Make it again after one.")
                : g_strdup_printf(
                      "After an update, 'uopscope verify %s %s' fails; make the copy again then.",
                      shipment->original, name);
        warn(shipment->warnings, "system-file",
             "%s will not get the security updates of the system's %s. %s", name,
             image_is_library(original) ? "library" : "program", sign);
    }
}

/* The user did not name this file, so only the debug file of an earlier copy may give way. */
static bool check_debug_target(const char *path, GError **error)
{
    g_autoptr(GMappedFile) file =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    size_t size = file ? g_mapped_file_get_length(file) : 0;
    return access(path, F_OK) != 0 ||
           (size && memmem(g_mapped_file_get_contents(file), size, MOVED_CODE_SECTION,
                           sizeof(MOVED_CODE_SECTION))) ||
           fail(error,
                "its debug file would replace %s, which uopscope did not make; move that, or "
                "choose another name",
                path);
}

bool shipment_write(Shipment *shipment, GError **error)
{
    g_autoptr(Scratch) scratch = scratch_new(error);
    g_autoptr(Image) original = scratch ? image_open(shipment->original, error) : NULL,
                     draft = original ? image_open(shipment->draft, error) : NULL;
    if (!draft)
        return false;
    g_autofree char *path = g_build_filename(scratch->path, "copy", NULL),
                    *debug_path = g_build_filename(scratch->path, "debug", NULL),
                    *debug_target = g_strconcat(shipment->destination.path, ".debug", NULL);
    g_auto(GStrv) provenance = provenance_of(shipment, original);
    Finishing finishing = {path, debug_path, text_basename(debug_target), .provenance = provenance};
    g_autoptr(Image) copy =
        rewrite_finish(original, draft, &finishing, error) ? image_open(path, error) : NULL;
    G_GNUC_UNUSED g_autoptr(GError) debug_failure = finishing.debug_failure;
    if (!copy)
        return false;
    if (!shipment->is_counting && !verify_copy(original, copy, &(Verified){0}, error)) {
        g_prefix_error(error, "the copy failed verification, which is a bug in uopscope: ");
        return false;
    }
    Destination debug = shipment->destination;
    debug.path = finishing.has_debug_file ? debug_target : NULL;
    if (!destination_spare(image_debug_file(original), error) || !destination_claim(debug, error) ||
        (debug.path &&
         (!check_debug_target(debug.path, error) ||
          !destination_write_like(debug, debug_path, image_debug_file(original), error))) ||
        !destination_write_like(shipment->destination, path, shipment->original, error))
        return false;
    shipment->debug_file = g_strdup(debug.path);
    tell_of_limits(shipment, original, copy, &finishing);
    return true;
}
