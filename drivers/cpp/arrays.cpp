#include "drivers/cpp/arrays.hpp"

#include <memory>

namespace krylith {

void CallersArrays::finish_after_error() const {
    try {
        if (on_gpu_) device_.wait();
    } catch (
        const DeviceFault&) {  // The ranks have agreed on the first error, and the next call meets this one.
    }
}

// The function may wait for other ranks in ways of its own, so none calls it if one's GPU has failed.
Apply CallersArrays::on_device(const Communicator& comm, const Apply& function, std::size_t rows) const {
    if (!function || !device_.is_gpu()) return function;
    if (on_gpu_)
        return [*this, comm, function](std::span<const double> x, std::span<double> y) {
            give_turn();
            comm.agree();
            try {
                function(x, y);
            } catch (...) {
                take_turn();
                throw;
            }
            take_turn();
        };
    const auto pinned = std::make_shared<Array<double>>(device_, 2 * rows, Memory::pinned);
    return [device = device_, comm, function, pinned](std::span<const double> x, std::span<double> y) {
        const std::span<double> both = *pinned, from = both.first(x.size()), to = both.subspan(x.size());
        copy(device, x, from);
        device.wait();
        comm.agree();
        function(from, to);
        copy(device, to, y);
    };
}

}  // namespace krylith
