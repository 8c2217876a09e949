/* An attribute's id as a C++ class. <caliper/Caliper.h> makes and finds them. */
#ifndef CALI_ATTRIBUTE_H
#define CALI_ATTRIBUTE_H

#include "../../cali-bpf/classes.h"
#include "../cali_attributes.h"
#include "Node.h"

extern "C++" {

namespace cali
{

namespace detail
{

/* Only a template can define a static member in a header. */
template <class Class> struct WithInvalid {
    static const Class invalid;
};
template <class Class> const Class WithInvalid<Class>::invalid = Class();

} // namespace detail

/* It is its id and no more: the library, which is C, defines cali::region_attr and its like. */
class CALI_CLASS_ Attribute : public detail::WithInvalid<Attribute>
{
  public:
    constexpr Attribute() : id_(CALI_INV_ID)
    {
    }
    /* An invalid one, unless the id is an attribute's. */
    static Attribute with_id(cali_id_t any_id)
    {
        Attribute attribute;
        attribute.id_ = any_id < cali_bpf_attribute_count() && cali_attribute_name(any_id)
                            ? any_id
                            : cali_find_attribute(cali_attribute_name(any_id));
        return attribute;
    }

    operator bool() const
    {
        return id_ != CALI_INV_ID;
    }
    cali_id_t id() const
    {
        return id_ < cali_bpf_attribute_count() || !*this ? id_ : with_id(id_).id_;
    }
    const char *name_c_str() const
    {
        return cali_attribute_name(id_);
    }
    std::string name() const
    {
        const char *text = name_c_str();
        return text ? text : "";
    }
    cali_attr_type type() const
    {
        return cali_attribute_type(id_);
    }
    int properties() const
    {
        return cali_attribute_properties(id_);
    }
    /* The value of `describing` in its metadata, or an empty one. */
    Variant get(const Attribute &describing) const
    {
        return cali_bpf_attribute_metadata(id_, describing.id_);
    }

    bool store_as_value() const
    {
        return (properties() & CALI_ATTR_ASVALUE) != 0;
    }
    bool skip_events() const
    {
        return (properties() & CALI_ATTR_SKIP_EVENTS) != 0;
    }
    bool is_hidden() const
    {
        return (properties() & CALI_ATTR_HIDDEN) != 0;
    }
    bool is_nested() const
    {
        return (properties() & CALI_ATTR_NESTED) != 0;
    }
    bool is_global() const
    {
        return (properties() & CALI_ATTR_GLOBAL) != 0;
    }
    bool is_autocombineable() const
    {
        return !(properties() & (CALI_ATTR_ASVALUE | CALI_ATTR_NOMERGE));
    }
    int level() const
    {
        return (properties() & CALI_ATTR_LEVEL_MASK) / CALI_ATTR_LEVEL_1;
    }

    friend bool operator==(const Attribute &a, const Attribute &b)
    {
        return a.id() == b.id();
    }
    friend bool operator!=(const Attribute &a, const Attribute &b)
    {
        return a.id() != b.id();
    }
    friend bool operator<(const Attribute &a, const Attribute &b)
    {
        return a.id() < b.id();
    }
    friend std::ostream &operator<<(std::ostream &out, const Attribute &attribute)
    {
        return out << "{ \"id\" : " << attribute.id() << ", \"name\" : \"" << attribute.name()
                   << "\", \"type\" : \"" << cali_type2string(attribute.type()) << "\" }";
    }

  private:
    cali_id_t id_;
};

} // namespace cali
} /* extern "C++" */

#endif
