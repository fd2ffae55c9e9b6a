// Makes, packs and decodes weights with the library's kernels.
#pragma once

#include "tools/pack/conversion.h"

namespace tenon {

// It loads each kernel at its first use. Not thread-safe.
class Packer {
 public:
  // `sources` and `cache` must outlive it. `uses` are the files that add formats to the library's.
  Packer(Sources& sources, int arch, const KernelCache* cache = nullptr, std::vector<std::string> uses = {})
      : sources_(sources), arch_(arch), cache_(cache), uses_(std::move(uses)) {}

  // The packed format of a type such as `q4_0_packed`; null if the op has no such type.
  const Format* findPacked(const std::string& type);
  // `packed` comes from `findPacked`, and `stored` is a matrix in its base format.
  HostTensor pack(const HostTensor& stored, const Format& packed, bool onGpu);

  // Whether the host has no codec for it, but the library's kernels read it. The next two are for such a format.
  bool isAdded(const Format& format);
  // Random weights that are about as large as `model`'s values.
  HostTensor imitate(const HostTensor& model, const Format& format, bool onGpu);
  // `stored`, with its `decoded`.
  HostTensor withValues(HostTensor stored, bool onGpu);

 private:
  Conversion& packing();
  Conversion& load(std::optional<Conversion>& conversion, const char* kernel);

  Sources& sources_;
  int arch_;
  const KernelCache* cache_;
  std::vector<std::string> uses_;
  std::optional<Conversion> packing_;
  std::optional<Conversion> imitating_;
  std::optional<Conversion> decoding_;
};

}  // namespace tenon
