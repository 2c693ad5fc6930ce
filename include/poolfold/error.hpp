// How poolfold refuses a call. A refusal comes before any output is touched.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "poolfold/export.hpp"

namespace poolfold {

/// A refused value or shape. `what()` reads "function: argument is given; expected ...".
class POOLFOLD_API Error : public std::invalid_argument {
 public:
  Error(const std::string& function, std::string argument, std::string given, std::string expected)
      : std::invalid_argument(function + ": " + argument + " is " + given + "; expected " +
                              expected),
        argument_(std::move(argument)),
        given_(std::move(given)),
        expected_(std::move(expected)) {}

  const std::string& argument() const noexcept { return argument_; }
  const std::string& given() const noexcept { return given_; }
  const std::string& expected() const noexcept { return expected_; }

 private:
  std::string argument_, given_, expected_;
};

/// A refused type.
class POOLFOLD_API TypeError : public Error {
 public:
  using Error::Error;
};

}  // namespace poolfold
