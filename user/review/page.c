#include "review/page.h"

#include "review/report.h"

void page_render(const json_t *report, struct buffer *out)
{
    buffer_printf(out, "<!doctype html>\n<title>cordon review</title>\n<h1>%s</h1>\n",
                  report_text(report, "result.headline"));
}
