#pragma once

#include <span>

#include <krylith/krylith.hpp>

#include "kernels/array.hpp"
#include "kernels/callers_gpu.hpp"
#include "solver/comm/communicator.hpp"
#include "solver/errors.hpp"

namespace krylith {

// Between the caller's arrays and the solver's device, which for host arrays may be a GPU.
class CallersArrays {
public:
    CallersArrays(Device device, const Layout& layout)
        : device_(std::move(device)), on_gpu_(layout.on_gpu), stream_(layout.stream) {}

    const Device& device() const { return device_; }
    bool need_copies() const { return device_.is_gpu() && !on_gpu_; }

    // The solver's work from here on comes after the caller's so far, or the other way round.
    void take_turn() const {
        device_.make_current();
        if (on_gpu_) device_.follow(stream_);
    }
    void give_turn() const {
        if (on_gpu_) device_.lead(stream_);
    }

    // Work that is still queued may write to arrays that the caller is about to free.
    void finish_after_error() const;

    void require(const char* name, const void* data, std::size_t size) const {
        if (size == 0) return;
        if (data == nullptr) throw input_error("{} is null, but has a size of {}", name, size);
        if (device_.is_gpu() && on_gpu_ && !device_.holds(data))
            throw input_error("{} is not in the memory of the solver's GPU, where its matrix was said to be",
                              name);
    }

    // `given` on the device: itself, or a copy in `room`.
    template <class T>
    std::span<T> on_device(std::span<T> given, Array<std::remove_const_t<T>>& room) const {
        if (!need_copies()) return given;
        room = to_device(device_, given);
        return room;
    }

    // The caller's function, as one on the device's vectors of `rows` values.
    Apply on_device(const Communicator& comm, const Apply& function, std::size_t rows) const;

private:
    Device device_;
    bool on_gpu_;
    void* stream_;
};

inline bool overlap(std::span<const double> a, std::span<const double> b) {
    const std::less<const double*> before;
    return before(a.data(), b.data() + b.size()) && before(b.data(), a.data() + a.size());
}

// For what holds CallersArrays as `arrays`. A GPU's arrays are freed with that GPU current.
struct DeleteOnItsDevice {
    template <class Holder>
    void operator()(Holder* holder) const {
        const CallersGpu callers;
        try_to_make_current(ordinal_of(holder->arrays.device()));
        delete holder;
    }
};

}  // namespace krylith
