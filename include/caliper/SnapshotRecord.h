/* Lists of entries, in memory that the caller owns. */
#ifndef CALI_SNAPSHOTRECORD_H
#define CALI_SNAPSHOTRECORD_H

#include "common/Entry.h"

extern "C++" {

#include <algorithm> /* programs rely on getting it from here */

namespace cali
{

class CALI_CLASS_ SnapshotView
{
  public:
    typedef const Entry *const_iterator;

    SnapshotView() = default;
    SnapshotView(size_t length, const Entry *entries) : first_(entries), length_(length)
    {
    }
    SnapshotView(const Entry &only) : SnapshotView(1, &only)
    {
    }

    const Entry *data() const
    {
        return first_;
    }
    size_t size() const
    {
        return length_;
    }
    bool empty() const
    {
        return length_ == 0;
    }
    const_iterator begin() const
    {
        return first_;
    }
    const_iterator end() const
    {
        return first_ + length_;
    }
    const Entry &operator[](size_t index) const
    {
        return first_[index];
    }
    /* The first value of the attribute, or an empty entry. */
    Entry get(const Attribute &attribute) const
    {
        Entry found;
        for (size_t i = 0; i < length_ && found.empty(); i++)
            found = first_[i].get(attribute);
        return found;
    }

  private:
    const Entry *first_ = nullptr;
    size_t length_ = 0;
};

/* What does not fit is counted as skipped. */
class CALI_CLASS_ SnapshotBuilder
{
  public:
    SnapshotBuilder() = default;
    SnapshotBuilder(size_t room, Entry *entries) : first_(entries), room_(room)
    {
    }

    void append(const Entry &entry)
    {
        if (offered_ < room_)
            first_[offered_] = entry;
        offered_++;
    }
    void append(const Attribute &attribute, const Variant &value)
    {
        append(Entry(attribute, value));
    }
    void append(SnapshotView entries)
    {
        for (const Entry &entry : entries)
            append(entry);
    }
    void append(size_t length, const Entry *entries)
    {
        append(SnapshotView(length, entries));
    }

    size_t capacity() const
    {
        return room_;
    }
    size_t size() const
    {
        return offered_ < room_ ? offered_ : room_;
    }
    size_t skipped() const
    {
        return offered_ - size();
    }
    SnapshotView view() const
    {
        return SnapshotView(size(), first_);
    }

  private:
    Entry *first_ = nullptr;
    size_t room_ = 0, offered_ = 0;
};

template <size_t Room> class CALI_CLASS_ FixedSizeSnapshotRecord
{
  public:
    FixedSizeSnapshotRecord()
    {
        reset();
    }
    FixedSizeSnapshotRecord(const FixedSizeSnapshotRecord &) = delete;
    FixedSizeSnapshotRecord &operator=(const FixedSizeSnapshotRecord &) = delete;

    void reset()
    {
        builder_ = SnapshotBuilder(Room, entries_);
    }
    SnapshotBuilder &builder()
    {
        return builder_;
    }
    SnapshotView view() const
    {
        return builder_.view();
    }

  private:
    Entry entries_[Room];
    SnapshotBuilder builder_;
};

} // namespace cali
} /* extern "C++" */

#endif
