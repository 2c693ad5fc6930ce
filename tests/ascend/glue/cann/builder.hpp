// CANN's registration calls chain: each stores a value and gives its object back.
#pragma once

namespace cann {

template <class Self>
struct Builder {
  template <class Field, class Value>
  Self& set(Field& field, const Value& value) {
    field = value;
    return static_cast<Self&>(*this);
  }
};

}  // namespace cann
