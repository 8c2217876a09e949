/* Steps that do a known number of things for --counters to count. */
#include "puppet.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* ask-parent COUNT: so many getppid calls. */
STEP(ask_parent, "ask-parent")
{
    for (long left = take_number(script); left > 0; left--)
        syscall(SYS_getppid);
}

/* copy BYTES COUNT: reads so many bytes so often, writes half of them, and fails to read once. */
STEP(copy, "copy")
{
    static char buffer[4096];
    const long size = take_number(script);
    const int fd = open("/dev/zero", O_RDWR);
    REQUIRE(size <= (long)sizeof buffer);
    for (long left = take_number(script); left > 0; left--)
        REQUIRE(read(fd, buffer, size) == size && write(fd, buffer, size / 2) == size / 2);
    close(fd);
    REQUIRE(read(fd, buffer, size) < 0);
}

/* stream LINES: writes them, of ten bytes each, through stdio, and reads them back. */
STEP(stream, "stream")
{
    FILE *file = fopen("lines", "w+");
    REQUIRE(file);
    for (long left = take_number(script); left > 0; left--)
        fprintf(file, "%9ld\n", left);
    rewind(file);
    while (getc(file) != EOF)
        ;
    fclose(file);
}

/* Sends 50 bytes of the file of `stream` to a socket, and two messages of 7, and takes all three.
 */
STEP(pass_messages, "pass-messages")
{
    static char buffer[64];
    struct iovec small = {buffer, 7}, large = {buffer, sizeof buffer};
    struct mmsghdr out[2], in[3];
    for (int i = 0; i < 3; i++) {
        out[i % 2] = (struct mmsghdr){.msg_hdr = {.msg_iov = &small, .msg_iovlen = 1}};
        in[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &large, .msg_iovlen = 1}};
    }
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    REQUIRE(sendfile(ends[0], open("lines", O_RDONLY), NULL, 50) == 50);
    REQUIRE(sendmmsg(ends[0], out, 2, 0) == 2 && recvmmsg(ends[1], in, 3, 0, NULL) == 3);
}

/* borrow MEGABYTES: makes them resident without a fault, and gives them back. */
STEP(borrow, "borrow")
{
    const long size = take_number(script) << 20;
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    REQUIRE(memory != MAP_FAILED && munmap(memory, size) == 0);
}

/* hop COUNT: after `pin`, to another CPU so often. Says "hops N": 0 if there is no other. */
STEP(hop, "hop")
{
    cpu_set_t allowed, one;
    long hops = 0;
    REQUIRE(sched_getaffinity(getppid(), sizeof allowed, &allowed) == 0);
    for (const long wanted = take_number(script); hops < wanted && CPU_COUNT(&allowed) > 1;
         hops++) {
        int cpu = sched_getcpu();
        do
            cpu = (cpu + 1) % CPU_SETSIZE;
        while (!CPU_ISSET(cpu, &allowed));
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    }
    say("hops %ld", hops);
}
