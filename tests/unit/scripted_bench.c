#include "tests/unit/scripted_bench.h"

#include "core/base/files.h"
#include "core/binary/elf/origins.h"

#include <math.h>

/* Both loops cross a 64-byte line. `formula` is a sum whose loop was folded away. */
__asm__(".text\n"
        ".irp name, hot, warm\n"
        ".p2align 6\n"
        ".type \\name, @function\n"
        "\\name: .fill 14, 4, 0x01c08348\n" /* add $1, %rax */
        "1: add (%rdi), %rax; add $8, %rdi; sub $1, %rsi; jnz 1b; ret\n"
        ".size \\name, . - \\name\n"
        ".endr\n"
        ".p2align 6\n"
        ".type formula, @function\n"
        "formula: lea -1(%rdi), %rax; imul %rdi, %rax; shr %rax; ret\n"
        ".size formula, . - formula\n");

enum {
    LOOP_AT = 56,
    HERTZ = 4000
};

typedef struct {
    Bench bench;
    Script script;
    GRand *random;
    double clock;
    GHashTable *offsets; /* of `hot`, by a copy's path */
} Scripted;

char *scripted_program(void)
{
    static char path[PATH_MAX];
    return *path ? path : realpath("/proc/self/exe", path);
}

double scripted_noise(GRand *random, double noise, double spoiled)
{
    double radius = sqrt(-2 * log(1 - g_rand_double(random)));
    double normal = radius * cos(2 * G_PI * g_rand_double(random));
    return noise * normal + (g_rand_double(random) < spoiled ? 0.3 : 0);
}

/* In a copy, the jumps from the old entry show where the function went. */
static uint64_t entry_of(Image *image, const char *name, bool follows_jump)
{
    g_autofree char *old_name = g_strconcat(OLD_SYMBOL_PREFIX, name, NULL);
    array_each (Symbol, function, image_functions(image)) {
        uint64_t address = function->start;
        if (g_strcmp0(function->name, name) != 0 && g_strcmp0(function->name, old_name) != 0)
            continue;
        for (Insn insn; follows_jump &&
                        insn_decode(image_bytes_at(image, address), address, &insn) &&
                        insn.kind == INSN_JUMP;)
            address = insn.target;
        return address;
    }
    g_assert_not_reached();
}

static unsigned offset_in(Scripted *scripted, const Program *program)
{
    if (!program->stand_ins || !program->stand_ins->len)
        return AS_BUILT;
    const char *path = array_at(program->stand_ins, StandIn, 0)->copy;
    if (!g_hash_table_contains(scripted->offsets, path)) {
        g_autoptr(Image) image = image_open(path, NULL);
        g_hash_table_insert(scripted->offsets, g_strdup(path),
                            KEY(entry_of(image, "hot", true) % 64));
    }
    return GPOINTER_TO_UINT(g_hash_table_lookup(scripted->offsets, path));
}

static bool has_fault(Scripted *scripted, const Program *program, unsigned fault)
{
    return scripted->script.fault == fault &&
           scripted->bench.results.runs > scripted->script.bad_after &&
           offset_in(scripted, program) == scripted->script.bad_offset;
}

static bool run(Bench *bench, const Program *program, Outcome *outcome, GError **error)
{
    Scripted *scripted = (Scripted *)bench;
    const Script *script = &scripted->script;
    g_assert_false(bench->state.interrupted); /* nothing may be started after Ctrl-C */
    double seconds = script->seconds(script, program->words, offset_in(scripted, program)) *
                     exp(scripted_noise(scripted->random, script->noise, script->spoiled));
    scripted->clock += seconds;
    if (script->interrupt_at && scripted->clock > script->interrupt_at) {
        bench->state.interrupted = true;
        g_set_error_literal(error, UOPSCOPE_ERROR, ERROR_INTERRUPTED, "interrupted");
        return false;
    }
    bench->results.runs++;
    *outcome = (Outcome){.exit_status = has_fault(scripted, program, FAULT_STATUS),
                         .seconds = seconds,
                         .cpu_seconds = seconds,
                         .metric = bench_has_metric(bench) ? 0 : NAN};
    outcome->digests[OUTPUT_STANDARD][0] = (char)has_fault(scripted, program, FAULT_OUTPUT);
    return true;
}

