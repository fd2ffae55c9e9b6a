// Gives each test program an empty cache of its own, so that it neither uses nor changes the user's.
#include <cstdlib>
#include <filesystem>
#include <string>
#include <unistd.h>

namespace {

class OwnCache {
 public:
  OwnCache() noexcept {
    if (mkdtemp(path_.data()) == nullptr || setenv("TENON_CACHE_DIR", path_.c_str(), /*replace=*/1) != 0) std::abort();
    unsetenv("TENON_CACHE");
    unsetenv("TENON_CACHE_MB");
  }
  OwnCache(const OwnCache&) = delete;
  ~OwnCache() {
    std::error_code ignored;
    if (getpid() == owner_) std::filesystem::remove_all(path_, ignored);
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "tenon-cache-XXXXXX";
  pid_t owner_ = getpid();
};

const OwnCache kOwnCache;

}  // namespace
