// The vocabulary of refusals. Messages are built only when a check fails.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "core/integer.hpp"
#include "poolfold/error.hpp"
#include "poolfold/view.hpp"

namespace poolfold {

// An extent that shape inference does not know yet.
inline constexpr int64_t kUnknownExtent = -1;

// Values as messages show them: 3, (1, 2), "SAME".
std::string text(int64_t value);
std::string text(const std::vector<int64_t>& values);
std::string quote(std::string_view word);

// The checks of one public function, whose name starts each message.
class Checks {
 public:
  constexpr explicit Checks(const char* function) : function_(function) {}

  const char* function() const { return function_; }

  [[noreturn]] void refuse(std::string argument, std::string given, std::string expected) const;
  [[noreturn]] void refuse_type(std::string argument, std::string given,
                                std::string expected) const;

  void dtype_in(const char* argument, DType given, std::initializer_list<DType> allowed) const;
  void float_dtype(const char* argument, DType given) const;
  void word_in(const char* argument, std::string_view given,
               std::initializer_list<std::string_view> allowed) const;

  // `source` says where the expected value comes from, such as "that of x".
  void same_dtype(const char* argument, DType given, DType expected, const char* source) const;
  void same_shape(const char* argument, const Shape& given, const Shape& expected,
                  const char* source) const;

  // No extent is negative and the strides of such a tensor fit int64.
  void shape(const char* argument, const Shape& given) const;

  // The same for a shape that may have unknown extents.
  void partial_shape(const char* argument, const Shape& given) const;

 private:
  const char* function_;
};

}  // namespace poolfold
