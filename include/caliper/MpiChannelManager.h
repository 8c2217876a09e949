/* Runs the recipes of ConfigManagers on a communicator of the program's choice. */
#ifndef CALI_MPI_CHANNEL_MANAGER_H
#define CALI_MPI_CHANNEL_MANAGER_H

#include "CollectiveOutputChannel.h"

extern "C++" {

namespace cali
{

/* Copies share the channels. On a rank whose communicator is MPI_COMM_NULL, it records nothing. */
class CALI_CLASS_ MpiChannelManager
{
  public:
    explicit MpiChannelManager(MPI_Comm comm)
        : comm_(comm), channels_(std::make_shared<std::vector<CollectiveOutputChannel>>())
    {
    }

    /* Takes the manager's recipes over; it need not outlive this. */
    void add(const ConfigManager &manager)
    {
        for (const auto &controller : manager.get_all_channels())
            add(controller);
    }
    void add(const std::shared_ptr<ChannelController> &controller)
    {
        const auto channel = CollectiveOutputChannel::from(controller);
        if (channel && comm_ != MPI_COMM_NULL)
            channels_->push_back(*channel);
    }

    void start()
    {
        for (CollectiveOutputChannel &channel : *channels_)
            channel.start();
    }
    void stop()
    {
        for (CollectiveOutputChannel &channel : *channels_)
            channel.stop();
    }
    /* Every rank of the communicator must call it. */
    void collective_flush()
    {
        for (CollectiveOutputChannel &channel : *channels_)
            channel.collective_flush(comm_);
    }

  private:
    MPI_Comm comm_;
    std::shared_ptr<std::vector<CollectiveOutputChannel>> channels_;
};

} // namespace cali
} /* extern "C++" */

#endif
