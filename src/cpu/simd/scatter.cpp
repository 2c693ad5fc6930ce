// Adds each window's gradient to its winner, one at a time.
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/scatter.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/numbers-inl.hpp"
#include "cpu/simd/sweep-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace poolfold::cpu::HWY_NAMESPACE {
namespace {

template <class T, class Code>
void scatter(const Sweep& sweep, const KernelArgs& args) {
  using Lane = typename Number<T>::Lane;
  const Memory<Stored<T>> grad(args.src.values);
  const Code* const codes = Memory<Code>(args.src.codes).data;
  Lane* const sums = Memory<Lane>(args.dst.values).data;
  const Tap* const taps = args.taps + sweep.first_tap;
  const size_t last = sweep.tap_count - 1;
  const Loop run = sweep.run;
  for_each_position(sweep, args, [&](int64_t from, int64_t to) POOLFOLD_INLINE {
    Lane* window = sums + to;
    for (const int64_t end = from + run.count * run.src; from != end; from += run.src) {
      const size_t code = sizeof(Code) == 1 ? codes[from] : std::min<size_t>(codes[from], last);
      window[taps[code].offset] += Number<T>::read_one(grad, from);
      window += run.dst;
    }
  });
}

template <class T>
bool sweep_scatter(const Sweep& sweep, const KernelArgs& args) {
  (args.options.code_bytes == 1 ? scatter<T, uint8_t> : scatter<T, uint16_t>)(sweep, args);
  return false;
}

Kernel choose_scatter(DType dtype) {
  return visit_float(
      dtype, [](auto type) -> Kernel { return sweep_scatter<typename decltype(type)::type>; });
}

}  // namespace
}  // namespace poolfold::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolfold::cpu {

Kernel scatter_kernel(Isa isa, DType dtype) {
  return POOLFOLD_DISPATCH(isa, choose_scatter)(dtype);
}

}  // namespace poolfold::cpu
#endif
