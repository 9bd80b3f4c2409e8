/* The file header, and the order in which a file's outline is read. */
#include "hipo/bytes.h"
#include "hipo/error.h"
#include "hipo/limits.h"
#include "hipo/outline/input.h"

enum {
    HEADER_LENGTH_AT = 8,
    INDEX_LENGTH_AT = 16,
    BITS_AT = 20,
    DICTIONARY_LENGTH_AT = 24,
    TRAILER_AT = 40,
};

#define VERSION 6
#define OLD_SIGNATURE "HIPOV0."
#define MAX_STUB_BYTES 4096

/* Positions and lengths in bytes. */
typedef struct {
    guint64 dictionary;
    guint32 dictionary_length;
    guint64 trailer;
} FileHeader;

static gboolean starts_with(const guint8 *bytes, gsize length, const char *prefix)
{
    return length >= strlen(prefix) && memcmp(bytes, prefix, strlen(prefix)) == 0;
}

/* Under /mss, Jefferson Lab's tape library has a few lines of KEY=VALUE in place of each file. */
static gboolean is_tape_stub(const guint8 *bytes, gsize length)
{
    g_autofree char *text = g_strdup_printf("\n%.*s", (int)length, (const char *)bytes);
    return strlen(text) == length + 1 && strstr(text, "\nsize=");
}

/* Says what a file without a whole header and its magic number is. */
static gboolean refuse_file(const guint8 *bytes, gsize length, GError **error)
{
    HipoError code = HIPO_ERROR_NOT_HIPO;
    const char *message = "this is not a HIPO file: its header lacks the magic number";
    if (starts_with(bytes, length, OLD_SIGNATURE)) {
        code = HIPO_ERROR_UNSUPPORTED;
        message = "this file has the 2016 format (HIPOV0); convert it to HIPO 4 or later";
    } else if (is_tape_stub(bytes, length)) {
        message = "this is not a HIPO file but a stub: the file is on tape, and must be staged to "
                  "/cache, as with 'jcache get'";
    } else if (length < HIPO_HEADER_BYTES) {
        message = "this is not a HIPO file, or is cut short: it is smaller than a file header";
    }
    g_set_error_literal(error, HIPO_ERROR, (gint)code, message);
    return FALSE;
}

static gboolean read_file_header(HipoInput *input, FileHeader *header, GError **error)
{
    if (input->size == 0) {
        g_set_error(error, HIPO_ERROR, HIPO_ERROR_NOT_HIPO, "this is not a HIPO file: it is empty");
        return FALSE;
    }
    gsize length = input->size <= MAX_STUB_BYTES ? (gsize)input->size : HIPO_HEADER_BYTES;
    const guint8 *bytes = hipo_input_peek(input, 0, length, error);
    if (!bytes)
        return FALSE;
    gboolean big_endian = length >= HIPO_HEADER_BYTES && hipo_header_has_magic(bytes, TRUE);
    if (length < HIPO_HEADER_BYTES || !hipo_header_has_magic(bytes, big_endian))
        return refuse_file(bytes, length, error);

    guint version = hipo_word32(bytes + BITS_AT, big_endian) & 0xff;
    if (version != VERSION) {
        g_set_error(error, HIPO_ERROR, HIPO_ERROR_UNSUPPORTED,
                    "the file header has version %u, but HIPO files have %u", version, VERSION);
        return FALSE;
    }
    guint64 header_length = 4 * (guint64)hipo_word32(bytes + HEADER_LENGTH_AT, big_endian);
    if (header_length < HIPO_HEADER_BYTES || header_length > HIPO_MAX_HEADER_BYTES)
        return HIPO_DAMAGED(error, "the file header claims to be %" G_GUINT64_FORMAT " bytes long",
                            header_length);
    input->big_endian = big_endian;
    header->dictionary = header_length + hipo_word32(bytes + INDEX_LENGTH_AT, big_endian);
    header->dictionary_length = hipo_word32(bytes + DICTIONARY_LENGTH_AT, big_endian);
    header->trailer = hipo_word64(bytes + TRAILER_AT, big_endian);
    return TRUE;
}

