// An entry is one line of JSON, which says who made the kernel and how to launch it, and then the cubin.
#include "runtime/kernel_cache.h"

#include <cstdlib>

#include <llvm/Config/llvm-config.h>
#include <llvm/Support/JSON.h>

#include "runtime/cuda/nvrtc.h"
#include "runtime/identity.h"
#include "runtime/log.h"

namespace tenon {

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage): LLVM finds these by their names
llvm::json::Value toJSON(const TensorMap& map) {
  return llvm::json::Object{
      {"parameter", map.parameter}, {"stride_bytes", map.strideBytes}, {"rows", map.rows}, {"bytes", map.bytes}};
}

bool fromJSON(const llvm::json::Value& json, TensorMap& map, llvm::json::Path path) {
  llvm::json::ObjectMapper fields(json, path);
  return fields && fields.map("parameter", map.parameter) && fields.map("stride_bytes", map.strideBytes) &&
         fields.map("rows", map.rows) && fields.map("bytes", map.bytes);
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)

namespace {

constexpr CacheFolder::Kind kKernels{"kernels", 1};

struct Stored {
  std::string kernel;
  int arch = 0;
  std::string tenon;
  std::string nvrtc;
  KernelBinary binary;
};

std::string buildIdentity() { return concat(compilerIdentity(), " LLVM " LLVM_VERSION_STRING); }

// NVRTC is left out, so that the name can be found without it.
std::string nameOf(const KernelKey& key) {
  return hashOf(concat(buildIdentity(), "\n", key.sourceHash, "\n", key.arch, "\n", key.variant.spelling()));
}

bool isCurrent(const Stored& stored) {
  return stored.tenon == buildIdentity() && (!nvrtcSuitsDriver() || stored.nvrtc == nvrtcIdentity());
}

std::string encode(const KernelKey& key, const KernelBinary& binary) {
  std::string bytes;
  llvm::raw_string_ostream(bytes) << llvm::json::Value(llvm::json::Object{{"kernel", key.variant.spelling()},
                                                                          {"arch", key.arch},
                                                                          {"tenon", buildIdentity()},
                                                                          {"nvrtc", nvrtcIdentity()},
                                                                          {"nvrtc_release", binary.nvrtcRelease},
                                                                          {"parameters", binary.parameters},
                                                                          {"threads", binary.threads},
                                                                          {"shared_bytes", binary.sharedBytes},
                                                                          {"entry", binary.entry},
                                                                          {"awaits_previous", binary.awaitsPrevious},
                                                                          {"tensor_maps", binary.tensorMaps}})
                                  << "\n"
                                  << binary.cubin;
  return bytes;
}

std::optional<Stored> decode(const std::optional<std::string>& bytes) {
  if (!bytes) return std::nullopt;
  const auto [line, cubin] = llvm::StringRef(*bytes).split('\n');
  const std::optional<llvm::json::Value> json = llvm::expectedToOptional(llvm::json::parse(line));
  if (!json || cubin.empty()) return std::nullopt;
  llvm::json::Path::Root root;
  llvm::json::ObjectMapper fields(*json, root);
  Stored stored;
  KernelBinary& binary = stored.binary;
  binary.cubin = cubin;
  const bool isWhole = fields && fields.map("kernel", stored.kernel) && fields.map("arch", stored.arch) &&
                       fields.map("tenon", stored.tenon) && fields.map("nvrtc", stored.nvrtc) &&
                       fields.map("parameters", binary.parameters) && fields.map("threads", binary.threads) &&
                       fields.map("shared_bytes", binary.sharedBytes) && fields.map("entry", binary.entry) &&
                       fields.map("awaits_previous", binary.awaitsPrevious) &&
                       fields.mapOptional("tensor_maps", binary.tensorMaps) &&
                       fields.mapOptional("nvrtc_release", binary.nvrtcRelease);
  return isWhole ? std::optional(std::move(stored)) : std::nullopt;
}

llvm::StringRef readVariable(const char* name) { return llvm::StringRef(std::getenv(name)).trim(); }

}  // namespace

KernelCache::Options KernelCache::Options::fromEnvironment() {
  Options options{findCacheRoot()};
  if (const llvm::StringRef text = readVariable("TENON_CACHE_MB"); !text.empty()) {
    uint32_t megabytes = 0;
    if (text.getAsInteger(10, megabytes) || megabytes == 0)
      failUsage("TENON_CACHE_MB is '", text.str(), "'; it takes a number of MiB from 1 to ", UINT32_MAX);
    options.mostBytes = uint64_t{megabytes} << 20;
  }
  const std::string state = readVariable("TENON_CACHE").lower();
  options.isOn = state != "off" && state != "0";
  if (options.isOn && !state.empty() && state != "on" && state != "1")
    failUsage("TENON_CACHE is '", std::getenv("TENON_CACHE"), "'; it takes on or off, and TENON_CACHE_DIR a folder");
  return options;
}

KernelCache::KernelCache(const Options& options)
    : folder_(options.root, kKernels, options.mostBytes),
      isOn_(options.isOn && !options.root.empty()),
      mostBytes_(options.mostBytes) {}

std::optional<KernelBinary> KernelCache::find(const KernelKey& key) const {
  if (!isOn_) return std::nullopt;
  std::optional<Stored> stored = decode(folder_.read(nameOf(key)));
  if (!stored || !isCurrent(*stored)) return std::nullopt;
  logDebug("found " + stored->kernel + " in the cache");
  return std::move(stored->binary);
}

KernelBinary KernelCache::compileMissing(const KernelKey& key, const std::function<KernelBinary()>& compile) const {
  const std::string obstacle = isOn_ ? folder_.whyUnread(nameOf(key)) : "";
  if (obstacle.empty()) return compile();
  logWarning(concat("compiling ", key.variant.spelling(), " again: ", obstacle));
  try {
    return compile();
  } catch (Error& error) {
    error.diagnostic().message += "; " + obstacle;
    throw;
  }
}

std::error_code KernelCache::store(const KernelKey& key, const KernelBinary& binary) const {
  if (!isOn_) return {};
  const std::error_code error = folder_.write(nameOf(key), encode(key, binary));
  if (error) logWarning(concat("cannot add a kernel to ", folder_.path().string(), ": ", error.message()));
  return error;
}

// The folder keeps a little of its limit free, and an entry has a line before its cubin.
void KernelCache::expectRoomFor(const KernelBinary& binary) const {
  constexpr uint64_t kLineBytes = 4096;
  const uint64_t needed = neededBytes_ += binary.cubin.size() + kLineBytes;
  if (needed > mostBytes_ - mostBytes_ / 16)
    failUsage("these kernels do not fit the cache's limit of ", mostBytes_ >> 20, " MiB; raise TENON_CACHE_MB");
}

std::vector<KernelCache::Entry> KernelCache::list() const {
  std::vector<Entry> entries;
  for (const CacheFolder::File& file : folder_.list()) {
    const std::optional<Stored> stored = decode(folder_.read(file.name, /*isUse=*/false));
    entries.push_back(stored ? Entry{file, stored->kernel, stored->arch, isCurrent(*stored)} : Entry{file});
  }
  return entries;
}

}  // namespace tenon
