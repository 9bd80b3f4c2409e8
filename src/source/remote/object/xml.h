/* Goes through the XML of a listing. */
#pragma once

#include <glib.h>

/* Gets each element as it ends, and returns whether it is valid. Its path has the names from the
 * root down, without their namespaces' prefixes, as in "/multistatus/response/href". It may change
 * the text. */
typedef gboolean (*XmlVisitor)(const char *path, char *text, gpointer data);

/* Whether it is a whole document with this root, all of whose elements were valid. There is no
 * message, since it would quote the reply, which may repeat a secret. */
gboolean xml_visit(const char *xml, gsize length, const char *root, XmlVisitor visit,
                   gpointer data);
