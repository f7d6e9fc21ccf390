#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>

#include "kernels/device.hpp"

namespace krylith {

// Messages between GPUs, queued like kernels. The library is loaded when first needed, so that neither a
// build nor a node has to have it.
class Nccl {
public:
    struct Id {
        std::array<char, 128> bytes{};
    };
    struct Message {
        int rank;
        void* data;
        std::size_t bytes;
    };

    // Empty if the library is there.
    static std::string why_absent();
    static Id new_id();
    // Returns once all ranks have come with the same id, each with its GPU current.
    Nccl(const Id& id, int rank, int size);

    // After the work queued on `device` so far, and beside what follows until finish().
    void start(const Device& device, std::span<const Message> sends, std::span<const Message> receives) const;
    void finish(const Device& device) const { device.follow(beside_.stream()); }

    // Queues their sum, or their maximum, over all ranks.
    void reduce(const Device& device, std::span<double> values, bool largest) const;

private:
    Device beside_;
    std::shared_ptr<void> ranks_;
};

}  // namespace krylith
