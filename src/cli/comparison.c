#include "cli/comparison.h"

#include "compare/write.h"
#include "report/report.h"

const struct im_format *const im_comparison_formats[] = {&im_format_comparison_text,
                                                         &im_format_comparison_json,
                                                         &im_format_comparison_markdown,
                                                         &im_format_comparison_csv,
                                                         &im_format_html,
                                                         &im_format_xlsx,
                                                         NULL};

int im_cli_finish_comparison(const struct im_call *call, const struct im_collection *collection) {
    struct im_error err = {0};
    bool written = im_call_write(call, collection, &err);

    if (!written)
        im_cli_fail(&err);
    if (im_comparison_tripped(collection->comparison))
        return IM_EXIT_REGRESSION;
    return !written || im_comparison_failed(collection->comparison) ? IM_EXIT_FAILED : IM_EXIT_OK;
}
