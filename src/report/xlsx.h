/* A workbook of plain tables. */
#ifndef IM_REPORT_XLSX_H
#define IM_REPORT_XLSX_H

#include "table/table.h"

struct im_sheet {
    const char *name;
    const struct im_table *table; /* each column has a key */
};

/* `sheets` ends with a NULL name. Those without rows are left out. */
bool im_xlsx_write_sheets(const struct im_sheet *sheets, GString *out, struct im_error *err);

#endif
