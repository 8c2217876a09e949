/* A recipe whose results are reduced over a communicator of the program's choice, at once. */
#ifndef CALI_COLLECTIVE_CHANNEL_CONTROLLER_H
#define CALI_COLLECTIVE_CHANNEL_CONTROLLER_H

#include "ConfigManager.h"

#include <mpi.h>

extern "C++" {

#include <ostream>
#include <utility>

namespace cali
{

class CALI_CLASS_ CollectiveOutputChannel
{
  public:
    /* From now on the manager's recipes are flushed by this, and not at MPI_Finalize. */
    explicit CollectiveOutputChannel(const ConfigManager &manager) : manager_(manager)
    {
        cali_bpf_manager_make_collective(manager_.manager_.get());
    }

    void start()
    {
        manager_.start();
    }
    void stop()
    {
        manager_.stop();
    }

    /* Every rank of `comm` must call these. Its rank 0 writes the results: to `os`, or to the
     * recipe's output. With MPI_COMM_NULL, or after MPI_Finalize, a rank writes its own. */
    std::ostream &collective_flush(std::ostream &os, MPI_Comm comm)
    {
        std::string text;
        flush(comm, append, &text);
        return text.empty() ? os : os.write(text.data(), std::streamsize(text.size())).flush();
    }
    void collective_flush(MPI_Comm comm)
    {
        flush(comm, nullptr, nullptr);
    }

  private:
    void flush(MPI_Comm comm, cali_bpf_text_fn sink, void *data)
    {
        cali_bpf_manager_flush_collectively(manager_.manager_.get(),
                                            comm == MPI_COMM_NULL ? nullptr : &comm, sink, data);
    }
    static void append(const char *bytes, size_t size, void *text)
    {
        static_cast<std::string *>(text)->append(bytes, size);
    }

    ConfigManager manager_;
};

/* The channel, or an empty pointer and what is wrong with the recipe. */
inline std::pair<std::shared_ptr<CollectiveOutputChannel>, std::string>
make_collective_output_channel(const char *config)
{
    const ConfigManager manager(config);
    if (manager.error())
        return {nullptr, manager.error_msg()};
    if (!config || !*config)
        return {nullptr, "no recipe is named"};
    return {std::make_shared<CollectiveOutputChannel>(manager), ""};
}

} // namespace cali
} /* extern "C++" */

#endif
