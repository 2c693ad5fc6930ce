// For tests of one vector implementation.
#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "cpu/implementations.hpp"

namespace reference {

class Forcing : public testing::Test {
 protected:
  void SetUp() override {
    if (poolfold::cpu::available_isas().front() == poolfold::cpu::Isa::portable)
      GTEST_SKIP() << "there is one lane";
  }

  void TearDown() override {
    poolfold::cpu::forced_implementation = nullptr;
    poolfold::cpu::cache_bytes = -1;
    poolfold::cpu::set_active_isa(poolfold::cpu::available_isas().front());
  }

  static void force(std::string_view name) {
    for (const poolfold::cpu::Implementation& each : poolfold::cpu::implementations()) {
      if (each.name == name) poolfold::cpu::forced_implementation = &each;
    }
  }

  // Calls `f(isa)` with each instruction set that has vectors.
  template <class F>
  static void with_each_isa(F f) {
    for (const poolfold::cpu::Isa isa : poolfold::cpu::available_isas()) {
      if (isa == poolfold::cpu::Isa::portable) continue;
      SCOPED_TRACE(name_of(isa));
      poolfold::cpu::set_active_isa(isa);
      f(isa);
    }
  }
};

}  // namespace reference