static bool run_pair(Bench *bench, const Program programs[2], Outcome outcomes[2], GError **error)
{
    return run(bench, &programs[0], &outcomes[0], error) &&
           run(bench, &programs[1], &outcomes[1], error);
}

static bool hinder(Bench *bench, const Program *program, Hindrance how, Outcome *outcome,
                   GError **error)
{
    if (!run(bench, program, outcome, error))
        return false;
    const Script *script = &((Scripted *)bench)->script;
    outcome->cpu_seconds *= 1 - script->cut_part - (how == HINDRANCE_HALF) * script->fixed_part / 2;
    return true;
}

static void add_samples(Profile *profile, const char *original, const char *file, double samples,
                        bool moves)
{
    Module *module = NULL;
    pointers_each (Module, known, profile->modules)
        module = g_str_equal(known->path, original) ? known : module;
    if (!module)
        g_ptr_array_add(profile->modules,
                        module = module_new(original, MODULE_FILE, image_open(file, NULL)));
    double hot = round(0.92 * samples), warm = round(0.08 * samples);
    tally_add(&module_site(module, entry_of(module->image, "hot", moves) + LOOP_AT)->tally,
              &(Tally){.samples = (uint64_t)hot, .time = hot});
    tally_add(&module_site(module, entry_of(module->image, "warm", moves) + LOOP_AT)->tally,
              &(Tally){.samples = (uint64_t)warm, .time = warm});
}

static bool sample(Bench *bench, const Program *program, Profile *profile, Outcome *outcome,
                   GError **error)
{
    if (!run(bench, program, outcome, error))
        return false;
    Recording *recording = g_new(Recording, 1);
    *recording = (Recording){.header = header_new(),
                             .fd = -1,
                             .event_by_id = g_hash_table_new(NULL, NULL),
                             .preview = array_new(SamplePlace)};
    struct perf_event_attr timer = {.freq = 1, .sample_freq = HERTZ};
    header_add_event(recording->header, &timer, "cpu-clock")->role = ROLE_TIMER;
    g_ptr_array_add(profile->recordings, recording);
    if (!program->stand_ins)
        add_samples(profile, scripted_program(), scripted_program(), HERTZ * outcome->seconds,
                    false);
    else
        array_each (StandIn, stand_in, program->stand_ins)
            add_samples(profile, stand_in->original, stand_in->copy, HERTZ * outcome->seconds,
                        !has_fault((Scripted *)bench, program, FAULT_OLD_CODE));
    return true;
}

static bool can_stand_in(Bench *bench, char **words, const char *path, GError **error)
{
    if (!bench->directory)
        bench->directory = g_dir_make_tmp("uopscope-test-XXXXXX", error);
    return bench->directory;
}

static double elapsed(const Bench *bench)
{
    return ((const Scripted *)bench)->clock;
}

Bench *scripted_bench_new(Script script)
{
    static const BenchOperations operations = {run,          run_pair, NULL, sample,
                                               can_stand_in, elapsed,  NULL, hinder};
    Scripted *scripted = g_new(Scripted, 1);
    BenchOptions options = {.budget = script.budget,
                            .threshold = 0.01,
                            .pairing = PAIRING_ALTERNATE,
                            .has_metric = script.has_metric,
                            .has_hooks = true}; /* so compare copies no files */
    *scripted = (Scripted){.bench = bench_start(&operations, &options),
                           .script = script,
                           .random = g_rand_new_with_seed(script.seed),
                           .offsets = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    bench_ask_pairing(&scripted->bench, false, NULL);
    g_random_set_seed(script.seed); /* scale shuffles its sizes */
    return &scripted->bench;
}

void scripted_bench_free(Bench *bench)
{
    Scripted *scripted = (Scripted *)bench;
    if (bench->directory)
        file_remove_tree(bench->directory);
    g_free((char *)bench->directory);
    bench_clear(bench);
    g_hash_table_unref(scripted->offsets);
    g_rand_free(scripted->random);
    g_free(scripted);
}
