#include "cpu/runtime/isa.hpp"
#include "poolfold/runtime.hpp"

namespace poolfold {

Info info() {
  Info result{POOLFOLD_VERSION, cpu::name_of(cpu::active_isa()), {}, get_num_threads()};
  for (const cpu::Isa isa : cpu::available_isas()) result.available_isas.emplace_back(name_of(isa));
  return result;
}

}  // namespace poolfold
