/* The output formats, and which results each can render. */
#pragma once

#include "reports/page.h"

typedef enum {
    RESULT_REPORT,     /* Report */
    RESULT_ANNOTATION, /* Report */
    RESULT_DIAGNOSIS,  /* Diagnosis */
    RESULT_TRIALS,     /* TrialReport */
    RESULT_FIX,        /* Fix */
    RESULT_KINDS,
} ResultKind;

typedef void Renderer(Page *page, const void *result);

typedef struct {
    const char *name;
    Renderer *render[RESULT_KINDS]; /* NULL for a result that the format cannot hold */
} Format;

const Format *format_named(const char *name, ResultKind kind, GError **error);

Renderer report_text, report_json, annotation_text, diagnosis_text, diagnosis_json, trials_text,
    trials_json, fix_text, fix_json;
