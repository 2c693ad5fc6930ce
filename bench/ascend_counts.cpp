// What MaxPool3D does on the CPU model of Ascend 910B, for a workload table's 3-D max_pool rows in
// each layout and type. These are counts, not times. The exit status is 1 if a target is missed.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <random>
#include <string>

#include "core/dtype.hpp"
#include "core/strided.hpp"
#include "model/model.hpp"
#include "workloads.hpp"

namespace {

using namespace poolfold;  // NOLINT
using ascend::Chip;
using ascend::model::CoreCounts;
using ascend::model::Counts;
using bench::Workload;

constexpr const char* kUsage =
    "usage: ascend_counts WORKLOADS.csv [CORES] [--verify]\n"
    "  --verify  run with data under every rule, and compare with the CPU back end (minutes)\n";

std::vector<Workload> pooling_in_3d(const std::string& path) {
  std::vector<Workload> chosen;
  for (const Workload& workload : bench::read_workloads(path)) {
    if (workload.op == "max_pool" && workload.kernel.size() == 3) chosen.push_back(workload);
  }
  if (chosen.empty()) throw std::invalid_argument(path + " has no 3-D max_pool row");
  return chosen;
}

ops::MaxPool3DAttrs attrs_of(const Workload& workload, const std::string& layout) {
  const ops::Ints& p = workload.pad;
  ops::MaxPool3DAttrs attrs{workload.kernel, workload.stride, "CALCULATED"};
  attrs.pads = {p[0], p[0], p[1], p[1], p[2], p[2]};
  attrs.dilation = workload.dilation;
  if (layout == "NCDHW") attrs.data_format = layout;
  return attrs;
}

Shape stored_shape(const Shape& s, const std::string& layout) {
  if (layout == "NDHWC") return {s[0], s[2], s[3], s[4], s[1]};
  return layout == "NCDHW" ? s : *ops::to_ndc1hwc0_shape(s, "NCDHW");
}

Counts verified_counts(const Shape& shape, DType dtype, const ops::MaxPool3DAttrs& attrs,
                       const Chip& chip) {
  return visit_float(dtype, [&](auto type) {
    using T = typename decltype(type)::type;
    std::minstd_rand random;
    std::vector<T> x(element_count(shape));
    for (T& value : x) value = T(static_cast<float>(random() % 60000) - 49999.5F);
    const Shape pooled = *ops::max_pool_3d_shape(shape, attrs);
    std::vector<T> cpu(element_count(pooled)), modelled(cpu.size());
    const ConstView input{x.data(), dtype, shape};
    ops::max_pool_3d(input, attrs, {cpu.data(), dtype, pooled});
    Counts counts =
        ascend::model::max_pool_3d(input, attrs, {modelled.data(), dtype, pooled}, {chip, 1});
    if (std::memcmp(cpu.data(), modelled.data(), cpu.size() * sizeof(T)) != 0) {
      throw std::runtime_error("the model's result differs from the CPU's");
    }
    return counts;
  });
}

// The busiest core against the mean over the chip, idle cores included.
template <class Load>
double imbalance(const Counts& counts, const Chip& chip, Load load) {
  double most = 0, sum = 0;
  for (const CoreCounts& core : counts) {
    most = std::max<double>(most, load(core));
    sum += load(core);
  }
  return most * chip.cores / sum;
}

bool meets(const char* figure, double value, const char* bound, double target) {
  const bool met = std::strcmp(bound, "at most") == 0 ? value <= target : value >= target;
  std::printf("  %-36s %.3f  (%s %.2f)%s\n", figure, value, bound, target, met ? "" : "  MISSED");
  return met;
}

bool measure(const std::vector<Workload>& workloads, const std::string& layout, const Chip& chip,
             bool verify) {
  std::printf("\n%-16s %-9s %10s %13s %14s %6s\n", layout.c_str(), "type", "read/input",
              "busiest bytes", "busiest vector", "lanes");
  double log_reads = 0, most_reads = 0, most_bytes = 0, most_vector = 0, least_lanes = 1;
  int runs = 0;
  for (const Workload& workload : workloads) {
    const ops::MaxPool3DAttrs attrs = attrs_of(workload, layout);
    const Shape x = stored_shape(workload.shape, layout);
    for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
      const Counts counts = verify ? verified_counts(x, dtype, attrs, chip)
                                   : ascend::model::count_max_pool_3d(x, dtype, attrs, chip);
      const double reads = static_cast<double>(total(counts, &CoreCounts::bytes_read)) /
                           element_count(x) / size_of(dtype);
      const double bytes = imbalance(counts, chip, [](auto& core) { return core.bytes_moved(); });
      const double vector = imbalance(counts, chip, [](auto& core) { return core.vector_repeats; });
      const double lanes = lane_use(counts).value_or(0);
      std::printf("%-16s %-9s %10.3f %13.3f %14.3f %6.3f\n", workload.name.c_str(), name_of(dtype),
                  reads, bytes, vector, lanes);
      log_reads += std::log(reads);
      most_reads = std::max(most_reads, reads);
      most_bytes = std::max(most_bytes, bytes);
      most_vector = std::max(most_vector, vector);
      least_lanes = std::min(least_lanes, lanes);
      ++runs;
    }
  }
  const bool met[] = {
      meets("read/input, geometric mean", std::exp(log_reads / runs), "at most", 1.3),
      meets("read/input, worst", most_reads, "at most", 2),
      meets("busiest core by bytes, worst", most_bytes, "at most", 1.15),
      meets("busiest core by vector work, worst", most_vector, "at most", 1.15),
      meets("lanes in use, worst", least_lanes, "at least", 0.5)};
  return std::count(std::begin(met), std::end(met), false) == 0;
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool verify = !arguments.empty() && arguments.back() == "--verify";
  if (verify) arguments.pop_back();
  if (arguments.empty() || arguments.size() > 2 || arguments[0].rfind('-', 0) == 0) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  const std::vector<Workload> workloads = pooling_in_3d(arguments[0]);
  Chip chip = ascend::kAscend910B;
  if (arguments.size() == 2) chip.cores = bench::numbers(arguments[1], 1)[0];

  std::printf("Counts on the model of a 910B with %d cores. They are not device times.\n",
              static_cast<int>(chip.cores));
  bool met = true;
  for (const char* layout : {"NDHWC", "NCDHW", "NDC1HWC0"})
    met &= measure(workloads, layout, chip, verify);
  return met ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "ascend_counts: %s\n", error.what());
  return 2;
}
