/* A channel that is made at its first start, and deleted with the last copy of this. A subclass
 * may change config() and metadata() until then. */
#ifndef CALI_CHANNELCONTROLLER_H
#define CALI_CHANNELCONTROLLER_H

#include "Caliper.h"

extern "C++" {

namespace cali
{

typedef std::map<std::string, std::string> info_map_t;

class CALI_CLASS_ CollectiveOutputChannel;
class CALI_CLASS_ RegionProfile;

class CALI_CLASS_ ChannelController
{
  public:
    /* `flags` are cali_channel_opt. */
    ChannelController(const char *channel_name, int flags, const config_map_t &settings)
        : state_(std::make_shared<State>())
    {
        state_->name = channel_name;
        state_->flags = flags;
        state_->settings = settings;
    }
    /* For ConfigManager: of a channel that exists, and that `owner` deletes. */
    struct Lent {
        cali_id_t id;
    };
    ChannelController(Lent lent, const std::shared_ptr<void> &owner)
        : ChannelController(Channel(lent.id).name().c_str(), 0, config_map_t())
    {
        state_->channel = Channel(lent.id);
        state_->owner = owner;
        cali_bpf_channel_settings(lent.id, put_setting, &state_->settings);
    }
    ChannelController(const ChannelController &) = default;
    ChannelController &operator=(const ChannelController &) = default;
    virtual ~ChannelController() = default;

    void start()
    {
        if (!stands_in(STARTS) && create())
            cali_activate_channel(channel().id());
    }
    void stop()
    {
        if (!stands_in(STOPS) && channel())
            cali_deactivate_channel(channel().id());
    }
    virtual void flush()
    {
        if (channel())
            cali_channel_flush(channel().id(), 0);
    }

    bool is_active() const
    {
        return state_->stand_in == STARTS || state_->channel.is_active();
    }
    bool is_instantiated() const
    {
        return state_->stand_in != UNUSED || state_->channel;
    }
    std::string name() const
    {
        return state_->name;
    }
    config_map_t copy_config() const
    {
        return state_->settings;
    }
    /* Invalid until it has been made. */
    Channel channel()
    {
        return state_->channel;
    }
    ChannelBody *channel_body()
    {
        return state_->channel.body();
    }
    void set_metadata(const info_map_t &globals)
    {
        metadata() = globals;
    }

  protected:
    config_map_t &config()
    {
        return state_->settings;
    }
    /* Globals of this channel alone. */
    info_map_t &metadata()
    {
        return state_->metadata;
    }
    /* Makes the channel, unless that has been done, and leaves it inactive. */
    Channel create()
    {
        if (channel() || state_->run_stand_in)
            return channel();
        Caliper caliper;
        state_->channel = Channel(create_channel(
            state_->name.c_str(), state_->flags | CALI_CHANNEL_LEAVE_INACTIVE, state_->settings));
        if (!channel())
            return channel();
        on_create(&caliper, state_->channel);
        for (const auto &global : metadata())
            cali_bpf_channel_add_metadata(channel().id(), global.first.c_str(),
                                          global.second.c_str());
        if (state_->is_collective)
            cali_bpf_channel_make_collective(channel().id());
        return channel();
    }
    virtual void on_create(Caliper *, Channel &)
    {
    }

  private:
    friend class CollectiveOutputChannel;
    friend class RegionProfile;

    enum StandIn {
        UNUSED,
        STARTS,
        STOPS
    };

    struct State {
        ~State()
        {
            if (channel && !owner)
                cali_delete_channel(channel.id());
        }
        std::string name;
        int flags = 0;
        config_map_t settings;
        info_map_t metadata;
        Channel channel;
        std::shared_ptr<void> owner;
        bool is_collective = false;
        /* Starts or stops what RegionProfile has in place of a channel; gives whether that runs. */
        std::function<bool(bool)> run_stand_in;
        StandIn stand_in = UNUSED;
    };

    bool stands_in(StandIn what)
    {
        if (state_->run_stand_in && (what == STARTS || state_->stand_in != UNUSED))
            state_->stand_in = state_->run_stand_in(what == STARTS) ? STARTS : STOPS;
        return state_->run_stand_in != nullptr;
    }
    static void put_setting(const char *key, const char *value, void *settings)
    {
        (*static_cast<config_map_t *>(settings))[key] = value;
    }

    std::shared_ptr<State> state_;
};

} // namespace cali
} /* extern "C++" */

#endif
