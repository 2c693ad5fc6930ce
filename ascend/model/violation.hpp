// The rules of the hardware, and how the model reports a broken one.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace poolfold::ascend::model {

// GM is global memory and UB a core's unified buffer. Some rules are stricter than CANN's manuals,
// so that no result rests on a compiler option or on behaviour that they leave open.
enum class Rule : std::uint8_t {
  // Each access stays in its tensor or the user workspace. Inputs are never written.
  gm_bounds,
  // Every output element is written, and nothing is read before it is written.
  gm_unwritten,
  // Buffers fit the UB: at most 64, 8 for each queue position, none empty. One `TPipe`.
  ub_capacity,
  // Each access, with padding and strides, stays in its buffer, which is not freed.
  ub_bounds,
  // Operands start on 32 bytes, and `Gather` offsets on an element.
  ub_alignment,
  // Garbage may pass through lanes, but never reaches GM, an offset or scalar code.
  ub_unwritten,
  // No queue is overdrawn, overfilled, or left with a tensor out. No foreign or double free.
  queue_discipline,
  // `DataCopy` moves whole blocks.
  copy_size,
  // Counts, lengths, gaps and paddings fit their fields, before they narrow.
  copy_range,
  // Each call has its Atlas A2 types, positions and rounding modes.
  operand_type,
  // Repeats, masks and strides fit their fields.
  vector_range,
  // A result and a source are the same bytes or apart, except where `Max` accumulates.
  operand_overlap,
  // Conflicting accesses of two pipes have a queue, a flag or `PIPE_ALL` between them.
  pipe_order,
  // Those of one pipe, and of two vector functions, have a `PipeBarrier`. So has a load after an
  // invalidation.
  pipe_barrier,
  // Flags come from `TPipe`, no queue has taken them since, and each set has one wait.
  flag_discipline,
  // Between barriers, cores share no written byte, except by atomics. No scalar store to GM.
  core_race,
  // All blocks call it equally often, under `MIX_AIV_1_0` and schedule mode 1, with a workspace and
  // a core each.
  sync_all,
  // 1 to 65,535 blocks, a compiled key, and at most 2048 bytes of tiling data.
  launch,
  // 1 to 2048 threads on a 950, with scalars and GM pointers as arguments. Each call is on its side
  // of a vector function.
  simt_context,
  // A SIMT kernel keeps to the UB that it declared, at most 221,184 bytes.
  simt_buffer,
  // Threads share no written element, except by atomics.
  thread_race,
  // A core invalidates a line that it has touched before it loads what another core or an atomic
  // changed.
  stale_cache,
  // A thread's store that another core, a copy or an atomic then uses is `volatile`.
  cached_store,
  // `UintDiv` gets operands below 2^31, or 2^63 in 64 bits, and a magic number and shift that
  // belong together.
  fast_division,
};

const char* name_of(Rule rule);

// A fault of the kernel or its tiling, never of the caller's input.
class Violation : public std::logic_error {
 public:
  Violation(Rule rule, const std::string& detail)
      : std::logic_error(std::string("the Ascend model's rule ") + name_of(rule) +
                         " is broken: " + detail),
        rule_(rule) {}

  Rule rule() const noexcept { return rule_; }

 private:
  Rule rule_;
};

// Throws, and adds the running core and thread to the message.
[[noreturn]] void fail(Rule rule, const char* format, ...) __attribute__((format(printf, 2, 3)));

void check_range(Rule rule, const char* what, long long value, long long least, long long most);

}  // namespace poolfold::ascend::model
