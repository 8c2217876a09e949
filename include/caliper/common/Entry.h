/* An attribute's value: immediate, or a reference to a node, which brings the node's ancestors. */
#ifndef CALI_ENTRY_H
#define CALI_ENTRY_H

#include "../caliper-config.h"
#include "Attribute.h"

extern "C++" {

namespace cali
{

class CALI_CLASS_ Entry
{
  public:
    Entry() = default;
    Entry(Node *referred)
        : node_(referred), attribute_(referred ? referred->attribute() : CALI_INV_ID),
          value_(referred ? referred->data() : Variant())
    {
    }
    Entry(const Attribute &of, const Variant &immediate) : attribute_(of.id()), value_(immediate)
    {
    }

    bool empty() const
    {
        return attribute_ == CALI_INV_ID;
    }
    bool is_reference() const
    {
        return node_ != nullptr;
    }
    bool is_immediate() const
    {
        return !empty() && !node_;
    }
    /* NULL unless it is a reference. */
    Node *node() const
    {
        return node_;
    }
    cali_id_t attribute() const
    {
        return attribute_;
    }
    Variant value() const
    {
        return value_;
    }

    /* These look among the ancestors too, from the innermost. */
    Entry get(const Attribute &of) const
    {
        return find(of.id());
    }
    Variant value(cali_id_t of) const
    {
        return find(of).value_;
    }
    Variant value(const Attribute &of) const
    {
        return value(of.id());
    }
    int count(cali_id_t of = CALI_INV_ID) const
    {
        int found = 0;
        for (Entry entry = find(of); !entry.empty(); entry = entry.parent().find(of))
            found++;
        return found;
    }
    int count(const Attribute &of) const
    {
        return count(of.id());
    }

    friend bool operator==(const Entry &a, const Entry &b)
    {
        return a.node_ == b.node_ && a.attribute_ == b.attribute_ && a.value_ == b.value_;
    }
    friend bool operator!=(const Entry &a, const Entry &b)
    {
        return !(a == b);
    }

  private:
    Entry parent() const
    {
        return Entry(node_ ? node_->parent() : nullptr);
    }
    Entry find(cali_id_t of) const
    {
        Entry entry = *this;
        while (!entry.empty() && entry.attribute_ != of)
            entry = entry.parent();
        return entry;
    }

    Node *node_ = nullptr;
    cali_id_t attribute_ = CALI_INV_ID;
    Variant value_;
};

} // namespace cali
} /* extern "C++" */

#endif
