// The linker's --wrap sends opfit's calls here.
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <new>

namespace {

constexpr size_t kGuardBytes = 4096;
// A file may ask for a tensor of many gigabytes, which would leave no time for other inputs.
constexpr size_t kLargestBlock = size_t{1} << 24;

}  // namespace

extern "C" {

void* __real_mmap(void* address, size_t size, int protection, int flags, int descriptor, off_t offset);
int __real_munmap(void* address, size_t size);
void* __real__ZnwmSt11align_val_t(size_t size, std::align_val_t alignment);

// ASan does not know where a mapped file ends.
void* __wrap_mmap(void* address, size_t size, int protection, int flags, int descriptor, off_t offset) {
  void* data = __real_mmap(address, size + kGuardBytes, protection, flags, descriptor, offset);
  if (data != MAP_FAILED) ASAN_POISON_MEMORY_REGION(static_cast<char*>(data) + size, kGuardBytes);
  return data;
}

int __wrap_munmap(void* address, size_t size) {
  ASAN_UNPOISON_MEMORY_REGION(address, size + kGuardBytes + 8);
  return __real_munmap(address, size + kGuardBytes);
}

// The aligned operator new, which holds the elements of tensors. It fails as it would on a small machine.
void* __wrap__ZnwmSt11align_val_t(size_t size, std::align_val_t alignment) {
  if (size > kLargestBlock) throw std::bad_alloc();
  return __real__ZnwmSt11align_val_t(size, alignment);
}
}
