#include "loader/samples/images.h"

#include "loader/base/memory.h"
#include "loader/model/profile.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

/* A compiler that a build runs again and again should be read once. */
#define IDLE_IMAGES 64
#define DELETED " (deleted)"

struct CbImages {
    GHashTable *by_identity; /* cb_file_identity, or else the path -> CbImage */
    GHashTable *by_mapping;  /* inode and path, all that is left of a process that has gone */
    CbImage *kernel, *vdso, *unknown;
    GThreadPool *reader;
};

static void free_address(gpointer data)
{
    CbCodeAddress *pc = data;
    if (pc->lines)
        g_array_unref(pc->lines);
    g_free(pc);
}

static struct timespec modified_at(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_mtim : (struct timespec){0};
}

static CbImage *new_image(const char *path, int fd)
{
    const size_t length = strlen(path) - (g_str_has_suffix(path, DELETED) ? strlen(DELETED) : 0);
    const CbImage image = {{g_strndup(path, length), -1},
                           fd,
                           .modified = modified_at(fd),
                           .addresses = g_hash_table_new_full(NULL, NULL, NULL, free_address)};
    return cb_memdup(&image, sizeof image);
}

static void free_image(gpointer data)
{
    CbImage *image = data;
    g_hash_table_unref(image->addresses);
    cb_cfi_free(image->cfi);
    cb_elf_file_free(image->file);
    cb_debug_info_free(image->debug_info);
    if (image->fd >= 0)
        close(image->fd);
    if (image->origin.root >= 0)
        close(image->origin.root);
    g_free(image->origin.path);
    g_free(image);
}

/* The file, or -1 if it has been written over since it was mapped. */
static int unchanged_file(const CbImage *image)
{
    const struct timespec now = modified_at(image->fd);
    return now.tv_sec == image->modified.tv_sec && now.tv_nsec == image->modified.tv_nsec
               ? image->fd
               : -1;
}

/* In the reader's thread, which alone touches debug information. */
static void symbolize(gpointer data, gpointer images)
{
    CbCodeAddress *pc = data;
    CbImage *image = pc->image;
    if (!image->debug_info)
        image->debug_info = cb_images_is_kernel(images, image)
                                ? cb_debug_info_of_kernel()
                                : cb_debug_info_of_file(unchanged_file(image), &image->origin);
    GArray *lines = cb_debug_info_lines(image->debug_info, pc->address, pc->start);
    __atomic_store_n(&pc->lines, lines, __ATOMIC_RELEASE);
}

/* Every 64-bit process has the same one as we do. */
static int open_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    return header ? cb_memory_file(header,
                                   header->e_shoff + (size_t)header->e_shnum * header->e_shentsize)
                  : -1;
}

CbImages *cb_images_new(GError **error)
{
    CbImages *images = g_new(CbImages, 1);
    *images = (CbImages){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_image),
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                         new_image(CB_KERNEL_MODULE, -1),
                         new_image(CB_VDSO, open_vdso()),
                         new_image(CB_UNKNOWN_CODE, -1),
                         g_thread_pool_new(symbolize, images, 1, TRUE, error)};
    if (images->reader)
        return images;
    g_prefix_error(error, "cannot start reading symbols: ");
    cb_images_free(images);
    return NULL;
}

void cb_images_free(CbImages *images)
{
    if (!images)
        return;
    if (images->reader)
        g_thread_pool_free(images->reader, TRUE, TRUE);
    g_hash_table_unref(images->by_mapping);
    g_hash_table_unref(images->by_identity);
    free_image(images->kernel);
    free_image(images->vdso);
    free_image(images->unknown);
    g_free(images);
}

/* ---- Files ---- */

static int open_mapped(pid_t tid, const CbMapping *code, struct stat *status)
{
    const CbMapping by_name = {.inode = code->inode, .path = code->path};
    int fd = cb_mapping_open(tid, code);
    /* Another file may have taken its addresses by now. */
    if (fd >= 0 && (fstat(fd, status) != 0 || status->st_ino != code->inode)) {
        close(fd);
        fd = cb_mapping_open(tid, &by_name);
    }
    if (fd >= 0)
        fstat(fd, status);
    return fd;
}

