// Finds the kernel of each job.
#include "tools/pack/packer.h"

#include <algorithm>
#include <cmath>

namespace tenon {

Conversion& Packer::packing() {
  if (packing_) return *packing_;
  return packing_.emplace(sources_, withSources(readRoutes(sources_, findBuiltinOp(sources_, "pack")), uses_), arch_,
                          cache_);
}

Conversion& Packer::load(std::optional<Conversion>& conversion, const char* kernel) {
  if (conversion) return *conversion;
  RouteTable table = withSources(routeTo(sources_, sources_.findBuiltin("added_formats.tn"), kernel), uses_);
  table.batch = {{"w", {}}, {"values", {}}};
  return conversion.emplace(sources_, std::move(table), arch_, cache_);
}

const Format* Packer::findPacked(const std::string& type) {
  const Format* format = formatIn(packing().loaded().program(), type);
  return format != nullptr && format->base != nullptr ? format : nullptr;
}

HostTensor Packer::pack(const HostTensor& stored, const Format& packed, bool onGpu) {
  return packing().run(stored, packed, onGpu);
}

bool Packer::isAdded(const Format& format) {
  if (format.decoder != nullptr || format.base != nullptr) return false;
  const std::vector<std::string>& types =
      load(decoding_, "decode_weights").loaded().op().interface().typeParameters.front().choices;
  return std::ranges::count(types, format.name) > 0;
}

HostTensor Packer::imitate(const HostTensor& model, const Format& format, bool onGpu) {
  HostTensor stored = withValues(load(imitating_, "imitate_values").run(model, format, onGpu), onGpu);
  // A check on zeros could not fail.
  const std::vector<double> first = stored.decoded->bytes.empty()
                                        ? std::vector{1.0}
                                        : decodeTensor(takeRows(matrixOf(*stored.decoded, 0), std::array{int64_t{0}}));
  if (std::ranges::none_of(first, [](double value) { return std::isnormal(value); }))
    failUsage("cannot make random weights of ", format.name,
              ": no bits that were tried give a scale near 1; pass them with --in");
  return stored;
}

HostTensor Packer::withValues(HostTensor stored, bool onGpu) {
  stored.decoded =
      std::make_shared<HostTensor>(load(decoding_, "decode_weights").run(stored, formatOf(Element::F32), onGpu));
  return stored;
}

}  // namespace tenon
