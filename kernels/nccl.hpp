#pragma once

#include <array>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>

#include "kernels/array.hpp"

namespace krylith {

class NcclWatchdog;

// Messages between GPUs, queued like kernels. The library is loaded when first needed, so that neither a
// build nor a node has to have it.
//
// NCCL itself waits for ever. Here every wait has a time limit, and any failure first aborts NCCL, which
// frees the GPU, and is then thrown as a DeviceFault, by that call and all later ones.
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
    // Called again and again during a wait, which it may end by throwing.
    using Watch = std::function<void()>;

    // Empty if the library is there.
    static std::string why_absent();
    static Id new_id(double limit_seconds);
    // Returns once all ranks have come with the same id.
    Nccl(const Device& device, const Id& id, int rank, int size, double limit_seconds, const Watch& watch);
    ~Nccl();
    Nccl(const Nccl&) = delete;
    Nccl& operator=(const Nccl&) = delete;

    // After the work queued on `device` so far, and beside what follows until finish().
    void start(const Device& device, std::span<const Message> sends, std::span<const Message> receives);
    void finish(const Device& device);

    // Queues their sum, or their maximum, over all ranks.
    void reduce(const Device& device, std::span<double> values, bool largest);

    int gpu() const { return gpu_; }
    void give_up(const std::string& why);
    bool has_failed() const;
    // Work that NCCL's abort has cut short leaves wrong values, so every wait for the device needs this.
    void require_no_failure() const;
    // Has the host call `watch` whenever it waits for `device`.
    static void watch_waits(const Device& device, Watch watch);

private:
    template <class Call>
    void queue(const Device& device, bool connects, const char* action, const Call& call);
    void require_success(int status, const char* action);
    void mark_done();

    int gpu_;
    double limit_seconds_;
    Device beside_;
    Array<char> done_;  // a ring of flags on the host, each of which the GPU sets after one operation
    unsigned queued_ = 0;
    std::shared_ptr<NcclWatchdog> watchdog_;
    std::set<int> sent_to_, received_from_;
    bool has_reduced_ = false;
};

}  // namespace krylith
