#include "tests/mpi/jobs.h"

const char *mpirun(const char *mpi, int ranks)
{
    need_program(text_of("mpirun.%s", mpi));
    /* Sessions of jobs that start at once would race for a folder in /tmp. */
    set_variable("OMPI_MCA_orte_tmpdir_base", keep(g_get_current_dir(), g_free));
    return strcmp(mpi, "mpich") == 0
               ? text_of("mpirun.mpich -n %d -launcher fork -hosts localhost -localhost localhost "
                         "-genv UCX_TLS self,sm",
                         ranks)
               : text_of("mpirun.openmpi -n %d --host localhost:%d --oversubscribe "
                         "--allow-run-as-root --bind-to none --mca plm isolated --mca pml ob1 "
                         "--mca btl self,vader --mca osc pt2pt,sm --mca mpi_yield_when_idle 1 "
                         "--mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo",
                         ranks, ranks);
}

const Launch *prepare_ordinary_user(void)
{
    static const Launch other_user = {.prepare = become_other_user};
    output_of("mkdir bin lib");
    copy_file(CALI_BPF_COMMAND, "bin/cali-bpf");
    output_of("sh -c 'cp -P \"$0\"/libcali-*.so* \"$0\"/cali-bpf-writer lib' %s",
              (char *)keep(g_path_get_dirname(COLLECTOR_LIBRARY), g_free));
    MUST(chmod(".", 0777) == 0);
    set_variable("HOME", keep(g_get_current_dir(), g_free));
    set_variable("CALI_BPF_COLLECTOR_FILE", "");
    return geteuid() == 0 ? &other_user : NULL;
}

void expect_traffic(json_t *profile, const char *path, int64_t count, int64_t bytes_sent,
                    int64_t bytes_received, int64_t messages_sent, int64_t messages_received)
{
    static const char *const keys[] = {"count", "mpi/bytes_sent", "mpi/bytes_received",
                                       "mpi/messages_sent", "mpi/messages_received"};
    const int64_t values[] = {count, bytes_sent, bytes_received, messages_sent, messages_received};
    json_t *row = region(profile, path);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        expect_between(text_of("%s of %s", keys[i], path), number(row, keys[i]), values[i],
                       values[i]);
}
