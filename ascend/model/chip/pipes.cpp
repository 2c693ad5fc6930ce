#include "model/chip/pipes.hpp"

#include <algorithm>

#include "model/violation.hpp"

namespace poolfold::ascend::model {
namespace {

constexpr const char* kPipeNames[kPipeCount] = {"S", "MTE2", "V", "MTE3"};

}  // namespace

Clock Pipes::signal(Pipe pipe) const {
  Clock known = clocks_[pipe];
  known[pipe] = tick_;
  return known;
}

void Pipes::wait(Pipe pipe, const Clock& signal) {
  Clock& known = clocks_[pipe];
  for (size_t i = 0; i < known.size(); ++i) known[i] = std::max(known[i], signal[i]);
}

void Pipes::drain() {
  for (Clock& known : clocks_) known.fill(tick_);
}

void Pipes::fail_unordered(const Instruction& earlier, const Instruction& later) {
  if (earlier.pipe == later.pipe) {
    fail(Rule::pipe_barrier, "%s conflicts with an earlier %s, with no PipeBarrier<PIPE_%s>",
         later.name, earlier.name, kPipeNames[later.pipe]);
  }
  fail(Rule::pipe_order, "%s conflicts with an earlier %s, with no queue or %s_%s flag between",
       later.name, earlier.name, kPipeNames[earlier.pipe], kPipeNames[later.pipe]);
}

int32_t Pipes::fetch_flag(Pipe from, Pipe to) {
  flags_[from * kPipeCount + to].fetched = true;
  return 0;
}

Pipes::Flag& Pipes::flag(Pipe from, Pipe to, int32_t id) {
  Flag& first = flags_[from * kPipeCount + to];
  if (id != 0 || !first.fetched) {
    fail(Rule::flag_discipline, "id %d of %s_%s did not come from TPipe", id, kPipeNames[from],
         kPipeNames[to]);
  }
  return first;
}

void Pipes::set_flag(Pipe from, Pipe to, int32_t id) {
  std::optional<Clock>& pending = flag(from, to, id).signal;
  if (pending) fail(Rule::flag_discipline, "SetFlag of a flag that is already set");
  pending = signal(from);
}

void Pipes::wait_flag(Pipe from, Pipe to, int32_t id) {
  std::optional<Clock>& pending = flag(from, to, id).signal;
  if (!pending) fail(Rule::flag_discipline, "WaitFlag with no SetFlag would hang");
  wait(to, *pending);
  pending.reset();
}

void Pipes::check_exit() const {
  for (const Flag& each : flags_) {
    if (each.signal) fail(Rule::flag_discipline, "a flag is left set at the kernel's end");
  }
}

}  // namespace poolfold::ascend::model
