// Declares the few functions of the driver that Tenon calls: an installation of NVRTC alone has no cuda.h.
#include "runtime/cuda/driver.h"

#include <bit>

#include <llvm/ADT/SmallVector.h>

#include "contracts/diagnostic.h"
#include "runtime/cuda/library.h"

namespace tenon {
namespace {

// Values of cuda.h's enumerations.
constexpr int kErrorNoDevice = 100;
constexpr int kDeviceMultiprocessors = 16;
constexpr int kDeviceMajor = 75;
constexpr int kDeviceMinor = 76;
constexpr int kFunctionLocalBytes = 3;
constexpr int kFunctionRegisters = 4;
constexpr int kFunctionMaxDynamicSharedBytes = 8;
constexpr int kCaptureThreadLocal = 1;
constexpr int kCaptureRelaxed = 2;
constexpr int kLaunchProgrammaticSerialization = 6;
constexpr int kTensorOfBytes = 0;
constexpr int kPromoteTo128Bytes = 2;

// CUtensorMap.
struct alignas(64) EncodedMap {
  std::array<uint64_t, 16> words;
};

// CUlaunchAttribute, whose value is a union of 64 bytes, and CUlaunchConfig.
struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};

struct LaunchConfig {
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned sharedBytes;
  void* stream;
  const LaunchAttribute* attributes;
  unsigned attributeCount;
};
static_assert(sizeof(LaunchAttribute) == 72 && sizeof(LaunchConfig) == 56);

constexpr int kOldestArch = 80;

std::string describe(int result);

// A function of the driver. A CUresult, a CUdevice and each enumeration is an int, and each handle a pointer.
template <class... Parameters>
class Call {
 public:
  Call(const SharedLibrary& library, const char* name)
      : name_(name), function_(library.find<int(Parameters...)>(name)) {}

  void operator()(Parameters... arguments) const { check(function_(arguments...)); }
  int attempt(Parameters... arguments) const { return function_(arguments...); }
  void check(int result) const {
    if (result != 0) failUsage(name_, " failed: ", describe(result));
  }

 private:
  const char* name_;
  int (*function_)(Parameters...);
};

struct Driver {
  SharedLibrary library{"libcuda.so.1", "no NVIDIA driver was found"};

  Call<unsigned> init{library, "cuInit"};
  Call<int, const char**> getErrorName{library, "cuGetErrorName"};
  Call<int, const char**> getErrorString{library, "cuGetErrorString"};

  Call<int*> deviceGetCount{library, "cuDeviceGetCount"};
  Call<int*, int> deviceGet{library, "cuDeviceGet"};
  Call<char*, int, int> deviceGetName{library, "cuDeviceGetName"};
  Call<int*, int, int> deviceGetAttribute{library, "cuDeviceGetAttribute"};
  Call<void**, int> primaryContextRetain{library, "cuDevicePrimaryCtxRetain"};
  Call<int> primaryContextRelease{library, "cuDevicePrimaryCtxRelease_v2"};
  Call<void**> contextGetCurrent{library, "cuCtxGetCurrent"};
  Call<void*> contextSetCurrent{library, "cuCtxSetCurrent"};
  Call<> contextSynchronize{library, "cuCtxSynchronize"};

  Call<size_t*, size_t*> memoryGetInfo{library, "cuMemGetInfo_v2"};
  Call<uint64_t*, size_t> memoryAllocate{library, "cuMemAlloc_v2"};
  Call<uint64_t> memoryFree{library, "cuMemFree_v2"};
  Call<uint64_t, const void*, size_t> copyToDevice{library, "cuMemcpyHtoD_v2"};
  Call<void*, uint64_t, size_t> copyToHost{library, "cuMemcpyDtoH_v2"};
  Call<uint64_t, uint64_t, size_t> copyOnDevice{library, "cuMemcpyDtoD_v2"};

  Call<void**, unsigned> streamCreate{library, "cuStreamCreate"};
  Call<void*> streamDestroy{library, "cuStreamDestroy_v2"};
  Call<void*> streamSynchronize{library, "cuStreamSynchronize"};
  Call<void*, int> streamBeginCapture{library, "cuStreamBeginCapture_v2"};
  Call<void*, void**> streamEndCapture{library, "cuStreamEndCapture"};
  Call<int*> exchangeCaptureMode{library, "cuThreadExchangeStreamCaptureMode"};

