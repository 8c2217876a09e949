#include "loader/probes/traits.h"

#include "loader/probes/image.h"

guint cb_traits_of(int fd, const char *path)
{
    static const char *const forks[] = {"fork",   "__fork",  "_Fork", "clone",
                                        "daemon", "forkpty", "vfork", NULL};
    static const char *const vforks[] = {"vfork", NULL};
    g_autoptr(CbImage) image = cb_image_open(fd, path);
    if (!image)
        return 0;
    if (cb_image_is_static(image))
        return CB_TRAIT_STATIC | CB_TRAIT_RUNS_AFTER_VFORK |
               (cb_image_function(image, "fork") || !cb_image_functions(image)->len ? CB_TRAIT_FORKS
                                                                                    : 0);
    g_autofree char *name = g_path_get_basename(path);
    return (cb_image_imports(image, forks) ? CB_TRAIT_FORKS : 0) |
           (cb_image_imports(image, vforks) || g_str_has_prefix(name, "libc.so")
                ? CB_TRAIT_RUNS_AFTER_VFORK
                : 0);
}
