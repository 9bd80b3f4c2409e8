/* How much of a dataset can be kept. */
#pragma once

#include "engine/scan/scanner.h"

Allowance allowance_for(const Scanner *scanner, const SliceList *list, const Request *request);

/* The bytes of columns that the disk cache holds; 0 without one. */
double allowance_on_disk(const Scanner *scanner);