  Call<void**, const void*> moduleLoadData{library, "cuModuleLoadData"};
  Call<void*> moduleUnload{library, "cuModuleUnload"};
  Call<void**, void*, const char*> moduleGetFunction{library, "cuModuleGetFunction"};
  Call<int*, int, void*> functionGetAttribute{library, "cuFuncGetAttribute"};
  Call<void*, int, int> functionSetAttribute{library, "cuFuncSetAttribute"};
  Call<const LaunchConfig*, void*, void**, void**> launchKernel{library, "cuLaunchKernelEx"};

  Call<EncodedMap*, int, unsigned, void*, const uint64_t*, const uint64_t*, const unsigned*, const unsigned*, int, int,
       int, int>
      encodeTensorMap{library, "cuTensorMapEncodeTiled"};
  Call<void**, void*, unsigned long long> graphInstantiate{library, "cuGraphInstantiateWithFlags"};
  Call<void*> graphDestroy{library, "cuGraphDestroy"};
  Call<void*> graphExecDestroy{library, "cuGraphExecDestroy"};
  Call<void*, void*> graphLaunch{library, "cuGraphLaunch"};

  Call<void**, unsigned> eventCreate{library, "cuEventCreate"};
  Call<void*> eventDestroy{library, "cuEventDestroy_v2"};
  Call<void*, void*> eventRecord{library, "cuEventRecord"};
  Call<void*> eventSynchronize{library, "cuEventSynchronize"};
  // Older drivers lack the _v2 of this one, which has the same type.
  Call<float*, void*, void*> eventElapsedTime{library, "cuEventElapsedTime"};
};

// Never destroyed, so that a handle in a static object can still be released.
const Driver& driver() {
  static const Driver* const kDriver = new Driver;
  return *kDriver;
}

std::string describe(int result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (driver().getErrorName.attempt(result, &name) != 0 || driver().getErrorString.attempt(result, &meaning) != 0) {
    return concat("CUDA error ", result);
  }
  return concat(name, " (", meaning, ")");
}

// A failure to release has nowhere to go; if it matters, the next call reports it.
template <Call<void*> Driver::* Release>
GpuHandle own(void* handle) {
  return {handle, [](void* owned) { (driver().*Release).attempt(owned); }};
}

int attributeOf(int device, int attribute) {
  int value = 0;
  driver().deviceGetAttribute(&value, attribute, device);
  return value;
}

int archOf(int device) { return 10 * attributeOf(device, kDeviceMajor) + attributeOf(device, kDeviceMinor); }

std::string nameOfDevice(int device) {
  std::array<char, 256> name{};
  driver().deviceGetName(name.data(), name.size() - 1, device);
  return name.data();
}

int findUsableDevice(int ordinal) {
  int count = 0;
  if (const int result = driver().init.attempt(0); result != kErrorNoDevice) {
    driver().init.check(result);
    driver().deviceGetCount(&count);
  }
  if (count == 0) failUsage("the NVIDIA driver found no device");
  if (ordinal < 0 || ordinal >= count) failUsage("there is no GPU ", ordinal, ": the NVIDIA driver found ", count);
  int device = 0;
  driver().deviceGet(&device, ordinal);
  if (const int arch = archOf(device); arch < kOldestArch) {
    failUsage(nameOfDevice(device), " is sm_", arch, ", older than sm_", kOldestArch);
  }
  return device;
}

GpuHandle allocate(size_t bytes) {
  uint64_t address = 0;
  // The driver refuses an empty allocation.
  driver().memoryAllocate(&address, bytes == 0 ? 1 : bytes);
  return {reinterpret_cast<void*>(address),
          [](void* memory) { driver().memoryFree.attempt(reinterpret_cast<uint64_t>(memory)); }};
}

GpuHandle createStream() {
  void* stream = nullptr;
  driver().streamCreate(&stream, 0);
  return own<&Driver::streamDestroy>(stream);
}

GpuHandle createEvent() {
  void* event = nullptr;
  driver().eventCreate(&event, 0);
  return own<&Driver::eventDestroy>(event);
}

GpuHandle loadModule(std::string_view cubin) {
  // The driver takes no size. A copy is aligned, and ends in a zero in case the bytes are no cubin.
  const std::string image(cubin);
  void* module = nullptr;
  driver().moduleLoadData(&module, image.c_str());
  return own<&Driver::moduleUnload>(module);
}

int attributeOf(void* function, int attribute) {
  int value = 0;
  driver().functionGetAttribute(&value, attribute, function);
  return value;
}

void encode(const TensorMap& map, std::span<const uint64_t> arguments, EncodedMap& into) {
  constexpr uint64_t kStep = 16;
  constexpr uint64_t kSteps = uint64_t{1} << kAddressAxisBits;
  const uint64_t pitch = (map.parameter < 0 ? 1 : arguments[map.parameter]) * map.strideBytes;
  const std::array<unsigned, 4> box{static_cast<unsigned>(map.bytes), static_cast<unsigned>(map.rows), 1, 1};
  const std::array<uint64_t, 4> extents{box[0], box[1], kSteps, kSteps};
  const std::array<uint64_t, 3> strides{pitch % kStep == 0 && pitch >> kPitchBits == 0 ? pitch : kStep, kStep,
                                        kStep * kSteps};
  const std::array<unsigned, 4> everyElement{1, 1, 1, 1};
  // The swizzles of 32, 64 and 128 bytes have the numbers 1, 2 and 3.
  driver().encodeTensorMap(&into, kTensorOfBytes, box.size(), nullptr, extents.data(), strides.data(), box.data(),
                           everyElement.data(),
                           /*interleave=*/0, std::countr_zero(box[0] / 16), kPromoteTo128Bytes, /*fill=*/0);
}

GpuHandle capture(void* stream, const std::function<void()>& record) {
  void* graph = nullptr;
  driver().streamBeginCapture(stream, kCaptureThreadLocal);
  try {
    record();
  } catch (...) {
    if (driver().streamEndCapture.attempt(stream, &graph) == 0) driver().graphDestroy.attempt(graph);
    throw;
  }
  driver().streamEndCapture(stream, &graph);
  const GpuHandle captured = own<&Driver::graphDestroy>(graph);
  void* executable = nullptr;
  driver().graphInstantiate(&executable, captured.get(), 0);
  return own<&Driver::graphExecDestroy>(executable);
}

}  // namespace

