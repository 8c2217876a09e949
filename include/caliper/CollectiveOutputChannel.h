/* Channels whose results are reduced over a communicator of the program's choice, at once. */
#ifndef CALI_COLLECTIVE_CHANNEL_CONTROLLER_H
#define CALI_COLLECTIVE_CHANNEL_CONTROLLER_H

#include "ConfigManager.h"
#include "common/OutputStream.h"

#include <mpi.h>

extern "C++" {

namespace cali
{

class CALI_CLASS_ CollectiveOutputChannel
{
  public:
    /* From now on they are flushed by this, and not at MPI_Finalize or at exit. */
    explicit CollectiveOutputChannel(const ConfigManager::ChannelList &channels)
        : channels_(channels)
    {
        for (const auto &controller : channels_) {
            controller->state_->is_collective = true;
            cali_bpf_channel_make_collective(controller->channel().id());
        }
    }
    static std::shared_ptr<CollectiveOutputChannel>
    from(const std::shared_ptr<ChannelController> &controller)
    {
        return controller ? std::make_shared<CollectiveOutputChannel>(
                                ConfigManager::ChannelList{controller})
                          : nullptr;
    }

    void start()
    {
        for (const auto &controller : channels_)
            controller->start();
    }
    void stop()
    {
        for (const auto &controller : channels_)
            controller->stop();
    }

    /* Every rank of `comm` must call these. Its rank 0 writes the results: to the stream, or if
     * there is none to the channel's own output. With MPI_COMM_NULL, or after MPI_Finalize, a rank
     * writes its own. A channel that reduces nothing is flushed as usual. */
    void collective_flush(OutputStream &out, MPI_Comm comm)
    {
        std::string text;
        for (const auto &controller : channels_)
            if (!cali_bpf_channel_flush_collectively(
                    controller->create().id(), comm == MPI_COMM_NULL ? nullptr : &comm,
                    out ? detail::append_to_string : nullptr, &text))
                controller->flush();
        if (!text.empty())
            out.stream()->write(text.data(), std::streamsize(text.size())).flush();
    }
    std::ostream &collective_flush(std::ostream &os, MPI_Comm comm)
    {
        OutputStream out;
        out.set_stream(&os);
        collective_flush(out, comm);
        return os;
    }
    void collective_flush(MPI_Comm comm)
    {
        OutputStream none;
        collective_flush(none, comm);
    }

  private:
    ConfigManager::ChannelList channels_;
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
    return {std::make_shared<CollectiveOutputChannel>(manager.get_all_channels()), ""};
}

} // namespace cali
} /* extern "C++" */

#endif
