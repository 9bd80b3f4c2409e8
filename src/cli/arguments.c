/* Parses the command line, with getopt: GOption does not take FUSE's customary -oNAME. */
#include "cli/arguments.h"

#include <getopt.h>
#include <string.h>

#include "cli/paths.h"
#include "cli/status.h"
#include "source/source.h"

enum {
    KEY_OPERAND = 1,
    KEY_OVERWRITE = 256,
    KEY_ACTION, /* plus an Action */
};

const char *arguments_help(void)
{
    return "Usage: hipofs [-f] [-o OPTION,...] SOURCE MOUNTPOINT\n"
           "       hipofs [-f] [-o OPTION,...] SOURCE SOURCE... MOUNTPOINT\n"
           "       hipofs [-o OPTION,...] SOURCE... MOUNTPOINT -- COMMAND...\n"
           "       hipofs --index [-o OPTION,...] SOURCE...\n"
           "       hipofs --check [-o OPTION,...] SOURCE...\n"
           "       hipofs --cat [-o OPTION,...] SOURCE PATH...\n"
           "       hipofs --export [--overwrite] [-o OPTION,...] SOURCE DIR PATTERN...\n"
           "       hipofs --skim [--overwrite] [-o OPTION,...] SOURCE... SELECTION OUT\n"
           "\n"
           "Show HIPO files as a read-only tree of banks and columns. SOURCE is a file, a\n"
           "directory, or an osdf://, pelican://, https://, http:// or s3:// URL.\n"
           "MOUNTPOINT/@all chains the files. Unmount with 'fusermount3 -u MOUNTPOINT'.\n"
           "\n"
           "  -f, --foreground  stay in the foreground, and log to stderr\n"
           "  -- COMMAND...     mount for as long as COMMAND runs; exit with its status,\n"
           "                    or with 12 for 0 if a read failed or a source changed\n"
           "  --index           fill the disk cache ahead of use\n"
           "  --check           verify every record, and print a line for each fault\n"
           "  --cat             print files of the tree, without a mount\n"
           "  --export          copy files of the tree, such as '@all/REC_*/*.npy', to DIR\n"
           "  --skim            write a selection, such as @skim,REC_Particle,pid.eq.11, as a\n"
           "                    HIPO file for each source, or as one if OUT ends in .hipo\n"
           "  --overwrite       let --export and --skim replace files that exist\n"
           "  -h, --help        print this text\n"
           "  -V, --version     print the version\n"
           "\n"
           "Options for -o (a SIZE takes K, M, G or T; write a comma in a value as \\,):\n"
           "  threads=N         threads that inflate (default: the CPUs allowed)\n"
           "  io_depth=N        reads in flight (default: 32)\n"
           "  memory=SIZE       memory cap (default: an eighth of the RAM, at most 2G)\n"
           "  keep=GLOB+...     banks, or BANK.COLUMN, that a pass keeps too\n"
           "  list              SOURCE is a text file with a path or URL on each line\n"
           "  names=GLOB+...    which files of a directory are HIPO (default: *.hipo)\n"
           "  match=GLOB        show only the HIPO files with such names\n"
           "  salvage           serve the good records of damaged files\n"
           "  ignore_errors     pass on COMMAND's status 0 even if a read has failed\n"
           "  cache_dir=DIR     disk cache (default: $XDG_CACHE_HOME/hipofs)\n"
           "  cache_size=SIZE   its cap (default: a tenth of the free space, at least 2G)\n"
           "  nocache           use no disk cache\n"
           "  picks=DIR         where the lists for @runs,NAME and @pick,NAME are\n"
           "  shared_index=DIR  row counts for all users: --index writes them, a mount reads\n"
           "  profile=NAME      profile in the AWS credentials file\n"
           "  ca_file=FILE      certificates that TLS trusts\n"
           "  token_file=FILE   bearer token for the server\n"
           "  immutable         a remote file has changed only if its size has\n"
           "  allow_other       let other users read what they may read at the source\n"
           "  allow_root        the same, for root alone\n"
           "  setuid=USER       run as USER once mounted\n"
           "  auto_unmount      unmount if the daemon is killed\n"
           "\n"
           "'man hipofs' has the other mount options and the exit codes.\n";
}