static gboolean read_dictionary(HipoInput *input, const FileHeader *file_header,
                                HipoOutline *outline, GError **error)
{
    if (file_header->dictionary_length > HIPO_MAX_DICTIONARY_BYTES)
        return HIPO_DAMAGED(error, "it claims %u bytes; the limit is %u",
                            file_header->dictionary_length, HIPO_MAX_DICTIONARY_BYTES);
    if (!hipo_input_holds(input, file_header->dictionary, file_header->dictionary_length))
        return HIPO_DAMAGED(error, "the file is cut short at byte %" G_GUINT64_FORMAT, input->size);
    if (file_header->dictionary_length == 0)
        return TRUE;

    HipoHeader header;
    if (!hipo_input_header(input, file_header->dictionary, &header, error))
        return FALSE;
    if (header.length != file_header->dictionary_length)
        return HIPO_DAMAGED(error, "its header says %u bytes, but the file header says %u",
                            header.length, file_header->dictionary_length);
    outline->codec = header.codec;
    return hipo_read_preamble(input, file_header->dictionary, &header, outline, error);
}

/* A damaged header is reported when its record is read. */
static gboolean read_first_compression(HipoInput *input, HipoOutline *outline, GError **error)
{
    if (outline->records->len == 0)
        return TRUE;
    input->readahead = 0;
    guint64 position = g_array_index(outline->records, HipoRecordInfo, 0).position;
    const guint8 *bytes = hipo_input_peek(input, position, HIPO_HEADER_BYTES, error);
    HipoHeader header;
    if (bytes && hipo_header_parse(bytes, input->big_endian, &header, NULL)) {
        outline->codec = header.codec;
        outline->layout = header.layout;
    }
    return bytes != NULL;
}

static void clear_config_entry(gpointer data)
{
    HipoConfigEntry *entry = data;
    g_free(entry->key);
    g_free(entry->value);
}

static void clear_tag_name(gpointer data)
{
    g_free(((HipoTagName *)data)->name);
}

static HipoOutline *outline_new(gboolean big_endian, gboolean closed)
{
    HipoOutline *outline = g_new0(HipoOutline, 1);
    outline->big_endian = big_endian;
    outline->closed = closed;
    outline->records = g_array_new(FALSE, FALSE, sizeof(HipoRecordInfo));
    outline->schemas = g_bytes_new(NULL, 0);
    outline->config = g_array_new(FALSE, FALSE, sizeof(HipoConfigEntry));
    outline->tag_names = g_array_new(FALSE, FALSE, sizeof(HipoTagName));
    g_array_set_clear_func(outline->config, clear_config_entry);
    g_array_set_clear_func(outline->tag_names, clear_tag_name);
    return outline;
}

/* A zeroed length in the file header must not turn the dictionary's schemas into events. */
static gboolean check_lacks_dictionary(HipoInput *input, guint64 position, GError **error)
{
    g_autoptr(HipoOutline) probe = outline_new(input->big_endian, FALSE);
    g_autoptr(GError) fault = NULL;
    HipoHeader header;
    if (hipo_input_header(input, position, &header, &fault) &&
        hipo_read_preamble(input, position, &header, probe, &fault))
        return g_bytes_get_size(probe->schemas) == 0 ||
               HIPO_DAMAGED(error, "the file header gives its dictionary a length of 0");
    return fault->domain == HIPO_ERROR || hipo_error_pass_on(error, &fault);
}

HipoOutline *hipo_outline_read(HipoReadFunc read, gpointer data, guint64 size, gsize memory_limit,
                               GError **error)
{
    g_auto(HipoInput) input = {
        .read = read,
        .data = data,
        .size = size,
        .memory_limit = memory_limit,
        .readahead = HIPO_RECORD_PEEK,
    };
    FileHeader header = {0};
    if (!read_file_header(&input, &header, error))
        return NULL;

    g_autoptr(HipoOutline) outline = outline_new(input.big_endian, header.trailer != 0);
    g_autoptr(GError) fault = NULL;
    if (!read_dictionary(&input, &header, outline, &fault)) {
        if (fault->domain == HIPO_ERROR && fault->code != HIPO_ERROR_UNSUPPORTED)
            g_prefix_error(&fault, "dictionary at byte %" G_GUINT64_FORMAT ": ", header.dictionary);
        g_propagate_error(error, g_steal_pointer(&fault));
        return NULL;
    }
    guint64 start = header.dictionary + header.dictionary_length;
    if (!hipo_find_records(&input, start, header.trailer, outline, error) ||
        !read_first_compression(&input, outline, error))
        return NULL;
    gboolean is_tiled = outline->closed && !outline->trailer_fault;
    if (header.dictionary_length == 0 && !is_tiled && !check_lacks_dictionary(&input, start, error))
        return NULL;
    return g_steal_pointer(&outline);
}

void hipo_outline_free(HipoOutline *outline)
{
    if (!outline)
        return;
    g_array_unref(outline->records);
    g_bytes_unref(outline->schemas);
    g_array_unref(outline->config);
    g_array_unref(outline->tag_names);
    g_free(outline->trailer_fault);
    g_free(outline->cut);
    g_free(outline);
}
