#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace poolfold::cpu {

// While it lives, this thread rounds to nearest even and keeps subnormals. Hosts turn that off
// (torch.set_flush_denormal, libraries built with fast-math), and threads inherit the setting.
class IeeeMode {
 public:
  IeeeMode() {
    if ((saved_ & kUnwanted) != 0) write(saved_ & ~kUnwanted);
  }
  ~IeeeMode() {
    if ((saved_ & kUnwanted) != 0) write(saved_);
  }
  IeeeMode(const IeeeMode&) = delete;
  IeeeMode& operator=(const IeeeMode&) = delete;

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t kUnwanted = 0xe040;  // flush to zero, rounding, denormals as zero
  static std::uint64_t read() { return _mm_getcsr(); }
  static void write(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t kUnwanted = 0x1c80000;  // flush to zero, rounding, half flush
  static std::uint64_t read() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
  static constexpr std::uint64_t kUnwanted = 0;
  static std::uint64_t read() { return 0; }
  static void write(std::uint64_t /*mode*/) {}
#endif

  std::uint64_t saved_ = read();
};

}  // namespace poolfold::cpu