static gboolean choose_action(Arguments *arguments, Action action, GError **error)
{
    if (arguments->action != ACTION_MOUNT && arguments->action != action)
        return status_fail(error, STATUS_USAGE,
                           "give only one of --check, --index, --cat, --export and --skim");
    arguments->action = action;
    return TRUE;
}

/* Reads up to "--" or the end, and leaves optind behind that. */
static gboolean read_flags(Arguments *arguments, int argc, char **argv, GPtrArray *operands,
                           GPtrArray *lists, GError **error)
{
    static const struct option flags[] = {
        {"foreground", no_argument, NULL, 'f'},
        {"check", no_argument, NULL, KEY_ACTION + ACTION_CHECK},
        {"index", no_argument, NULL, KEY_ACTION + ACTION_INDEX},
        {"cat", no_argument, NULL, KEY_ACTION + ACTION_CAT},
        {"export", no_argument, NULL, KEY_ACTION + ACTION_EXPORT},
        {"skim", no_argument, NULL, KEY_ACTION + ACTION_SKIM},
        {"overwrite", no_argument, NULL, KEY_OVERWRITE},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {NULL},
    };
    optind = 0;
    for (;;) {
        const char *word = argv[MAX(optind, 1)];
        int key = getopt_long(argc, argv, "-:fo:hV", flags, NULL);
        switch (key) {
        case -1:
            return TRUE;
        case KEY_OPERAND:
            g_ptr_array_add(operands, optarg);
            break;
        case 'o':
            g_ptr_array_add(lists, optarg);
            break;
        case 'f':
            arguments->foreground = TRUE;
            break;
        case KEY_OVERWRITE:
            arguments->overwrite = TRUE;
            break;
        case KEY_ACTION + ACTION_CHECK:
        case KEY_ACTION + ACTION_INDEX:
        case KEY_ACTION + ACTION_CAT:
        case KEY_ACTION + ACTION_EXPORT:
        case KEY_ACTION + ACTION_SKIM:
            if (!choose_action(arguments, (Action)(key - KEY_ACTION), error))
                return FALSE;
            break;
        case 'h':
        case 'V':
            arguments->action = key == 'h' ? ACTION_HELP : ACTION_VERSION;
            return TRUE;
        case ':':
            return status_fail(error, STATUS_USAGE, "-o needs a list of options");
        default:
            return status_fail(error, STATUS_USAGE, "unknown option '%s'", word);
        }
    }
}

static void blank_secrets(char *source)
{
    char *separator = strstr(source, "://");
    if (!separator || !strpbrk(separator, "@?"))
        return;
    char *address = separator + strlen("://");
    memset(address, '*', strlen(address));
}

/* Takes SELECTION and OUT from the end. A slash after OUT makes it a directory in any case. */
static gboolean read_skim(Arguments *arguments, GPtrArray *operands, GError **error)
{
    char **last = operands->len >= 3 ? (char **)operands->pdata + operands->len - 2 : NULL;
    if (!last || last[0][0] != '@' || !*last[1] || source_is_url(last[1]))
        return status_fail(error, STATUS_USAGE,
                           "give SOURCE, a SELECTION such as @all, and as OUT a directory or a "
                           "name that ends in .hipo");
    const char *out = last[1];
    const char *extension = strrchr(out, '.');
    if (extension && g_ascii_strcasecmp(extension, ".hipo") == 0)
        arguments->merged = strrchr(out, '/') ? strrchr(out, '/') + 1 : out;
    arguments->directory = arguments->merged ? g_path_get_dirname(out) : g_strdup(out);
    arguments->paths = g_strdupv((char *[]){last[0], NULL});
    g_ptr_array_set_size(operands, (gint)operands->len - 2);
    return TRUE;
}

