// A stand-in for libnvrtc.so.12, for tests of which release Tenon takes. It knows only sm_90, and compiles nothing.
// It is release 12.8, or has the minor number in MOCK_NVRTC_MINOR.
#include <cstdlib>
#include <string_view>

namespace {

constexpr std::string_view kCubin = "the mock's cubin";

template <class Value>
int give(Value* result, Value value) {
  *result = value;
  return 0;
}

}  // namespace

extern "C" {

int nvrtcVersion(int* major, int* minor) {
  const char* chosen = std::getenv("MOCK_NVRTC_MINOR");
  return give(major, 12) + give(minor, chosen != nullptr ? static_cast<int>(std::strtol(chosen, nullptr, 10)) : 8);
}
const char* nvrtcGetErrorString(int) { return "NVRTC_ERROR_MOCK"; }
int nvrtcGetNumSupportedArchs(int* count) { return give(count, 1); }
int nvrtcGetSupportedArchs(int* archs) { return give(archs, 90); }

int nvrtcCreateProgram(void**, const char*, const char*, int, const char* const*, const char* const*) { return 0; }
int nvrtcDestroyProgram(void**) { return 0; }
int nvrtcCompileProgram(void*, int, const char* const*) { return 0; }
int nvrtcGetProgramLogSize(void*, size_t* size) { return give(size, size_t{1}); }
int nvrtcGetProgramLog(void*, char* log) { return give(log, '\0'); }
int nvrtcGetCUBINSize(void*, size_t* size) { return give(size, kCubin.size()); }
int nvrtcGetCUBIN(void*, char* cubin) { return kCubin.copy(cubin, kCubin.size()) == kCubin.size() ? 0 : 1; }
}
