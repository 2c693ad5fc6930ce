// CANN's tiling-key templates, for an entry with one parameter. A kernel's header of keys becomes
// the two types `DeclaredKeys` and `CompiledKeys`, which `run_compiled` takes.
#pragma once

#include <cinttypes>

#include "model/chip/device.hpp"

#define ASCENDC_TPL_ARGS_DECL(op, parameter) using DeclaredKeys = parameter
#define ASCENDC_TPL_UINT_DECL(name, bits, kind, ...) \
  ::poolfold::ascend::model::Declared<bits, __VA_ARGS__>

#define ASCENDC_TPL_SEL(...) using CompiledKeys = __VA_ARGS__
#define ASCENDC_TPL_ARGS_SEL(...) ::poolfold::ascend::model::Compiled<__VA_ARGS__>
#define ASCENDC_TPL_UINT_SEL(name, kind, ...) __VA_ARGS__
#define ASCENDC_TPL_KERNEL_TYPE_SEL(type) type
#define ASCENDC_TPL_AIV_ONLY ::poolfold::ascend::model::KernelType::aiv_only
#define ASCENDC_TPL_MIX_AIV_1_0 ::poolfold::ascend::model::KernelType::mix_aiv_1_0

namespace poolfold::ascend::model {

template <int bits, std::uint32_t... values>
struct Declared {
  static_assert(sizeof...(values) <= 1 << bits);
};

template <KernelType type, std::uint32_t... values>
struct Compiled {};

// Runs the form that the launch's key selects: a key is a position in the declared list. `entry`
// gets the value there as an integral_constant, then the workspace and the tiling data.
template <int bits, std::uint32_t... declared, KernelType type, std::uint32_t... compiled,
          class TilingData, class F>
Counts run_compiled(Declared<bits, declared...>, Compiled<type, compiled...>, Device& device,
                    const Launch<TilingData>& launch, F entry) {
  constexpr std::uint32_t kValues[] = {declared...};
  Entry selected;
  const auto select = [&](auto value) {
    if (launch.key >= std::size(kValues) || kValues[launch.key] != value) return;
    selected = [&, value](Address workspace, Address tiling) { entry(value, workspace, tiling); };
  };
  (select(std::integral_constant<std::uint32_t, compiled>{}), ...);
  if (!selected) fail(Rule::launch, "no kernel is compiled for tiling key %" PRIu64, launch.key);
  return device.run(launch, type, selected);
}

}  // namespace poolfold::ascend::model
