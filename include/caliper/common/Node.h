/* One value of a context, below the values that were there before it. Nodes are never freed. */
#ifndef CALI_NODE_H
#define CALI_NODE_H

#include "Variant.h"

extern "C++" {

#include <atomic>
#include <map>
#include <mutex>
#include <tuple>

namespace cali
{

class Node
{
  public:
    Node(cali_id_t own_id, cali_id_t of_attribute, const Variant &value, Node *below = nullptr)
        : id_(own_id), attribute_(of_attribute), data_(value), parent_(below)
    {
    }
    Node(const Node &) = delete;
    Node &operator=(const Node &) = delete;

    /* The one node with these. What the value points to must last. */
    static Node *intern(Node *below, cali_id_t of_attribute, const Variant &value)
    {
        static std::mutex lock;
        static auto *const all = new std::map<std::tuple<Node *, cali_id_t, Variant>, Node *>;
        const std::lock_guard<std::mutex> locked(lock);
        Node *&node = (*all)[std::make_tuple(below, of_attribute, value)];
        if (!node)
            node = new Node(all->size(), of_attribute, value, below);
        return node;
    }

    cali_id_t id() const
    {
        return id_;
    }
    cali_id_t attribute() const
    {
        return attribute_;
    }
    Variant data() const
    {
        return data_;
    }
    Node *parent() const
    {
        return parent_;
    }
    bool equals(cali_id_t of_attribute, const Variant &value) const
    {
        return attribute_ == of_attribute && data_ == value;
    }

  private:
    cali_id_t id_, attribute_;
    Variant data_;
    Node *parent_;
};

} // namespace cali
} /* extern "C++" */

#endif