std::string Gpu::whyUnavailable() {
  try {
    findUsableDevice(0);
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

// These calls fail only once the driver has shut down, which the work in the scope then reports.
Gpu::Scope::Scope(const Gpu& gpu, Purpose purpose) {
  driver().contextGetCurrent.attempt(&earlier_);
  isSwitched_ = earlier_ != gpu.context_ && driver().contextSetCurrent.attempt(gpu.context_) == 0;
  int mode = kCaptureRelaxed;
  if (purpose == Loading && driver().exchangeCaptureMode.attempt(&mode) == 0) captureMode_ = mode;
}

Gpu::Scope::~Scope() {
  if (captureMode_) driver().exchangeCaptureMode.attempt(&*captureMode_);
  if (isSwitched_) driver().contextSetCurrent.attempt(earlier_);
}

Gpu::Gpu(int ordinal, bool makeCurrent) : device_(findUsableDevice(ordinal)) {
  driver().primaryContextRetain(&context_, device_);
  if (!makeCurrent) return;
  const int result = driver().contextSetCurrent.attempt(context_);
  if (result != 0) driver().primaryContextRelease.attempt(device_);
  driver().contextSetCurrent.check(result);
}

Gpu::~Gpu() { driver().primaryContextRelease.attempt(device_); }

std::string Gpu::name() const { return nameOfDevice(device_); }

int Gpu::arch() const { return archOf(device_); }

int Gpu::multiprocessors() const { return attributeOf(device_, kDeviceMultiprocessors); }

size_t Gpu::freeBytes() const {
  size_t free = 0;
  size_t total = 0;
  driver().memoryGetInfo(&free, &total);
  return free;
}

void Gpu::synchronize() const { driver().contextSynchronize(); }

GpuBuffer::GpuBuffer(size_t bytes) : memory_(allocate(bytes)), bytes_(bytes) {}

uint64_t GpuBuffer::addressOf(size_t offset, size_t bytes) const {
  if (offset > bytes_ || bytes > bytes_ - offset) {
    failUsage("a copy of ", bytes, " bytes at offset ", offset, " leaves a GPU buffer of ", bytes_);
  }
  return address() + offset;
}

void GpuBuffer::upload(std::span<const std::byte> bytes, size_t offset) {
  if (!bytes.empty()) driver().copyToDevice(addressOf(offset, bytes.size()), bytes.data(), bytes.size());
}

void GpuBuffer::download(std::span<std::byte> bytes, size_t offset) const {
  if (!bytes.empty()) driver().copyToHost(bytes.data(), addressOf(offset, bytes.size()), bytes.size());
}

void GpuBuffer::copyWithin(size_t from, size_t to, size_t bytes) {
  if (bytes != 0) driver().copyOnDevice(addressOf(to, bytes), addressOf(from, bytes), bytes);
}

GpuStream::GpuStream() : stream_(createStream()) {}

void GpuStream::synchronize() const { driver().streamSynchronize(handle()); }

GpuKernel::GpuKernel(std::string_view cubin, const std::string& entry, int threads, int sharedBytes,
                     bool awaitsPrevious, std::vector<TensorMap> tensorMaps)
    : module_(loadModule(cubin)),
      threads_(threads),
      sharedBytes_(sharedBytes),
      awaitsPrevious_(awaitsPrevious),
      tensorMaps_(std::move(tensorMaps)) {
  driver().moduleGetFunction(&function_, module_.get(), entry.c_str());
  if (sharedBytes > 0) driver().functionSetAttribute(function_, kFunctionMaxDynamicSharedBytes, sharedBytes);
}

void GpuKernel::launch(std::array<int64_t, 3> grid, std::span<const uint64_t> arguments, void* stream,
                       bool isDependent) const {
  if (grid[0] == 0 || grid[1] == 0 || grid[2] == 0) return;
  for (const int64_t extent : grid) {
    if (extent < 0 || extent > INT32_MAX) failUsage("cuLaunchKernel cannot take a grid of ", join(grid, " x "));
  }
  llvm::SmallVector<void*, 64> pointers;
  for (const uint64_t& word : arguments) pointers.push_back(const_cast<uint64_t*>(&word));
  llvm::SmallVector<EncodedMap, 8> maps;
  maps.resize_for_overwrite(tensorMaps_.size());
  for (size_t i = 0; i < maps.size(); ++i) {
    encode(tensorMaps_[i], arguments, maps[i]);
    pointers.push_back(&maps[i]);
  }
  static constexpr LaunchAttribute kEarlyStart{kLaunchProgrammaticSerialization, {1}};
  const auto word = [](int64_t value) { return static_cast<unsigned>(value); };
  const LaunchConfig config{.grid = {word(grid[0]), word(grid[1]), word(grid[2])},
                            .block = {word(threads_), 1, 1},
                            .sharedBytes = word(sharedBytes_),
                            .stream = stream,
                            .attributes = &kEarlyStart,
                            .attributeCount = isDependent && awaitsPrevious_ ? 1U : 0U};
  driver().launchKernel(&config, function_, pointers.empty() ? nullptr : pointers.data(), nullptr);
}

int GpuKernel::registers() const { return attributeOf(function_, kFunctionRegisters); }

int GpuKernel::localBytes() const { return attributeOf(function_, kFunctionLocalBytes); }

GpuGraph::GpuGraph(GpuStream& stream, const std::function<void()>& record)
    : stream_(stream.handle()), start_(createEvent()), end_(createEvent()), executable_(capture(stream_, record)) {}

double GpuGraph::replayMicroseconds() {
  driver().eventRecord(start_.get(), stream_);
  driver().graphLaunch(executable_.get(), stream_);
  driver().eventRecord(end_.get(), stream_);
  driver().eventSynchronize(end_.get());
  float milliseconds = 0;
  driver().eventElapsedTime(&milliseconds, start_.get(), end_.get());
  return 1000.0 * milliseconds;
}

}  // namespace tenon
