#include "core/model/simulator.h"

#include "core/recording/counts.h"

enum {
    USUAL_WAYS = 8,
    /*
     * A stretch of the path starts with the caches as the last one left them, so its first runs
     * only warm them up.
     */
    WARM_UP_RUNS = 8192
};

/* A set-associative cache with least-recently-used replacement. */
typedef struct {
    unsigned sets, ways;
    uint64_t *tags;
} Cache;

static bool cache_misses(const Cache *cache, uint64_t index, uint64_t tag)
{
    if (!cache->ways)
        return false;
    uint64_t *set = cache->tags + index % cache->sets * cache->ways, moving = tag;
    for (unsigned way = 0; way < cache->ways; way++) {
        uint64_t found = set[way];
        set[way] = moving;
        if (found == tag)
            return false;
        moving = found;
    }
    return true;
}

unsigned structure_capacity(const CpuCore *core, Structure structure)
{
    return (unsigned[]){core->uop_cache_sets ? core->uop_cache_ops : 0, core->l1i_lines,
                        core->itlb_pages, core->btb_entries}[structure];
}

static Cache cache_of(const CpuModel *cpu, Structure structure)
{
    const CpuCore *core = cpu->core;
    unsigned entries = structure_capacity(core, structure), ways = USUAL_WAYS;
    if (structure == STRUCTURE_UOP_CACHE && entries) {
        ways = (entries / core->way_slots + core->uop_cache_sets / 2) / core->uop_cache_sets;
        entries = ways * core->uop_cache_sets;
    } else if (structure == STRUCTURE_ITLB && entries <= 64) {
        ways = entries;
    }
    return entries ? (Cache){entries / ways, ways, g_new0(uint64_t, entries)} : (Cache){0};
}

void simulator_add_pieces(const Layout *layout, unsigned first, unsigned last, uint64_t bias,
                          GArray *pieces)
{
    unsigned known = pieces->len;
    for (const LayoutInsn *insn = layout_of(layout, first); insn <= layout_of(layout, last);
         insn++) {
        const CacheWindow *window = &layout->windows[insn->window];
        Piece piece = {bias + insn->address,
                       window->cached ? (bias + window->address) << 8 | insn->way : 0,
                       insn->slots,
                       insn->microcoded,
                       insn->in_loop_buffer,
                       0,
                       0,
                       0};
        Piece *before = pieces->len > known ? array_at(pieces, Piece, pieces->len - 1) : NULL;
        if (before &&
            (insn->fused || (before->entry == piece.entry &&
                             before->address / WINDOW_BYTES == piece.address / WINDOW_BYTES &&
                             before->is_microcoded == piece.is_microcoded)))
            before->uops += piece.uops;
        else
            g_array_append_val(pieces, piece);
    }
}

typedef struct {
    const CpuModel *cpu;
    Cache caches[STRUCTURES];
    GHashTable *predicted; /* the branches that have been in the buffer */
    bool in_mite, was_in_mite, is_warm;
    PlayedRun *before;
    unsigned free_slots; /* in the open entry, where entries span lines */
    uint64_t entry_line; /* in which that began */
} Player;

static void fetch(Player *player, PlayedRun *run, uint64_t start, uint64_t end)
{
    for (uint64_t line = start / LINE_BYTES; line <= (end - 1) / LINE_BYTES; line++) {
        uint64_t page = line * LINE_BYTES / SMALL_PAGE_BYTES;
        run->misses[STRUCTURE_L1I] +=
            cache_misses(&player->caches[STRUCTURE_L1I], line, line) && player->is_warm;
        run->misses[STRUCTURE_ITLB] +=
            cache_misses(&player->caches[STRUCTURE_ITLB], page, page) && player->is_warm;
    }
}

/* A branch's first miss is not counted: the real BTB may know it from before the stretch. */
static void predict(Player *player, PlayedRun *run, uint64_t branch)
{
    if (cache_misses(&player->caches[STRUCTURE_BTB], (branch * UINT64_C(0x9e3779b97f4a7c15)) >> 40,
                     branch) &&
        !g_hash_table_add(player->predicted, KEY(branch)))
        run->misses[STRUCTURE_BTB] += player->is_warm;
}

/* Uop cache entries that span lines are filled from a branch's target on, into the next line. */
static unsigned spanning_misses(Player *player, const Piece *piece)
{
    uint64_t line = piece->address / LINE_BYTES;
    unsigned misses = 0, placed = line > player->entry_line + 1 ? 0 : player->free_slots;
    for (; placed < piece->uops; placed += player->cpu->core->way_slots) {
        misses +=
            cache_misses(&player->caches[STRUCTURE_UOP_CACHE], line, piece->address << 8 | placed);
        player->entry_line = line;
    }
    player->free_slots = placed - piece->uops;
    return misses;
}

static unsigned uop_cache_misses(Player *player, const Piece *piece)
{
    if (cpu_has(player->cpu, TRAIT_SPANNING_ENTRIES))
        return spanning_misses(player, piece);
    return piece->entry &&
           cache_misses(&player->caches[STRUCTURE_UOP_CACHE],
                        (piece->entry >> 8) / player->cpu->core->window_bytes, piece->entry);
}

/* Once the legacy decoders have taken over, only a taken branch returns to the cache. */
static void deliver(Player *player, PlayedRun *run)
{
    for (Piece *piece = run->pieces; piece < run->pieces + run->piece_count; piece++) {
        if (piece->in_loop_buffer)
            continue;
        unsigned misses = uop_cache_misses(player, piece);
        player->in_mite |= misses || !piece->entry;
        if (player->is_warm) {
            piece->misses += misses;
            piece->from_mite += player->in_mite;
            piece->switches += player->in_mite && !player->was_in_mite;
        }
        player->was_in_mite = player->in_mite;
    }
}

static void play(Player *player, PlayedRun *run)
{
    PlayedRun *before = player->before;
    if (!before || before->end != run->start || before->leaves) {
        player->in_mite = false;
        player->free_slots = 0;
        if (before && !before->returns)
            predict(player, before, before->last);
    }
    fetch(player, run, run->start, run->end);
    if (run->stub) {
        fetch(player, run, run->stub, run->stub + 1);
        predict(player, run, run->stub);
    }
    if (player->cpu->core->uop_cache_sets)
        deliver(player, run);
    run->plays += player->is_warm;
    player->before = run;
}

void simulator_play(const CpuModel *cpu, PlayedRun *const *runs, const GArray *steps)
{
    g_autoptr(GHashTable) predicted = g_hash_table_new(NULL, NULL);
    Player player = {cpu, .predicted = predicted};
    for (Structure structure = 0; structure < STRUCTURES; structure++)
        player.caches[structure] = cache_of(cpu, structure);
    unsigned stretches = 0, played = 0;
    array_each (uint32_t, step, steps) {
        if (*step == STEP_BREAK) {
            stretches++;
            played = 0;
            player.before = NULL;
        } else if (*step == STEP_CLASS) {
            step++;
        } else if (runs[*step - FIRST_RUN]) {
            player.is_warm =
                stretches == 1 || played++ >= WARM_UP_RUNS; /* the first starts truly cold */
            play(&player, runs[*step - FIRST_RUN]);
        }
    }
    for (Structure structure = 0; structure < STRUCTURES; structure++)
        g_free(player.caches[structure].tags);
}
