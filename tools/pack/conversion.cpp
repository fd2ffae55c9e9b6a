// Places the two matrices, and launches the op between them.
#include "tools/pack/conversion.h"

#include <array>

#include "tools/data/placed.h"

namespace tenon {

const Format* formatIn(const Program& program, const std::string& type) {
  const std::optional<Storage> storage = program.storageOf(type);
  if (!storage || type == "int") return storage ? &formatOf(Element::I64) : nullptr;
  return findFormat(type, *storage, storage->base.empty() ? nullptr : formatIn(program, storage->base));
}

HostTensor Conversion::run(const HostTensor& input, const Format& output, bool onGpu) {
  const Op& op = loaded_.op();
  const std::vector<Parameter>& parameters = op.interface().parameters;
  const TypeNames types{{parameters.at(0).name, std::string(input.format->name)},
                        {parameters.at(1).name, std::string(output.name)}};
  Dispatcher& dispatcher = dispatchers_.try_emplace(types, op, op.completeTypes(types), arch_).first->second;
  std::optional<Jit>& made = onGpu ? compiled_ : simulated_;
  Jit& jit = made ? *made : made.emplace(loaded_, onGpu ? &gpu_.emplace() : nullptr, cache_);

  std::array host{PlacedTensor(input), PlacedTensor(output, input.shape)};
  std::vector<GpuBuffer> device;
  std::array<Argument, 2> request{};
  for (size_t i = 0; i < request.size(); ++i) {
    auto start = reinterpret_cast<uint64_t>(host[i].storage().data());
    if (onGpu) start = device.emplace_back(host[i].storage().size()).address();
    request[i].value = static_cast<int64_t>(start) + host[i].layout().baseOffset;
    const int unit = loaded_.program().storageOf(types.at(parameters[i].name)).value_or(Storage{}).unitBytes;
    const std::vector<int64_t>& strides = host[i].layout().strides;
    std::copy(input.shape.end() - 2, input.shape.end(), request[i].extents.begin());
    request[i].strides[0] = strides.end()[-2] / unit;
    if (strides.size() == 2) continue;
    // The leading axes are dense, so they make one batch axis.
    request[i].batchExtents.back() = valueCount({input.shape.begin(), input.shape.end() - 2});
    request[i].batchStrides.back() = strides.end()[-3] / unit;
  }
  const Choice choice = dispatcher.route(request);
  if (!choice) {
    failUsage("cannot ", op.name(), " ", describe(*input.format, input.shape), ": it breaks ",
              dispatcher.explain(request).refusal().front().predicate.text);
  }
  if (choice.launchesNothing()) return host[1].gather();
  if (onGpu) device[0].upload(host[0].storage());
  if (const std::optional<Diagnostic> fault = jit.routeFor(choice, request).launch(request)) throw Error(*fault);
  if (onGpu) device[1].download(host[1].storage());
  return host[1].gather();
}

}  // namespace tenon
