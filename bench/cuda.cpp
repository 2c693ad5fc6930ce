// Times each workload on the GPU, beside a device copy that moves as many bytes.
//
//   poolfold_cuda_bench bench/workloads.csv [the output of bench/cuda_torch.py]
#include "poolfold/cuda.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <map>
#include <random>

#include "device_tensor.hpp"
#include "workload_problem.hpp"

namespace reference {
namespace {

namespace cuda = poolfold::cuda;
using bench::Fields;
using bench::Workload;

// bench/cuda_torch.py times in the same way.
constexpr int kWarmUps = 3;
constexpr int kRuns = 21;
constexpr int64_t kFlushBytes = 512 << 20;

class Bench {
 public:
  explicit Bench(const std::vector<Fields>& torch_rows) {
    for (const Fields& row : torch_rows) torch_times_[row.at(0)] = std::stod(row.at(1));
    require(cudaEventCreate(&start_));
    require(cudaEventCreate(&stop_));
  }

  void run(const Workload& workload, DType dtype, bool channels_last) {
    const Problem p = bench::problem_of(workload, dtype, channels_last);
    row_ = workload.name + " " + name_of(dtype) + (channels_last ? " last " : " first ");
    workload.pools() ? pooling(p, workload.op == "max_pool_grad") : columns(p);
  }

  void summarise() const {
    std::printf("\nGeometric mean over %d rows: %.0f%% of the copy's bandwidth.\n", rows_,
                100 * std::exp(log_shares_ / rows_));
    if (compared_ == 0) return;
    std::printf("Slower than PyTorch in %d of %d rows.\n", slower_, compared_);
  }

 private:
  void pooling(const Problem& p, bool backward) {
    const poolfold::Window window = p.window();
    const DeviceTensor x = noise(p.dtype, p.image_shape());
    const DeviceTensor y(p.dtype, p.pooled_shape());
    if (!backward) {
      return report("max_pool", x.bytes() + y.bytes(),
                    [&] { cuda::max_pool(x.view(), window, y.view(), stream_); });
    }
    const DeviceTensor argmax(DType::uint8, p.pooled_shape());
    const DeviceTensor grad = noise(p.dtype, p.pooled_shape());
    const DeviceTensor dx(p.dtype, p.image_shape());
    report("max_pool_with_argmax", x.bytes() + y.bytes() + argmax.bytes(),
           [&] { cuda::max_pool_with_argmax(x.view(), window, y.view(), argmax.view(), stream_); });
    const Shape shape = p.image_shape();
    report("max_pool_grad_from_argmax", grad.bytes() + argmax.bytes() + dx.bytes(), [&] {
      cuda::max_pool_grad_from_argmax(grad.view(), argmax.view(), shape, window, dx.view(),
                                      stream_);
    });
    const size_t bytes = cuda::max_pool_grad_workspace_bytes(p.dtype, shape, window);
    const DeviceTensor workspace(DType::uint8, {static_cast<int64_t>(bytes)});
    report("max_pool_grad", x.bytes() + y.bytes() + grad.bytes() + dx.bytes(), [&] {
      cuda::max_pool_grad(x.view(), y.view(), grad.view(), window, dx.view(),
                          {workspace.view().data, bytes}, stream_);
    });
  }

  void columns(const Problem& p) {
    const poolfold::Window window = p.window();
    const Shape size = p.output_size();
    const DeviceTensor cols = noise(p.dtype, p.columns_shape());
    const DeviceTensor image(p.dtype, p.image_shape());
    report("fold", cols.bytes() + image.bytes(), [&] {
      cuda::fold(cols.view(), size, window, image.view(), poolfold::Reduce::sum, stream_);
    });
    report("unfold", cols.bytes() + image.bytes(),
           [&] { cuda::unfold(image.view(), window, cols.view(), stream_); });
  }

  // Random bits, less the top one of each exponent: finite values of any float type.
  DeviceTensor noise(DType dtype, const Shape& shape) {
    DeviceTensor tensor(dtype, shape);
    std::vector<std::uint64_t> words(tensor.bytes() / 8 + 1);
    for (std::uint64_t& word : words) word = engine_() & 0xbfffbfffbfffbfffU;
    stream_.copy(tensor.view().data, words.data(), tensor.bytes());
    return tensor;
  }

  // The median. The fill before each run evicts the L2 cache, and lets the host queue the run
  // before the device gets to it.
  double microseconds(const std::function<void()>& enqueue) const {
    std::vector<float> times(kWarmUps + kRuns);
    for (float& time : times) {
      require(cudaMemsetAsync(flush_.view().data, 0, kFlushBytes, stream_));
      require(cudaEventRecord(start_, stream_));
      enqueue();
      require(cudaEventRecord(stop_, stream_));
      require(cudaEventSynchronize(stop_));
      require(cudaEventElapsedTime(&time, start_, stop_));
    }
    std::sort(times.begin() + kWarmUps, times.end());
    return 1000.0 * times[kWarmUps + kRuns / 2];
  }

  // `bytes` are those of all inputs and outputs. A copy of half as many reads and writes as much.
  void report(const char* function, size_t bytes, const std::function<void()>& enqueue) {
    const DeviceTensor from(DType::uint8, {static_cast<int64_t>(bytes / 2)});
    const DeviceTensor to(DType::uint8, from.view().shape);
    const double copy = microseconds([&] {
      require(
          cudaMemcpyAsync(to.view().data, from.view().data, bytes / 2, cudaMemcpyDefault, stream_));
    });
    const double ours = microseconds(enqueue);
    const std::string name = row_ + function;
    std::printf("%-60s %10.1f %10.1f %8.0f%%", name.c_str(), ours, copy, 100 * copy / ours);
    ++rows_;
    log_shares_ += std::log(copy / ours);
    if (const auto torch = torch_times_.find(name); torch != torch_times_.end()) {
      std::printf(" %10.1f", torch->second);
      ++compared_;
      slower_ += ours > torch->second ? 1 : 0;
    }
    std::printf("\n");
  }

  OwnStream stream_;
  DeviceTensor flush_{DType::uint8, {kFlushBytes}};
  cudaEvent_t start_ = nullptr, stop_ = nullptr;
  std::mt19937_64 engine_;
  std::map<std::string, double> torch_times_;
  std::string row_;
  int rows_ = 0, compared_ = 0, slower_ = 0;
  double log_shares_ = 0;
};

void run_all(const std::vector<Workload>& workloads, const std::vector<Fields>& torch_rows) {
  const std::string reason = cuda::unavailable_reason();
  if (!reason.empty()) throw std::runtime_error(reason);
  cudaDeviceProp device{};
  require(cudaGetDeviceProperties(&device, 0));
  std::printf("%s. Microseconds, the median of %d runs from a cold cache.\n\n", device.name, kRuns);
  std::printf("%-60s %10s %10s %9s %10s\n", "workload, type, channels, function", "poolfold",
              "copy", "bandwidth", "PyTorch");
  Bench timer(torch_rows);
  for (const Workload& workload : workloads) {
    for (const DType dtype : {DType::float32, DType::float16, DType::bfloat16}) {
      timer.run(workload, dtype, false);
      if (workload.pools()) timer.run(workload, dtype, true);
    }
  }
  timer.summarise();
}

}  // namespace
}  // namespace reference

int main(int argc, char** argv) try {
  using namespace reference;
  if (argc < 2) throw std::runtime_error("usage: poolfold_cuda_bench WORKLOADS [PYTORCH_TIMES]");
  run_all(bench::read_workloads(argv[1]),
          argc > 2 ? bench::read_table(argv[2]) : std::vector<Fields>{});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
