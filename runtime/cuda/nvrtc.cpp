// Loads NVRTC and runs it with the options that Tenon's numerics depend on.
#include "runtime/cuda/nvrtc.h"

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sys/stat.h>
#include <unistd.h>
#include <vector>

#include <nvrtc.h>

#include "contracts/diagnostic.h"
#include "runtime/cuda/library.h"
#include "store/cache_folder.h"

namespace tenon {
namespace {

constexpr std::array kLibraryNames{"libnvrtc.so.13", "libnvrtc.so.12"};

// The path of the build may lie in a folder that any user can make on the machine where Tenon is installed.
bool isTrusted(const char* path) {
  struct stat status{};
  return lstat(path, &status) == 0 && (status.st_uid == 0 || status.st_uid == geteuid()) && access(path, R_OK) == 0;
}

// docs/cache.md has the order. If there is none, it is a name that the loader will fail on.
std::filesystem::path findLibrary() {
  const char* chosen = std::getenv("TENON_NVRTC");
  if (chosen != nullptr && *chosen != '\0') return std::filesystem::absolute(chosen);
  if (isTrusted(TENON_NVRTC_PATH)) return TENON_NVRTC_PATH;
  for (const char* name : kLibraryNames) {
    for (const char* root :
         std::to_array<const char*>({std::getenv("CUDA_HOME"), std::getenv("CUDA_PATH"), "/usr/local/cuda"})) {
      if (root == nullptr || *root == '\0') continue;
      for (const char* folder : {"lib64", "lib"}) {
        std::filesystem::path path = std::filesystem::path(root) / folder / name;
        if (access(path.c_str(), R_OK) == 0) return path;
      }
    }
    if (std::string path = SharedLibrary::locate(name); !path.empty()) return path;
  }
  return kLibraryNames.front();
}

const std::filesystem::path& libraryPath() {
  static const std::filesystem::path kPath = findLibrary();
  return kPath;
}

// Loading the library takes longer than loading a cached kernel, and its version number leaves out the patch. So this
// is its size and its first page, which has the sizes of its segments and its build ID.
std::string identifyLibrary() {
  const std::filesystem::path& path = libraryPath();
  if (!path.has_parent_path()) return {};
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  std::string page(4096, '\0');
  if (error || !std::ifstream(path, std::ios::binary).read(page.data(), std::ssize(page))) return {};
  return hashOf(concat(size, " ", page));
}

struct Nvrtc {
  Nvrtc() {
    int major = 0;
    int minor = 0;
    check(library.find<decltype(nvrtcVersion)>("nvrtcVersion")(&major, &minor), "nvrtcVersion");
    version = 100 * major + minor;
    // NVRTC opens its built-ins by name and does not look beside itself, but it gets a library that is already open.
    const std::filesystem::path builtins = path.parent_path() / concat("libnvrtc-builtins.so.", major, ".", minor);
    std::error_code ignored;
    if (path.has_parent_path() && std::filesystem::exists(builtins, ignored)) {
      const SharedLibrary opened(builtins, "NVRTC's built-ins cannot be loaded");
    }
  }

  void check(nvrtcResult result, const char* call) const {
    if (result != NVRTC_SUCCESS) failUsage(call, " failed: ", getErrorString(result));
  }

  std::filesystem::path path = libraryPath();
  SharedLibrary library{path, "NVRTC was not found; install it, or name its library in TENON_NVRTC"};
  int version = 0;  // 1209 for 12.9
  decltype(nvrtcGetErrorString)* getErrorString = library.find<decltype(nvrtcGetErrorString)>("nvrtcGetErrorString");
  decltype(nvrtcCreateProgram)* create = library.find<decltype(nvrtcCreateProgram)>("nvrtcCreateProgram");
  decltype(nvrtcDestroyProgram)* destroy = library.find<decltype(nvrtcDestroyProgram)>("nvrtcDestroyProgram");
  decltype(nvrtcCompileProgram)* compile = library.find<decltype(nvrtcCompileProgram)>("nvrtcCompileProgram");
};

const Nvrtc& nvrtc() {
  static const Nvrtc kNvrtc;
  return kNvrtc;
}

class Program {
 public:
  explicit Program(const std::string& source) {
    nvrtc_.check(nvrtc_.create(&program_, source.c_str(), "kernel.cu", 0, nullptr, nullptr), "nvrtcCreateProgram");
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { nvrtc_.destroy(&program_); }

  void compile(const std::vector<const char*>& options) {
    const nvrtcResult result = nvrtc_.compile(program_, static_cast<int>(options.size()), options.data());
    if (result != NVRTC_SUCCESS) failUsage("nvrtcCompileProgram failed: ", nvrtc_.getErrorString(result), "\n", log());
  }

  std::string log() const { return readText("nvrtcGetProgramLog"); }
  std::string ptx() const { return readText("nvrtcGetPTX"); }
  std::string cubin() const { return read("nvrtcGetCUBIN"); }

 private:
  // Each result has two functions of the same types: NAMESize and NAME.
  std::string read(const std::string& name) const {
    const std::string sizeName = name + "Size";
    size_t size = 0;
    nvrtc_.check(nvrtc_.library.find<decltype(nvrtcGetPTXSize)>(sizeName.c_str())(program_, &size), sizeName.c_str());
    std::string bytes(size, '\0');
    nvrtc_.check(nvrtc_.library.find<decltype(nvrtcGetPTX)>(name.c_str())(program_, bytes.data()), name.c_str());
    return bytes;
  }

  std::string readText(const std::string& name) const {
    std::string text = read(name);
    if (text.ends_with('\0')) text.pop_back();
    return text;
  }

  const Nvrtc& nvrtc_ = nvrtc();
  nvrtcProgram program_ = nullptr;
};

}  // namespace

const std::string& nvrtcIdentity() {
  static const std::string kIdentity = identifyLibrary();
  return kIdentity;
}

CudaBinary compileCuda(const std::string& source, int arch, CudaOutput output) {
  // Only sm_90a has wgmma. A virtual architecture stops before ptxas.
  const char* variant = arch == 90 && source.find("wgmma.mma_async") != std::string::npos ? "a" : "";
  const std::string target =
      concat("--gpu-architecture=", output == CudaOutput::Ptx ? "compute_" : "sm_", arch, variant);
  std::vector<const char*> options = {
      target.c_str(),
      "--std=c++17",
      "--fmad=false",  // contraction is explicit in the source
      "--no-source-include",
      "--diag-suppress=68,177,550",  // a negative literal as bits; a register of a vector that nothing reads
  };
  if (output == CudaOutput::Report) options.push_back("--ptxas-options=-v");
  if (nvrtc().version >= 1204) options.push_back("--minimal");
  // Tenon has its own cache. NVRTC's would start the driver, and make a compilation's time depend on earlier runs.
  if (nvrtc().version >= 1209) options.push_back("--no-cache");

  Program program(source);
  program.compile(options);
  return {output == CudaOutput::Ptx ? program.ptx() : program.cubin(), program.log()};
}

}  // namespace tenon
