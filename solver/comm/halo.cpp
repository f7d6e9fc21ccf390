#include "solver/comm/halo.hpp"

#include <utility>

#include "kernels/portable/vectors.hpp"
#include "solver/comm/alarm.hpp"

namespace krylith {
namespace {

std::vector<HaloPlan::Message> messages_of(std::span<const std::int64_t> counts) {
    std::vector<HaloPlan::Message> messages;
    Index offset = 0;
    for (int rank = 0; rank < std::ssize(counts); ++rank) {
        const auto count = static_cast<Index>(counts[rank]);
        if (count > 0) messages.push_back({rank, offset, count});
        offset += count;
    }
    return messages;
}

}  // namespace

HaloPlan::HaloPlan(const Communicator& comm, const Device& device, const Partition& owners,
                   std::vector<GlobalIndex> needed)
    : wanted(std::move(needed)), wanted_on_device(to_device(device, wanted)) {
    std::vector<std::int64_t> counts(comm.size());
    for (const GlobalIndex row : wanted) ++counts[owners.owner(row)];
    const Parcels<GlobalIndex> asked = comm.exchange<GlobalIndex>(wanted, counts);
    const GlobalIndex sent = std::ssize(asked.values);
    require_fits_one_rank(sent, comm.sum(sent), "values for its neighbours");
    receives = messages_of(counts);
    sends = messages_of(asked.counts);

    std::vector<Index> positions;
    positions.reserve(asked.values.size());
    for (const GlobalIndex row : asked.values) positions.push_back(static_cast<Index>(row - owners.first()));
    send_positions = to_device(device, positions);
}

template <class T>
HaloExchange<T>::HaloExchange(Communicator comm, const Device& device, std::shared_ptr<const HaloPlan> plan)
    : comm_(std::move(comm)),
      device_(device),
      plan_(std::move(plan)),
      packed_(device),
      requests_(plan_->receives.size() + plan_->sends.size()) {
    if (requests_.empty()) return;
    const Transport transport = transport_of(comm_, device);
    const bool staged = transport == Transport::staged;
    outgoing_ = Array<T>(device, plan_->send_positions.size(), staged ? Memory::pinned : Memory::shareable);
    incoming_ = Array<T>(device, plan_->size(), staged ? Memory::pooled : Memory::shareable);
    if (staged) staging_ = Array<T>(device, plan_->size(), Memory::pinned);
    if (transport != Transport::nccl) return;
    nccl_ = comm_.link()->nccl.get();
    for (const auto& [rank, offset, count] : plan_->sends)
        nccl_sends_.push_back({rank, outgoing_.data() + offset, count * sizeof(T)});
    for (const auto& [rank, offset, count] : plan_->receives)
        nccl_receives_.push_back({rank, incoming_.data() + offset, count * sizeof(T)});
}

template <class T>
void HaloExchange<T>::start(std::span<const T> share) {
    if (requests_.empty()) return;
    if (Profile* profile = profile_of(comm_)) {
        ++profile->spent.exchanges;
        profile->spent.messages += std::ssize(plan_->sends);
        profile->spent.bytes += static_cast<std::int64_t>(outgoing_.size() * sizeof(T));
    }
    in_phase(comm_, Phase::halo, [&] {
        gather<T>(device_, plan_->send_positions, share, outgoing_);
        if (nccl_ != nullptr)
            nccl_->start(device_, nccl_sends_, nccl_receives_);
        else if (device_.is_gpu())
            packed_.place();  // the caller queues its overlapping work before the host waits for this
        else
            post();
    });
}

template <class T>
const T* HaloExchange<T>::finish() {
    if (requests_.empty()) return nullptr;
    in_phase(comm_, Phase::halo, [&] {
        if (nccl_ != nullptr) return nccl_->finish(device_);
        if (device_.is_gpu()) {
            packed_.wait();
            post();
        }
        wait_or_hear_alarm(comm_, requests_, plan_->receives.size());
        copy(device_, staging_, incoming_);
    });
    return incoming_.data();
}

template <class T>
void HaloExchange<T>::post() {
    T* arrivals = staging_.empty() ? incoming_.data() : staging_.data();
    MPI_Request* request = requests_.data();
    for (const auto& [rank, offset, count] : plan_->receives)
        MPI_Irecv(arrivals + offset, count, mpi_type<T>(), rank, halo_tag, comm_.handle(), request++);
    for (const auto& [rank, offset, count] : plan_->sends)
        MPI_Isend(outgoing_.data() + offset, count, mpi_type<T>(), rank, halo_tag, comm_.handle(), request++);
}

template class HaloExchange<float>;
template class HaloExchange<double>;

}  // namespace krylith
