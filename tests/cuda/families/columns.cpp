#include "case.hpp"
#include "cases.hpp"

namespace reference {
namespace {

// Fold and unfold on one problem. The kernels whose names end in `across` must take it.
void check_direct(const Problem& p, const std::string& across, RandomCase& random) {
  const OwnStream stream;
  const auto check = [&](const poolfold::Operator& op, const std::string& kernel,
                         const Guarded& input, const Shape& shape, const Values& expected) {
    // Only the phases' vectors need an aligned image.
    const int64_t offset = across == "planes" ? random.between(0, 1) : 0;
    const DeviceTensor from(input, stream, offset);
    const DeviceTensor to(Guarded(p.dtype, shape), stream, offset);
    const std::string taken =
        cuda::launch_kernels({describe(op, {from.view(), to.view()}, p.window(), p.output_size()),
                              {from.view().data, to.view().data},
                              nullptr,
                              stream});
    const std::string fault =
        taken != kernel ? "it went to " + taken : to.difference_from(expected, stream);
    if (!fault.empty()) throw std::runtime_error(kernel + " on " + describe(p) + ": " + fault);
  };
  const Values entries = random.addends(p.dtype, p.columns_shape());
  const Guarded cols(p.dtype, p.columns_shape(), entries);
  for (const bool mean : {false, true}) {
    poolfold::Operator op = poolfold::kFold;
    if (mean) op.reduction = poolfold::Reduction::mean;
    check(op, "cuda_fold_" + across, cols, p.image_shape(), fold(p, entries, mean));
  }
  const Values image = random.values(p.dtype, p.image_shape());
  check(poolfold::kUnfold, "cuda_unfold_" + across, Guarded(p.dtype, p.image_shape(), image),
        p.columns_shape(), unfold(p, image));
}

void check_kernels() {
  check_general_variants(Use::columns);
  RandomCase random(0);
  for (const DType dtype : kTypes) {
    const auto check = [&](const char* across, int64_t planes, std::vector<Slide> slides) {
      check_direct({dtype, 1, planes, std::move(slides)}, across, random);
    };
    check("phases", 3, {{32, 16, 16}, {48, 16, 16}});
    check("phases", 2, {{9, 5, 2, 1, 3, 1}, {72, 48, 16, 1, 8, 24}});
    check("phases", 1, {{7, 2, 3}, {88, 8, 24, 1, 16, 0}});  // pixels that nothing covers
    if (dtype == DType::float32) check("phases", 1, {{1, 1, 1, 1, 25000, 0}, {50000, 8, 50000}});
    check("phases", 2, {{1000, 128, 32}});
    check("planes", 8, {{29, 7, 1, 1, 2, 6}});
    check("planes", 8, {{9, 3, 1, 1, 1, 1}, {11, 3, 1, 1, 1, 1}});
    check("planes", 11, {{10, 3, 2, 1, 1, 1}, {7, 3, 2, 1, 0, 2}});
    check("planes", 17, {{14, 7, 7}, {23, 7, 7}});
    check("planes", 9, {{8, 2, 3, 1, 4, 4}, {30, 12, 3, 1, 14, 3}});
  }
}

const bool added = add_family({"columns", check_kernels});

}  // namespace
}  // namespace reference
