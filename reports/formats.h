/* The output formats, and which results each can render. */
#pragma once

#include "reports/page.h"

typedef enum {
    RESULT_REPORT,      /* View */
    RESULT_ANNOTATION,  /* View */
    RESULT_DIAGNOSIS,   /* Diagnosis */
    RESULT_TRIALS,      /* TrialReport */
    RESULT_FIX,         /* Fix */
    RESULT_COMPARISON,  /* Comparison */
    RESULT_DIFFERENCE,  /* Difference */
    RESULT_SCALE,       /* Scale */
    RESULT_CALIBRATION, /* CalibrationReport */
    RESULT_APPLIED,     /* Applied */
    RESULT_KINDS,
} ResultKind;

typedef void Renderer(Page *page, const void *result);

typedef struct {
    const char *name;
    Renderer *render[RESULT_KINDS]; /* NULL for a result that the format cannot hold */
} Format;

const Format *format_named(const char *name, ResultKind kind, GError **error);

Renderer report_text, report_json, annotation_text, diagnosis_text, diagnosis_json, trials_text,
    trials_json, fix_text, fix_json, comparison_text, comparison_json, difference_text,
    difference_json, scale_text, scale_json, calibration_text, calibration_report_json,
    applied_text, applied_json;

Renderer report_html, trials_html, comparison_html, scale_html, calibration_html, report_csv,
    report_sarif;

/* The name may be NULL, for the default table. */
bool csv_check_table(const char *name, GError **error);

/* Results as JSON trees, for the formats that are built on them. */
json_t *trials_document(const void *data);
json_t *comparison_document(const void *data);
json_t *scale_document(const void *result);
json_t *calibration_document(const void *result);
