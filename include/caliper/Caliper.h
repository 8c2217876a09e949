/*
 * The part of Caliper's core classes that applications use: attributes, their values, and channels.
 * The callbacks that services are made of are not here. An object has no state of its own.
 */
#ifndef CALI_CALIPER_H
#define CALI_CALIPER_H

#include "SnapshotRecord.h"
#include "cali.h"
#include "cali_datatracker.h"
#include "common/RuntimeConfig.h"

extern "C++" {

#include <functional> /* programs rely on getting it from here */
#include <vector>

namespace cali
{

struct ChannelBody; /* never defined: a pointer to one is a channel's id, plus one */

class CALI_CLASS_ Channel
{
  public:
    constexpr explicit Channel(cali_id_t of = CALI_INV_ID) : id_(of)
    {
    }
    explicit Channel(const ChannelBody *of) : id_(reinterpret_cast<uintptr_t>(of) - 1)
    {
    }

    operator bool() const
    {
        return id_ != CALI_INV_ID;
    }
    cali_id_t id() const
    {
        return id_;
    }
    ChannelBody *body() const
    {
        return reinterpret_cast<ChannelBody *>(id_ + 1);
    }
    std::string name() const
    {
        const char *text = cali_bpf_channel_name(id_);
        return text ? text : "";
    }
    bool is_active() const
    {
        return *this && cali_channel_is_active(id_);
    }

    friend bool operator==(const Channel &a, const Channel &b)
    {
        return a.id_ == b.id_;
    }
    friend bool operator!=(const Channel &a, const Channel &b)
    {
        return a.id_ != b.id_;
    }

  private:
    cali_id_t id_;
};

class CALI_CLASS_ Caliper
{
  public:
    Caliper()
    {
        cali_init();
    }
    ~Caliper() // NOLINT(modernize-use-equals-default): an unused one must draw no warning
    {
    }
    Caliper(const Caliper &) = default;
    Caliper &operator=(const Caliper &) = default;
    static Caliper instance()
    {
        return Caliper();
    }
    static bool is_initialized()
    {
        return cali_is_initialized() != 0;
    }
    operator bool() const
    {
        return true;
    }

    /* ---- Attributes ---- */

    Attribute create_attribute(const std::string &name, cali_attr_type type,
                               int properties = CALI_ATTR_DEFAULT, int n_metadata = 0,
                               const Attribute *describing = nullptr,
                               const Variant *values = nullptr)
    {
        Pairs metadata;
        for (int i = 0; i < n_metadata; i++)
            metadata.add(describing[i].id(), values[i]);
        return Attribute::with_id(
            cali_create_attribute_with_metadata(name.c_str(), type, properties, metadata.size(),
                                                metadata.ids.data(), metadata.values.data()));
    }
    Attribute get_attribute(cali_id_t id) const
    {
        return Attribute::with_id(id);
    }
    Attribute get_attribute(const std::string &name) const
    {
        return Attribute::with_id(cali_find_attribute(name.c_str()));
    }
    std::vector<Attribute> get_all_attributes() const
    {
        return find_attributes_with_prop(0);
    }
    /* Those that have all these properties. */
    std::vector<Attribute> find_attributes_with_prop(int properties) const
    {
        std::vector<Attribute> found;
        for (cali_id_t id = 0; id < cali_bpf_attribute_count(); id++)
            if (cali_find_attribute(cali_attribute_name(id)) == id &&
                (cali_attribute_properties(id) & properties) == properties)
                found.push_back(Attribute::with_id(id));
        return found;
    }
    std::vector<Attribute> find_attributes_with(const Attribute &describing) const
    {
        std::vector<Attribute> found;
        for (const Attribute &attribute : get_all_attributes())
            if (!attribute.get(describing).empty())
                found.push_back(attribute);
        return found;
    }

    /* ---- Their values ---- */

    void begin(const Attribute &attribute, const Variant &value)
    {
        cali_bpf_begin_variant(attribute.id(), value.c_variant());
    }
    void set(const Attribute &attribute, const Variant &value)
    {
        cali_bpf_set_variant(attribute.id(), value.c_variant());
    }
    void end(const Attribute &attribute)
    {
        cali_end(attribute.id());
    }
    /* Sets the value, and gives the one before. That is two steps, also to other threads. */
    Variant exchange(const Attribute &attribute, const Variant &value)
    {
        const Variant before = cali_get(attribute.id());
        set(attribute, value);
        return before;
    }

    /* The innermost value. Unless that is immediate, its ancestors are the attribute's outer
     * values, or for a nested one the regions around it. */
    Entry get(const Attribute &attribute)
    {
        const Variant value = cali_get(attribute.id());
        if (value.empty() || attribute.store_as_value())
            return value.empty() ? Entry() : Entry(attribute, value);
        for (const Entry &entry : context())
            if (!entry.get(attribute).empty())
                return entry.get(attribute);
        return Entry(Node::intern(nullptr, attribute.id(), value));
    }
    /* The innermost region, below those around it. */
    Entry get_path_node()
    {
        for (const Entry &entry : context())
            if (entry.is_reference() && Attribute::with_id(entry.attribute()).is_nested())
                return entry;
        return Entry();
    }
    /* An entry for each global that has a value. */
    std::vector<Entry> get_globals()
    {
        const Attribute version = create_attribute("cali.caliper.version", CALI_TYPE_STRING,
                                                   CALI_ATTR_GLOBAL | CALI_ATTR_SKIP_EVENTS);
        std::vector<Entry> globals = {
            Node::intern(nullptr, version.id(), Variant(CALIPER_VERSION))};
        for (const Attribute &attribute : find_attributes_with_prop(CALI_ATTR_GLOBAL)) {
            const Entry entry = attribute.is_hidden() ? Entry() : get(attribute);
            if (!entry.empty())
                globals.push_back(entry);
        }
        return globals;
    }
    void pull_context(SnapshotBuilder &record)
    {
        for (const Entry &entry : context())
            record.append(entry);
    }
    void make_record(size_t count, const Attribute attributes[], const Variant values[],
                     SnapshotBuilder &record)
    {
        for (size_t i = 0; i < count; i++)
            record.append(attributes[i], values[i]);
    }

    void memory_region_begin(const void *address, const char *label, size_t element_size,
                             size_t n_dimensions, const size_t dimensions[])
    {
        cali_datatracker_track_dimensional(address, label, element_size, dimensions, n_dimensions);
    }
    void memory_region_end(const void *address)
    {
        cali_datatracker_untrack(address);
    }

    /* ---- Channels ---- */

    /* It is not active yet. */
    Channel create_channel(const char *name, const RuntimeConfig &config)
    {
        const int flags = config.allow_read_env() ? CALI_CHANNEL_ALLOW_READ_ENV : 0;
        return Channel(
            cali::create_channel(name, flags | CALI_CHANNEL_LEAVE_INACTIVE, config.settings()));
    }
    Channel get_channel(cali_id_t id)
    {
        return Channel(cali_bpf_channel_name(id) ? id : CALI_INV_ID);
    }
    std::vector<Channel> get_all_channels()
    {
        std::vector<Channel> channels;
        for (cali_id_t id = 0; (id = cali_bpf_channel_from(id)) != CALI_INV_ID; id++)
            channels.emplace_back(id);
        return channels;
    }
    void activate_channel(const Channel &channel)
    {
        cali_activate_channel(channel.id());
    }
    void deactivate_channel(const Channel &channel)
    {
        cali_deactivate_channel(channel.id());
    }
    void delete_channel(const Channel &channel)
    {
        cali_delete_channel(channel.id());
    }
    void clear(const Channel *channel)
    {
        cali_bpf_channel_clear(channel->id());
    }
    /* The entries are not added to the output. */
    void flush_and_write(ChannelBody *channel, SnapshotView)
    {
        cali_channel_flush(Channel(channel).id(), 0);
    }
    void push_snapshot(ChannelBody *channel, SnapshotView entries)
    {
        Pairs pairs;
        for (const Entry &entry : entries) {
            const auto outermost = pairs.size();
            pairs.add(entry.attribute(), entry.value());
            for (Node *node = entry.node(); node && (node = node->parent());)
                pairs.add(node->attribute(), node->data());
            std::reverse(pairs.ids.begin() + outermost, pairs.ids.end());
            std::reverse(pairs.values.begin() + outermost, pairs.values.end());
        }
        cali_channel_push_snapshot(Channel(channel).id(), ALL_SCOPES, pairs.size(),
                                   pairs.ids.data(), pairs.values.data());
    }
    void pull_snapshot(ChannelBody *, SnapshotView entries, SnapshotBuilder &record)
    {
        record.append(entries);
        pull_context(record);
    }

  private:
    enum {
        ALL_SCOPES = CALI_SCOPE_THREAD | CALI_SCOPE_PROCESS
    };

    struct Pairs {
        void add(cali_id_t id, const Variant &value)
        {
            ids.push_back(id);
            values.push_back(value.c_variant());
        }
        int size() const
        {
            return static_cast<int>(ids.size());
        }
        std::vector<cali_id_t> ids;
        std::vector<cali_variant_t> values;
    };

    /* One entry for the path, and one for each other attribute that has a value. */
    static std::vector<Entry> context()
    {
        std::vector<unsigned char> packed(1024);
        for (size_t size; (size = cali_channel_pull_snapshot(0, ALL_SCOPES, packed.size(),
                                                             packed.data())) > packed.size();)
            packed.resize(size);
        std::vector<Entry> entries;
        cali_unpack_snapshot(packed.data(), nullptr, add_to_context, &entries);
        return entries;
    }
    static int add_to_context(void *data, cali_id_t id, cali_variant_t value)
    {
        std::vector<Entry> &entries = *static_cast<std::vector<Entry> *>(data);
        const Attribute attribute = Attribute::with_id(id);
        auto outer = std::find_if(entries.begin(), entries.end(), [&](const Entry &entry) {
            return entry.attribute() == id ||
                   (attribute.is_nested() && !attribute.store_as_value() && entry.is_reference() &&
                    Attribute::with_id(entry.attribute()).is_nested());
        });
        if (outer == entries.end())
            outer = entries.insert(outer, Entry());
        *outer = attribute.store_as_value() ? Entry(attribute, value)
                                            : Entry(Node::intern(outer->node(), id, value));
        return 1;
    }
};

} // namespace cali
} /* extern "C++" */

#endif
