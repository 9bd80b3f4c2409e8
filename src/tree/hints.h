/* What a name that does not exist was probably meant to be. Both functions set an error with
 * ENOENT: a complaint, or for a name that programs may just be probing for, a bare refusal. */
#pragma once

#include "tree/path.h"
#include "view/names.h"

/* names are those in the directory of the spec: a dataset or one of its banks. */
void hints_in_dataset(const ViewSpec *spec, const Names *names, const char *name, GError **error);

void hints_in_folder(const char *name, GError **error);
