// Loads NVRTC and runs it with the options that Tenon's numerics depend on.
#include "runtime/cuda/nvrtc.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sys/stat.h>
#include <unistd.h>
#include <vector>

#include <llvm/ADT/StringRef.h>
#include <nvrtc.h>

#include "contracts/diagnostic.h"
#include "runtime/cuda/library.h"
#include "store/cache_folder.h"

namespace tenon {
namespace {

// A release is 100 times its major number plus its minor one: 1208 is 12.8.
// This is the first that knows sm_120. Its PTX, 8.7, has bulk copies to `.shared::cta`.
constexpr int kOldestRelease = 1208;
constexpr std::array kMajors{13, 12};

std::string spellRelease(int release) { return concat(release / 100, ".", release % 100); }

// The newest release of CUDA that the driver knows; 0 without a driver. Asking does not start it.
int driverRelease() {
  static const int kRelease = [] {
    try {
      int version = 0;  // 12080 for 12.8
      const int result = SharedLibrary("libcuda.so.1", "").find<int(int*)>("cuDriverGetVersion")(&version);
      return result == 0 ? version / 1000 * 100 + version % 1000 / 10 : 0;
    } catch (const Error&) {
      return 0;
    }
  }();
  return kRelease;
}

// A driver runs the cubins of every minor release of its own major one, and those of older major ones.
bool driverRuns(int major) { return driverRelease() == 0 || major <= driverRelease() / 100; }

// From a name such as `libnvrtc.so.12`, to spare loading it; 0 if the name does not say.
int majorOf(const std::filesystem::path& library) {
  int major = 0;
  const std::string name = library.filename();
  llvm::StringRef version = llvm::StringRef(name).split(".so.").second;
  return version.consumeInteger(10, major) ? 0 : major;
}

// The path of the build may lie in a folder that any user can make on the machine where Tenon is installed.
bool isTrusted(const char* path) {
  struct stat status{};
  return lstat(path, &status) == 0 && (status.st_uid == 0 || status.st_uid == geteuid()) && access(path, R_OK) == 0;
}

// Empty if there is none.
std::filesystem::path findInstalled(int major) {
  const std::string name = concat("libnvrtc.so.", major);
  for (const char* root :
       std::to_array<const char*>({std::getenv("CUDA_HOME"), std::getenv("CUDA_PATH"), "/usr/local/cuda"})) {
    if (root == nullptr || *root == '\0') continue;
    for (const char* folder : {"lib64", "lib"}) {
      std::filesystem::path path = std::filesystem::path(root) / folder / name;
      if (access(path.c_str(), R_OK) == 0) return path;
    }
  }
  return SharedLibrary::locate(name);
}

// docs/cache.md has the order. If there is none, it is a name that the loader will fail on.
std::filesystem::path findLibrary() {
  const char* chosen = std::getenv("TENON_NVRTC");
  if (chosen != nullptr && *chosen != '\0') return std::filesystem::absolute(chosen);
  // One that is too new for the driver can still compile for another machine.
  for (const bool suitsDriver : {true, false}) {
    if (driverRuns(majorOf(TENON_NVRTC_PATH)) == suitsDriver && isTrusted(TENON_NVRTC_PATH)) return TENON_NVRTC_PATH;
    for (const int major : kMajors) {
      if (driverRuns(major) != suitsDriver) continue;
      if (std::filesystem::path path = findInstalled(major); !path.empty()) return path;
    }
  }
  return concat("libnvrtc.so.", driverRuns(kMajors.front()) ? kMajors.front() : kMajors.back());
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
    release = 100 * major + minor;
    if (release < kOldestRelease) {
      failUsage(path.string(), " is NVRTC ", spellRelease(release), ", and Tenon needs ", spellRelease(kOldestRelease),
                " or newer; install that, or name its library in TENON_NVRTC");
    }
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

  // A GPU can be newer than NVRTC.
  void expectArchitecture(int arch) const {
    int count = 0;
    check(library.find<decltype(nvrtcGetNumSupportedArchs)>("nvrtcGetNumSupportedArchs")(&count),
          "nvrtcGetNumSupportedArchs");
    std::vector<int> known(count);
    check(library.find<decltype(nvrtcGetSupportedArchs)>("nvrtcGetSupportedArchs")(known.data()),
          "nvrtcGetSupportedArchs");
    if (std::ranges::count(known, arch) > 0) return;
    failUsage(path.string(), " is NVRTC ", spellRelease(release), ", which does not know sm_", arch,
              "; name the library of a release that does in TENON_NVRTC");
  }

  std::filesystem::path path = libraryPath();
  SharedLibrary library{path, "NVRTC was not found; install it, or name its library in TENON_NVRTC"};
  int release = 0;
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

bool nvrtcSuitsDriver() { return !nvrtcIdentity().empty() && driverRuns(majorOf(libraryPath())); }

void expectDriverRuns(int release) {
  if (driverRuns(release / 100)) return;
  const int major = driverRelease() / 100;
  const int oldest = std::max(kOldestRelease, 100 * major);
  failUsage("the NVIDIA driver is for CUDA ", spellRelease(driverRelease()), ", and cannot run the code of NVRTC ",
            spellRelease(release), "; update the driver to one for CUDA ", release / 100,
            oldest / 100 == major ? concat(", or install NVRTC ", spellRelease(oldest), " or a later ", major,
                                           ".x and name its library in TENON_NVRTC")
                                  : "");
}

CudaBinary compileCuda(const std::string& source, int arch, CudaOutput output) {
  nvrtc().expectArchitecture(arch);
  // Only sm_90a has wgmma and setmaxnreg. A virtual architecture stops before ptxas.
  const auto has = [&](const char* instruction) { return source.find(instruction) != std::string::npos; };
  const char* variant = arch == 90 && (has("wgmma.mma_async") || has("setmaxnreg.")) ? "a" : "";
  const std::string target =
      concat("--gpu-architecture=", output == CudaOutput::Ptx ? "compute_" : "sm_", arch, variant);
  std::vector<const char*> options = {
      target.c_str(),
      "--std=c++17",
      "--fmad=false",  // contraction is explicit in the source
      "--no-source-include",
      "--minimal",
      "--diag-suppress=68,177,550",  // a negative literal as bits; a register of a vector that nothing reads
  };
  if (output == CudaOutput::Cubin) options.push_back("--generate-line-info");
  if (output == CudaOutput::Report) options.push_back("--ptxas-options=-v");
  // Tenon has its own cache. NVRTC's would start the driver, and make a compilation's time depend on earlier runs.
  if (nvrtc().release >= 1209) options.push_back("--no-cache");

  Program program(source);
  program.compile(options);
  return {output == CudaOutput::Ptx ? program.ptx() : program.cubin(), program.log(), nvrtc().release};
}

}  // namespace tenon
