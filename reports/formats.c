#include "reports/formats.h"

static const Format formats[] = {
    {"text",
     {[RESULT_REPORT] = report_text,
      [RESULT_ANNOTATION] = annotation_text,
      [RESULT_DIAGNOSIS] = diagnosis_text,
      [RESULT_TRIALS] = trials_text,
      [RESULT_FIX] = fix_text,
      [RESULT_COMPARISON] = comparison_text,
      [RESULT_DIFFERENCE] = difference_text,
      [RESULT_SCALE] = scale_text,
      [RESULT_CALIBRATION] = calibration_text,
      [RESULT_APPLIED] = applied_text}},
    {"json",
     {[RESULT_REPORT] = report_json,
      [RESULT_ANNOTATION] = report_json,
      [RESULT_DIAGNOSIS] = diagnosis_json,
      [RESULT_TRIALS] = trials_json,
      [RESULT_FIX] = fix_json,
      [RESULT_COMPARISON] = comparison_json,
      [RESULT_DIFFERENCE] = difference_json,
      [RESULT_SCALE] = scale_json,
      [RESULT_CALIBRATION] = calibration_report_json,
      [RESULT_APPLIED] = applied_json}},
    {"html",
     {[RESULT_REPORT] = report_html,
      [RESULT_TRIALS] = trials_html,
      [RESULT_COMPARISON] = comparison_html,
      [RESULT_SCALE] = scale_html,
      [RESULT_CALIBRATION] = calibration_html}},
    {"csv", {[RESULT_REPORT] = report_csv}},
    {"sarif", {[RESULT_REPORT] = report_sarif}},
};

const Format *format_named(const char *name, ResultKind kind, GError **error)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (const Format *format = formats; format < formats + G_N_ELEMENTS(formats); format++) {
        if (!format->render[kind])
            continue;
        if (g_str_equal(format->name, name))
            return format;
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", format->name);
    }
    return fail_null(error, "this command has no format '%s'; choose from %s", name, known->str);
}
