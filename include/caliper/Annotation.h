/* Caliper's C++ classes for regions, loops and attributes. <caliper/cali.h> includes this. */
#ifndef CALI_ANNOTATION_H
#define CALI_ANNOTATION_H

#include "../cali-bpf/classes.h"
#include "cali_attributes.h"
#include "common/Variant.h"

#ifndef CALI_DISABLE
#include "../cali-bpf/marks.h"
#endif

extern "C++" {

#include <atomic>
#include <map> /* programs rely on getting it from here */
#include <memory>
#include <utility>
#include <vector>

namespace cali
{

/* A region that ends with its scope. */
class CALI_CLASS_ ScopeAnnotation
{
  public:
    ScopeAnnotation(const ScopeAnnotation &) = delete;
    ScopeAnnotation &operator=(const ScopeAnnotation &) = delete;
#ifndef CALI_DISABLE
    explicit ScopeAnnotation(const char *name) : scope_(nullptr, CALI_ABI_REGION, name)
    {
    }

  private:
    marks::Scope scope_;
#else
    explicit ScopeAnnotation(const char *)
    {
    }
#endif
};

class CALI_CLASS_ Function : private ScopeAnnotation
{
  public:
    Function(const char *name) : ScopeAnnotation(name)
    {
    }
};

/* A loop, which ends with its last copy unless end() came first. */
class CALI_CLASS_ Loop
{
  public:
    /* Ends with its scope. */
    class Iteration
    {
      public:
        Iteration(Iteration &&other) noexcept : name_(other.name_)
        {
            other.name_ = 0;
        }
        ~Iteration()
        {
#ifndef CALI_DISABLE
            if (name_)
                cali_end_name_(name_);
#endif
        }

      private:
        friend class Loop;
        explicit Iteration(uint64_t name) : name_(name)
        {
        }
        uint64_t name_;
    };

#ifndef CALI_DISABLE
    Loop(const char *name) : loop_(std::make_shared<marks::Loop>(nullptr, CALI_ABI_LOOP, name))
    {
    }
    Iteration iteration(int64_t number) const
    {
        cali_begin_iteration_(loop_->iteration_name, number);
        return Iteration(loop_->iteration_name);
    }
    void end()
    {
        loop_->scope.end();
    }

  private:
    std::shared_ptr<marks::Loop> loop_;
#else
    Loop(const char *)
    {
    }
    Iteration iteration(int64_t) const
    {
        return Iteration(0);
    }
    void end()
    {
    }
#endif
};

/* An attribute by name. One that does not exist is made by the first value, of that value's type.
 * Threads may share an Annotation. */
class CALI_CLASS_ Annotation
{
  public:
    /* Calls end() when it goes out of scope. It may outlive the Annotation. */
    class Guard
    {
      public:
        Guard(const Annotation &annotation)
            : id_(annotation.id_), name_(id_ == CALI_INV_ID ? annotation.name_ : std::string())
        {
        }
        Guard(const Guard &) = delete;
        Guard &operator=(const Guard &) = delete;
        ~Guard()
        {
            cali_end(id_ == CALI_INV_ID ? cali_find_attribute(name_.c_str()) : id_);
        }

      private:
        cali_id_t id_;
        std::string name_;
    };
    typedef Guard AutoScope;

    /* `properties` are cali_attr_properties. */
    Annotation(const char *name, int properties = CALI_ATTR_DEFAULT)
        : name_(name ? name : "(null)"), properties_(properties), id_(CALI_INV_ID)
    {
    }
    typedef std::map<const char *, Variant> MetadataListType;
    Annotation(const char *name, const MetadataListType &metadata,
               int properties = CALI_ATTR_DEFAULT)
        : Annotation(name, properties)
    {
        std::vector<cali_id_t> ids;
        std::vector<cali_variant_t> values;
        for (const auto &entry : metadata) {
            ids.push_back(cali_create_attribute(entry.first, entry.second.type(), 0));
            values.push_back(entry.second.c_variant());
        }
        cali_bpf_describe_attribute(name, static_cast<int>(ids.size()), ids.data(), values.data());
    }
    Annotation(const Annotation &other)
        : name_(other.name_), properties_(other.properties_), id_(other.id_.load())
    {
    }
    Annotation &operator=(const Annotation &other)
    {
        name_ = other.name_;
        properties_ = other.properties_;
        id_ = other.id_.load();
        return *this;
    }

    Annotation &begin()
    {
        return begin(true);
    }
    /* These take what a Variant is made from. */
    template <class... Value> Annotation &begin(Value &&...value)
    {
        const Variant variant(std::forward<Value>(value)...);
        cali_bpf_begin_variant(id_for(variant.type()), variant.c_variant());
        return *this;
    }
    template <class First, class... Rest> Annotation &set(First &&first, Rest &&...rest)
    {
        const Variant variant(std::forward<First>(first), std::forward<Rest>(rest)...);
        cali_bpf_set_variant(id_for(variant.type()), variant.c_variant());
        return *this;
    }
    void end()
    {
        cali_end(id_for(CALI_TYPE_INV));
    }

  private:
    cali_id_t id_for(cali_attr_type type)
    {
        cali_id_t id = id_.load(std::memory_order_acquire);
        if (id == CALI_INV_ID) {
            id = cali_create_attribute(name_.c_str(), type, properties_);
            id_.store(id, std::memory_order_release);
        }
        return id;
    }

    std::string name_;
    int properties_;
    std::atomic<cali_id_t> id_;
};

} // namespace cali
} /* extern "C++" */

#endif
