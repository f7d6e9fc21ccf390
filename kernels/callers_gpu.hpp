#pragma once

#include "kernels/device.hpp"

namespace krylith {

// Notes the thread's current GPU, and puts it back when it goes. It starts neither CUDA nor a GPU: a thread
// that had chosen none is left with none.
class CallersGpu {
public:
    CallersGpu();
    ~CallersGpu() { restore(); }
    CallersGpu(const CallersGpu&) = delete;
    CallersGpu& operator=(const CallersGpu&) = delete;

    bool is_chosen() const { return context_ != nullptr; }
    void restore() const noexcept;

private:
    void* context_;  // the driver's, which need not be the one that CUDA's runtime makes for that GPU
};

// No two of a process's CUDA contexts have the same, even one after another.
std::uint64_t id_of_current_context();

// -1 for the CPU.
int ordinal_of(const Device& device);
// As Device::make_current, for destructors and other threads: a GPU that has failed is no error.
void try_to_make_current(int ordinal) noexcept;

}  // namespace krylith
