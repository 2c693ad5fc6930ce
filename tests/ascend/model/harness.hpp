// Runs a small kernel on the model twice: as it should be written, and with one fault.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "kernel_operator.h"

namespace poolfold::ascend::model::test {

inline constexpr int64_t kInputFloats = 256;  // element i holds i

struct Rig {
  Chip chip = kAscend910B;
  KernelType type = KernelType::aiv_only;
  Launch<int> launch{{0, 1, kSystemWorkspaceBytes + 1024, 1, 0}};
  int64_t output_floats = 0;
};

inline Rig rig(const Chip& chip, std::uint32_t blocks, int64_t output_floats,
               KernelType type = KernelType::mix_aiv_1_0) {
  Rig made{chip, type};
  made.launch.blocks = blocks;
  made.output_floats = output_floats;
  return made;
}

struct Arguments {
  Address x, y, workspace;
  bool broken;
};

using Kernel = std::function<void(const Arguments&)>;

struct Result {
  std::vector<float> y;
  Counts counts;
};

inline Result run(const Rig& rig, const Kernel& kernel, bool broken = false,
                  std::uint64_t seed = 0) {
  std::vector<float> x(kInputFloats);
  for (size_t i = 0; i < x.size(); ++i) x[i] = i;
  Result result{std::vector<float>(rig.output_floats), {}};
  Device device(rig.chip, seed);
  Address input = device.input("x", {x.data(), {kInputFloats}});
  Address output = device.output("y", {result.y.data(), {rig.output_floats}});
  result.counts = device.run(rig.launch, rig.type, [&](Address workspace, Address) {
    kernel({input, output, AscendC::GetUserWorkspace(workspace), broken});
  });
  return result;
}

inline void expect_violation(Rule rule, const std::function<void()>& action) {
  try {
    action();
    ADD_FAILURE() << name_of(rule) << " was not reported";
  } catch (const Violation& violation) {
    EXPECT_EQ(violation.rule(), rule) << violation.what();
    EXPECT_NE(std::string(violation.what()).find(name_of(rule)), std::string::npos);
  }
}

// The sound kernel passes and the broken one does not, in any order of cores and threads.
inline void expect_caught(Rule rule, const Kernel& kernel, const Rig& rig = {}) {
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    run(rig, kernel, false, seed);
    expect_violation(rule, [&] { run(rig, kernel, true, seed); });
  }
}

}  // namespace poolfold::ascend::model::test
