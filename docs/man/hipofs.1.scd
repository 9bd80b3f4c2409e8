hipofs(1)

# NAME

hipofs - show HIPO files as a read-only tree of banks and columns

# SYNOPSIS

*hipofs* [*-f*] [*-o* _OPTION_,...] _SOURCE_... _MOUNTPOINT_++
*hipofs* [*-o* _OPTION_,...] _SOURCE_... _MOUNTPOINT_ *--* _COMMAND_...++
*hipofs --index* [*-o* _OPTION_,...] _SOURCE_...++
*hipofs --check* [*-o* _OPTION_,...] _SOURCE_...++
*hipofs --cat* [*-o* _OPTION_,...] _SOURCE_ _PATH_...++
*hipofs --export* [*--overwrite*] [*-o* _OPTION_,...] _SOURCE_ _DIR_ _PATTERN_...++
*hipofs --skim* [*--overwrite*] [*-o* _OPTION_,...] _SOURCE_... _SELECTION_ _OUT_

# DESCRIPTION

_SOURCE_ is a HIPO file, a directory tree that holds some, or an osdf://,
pelican://, https://, http:// or s3:// URL; with a final slash, a URL is a
directory. Under _MOUNTPOINT_ each bank is a directory, and each column a file
of little-endian values with .npy and .txt forms beside it. Further names are
not listed: @all chains a directory's files, stream.root is a TTree, @parts cuts
the data into pieces, @joined adds detector values to the particles, and others
select events. _MOUNTPOINT_/README.txt has them all.

*hipofs* checks the source, mounts it, and returns when the tree is usable. A
daemon stays behind, with none of the caller's descriptors, and logs to syslog
or the journal. The latest lines are also in _MOUNTPOINT_/.errors.txt.

*fusermount3 -u* _MOUNTPOINT_ ends the daemon. So do SIGINT, SIGTERM and SIGHUP,
even while files are open. It finishes writing the disk cache after the mount is
gone. It ignores SIGUSR1 and SIGUSR2, which batch systems send as warnings.

Several sources are each shown by their path below their deepest common
directory, and _MOUNTPOINT_/@all chains them in the order given. _MOUNTPOINT_
must then be empty.

_MOUNTPOINT_ may lie inside the source, but may not cover the source or
*cache_dir*. It may also be /dev/fd/_N_, a FUSE connection that the caller has
mounted. Rights are then checked as under *allow_other*.

# OPTIONS

*-f*, *--foreground*
	Do not fork, and log to stderr.

*--* _COMMAND_...
	Mount, run _COMMAND_, unmount, complete the disk cache, and exit with the
	status of _COMMAND_. The log goes to stderr. SIGHUP, SIGINT, SIGQUIT,
	SIGTERM, SIGUSR1 and SIGUSR2 are passed on. If _COMMAND_ fails, hints for the
	paths that it has mistyped are printed.

*--check*
	Verify every record of every file, without the cache. Each fault is a line
	on stdout. Stderr gets a summary, a progress bar if it is a terminal, and
	notes on what is no fault: a file that was never closed, repeats of a bank
	within an event, and nodes missing from the dictionary. It also names what
	is not checked: names that begin with a dot, a second path to a directory,
	and files that *match* leaves out. If it finds no file it says why.

*--index*
	Put each file's row counts, and the columns that *keep* names, into the disk
	cache. Reports as *--check* does.

*--cat*
	Write the files that a mount would show at each _PATH_ to stdout, in order.
	It needs no FUSE, and stops at the first fault.

*--export*
	Copy the files that a mount would show to the same paths under _DIR_. It
	needs no FUSE. _PATTERN_ is a glob on listed names; unlisted ones, such as
	@all, are spelled out. A directory stands for all that is listed below it. A
	file gets its name only when it is whole. One that cannot be read is reported
	and left out. Stderr gets a progress bar if it is a terminal.

*--skim*
	Write the events of _SELECTION_, such as @skim,REC_Particle,pid.eq.11, as LZ4
	HIPO files. It needs no FUSE. _OUT_ is a directory that gets a file for each
	source file, or one file if it ends in .hipo. A file gets its name only when
	it is whole.

*--overwrite*
	Let *--export* and *--skim* replace files. *--skim* never replaces a source.

*-h*, *--help*; *-V*, *--version*
	Print the usage or the version.

# MOUNT OPTIONS

*-o* may be repeated, and of two settings the later holds. For a comma in a
value, put a backslash before it or double quotes around the value. A _SIZE_ is
a whole number of bytes, or of K, M, G or T, which are powers of 1024.

*threads=*_N_
	Threads that inflate, 1 to 1024. The default is what the CPU affinity and
	the cgroup quota allow.

*io_depth=*_N_
	Reads of the source in flight, 1 to 1024. The default is 32.

*memory=*_SIZE_
	The cap on memory, at least 4M. The default is an eighth of the RAM or of
	the cgroup limit, and at most 2G.

*keep=*_GLOB_[*+*_GLOB_...]
	Columns that a pass keeps besides those that are being read. Each _GLOB_ is a
	bank, which stands for all its columns, or a bank with columns after dots, as
	in REC::Particle+REC::Traj.x.y.