/* Takes all operands but SOURCE. No command can follow, so "--" has its usual meaning. */
static gboolean read_paths(Arguments *arguments, GPtrArray *operands, char **rest, GError **error)
{
    for (; rest && *rest; rest++)
        g_ptr_array_add(operands, *rest);
    if (arguments->action == ACTION_SKIM)
        return read_skim(arguments, operands, error);
    gboolean exports = arguments->action == ACTION_EXPORT;
    guint first = exports ? 2 : 1;
    if (operands->len <= first || g_ptr_array_find_with_equal_func(operands, "", g_str_equal, NULL))
        return status_fail(error, STATUS_USAGE, "give one SOURCE, %s",
                           exports ? "a DIR and then a PATTERN" : "and then a PATH");
    arguments->directory = exports ? g_strdup(operands->pdata[1]) : NULL;
    g_ptr_array_add(operands, NULL);
    arguments->paths = g_strdupv((char **)operands->pdata + first);
    g_ptr_array_set_size(operands, 1);
    return TRUE;
}

/* rest is what follows "--", or NULL without one. Before any operand, "--" has its usual meaning,
 * and a second one may bring the command. */
static gboolean read_operands(Arguments *arguments, GPtrArray *operands, char **rest,
                              GError **error)
{
    if (rest && operands->len == 0) {
        for (; *rest && !g_str_equal(*rest, "--"); rest++)
            g_ptr_array_add(operands, *rest);
        rest = *rest ? rest + 1 : NULL;
    }
    gboolean mounts = arguments->action == ACTION_MOUNT;
    if (!mounts && (operands->len == 0 || rest))
        return status_fail(error, STATUS_USAGE, "give SOURCE alone: files, directories or URLs");
    if (mounts && operands->len < 2)
        return status_fail(error, STATUS_USAGE, "give SOURCE and then one MOUNTPOINT");
    if (rest && !*rest)
        return status_fail(error, STATUS_USAGE, "give a COMMAND after '--'");
    if (g_ptr_array_find_with_equal_func(operands, "", g_str_equal, NULL))
        return status_fail(error, STATUS_USAGE, "SOURCE or MOUNTPOINT is an empty string");
    guint count = operands->len - (mounts ? 1 : 0);
    if (mounts && source_is_url(operands->pdata[count]))
        return status_fail(error, STATUS_USAGE,
                           "MOUNTPOINT is a URL; give SOURCE first, then a directory");

    arguments->sources = g_new0(char *, count + 1);
    for (guint i = 0; i < count; i++) {
        arguments->sources[i] = paths_without_descriptor(operands->pdata[i]);
        blank_secrets(operands->pdata[i]);
    }
    arguments->mountpoint = mounts ? operands->pdata[count] : NULL;
    arguments->command = rest;
    return TRUE;
}

gboolean arguments_parse(Arguments *arguments, int argc, char **argv, GError **error)
{
    *arguments = (Arguments){.action = ACTION_MOUNT};
    options_init(&arguments->options, resources_available());

    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    g_autoptr(GPtrArray) lists = g_ptr_array_new();
    if (!read_flags(arguments, argc, argv, operands, lists, error))
        return FALSE;
    if (arguments->action == ACTION_HELP || arguments->action == ACTION_VERSION)
        return TRUE;

    char **rest = optind > 1 && g_str_equal(argv[optind - 1], "--") ? argv + optind : NULL;
    g_ptr_array_add(lists, NULL);
    gboolean copies = arguments->action == ACTION_CAT || arguments->action == ACTION_EXPORT ||
                      arguments->action == ACTION_SKIM;
    if (!options_parse(&arguments->options, (const char *const *)lists->pdata, error) ||
        (copies && !read_paths(arguments, operands, rest, error)) ||
        !read_operands(arguments, operands, copies ? NULL : rest, error))
        return FALSE;
    if (arguments->overwrite && !arguments->directory)
        return status_fail(error, STATUS_USAGE, "--overwrite goes with --export or --skim");
    if (arguments->action == ACTION_SKIM) /* it reads each record once */
        arguments->options.nocache = TRUE;
    if (arguments->action == ACTION_INDEX && arguments->options.nocache)
        return status_fail(error, STATUS_USAGE, "--index fills the cache that nocache turns off");
    return TRUE;
}

void arguments_clear(Arguments *arguments)
{
    g_strfreev(arguments->sources);
    g_strfreev(arguments->paths);
    g_free(arguments->directory);
    options_clear(&arguments->options);
}
