// Turns the dynamic loader's failures into errors.
#include "runtime/cuda/library.h"

#include <dlfcn.h>
#include <link.h>

#include "contracts/diagnostic.h"

namespace tenon {

SharedLibrary::SharedLibrary(const std::string& path, const std::string& whenMissing)
    : path_(path), handle_(dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  if (handle_ == nullptr) failUsage(whenMissing, " (", dlerror(), ")");
}

std::string SharedLibrary::locate(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  const link_map* map = nullptr;
  return handle != nullptr && dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

void* SharedLibrary::findSymbol(const char* name) const {
  void* symbol = dlsym(handle_, name);
  if (symbol == nullptr) failUsage(path_, " is too old: it has no ", name);
  return symbol;
}

}  // namespace tenon
