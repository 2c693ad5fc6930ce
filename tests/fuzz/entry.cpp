// The libFuzzer target. A refusal is a right answer; a crash, a hang or a wrong value is not.
#include <array>

#include "choices.hpp"
#include "cpu/implementations.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  using namespace fuzz;
  constexpr std::array kParts = {
      general_functions,  max_pool_3d, max_pool_v3_grad, col2im_v2, aclnn,
      adaptive_functions, tiles};
  Choices choose(data, size);
  poolfold::cpu::forced_implementation = nullptr;
  try {
    kParts[choose.between(0, kParts.size() - 1)](choose);
  } catch (const poolfold::Error& error) {
    require(!error.argument().empty() && !error.expected().empty(), "a refusal names no cause");
  }
  return 0;
}