*list*
	_SOURCE_ is a text file with a path or URL on each line, and stands for those
	sources. Relative paths start at its directory. Blank lines, blanks around a
	line, and comments from a # on are ignored. It is read once, at the start,
	and may name 100,000 sources.

*names=*_GLOB_[*+*_GLOB_...]
	Which files of a directory are HIPO. The default is those that end in .hipo,
	in any letter case. The parts that the Java writer adds to such a file, as in
	out.hipo.000001, count too. A file that is itself a source may have any name.

*match=*_GLOB_
	Show only the HIPO files with such names, and their parts.

*picks=*_DIRECTORY_
	Where the text files lie that a path can name as @runs,NAME or @pick,NAME.

*salvage*
	Serve the good records of files that are damaged or cut short.

*ignore_errors*
	Pass on the status 0 of _COMMAND_ even if a read has failed.

*cache_dir=*_DIRECTORY_
	The disk cache. The default is $XDG_CACHE_HOME/hipofs, or ~/.cache/hipofs. If
	that is on a network, columns go to $TMPDIR or /var/tmp, if that is a local
	disk.

*cache_size=*_SIZE_
	The cap on the disk cache, at least 1K. The default is a tenth of the free
	space, and at least 2G. The last twentieth of a disk always stays free.

*nocache*
	Neither read nor write a disk cache.

*shared_index=*_DIRECTORY_
	With *--index*, also write each file's row counts there, readable by no more
	users than the file. A mount takes them from there in place of a pass, and
	never writes there.

*profile=*_NAME_
	The profile in the AWS credentials file, for S3.

*ca_file=*_FILE_
	The certificates that TLS trusts.

*token_file=*_FILE_
	The bearer token for the server, read anew for each request. Without it,
	only osdf:// and pelican:// get a token, once they refuse to answer without:
	that in $BEARER_TOKEN, $BEARER_TOKEN_FILE, $XDG_RUNTIME_DIR/bt_uUID,
	/tmp/bt_uUID or $\_CONDOR_CREDS.

*immutable*
	Take a remote file for unchanged while its size is the same, for servers that
	tell no more. A replacement of the same size then gives old or mixed values,
	and no error.

*allow_other*, *allow_root*
	Let all users, or root, read what they may read at the source. For anyone
	but root this needs *user_allow_other* in /etc/fuse.conf.

*setuid=*_USER_
	For root: run as this user, given by name or number, with that user's groups
	and home. The mount is that user's, and _COMMAND_ runs as that user too.

*auto_unmount*
	Leave a small process that unmounts if the daemon is killed.

*fsname=*_NAME_
	What the mount table shows in place of _SOURCE_.

*noexec*, *noatime*, *context=*, *fscontext=*, *defcontext=*, *rootcontext=*
	As in *mount*(8).

*debug*
	Log each FUSE request. Use it with *-f*.

*sloppy*
	Ignore unknown options.

*remount*
	Succeeds on a mount of hipofs, and changes nothing.

The mount is always *ro,nosuid,nodev*. The other generic options of *mount*(8)
are accepted and have no effect. The same goes for FUSE's *default_permissions*,
*subtype=*, *nonempty*, *kernel_cache*, *auto_cache*, *clone_fd*, *max_read=*,
*max_threads=* and *max_idle_threads=*. FUSE's *uid=*, *gid=*, *umask=*,
*direct_io* and timeouts are refused as unknown.

# EXIT STATUS

A failure to mount prints one line, and leaves no mount behind.

*0*
	Success.

*1*
	*--check* or *--index* met a fault.

*2*
	An argument or option is wrong.

*3*
	A source is missing, cannot be read or is named twice, or a list is unusable.

*4*
	The source is empty, not HIPO, of an older format, or too damaged or large
	to open.

*5*
	The mountpoint cannot be used.

*6*
	FUSE is missing, or refuses the mount.

*7*
	This source is already mounted there.

*8*
	*setuid=* names no user, or the caller is not root.

*9*
	The daemon died, or could not be started.

*10*
	A _PATH_ or _PATTERN_ names no file of the tree.

*11*
	*--cat*, *--export* or *--skim* cannot write, or a file is in the way.

*12*
	_COMMAND_ has succeeded, but a read had failed or a source had changed, so its
	results may be wrong. The causes are on stderr.

With a _COMMAND_ that is reached, the status is its own: 128 plus the number of
a signal that killed it, 126 if it cannot be run, and 127 if it is not found. If
it succeeds although the daemon died, the status is 9.

# EXAMPLES

```
hipofs run_5038.hipo mnt
od -An -f mnt/REC_Particle/px | head
fusermount3 -u mnt

hipofs -o keep=REC::Traj.x.y skims/ mnt -- python3 analyse.py mnt/@all
hipofs -o list good_runs.txt mnt
hipofs --cat run_5038.hipo @605/dump.txt
hipofs --export skims/ columns '@all/REC_Particle/p?.npy'
hipofs --skim runs/ @skim,REC_Particle,pid.eq.11 electrons/
```

# SEE ALSO

*mount.hipofs*(8), *fusermount3*(1)
