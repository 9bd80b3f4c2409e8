/* A preloaded library that makes the kernel seem as old as that of AlmaLinux 9, which cannot mmap a
 * file that has direct I/O. hipofs then uses neither direct I/O nor large requests. */
#undef _FORTIFY_SOURCE
#include <linux/fuse.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t read(int fd, void *buf, size_t nbytes)
{
    ssize_t length = syscall(SYS_read, fd, buf, nbytes);
#ifdef FUSE_INIT_EXT
    struct fuse_in_header *header = buf;
    struct fuse_init_in *init = (void *)(header + 1);
    if (length == sizeof *header + sizeof *init && header->len == length &&
        header->opcode == FUSE_INIT)
        init->flags2 = 0;
#endif
    return length;
}
