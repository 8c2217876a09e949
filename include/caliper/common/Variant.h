/* cali_variant_t as a C++ class. A string is not copied: the variant only points to it. */
#ifndef CALI_VARIANT_H
#define CALI_VARIANT_H

#include "cali_variant.h"

extern "C++" {

#include <iostream>
#include <string>
#include <type_traits>

namespace cali
{

class Variant
{
  public:
    Variant() : value_(cali_make_empty_variant())
    {
    }
    Variant(const cali_variant_t &value) : value_(value)
    {
    }
    explicit Variant(bool value) : value_(cali_make_variant_from_bool(value))
    {
    }
    explicit Variant(int value) : value_(cali_make_variant_from_int(value))
    {
    }
    explicit Variant(double value) : value_(cali_make_variant_from_double(value))
    {
    }
    explicit Variant(const char *value) : value_(cali_make_variant_from_string(value))
    {
    }
    explicit Variant(cali_attr_type value) : value_(cali_make_variant_from_type(value))
    {
    }
    template <class Integer,
              typename std::enable_if<std::is_integral<Integer>::value, int>::type = 0>
    explicit Variant(Integer value)
        : value_(std::is_signed<Integer>::value
                     ? cali_make_variant_from_int64(static_cast<int64_t>(value))
                     : cali_make_variant_from_uint(static_cast<uint64_t>(value)))
    {
    }
    Variant(cali_attr_type of_type, const void *bytes, size_t n_bytes)
        : value_(cali_make_variant(of_type, bytes, n_bytes))
    {
    }

    cali_variant_t c_variant() const
    {
        return value_;
    }
    bool empty() const
    {
        return cali_variant_is_empty(value_);
    }
    operator bool() const
    {
        return !empty();
    }
    cali_attr_type type() const
    {
        return cali_variant_get_type(value_);
    }
    const void *data() const
    {
        return cali_variant_get_data(&value_);
    }
    size_t size() const
    {
        return cali_variant_get_size(value_);
    }

    bool has_unmanaged_data() const
    {
        return type() == CALI_TYPE_STRING || type() == CALI_TYPE_USR;
    }
    /* The same value, with any bytes that it points to copied to `room`. */
    Variant copy(void *room) const
    {
        return has_unmanaged_data() ? Variant(type(), memcpy(room, data(), size()), size()) : *this;
    }

    void *get_ptr() const
    {
        return cali_variant_get_ptr(value_);
    }
    cali_id_t to_id(bool *ok = nullptr) const
    {
        bool fits;
        const cali_id_t id = to_uint(&fits);
        if (ok)
            *ok = fits;
        return fits ? id : CALI_INV_ID;
    }
    cali_attr_type to_attr_type(bool *ok = nullptr) const
    {
        return cali_variant_to_type(value_, ok);
    }
    int to_int(bool *ok = nullptr) const
    {
        return cali_variant_to_int(value_, ok);
    }
    int64_t to_int64(bool *ok = nullptr) const
    {
        return cali_variant_to_int64(value_, ok);
    }
    uint64_t to_uint(bool *ok = nullptr) const
    {
        return cali_variant_to_uint(value_, ok);
    }
    bool to_bool(bool *ok = nullptr) const
    {
        return cali_variant_to_bool(value_, ok);
    }
    double to_double(bool *ok = nullptr) const
    {
        return cali_variant_to_double(value_, ok);
    }
    std::string to_string() const
    {
        switch (type()) {
        case CALI_TYPE_INV:
            return std::string();
        case CALI_TYPE_STRING:
            return std::string(chars(), size() - (size() && !chars()[size() - 1]));
        case CALI_TYPE_USR: {
            std::string text;
            for (size_t i = 0; i < size(); i++)
                text += hexadecimal(static_cast<unsigned char>(chars()[i]), i ? 1 : 2) + ':';
            return text;
        }
        case CALI_TYPE_ADDR:
        case CALI_TYPE_PTR:
            return hexadecimal(value_.value.v_uint, 1);
        case CALI_TYPE_TYPE:
            return cali_type2string(to_attr_type());
        case CALI_TYPE_BOOL:
            return to_bool() ? "true" : "false";
        case CALI_TYPE_DOUBLE:
            return std::to_string(to_double());
        case CALI_TYPE_INT:
            return std::to_string(to_int64());
        default:
            return std::to_string(to_uint());
        }
    }

    friend bool operator==(const Variant &a, const Variant &b)
    {
        return cali_variant_eq(a.value_, b.value_);
    }
    friend bool operator<(const Variant &a, const Variant &b)
    {
        return cali_variant_compare(a.value_, b.value_) < 0;
    }
    friend bool operator>(const Variant &a, const Variant &b)
    {
        return b < a;
    }
    friend bool operator!=(const Variant &a, const Variant &b)
    {
        return !(a == b);
    }
    friend std::ostream &operator<<(std::ostream &out, const Variant &value)
    {
        return out << value.to_string();
    }

  private:
    const char *chars() const
    {
        return static_cast<const char *>(data());
    }
    static std::string hexadecimal(uint64_t number, size_t least_digits)
    {
        std::string digits;
        for (; number || digits.size() < least_digits; number >>= 4)
            digits.insert(digits.begin(), "0123456789abcdef"[number & 15]);
        return digits;
    }

    cali_variant_t value_;
};

} // namespace cali
} /* extern "C++" */

#endif
