/*
 * What an mpi.h would say, for the three binary interfaces that there are: Open MPI's, that of
 * MPICH and its descendants (Intel MPI, MVAPICH, Cray MPICH), and the standard one of MPI 5.
 *
 * Every argument of an MPI function is an integer or a pointer, and takes one register or one word
 * of the stack. So a handle can be passed as an mpi_handle, whether it is a pointer or, in MPICH,
 * an int. In memory it has `handle_size` bytes.
 */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uintptr_t mpi_handle;

#define MPI_SUCCESS 0
#define MPI_UNDEFINED (-32766)

/* Room for any MPI_Status. */
struct mpi_status {
    _Alignas(8) int words[8];
};

enum mpi_family {
    MPI_UNKNOWN,
    MPI_OPEN_MPI,
    MPI_MPICH,
    MPI_STANDARD_ABI
};

struct mpi_abi {
    enum mpi_family family;
    size_t handle_size, status_size;
    mpi_handle handle_mask;      /* the rest of an argument's register is garbage */
    int source_word, error_word; /* MPI_SOURCE and MPI_ERROR in a status */
    mpi_handle comm_world, comm_self, byte, datatype_null, request_null, no_op, errors_return;
    uintptr_t in_place, status_ignore; /* which is MPI_STATUSES_IGNORE too */
    int proc_null, any_source, root, err_in_status, err_pending, thread_multiple;
    int cart, graph, dist_graph;
};

/* Gives the address of a symbol, or NULL. */
typedef void *mpi_lookup(const char *name);

/* A library that translates between interfaces has the symbols of another MPI beside it. */
static inline bool mpi_library_defines(mpi_lookup *find, const char *function)
{
    const void *own = find("PMPI_Comm_rank"), *other = find(function);
    Dl_info one, two;
    return own && other && dladdr(own, &one) && dladdr(other, &two) &&
           one.dli_fbase == two.dli_fbase;
}

static inline enum mpi_family mpi_family_of(mpi_lookup *find)
{
    static const char ask_version[] = "PMPI_Abi_get_version";
    int major = -1, minor = -1; /* as a library with an interface of its own answers */
    if (mpi_library_defines(find, ask_version))
        ((int (*)(int *, int *))find(ask_version))(&major, &minor);
    if (major >= 0)
        return major == 1 ? MPI_STANDARD_ABI : MPI_UNKNOWN;
    /* Their headers define MPI_COMM_DUP_FN as these, so every compatible library has them. */
    return mpi_library_defines(find, "OMPI_C_MPI_COMM_DUP_FN") ? MPI_OPEN_MPI
           : mpi_library_defines(find, "MPIR_Dup_fn")          ? MPI_MPICH
                                                               : MPI_UNKNOWN;
}

/* False for an MPI that is none of the three. It need not be initialized. */
static inline bool mpi_abi_identify(struct mpi_abi *abi, mpi_lookup *find)
{
    // clang-format off
    switch (mpi_family_of(find)) {
    case MPI_OPEN_MPI:
        *abi = (struct mpi_abi){
            .family = MPI_OPEN_MPI, .handle_size = 8, .handle_mask = UINT64_MAX,
            .status_size = 24, .source_word = 0, .error_word = 2,
            .comm_world = (mpi_handle)find("ompi_mpi_comm_world"),
            .comm_self = (mpi_handle)find("ompi_mpi_comm_self"),
            .byte = (mpi_handle)find("ompi_mpi_byte"),
            .datatype_null = (mpi_handle)find("ompi_mpi_datatype_null"),
            .request_null = (mpi_handle)find("ompi_request_null"),
            .no_op = (mpi_handle)find("ompi_mpi_op_no_op"),
            .errors_return = (mpi_handle)find("ompi_mpi_errors_return"),
            .in_place = 1, .status_ignore = 0, .proc_null = -2, .any_source = -1, .root = -4,
            .err_in_status = 18, .err_pending = 19, .thread_multiple = 3,
            .cart = 1, .graph = 2, .dist_graph = 3};
        return true;
    case MPI_MPICH:
        *abi = (struct mpi_abi){
            .family = MPI_MPICH, .handle_size = 4, .handle_mask = UINT32_MAX,
            .status_size = 20, .source_word = 2, .error_word = 4,
            .comm_world = 0x44000000, .comm_self = 0x44000001, .byte = 0x4c00010d,
            .datatype_null = 0x0c000000, .request_null = 0x2c000000, .no_op = 0x5800000e,
            .errors_return = 0x54000001,
            .in_place = UINTPTR_MAX, .status_ignore = 1, .proc_null = -1, .any_source = -2,
            .root = -3, .err_in_status = 17, .err_pending = 18, .thread_multiple = 3,
            .cart = 2, .graph = 1, .dist_graph = 3};
        return true;
    case MPI_STANDARD_ABI:
        *abi = (struct mpi_abi){
            .family = MPI_STANDARD_ABI, .handle_size = 8, .handle_mask = UINT64_MAX,
            .status_size = 32, .source_word = 0, .error_word = 2,
            .comm_world = 0x101, .comm_self = 0x102, .byte = 0x247,
            .datatype_null = 0x200, .request_null = 0x180, .no_op = 0x3d, .errors_return = 0x143,
            .in_place = 1, .status_ignore = 0, .proc_null = -3, .any_source = -1, .root = -4,
            .err_in_status = 19, .err_pending = 18, .thread_multiple = 4096,
            .cart = 211, .graph = 212, .dist_graph = 213};
        return true;
    default:
        return false;
    }
    // clang-format on
}

/* ---- Within the adapter ---- */

extern struct mpi_abi cali_mpi_abi __attribute__((visibility("hidden"))); /* from the first call */

/* Around the program's use of MPI, outside the regions of those two calls. MPI calls that they make
 * are not recorded. An adapter that is loaded after MPI_Init calls only the second. */
__attribute__((weak, visibility("hidden"))) void cali_mpi_after_init(void);
__attribute__((weak, visibility("hidden"))) void cali_mpi_before_finalize(void);
