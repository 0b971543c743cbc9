/* What is shown of a study. Only a view filters and trims, and it counts all that it leaves out. */
#pragma once

#include "core/view/heat_map.h"

typedef enum {
    LISTING_TOP_FINDING,
    LISTING_HOT_PARTS, /* of several functions, as much as a page can hold */
    LISTING_FUNCTIONS
} ListingScope;

typedef struct {
    const char *command;
    ListingScope listings;
    bool is_summary; /* the text report is cut to a screen or two */
} ViewOptions;

/* One piece of advice that is given in full. It has a cure, a finding or both. */
typedef struct {
    const Cure *cure;
    const Finding *finding;
    const StubRow *stub; /* the hottest that the cure removes, or NULL */
} Headline;

/* False for a headline that is shown only because of --all or --symbol. */
static inline bool headline_matters(const Headline *headline)
{
    return (headline->finding && headline->finding->matters) ||
           (headline->cure && headline->cure->worth_trying);
}

typedef struct {
    uint64_t address;
    unsigned length, slots, way, pad_bytes;
    const char *text, *file, *source, *findings; /* `findings` names those that start here */
    const char *callee; /* the symbol that a direct branch out of the function leads to, or NULL */
    int line;
    bool is_call, fused, cached, has_cache_model;
    double samples, share, taken_rate, mite;
    uint64_t target;          /* of a direct branch, else 0 */
    uint64_t planned_address; /* 0 without a plan */
    unsigned planned_length, planned_way;
    bool planned_cached;
} ListingLine;

/* The instruction, followed by this name for its callee if it has one. The caller frees it. */
char *listing_line_text(const ListingLine *line, const char *callee_name);

typedef struct {
    Row row;
    GArray *lines; /* ListingLine */
    const CpuModel *cpu;
    const Cure *plan;     /* or NULL */
    const Finding *focus; /* if it shows only the code around this */
    unsigned omitted;     /* the function's other instructions */
} Listing;

typedef struct {
    ViewOptions options;
    const Study *study;
    GPtrArray *warnings; /* the study's, and any about the listings */

    GArray *lists[LIST_COUNT]; /* copies of the study's rows */
    unsigned omitted[LIST_COUNT];
    GArray *pressure;
    GPtrArray *cures; /* the best, and all that a row refers to; by gain */
    GPtrArray *plans; /* Cure: of the functions whose findings are listed, the hottest first */
    double omitted_cures, omitted_plans; /* NAN while there are functions left to plan */

    GArray *headlines;      /* Headline */
    GArray *listings;       /* Listing: annotate's functions, or else the top finding's code */
    GPtrArray *finding_ids; /* listed or not, for use as a baseline */

    /* Only with LISTING_HOT_PARTS. */
    GPtrArray *other_functions; /* CodeRow: those with samples that the list leaves out */
    HeatMap *heat_map;          /* or NULL */
} View;

/* Each list has at most `scope.top` rows. The study must outlive the view. */
View *view_new(const Study *study, const ViewOptions *options);
void view_free(View *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(View, view_free)

/* Whether this headline, or any of the view's, gives this cure or finding; either may be NULL. */
bool headline_gives(const Headline *headline, const Cure *cure, const Finding *finding);
bool view_headlines(const View *view, const Cure *cure, const Finding *finding);

/* In listing.c. */
void view_add_listings(View *view);
