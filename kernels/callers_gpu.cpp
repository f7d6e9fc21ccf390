#include "kernels/callers_gpu.hpp"

#include <dlfcn.h>

#include "kernels/cuda/context.hpp"
#include "kernels/loaded_library.hpp"

namespace krylith {
namespace {

// The runtime's cudaSetDevice would start the GPU that it goes back to, so this asks the driver.
struct Driver {
    void* library = dlopen("libcuda.so.1", RTLD_LAZY);
    int (*get_context)(void**) = reinterpret_cast<int (*)(void**)>(find("cuCtxGetCurrent"));
    int (*set_context)(void*) = reinterpret_cast<int (*)(void*)>(find("cuCtxSetCurrent"));
    int (*get_id)(void*, unsigned long long*) = reinterpret_cast<decltype(get_id)>(find("cuCtxGetId"));

    void* find(const char* name) const { return library != nullptr ? dlsym(library, name) : nullptr; }
};

const Driver& driver() {
    static const Driver loaded;
    return loaded;
}

void* current_context() {
    void* context = nullptr;
    if (built_with_cuda && is_loaded("libcuda.so") && driver().get_context != nullptr)
        driver().get_context(&context);
    return context;
}

}  // namespace

CallersGpu::CallersGpu() : context_(current_context()) {}

void CallersGpu::restore() const noexcept {
    if (current_context() != context_) driver().set_context(context_);
}

std::uint64_t id_of_current_context() {
    unsigned long long id = 0;
    driver().get_id(nullptr, &id);
    return id;
}

int ordinal_of(const Device& device) { return device.is_gpu() ? device.context().ordinal() : -1; }

void try_to_make_current([[maybe_unused]] int ordinal) noexcept {
    if constexpr (built_with_cuda)
        if (ordinal >= 0) cuda::Context::try_to_make_current(ordinal);
}

}  // namespace krylith
