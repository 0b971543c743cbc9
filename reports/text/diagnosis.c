#include "core/jobs/doctor/diagnosis.h"
#include "reports/formats.h"

static void put_host(Page *page, const Diagnosis *diagnosis)
{
    const HostFacts *host = diagnosis->host;
    const CpuModel *efficiency = diagnosis->plan->efficiency_cpu;
    page_line(page, STYLE_BOLD, "%s (%s%s%s)",
              host->machine->cpu_description ? host->machine->cpu_description : "Unnamed CPU",
              diagnosis->plan->cpu->name, efficiency ? " and " : "",
              efficiency ? efficiency->name : "");
    page_put(page, STYLE_PLAIN, "Linux %s%s", host->machine->os_release,
             host->is_guest ? " in a virtual machine" : "");
    if (!isnan(host->paranoid))
        page_put(page, STYLE_PLAIN, ", perf_event_paranoid %.0f", host->paranoid);
    if (!isnan(host->breakpoint_microseconds))
        page_put(page, STYLE_PLAIN, "; a breakpoint hit takes %.1f us",
                 host->breakpoint_microseconds);
    page_end_line(page);

    if (!diagnosis->can_record) {
        page_heading(page, "Nothing can be recorded here");
        return;
    }
    page_heading(page, "What can be measured here");
    Table *table = TABLE("Signal", "Basis", "From");
    array_each (Capability, capability, diagnosis->capabilities) {
        table_cell(table, "%s", capability->title);
        table_cell(table, "%s", capability->basis ? capability->basis : "none");
        table_cell(table, "%s", capability->detail);
    }
    page_table(page, table);
}

static void put_event(Table *table, const DiagnosedEvent *event)
{
    const EventForm *form = event->form;
    table_cell(table, "%s%s", event->step ? " or " : "", event_role_name(form->role));
    table_cell(table, "%s", event->planned->pmu ? event->planned->pmu : "-");
    table_cell(table, "%s", form->name);
    if (form->attr.config1)
        table_cell(table, "0x%llx,0x%llx", form->attr.config, form->attr.config1);
    else
        table_cell(table, "0x%llx", form->attr.config);
    table_cell(table, "%s",
               form->attr.precise_ip ? (form_has_stack(form) ? "precise, stack" : "precise")
                                     : (form_has_stack(form) ? "stack" : "-"));
    table_cell(table, "%s", event->used ? "used" : event->available == ANSWER_NO ? "no" : "-");
}

static void put_self_test(Page *page, const HostFacts *host)
{
    page_heading(page, "Self-test of uopscope %s on %s", UOPSCOPE_VERSION,
                 host->machine->cpu_id ? host->machine->cpu_id : "an unnamed CPU");
    Table *table = TABLE("Result", "~Event", ">Samples", ">On a counter");
    array_each (EventCheck, check, host->self_test) {
        table_cell(table, "%s", check_result_name(check->result));
        table_cell(table, "%s", check->name);
        table_number(table, 0, check->samples);
        table_percent(table, check->running);
    }
    page_table(page, table);
    page_end_line(page);
    array_each (EventCheck, check, host->self_test)
        page_paragraph(page, check->result == CHECK_FAIL ? STYLE_BAD : STYLE_PLAIN, "  - ",
                       "%s: %s", check->name, check->detail);
    if (self_test_failed(host->self_test))
        page_paragraph(page, STYLE_BAD, "  ",
                       "Distrust the figures from an event that fails. Please put all of this "
                       "output in a bug report; it names no user, host or file.");
}

void diagnosis_text(Page *page, const void *result)
{
    const Diagnosis *diagnosis = result;
    if (diagnosis->host)
        put_host(page, diagnosis);
    else
        page_line(page, STYLE_BOLD, "The plan for %s; this machine was not asked",
                  diagnosis->plan->cpu->name);

    page_heading(page, "Events, each followed by the forms that it steps down to");
    Table *table = TABLE("Role", "PMU", "~Event", "Code", "Form", "Here");
    array_each (DiagnosedEvent, event, diagnosis->events)
        put_event(table, event);
    page_table(page, table);
    page_warnings(page, diagnosis->warnings);
    if (diagnosis->host && diagnosis->host->self_test)
        put_self_test(page, diagnosis->host);

    if (diagnosis->next_steps->len)
        page_heading(page, "Next steps");
    pointers_each (char, step, diagnosis->next_steps)
        page_paragraph(page, STYLE_PLAIN, "  - ", "%s", step);
    page_heading(page, "How far this has been tested");
    page_paragraph(page, STYLE_PLAIN, "  ", "%s", diagnosis->validation);
}