static gboolean is_same_file(const char *one, const char *other)
{
    struct stat first, second;
    return stat(one, &first) == 0 && stat(other, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static int open_other_root(pid_t tid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/root", tid);
    g_autofree char *mounts = g_strdup_printf("/proc/%d/ns/mnt", tid);
    const gboolean same = is_same_file("/", path) && is_same_file("/proc/self/ns/mnt", mounts);
    return same ? -1 : open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static CbImage *find_file(CbImages *images, pid_t tid, const CbMapping *code)
{
    struct stat status;
    const int fd = open_mapped(tid, code, &status);
    g_autofree char *mapping = g_strdup_printf("%" PRIx64 " %s", code->inode, code->path);
    CbImage *image = g_hash_table_lookup(images->by_mapping, mapping);
    /* We hold it open, so its inode has not been used again. */
    if (fd < 0 && image && unchanged_file(image) >= 0)
        return image;

    g_autofree char *identity = fd < 0 ? g_strdup(code->path) : cb_file_identity(&status);
    image = g_hash_table_lookup(images->by_identity, identity);
    if (image && fd >= 0)
        close(fd);
    if (image)
        return image;
    image = new_image(code->path, fd);
    g_hash_table_insert(images->by_identity, g_steal_pointer(&identity), image);
    if (fd >= 0) {
        image->origin.root = open_other_root(tid);
        g_hash_table_insert(images->by_mapping, g_steal_pointer(&mapping), image);
    }
    return image;
}

CbImage *cb_images_find(CbImages *images, pid_t tid, const CbMapping *code)
{
    if (!code->inode)
        return g_str_equal(code->path, CB_VDSO) && code->start > UINT32_MAX ? images->vdso
                                                                            : images->unknown;
    CbImage *image = find_file(images, tid, code);
    image->found_us = g_get_monotonic_time();
    return image;
}

static int compare_ages(gconstpointer left, gconstpointer right)
{
    const CbImage *a = *(CbImage *const *)left, *b = *(CbImage *const *)right;
    return (a->found_us < b->found_us) - (a->found_us > b->found_us);
}

static gboolean is_stale(gpointer key, gpointer value, gpointer until_us)
{
    const CbImage *image = value;
    (void)key;
    return !image->users && image->found_us <= *(const gint64 *)until_us;
}

void cb_images_evict(CbImages *images)
{
    g_autoptr(GPtrArray) idle = g_ptr_array_new();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, images->by_identity);
    for (CbImage *image; g_hash_table_iter_next(&iterator, NULL, (gpointer *)&image);)
        if (!image->users)
            g_ptr_array_add(idle, image);
    if (idle->len <= IDLE_IMAGES)
        return;
    g_ptr_array_sort(idle, compare_ages);
    gint64 until_us = ((const CbImage *)idle->pdata[IDLE_IMAGES])->found_us;
    g_hash_table_foreach_remove(images->by_mapping, is_stale, &until_us);
    g_hash_table_foreach_remove(images->by_identity, is_stale, &until_us);
}

/* ---- Addresses ---- */

static CbCodeAddress *intern_address(CbImages *images, CbImage *image, uint64_t address)
{
    CbCodeAddress *pc = g_hash_table_lookup(image->addresses, (gpointer)address);
    if (pc)
        return pc;
    pc = g_new(CbCodeAddress, 1);
    *pc = (CbCodeAddress){image, address,
                          image->cfi && address ? cb_cfi_function_start(image->cfi, address) : 0,
                          NULL};
    g_hash_table_insert(image->addresses, (gpointer)address, pc);
    g_thread_pool_push(images->reader, pc, NULL);
    return pc;
}

CbCodeAddress *cb_images_address(CbImages *images, CbImage *image, uint64_t offset)
{
    image = image ? image : images->unknown;
    if (!image->cfi)
        image->cfi = cb_cfi_new(image->file = cb_elf_file_new(unchanged_file(image)));
    return intern_address(images, image, cb_elf_code_address(image->file, offset));
}

CbCodeAddress *cb_images_kernel_address(CbImages *images, uint64_t address)
{
    return intern_address(images, images->kernel, address);
}

gboolean cb_images_is_kernel(const CbImages *images, const CbImage *image)
{
    return image == images->kernel;
}
