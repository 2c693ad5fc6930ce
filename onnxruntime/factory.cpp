// The library's two entry points, and the factory that offers the provider for the CPU.
#include <memory>

#include "kernels.hpp"
#include "poolfold/export.hpp"
#include "provider.hpp"

namespace poolfold::onnx {
namespace {

class Factory : public OrtEpFactory {
 public:
  Factory() : OrtEpFactory{}, kernels_(make_kernel_registry()) {
    ort_version_supported = kApiVersion;
    GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
    GetVendor = [](const OrtEpFactory*) noexcept { return "poolfold"; };
    GetVendorId = [](const OrtEpFactory*) noexcept { return std::uint32_t{0}; };
    GetVersion = [](const OrtEpFactory*) noexcept { return POOLFOLD_VERSION; };
    GetSupportedDevices = offer_cpu;
    CreateEp = create_provider;
    ReleaseEp = [](OrtEpFactory*, OrtEp* ep) noexcept { delete static_cast<Provider*>(ep); };

    // Tensors stay in the session's own memory, so ONNX Runtime inserts no copies.
    CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                         OrtAllocator** allocator) noexcept { return none(allocator); };
    ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
    CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept {
      return none(transfer);
    };
    IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  }

 private:
  template <class T>
  static OrtStatus* none(T** result) noexcept {
    *result = nullptr;
    return nullptr;
  }

  static OrtStatus* offer_cpu(OrtEpFactory* self, const OrtHardwareDevice* const* devices,
                              size_t device_count, OrtEpDevice** offers, size_t capacity,
                              size_t* offer_count) noexcept {
    *offer_count = 0;
    return guarded([&] {
      for (size_t i = 0; i < device_count && capacity > 0; ++i) {
        if (Ort::ConstHardwareDevice(devices[i]).Type() != OrtHardwareDeviceType_CPU) continue;
        Ort::ThrowOnError(
            Ort::GetEpApi().CreateEpDevice(self, devices[i], nullptr, nullptr, offers));
        *offer_count = 1;
        return;
      }
    });
  }

  static OrtStatus* create_provider(OrtEpFactory* self, const OrtHardwareDevice* const* /*devices*/,
                                    const OrtKeyValuePairs* const* /*metadata*/,
                                    size_t /*device_count*/, const OrtSessionOptions* options,
                                    const OrtLogger* logger, OrtEp** provider) noexcept {
    const OrtKernelRegistry* kernels = static_cast<Factory*>(self)->kernels_;
    return guarded(
        [&] { *provider = std::make_unique<Provider>(kernels, options, logger).release(); });
  }

  Ort::KernelRegistry kernels_;
};

}  // namespace
}  // namespace poolfold::onnx

extern "C" {

POOLFOLD_API OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* host,
                                          const OrtLogger* /*logger*/, OrtEpFactory** factories,
                                          size_t capacity, size_t* count) noexcept {
  *count = 0;
  const OrtApi* api = host->GetApi(poolfold::onnx::kApiVersion);
  if (api == nullptr) {
    return host->GetApi(1)->CreateStatus(ORT_FAIL, "poolfold needs ONNX Runtime 1.24 or later");
  }
  if (capacity == 0) return api->CreateStatus(ORT_INVALID_ARGUMENT, "no room for a factory");
  Ort::InitApi(api);
  return poolfold::onnx::guarded([&] {
    factories[0] = std::make_unique<poolfold::onnx::Factory>().release();
    *count = 1;
  });
}

POOLFOLD_API OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) noexcept {
  delete static_cast<poolfold::onnx::Factory*>(factory);
  return nullptr;
}

}  // extern "C"
