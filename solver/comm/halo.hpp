#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "kernels/multivector.hpp"
#include "solver/comm/link.hpp"
#include "solver/comm/partition.hpp"

namespace krylith {

// Who sends which values to whom, so that each rank gets the entries of a vector that it needs
// but does not own.
struct HaloPlan {
    struct Message {
        int rank;
        Index offset, count;
    };

    // `needed` holds global numbers in rising order. Collective.
    HaloPlan(const Communicator& comm, const Device& device, const Partition& owners,
             std::vector<GlobalIndex> needed);

    // For messages that each rank has worked out by itself, and so with no numbers in `wanted`.
    HaloPlan(std::vector<Message> to_receive, std::vector<Message> to_send, Array<Index> positions)
        : receives(std::move(to_receive)), sends(std::move(to_send)), send_positions(std::move(positions)) {}

    Index size() const { return receives.empty() ? 0 : receives.back().offset + receives.back().count; }

    std::vector<GlobalIndex> wanted;
    Array<GlobalIndex> wanted_on_device;
    std::vector<Message> receives, sends;
    Array<Index> send_positions;  // in this rank's share, message after message
};

// Carries out a plan, talking to neighbours only. Work queued between start() and finish() overlaps it.
template <class T>
class HaloExchange {
public:
    HaloExchange(Communicator comm, const Device& device, std::shared_ptr<const HaloPlan> plan);

    // For up to `count` vectors at once. Not between start() and finish(); does not communicate.
    void make_room(int count);

    // Each neighbour gets one message, however many vectors there are.
    void start(MultiVector<const T> shares);
    // The values, on the device, for work queued from now until the next start(). They are interleaved: value
    // j of vector k is at j * count + k.
    const T* finish();
    // The same, copied into a vector for each.
    void finish(MultiVector<T> halos);

private:
    void post();
    void start_nccl();

    Communicator comm_;
    Device device_;
    std::shared_ptr<const HaloPlan> plan_;
    Array<T> outgoing_, incoming_;
    Array<T> staging_;          // where messages arrive if MPI cannot write to the device
    int room_ = 0, count_ = 1;  // vectors: at most, and in flight
    Marker packed_;
    std::vector<MPI_Request> requests_;
    Nccl* nccl_ = nullptr;
    std::vector<Nccl::Message> nccl_sends_, nccl_receives_;
};

}  // namespace krylith
