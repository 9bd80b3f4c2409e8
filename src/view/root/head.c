/* In the file: the header, the directory, its list of keys, the tree, the streamers, and the list
 * of free space. The first three point at later ones, so they are written last. The streamers also
 * keep a reader that rounds its reads up from running out of the tree and into a basket. */
#include "view/root/head.h"

#include "view/root/streamers.h"
#include "view/root/ttree.h"

/* Each in its form with positions of 64 bits. The release is the oldest that has been tried. */
#define FILE_VERSION (1000000 + 62400)
#define DIRECTORY_VERSION 1005
#define FREE_VERSION 1001

#define FREE_SPACE 2000000000U

typedef struct {
    const Layout *layout;
    Key directory;
    Key keys;
    Key tree;
    Key streamers;
    Key free;
} Head;

typedef void (*PutContent)(Out *out, const Head *head);

static void put_uuid(Out *out, const Head *head)
{
    const Digest *id = dataset_id(head->layout->events->dataset);
    out_16(out, 1); /* version */
    out_64(out, id->high);
    out_64(out, id->low + head->layout->is_stream);
}

/* From the directory's key to the end of the name and title that it repeats. */
static guint32 name_size(const Head *head)
{
    Out measure = {.position = out_key_length(&head->directory)};
    out_string(&measure, head->directory.name);
    out_string(&measure, head->directory.title);
    return (guint32)measure.position;
}

static void put_header(Out *out, const Head *head)
{
    out_bytes(out, "root", 4);
    out_32(out, FILE_VERSION);
    out_32(out, OUT_DIRECTORY_POSITION);
    out_64(out, root_layout_file_size(head->layout));
    out_64(out, head->free.position);
    out_32(out, (guint32)head->free.size);
    out_32(out, 1); /* free segments */
    out_32(out, name_size(head));
    out_8(out, sizeof(guint64)); /* bytes in a position */
    out_32(out, 0);              /* compression */
    out_64(out, head->streamers.position);
    out_32(out, (guint32)head->streamers.size);
    put_uuid(out, head);
    out_zeros(out, OUT_DIRECTORY_POSITION - out->position);
}

static void put_directory(Out *out, const Head *head)
{
    out_string(out, head->directory.name);
    out_string(out, head->directory.title);
    out_16(out, DIRECTORY_VERSION);
    out_32(out, OUT_DATE); /* made */
    out_32(out, OUT_DATE); /* changed */
    out_32(out, (guint32)head->keys.size);
    out_32(out, name_size(head));
    out_64(out, OUT_DIRECTORY_POSITION);
    out_64(out, 0); /* its parent */
    out_64(out, head->keys.position);
    put_uuid(out, head);
}

static void put_keys(Out *out, const Head *head)
{
    out_32(out, 1);
    out_key(out, &head->tree);
}

static void put_tree(Out *out, const Head *head)
{
    ttree_put(out, head->layout, head->tree.position);
}

static void put_streamers(Out *out, G_GNUC_UNUSED const Head *head)
{
    streamers_put(out);
}

/* Where ROOT would add to a copy of the file. */
static void put_free(Out *out, const Head *head)
{
    guint64 end = root_layout_file_size(head->layout);
    out_16(out, FREE_VERSION);
    out_64(out, end);
    out_64(out, end + FREE_SPACE);
}

/* Writes a key and its content at the position, and notes in the key where they lie. */
static void put_part(Out *out, Head *head, Key *key, PutContent put_content)
{
    key->position = out->position;
    out->position += out_key_length(key);
    put_content(out, head);
    key->size = out->position - key->position;
    out->position = key->position;
    out_key(out, key);
    out->position = key->position + key->size;
}

static void put_front(Out *out, Head *head)
{
    out->position = 0;
    put_header(out, head);
    put_part(out, head, &head->directory, put_directory);
    put_part(out, head, &head->keys, put_keys);
}

void root_head_put(Out *out, const Layout *layout)
{
    const Key of_file = {.class_name = "TFile", .name = root_layout_name(layout), .title = ""};
    Head head = {
        .layout = layout,
        .directory = of_file,
        .keys = of_file,
        .tree = {.class_name = "TTree", .name = TREE_NAME, .title = ""},
        .streamers = {.class_name = "TList", .name = "StreamerInfo", .title = ""},
        .free = of_file,
    };
    Out front = {0};
    put_front(&front, &head);

    out->position = front.position;
    put_part(out, &head, &head.tree, put_tree);
    put_part(out, &head, &head.streamers, put_streamers);
    put_part(out, &head, &head.free, put_free);
    guint64 end = out->position;
    put_front(out, &head);
    out->position = end;
}

void root_head_measure(Layout *layout)
{
    Out measure = {0};
    ttree_measure(layout);
    root_head_put(&measure, layout);
    layout->head_size = measure.position;
}
