// Writes .npy files, in version 1.0.
#include "tools/data/file.h"
#include "tools/data/npy.h"
#include "tools/data/planar.h"

namespace tenon {
namespace {

std::string headerOf(char kind, int size, const Shape& shape) {
  constexpr size_t kPreambleSize = kNpyMagic.size() + 4;
  constexpr size_t kDataAlignment = 64;
  std::string text = concat("{'descr': '", size == 1 ? '|' : '<', kind, size, "', 'fortran_order': False, 'shape': (",
                            join(shape), shape.size() == 1 ? "," : "", "), }");
  while ((kPreambleSize + text.size() + 1) % kDataAlignment != 0) text += ' ';
  text += '\n';
  return concat(kNpyMagic, '\1', '\0', static_cast<char>(text.size()), static_cast<char>(text.size() >> 8), text);
}

}  // namespace

void writeNpy(const std::string& path, const HostTensor& tensor) {
  if (tensor.format->tiles.isTiled()) {
    writeNpy(path, toPlanes(tensor));
    return;
  }
  Element element = tensor.format->element.value_or(Element::F32);
  if (element == Element::BF16 || isByteFloat(element)) element = Element::F32;
  const HostTensor saved = convert(tensor, formatOf(element));
  const std::string header = headerOf(isFloat(element)    ? 'f'
                                      : isSigned(element) ? 'i'
                                                          : 'u',
                                      sizeOf(element), saved.shape);
  writeFile(path, {std::as_bytes(std::span(header)), saved.bytes});
}

}  // namespace tenon
