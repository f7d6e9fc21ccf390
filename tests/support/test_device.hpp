#pragma once

#include <cstddef>

#include "kernels/device.hpp"

namespace krylith::test {

// A device whose memory a test can make scarce or dirty, for itself and for all its copies.
class TestDevice : public Device {
public:
    explicit TestDevice(const Device& real);

    // Allocations fail where bytes_in_use() would pass this.
    void limit_memory(std::size_t bytes) const;
    // New arrays start as NaN or -1.
    void poison_allocations(bool poison) const;
};

}  // namespace krylith::test
