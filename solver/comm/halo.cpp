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
    make_room(1);
    if (requests_.empty() || transport_of(comm_, device) != Transport::nccl) return;
    nccl_ = comm_.link()->nccl.get();
    nccl_sends_.resize(plan_->sends.size());
    nccl_receives_.resize(plan_->receives.size());
}

template <class T>
void HaloExchange<T>::make_room(int count) {
    if (requests_.empty() || count <= room_) return;
    const bool staged = transport_of(comm_, device_) == Transport::staged;
    const std::size_t sent = interleaved_size(plan_->send_positions.size(), count),
                      received = interleaved_size(plan_->size(), count);
    Array<T> outgoing(device_, sent, staged ? Memory::pinned : Memory::shareable);
    Array<T> incoming(device_, received, staged ? Memory::pooled : Memory::shareable);
    Array<T> staging(device_, staged ? received : 0, Memory::pinned);
    if (room_ > 0) device_.wait();  // queued work may still read the old ones
    outgoing_ = std::move(outgoing);
    incoming_ = std::move(incoming);
    staging_ = std::move(staging);
    room_ = count;
}

template <class T>
void HaloExchange<T>::start(MultiVector<const T> shares) {
    if (requests_.empty()) return;
    count_ = shares.count();
    if (Profile* profile = profile_of(comm_)) {
        ++profile->spent.exchanges;
        profile->spent.messages += std::ssize(plan_->sends);
        profile->spent.bytes += static_cast<std::int64_t>(plan_->send_positions.size() * count_ * sizeof(T));
    }
    in_phase(comm_, Phase::halo, [&] {
        interleave<T>(device_, plan_->send_positions, shares, outgoing_.data());
        if (nccl_ != nullptr)
            start_nccl();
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
        if (!staging_.empty())
            copy(device_, std::span<const T>(staging_).first(std::size_t(plan_->size()) * count_), incoming_);
    });
    return incoming_.data();
}

template <class T>
void HaloExchange<T>::finish(MultiVector<T> halos) {
    const T* values = finish();
    if (plan_->size() > 0) deinterleave(device_, values, count_, halos);
}

template <class T>
void HaloExchange<T>::post() {
    T* arrivals = staging_.empty() ? incoming_.data() : staging_.data();
    MPI_Request* request = requests_.data();
    for (const auto& [rank, offset, length] : plan_->receives)
        MPI_Irecv(arrivals + std::ptrdiff_t{offset} * count_, length * count_, mpi_type<T>(), rank, halo_tag,
                  comm_.handle(), request++);
    for (const auto& [rank, offset, length] : plan_->sends)
        MPI_Isend(outgoing_.data() + std::ptrdiff_t{offset} * count_, length * count_, mpi_type<T>(), rank,
                  halo_tag, comm_.handle(), request++);
}

template <class T>
void HaloExchange<T>::start_nccl() {
    const auto describe = [&](const std::vector<HaloPlan::Message>& planned, T* values,
                              Nccl::Message* message) {
        for (const auto& [rank, offset, length] : planned)
            *message++ = {rank, values + std::ptrdiff_t{offset} * count_, sizeof(T) * length * count_};
    };
    describe(plan_->sends, outgoing_.data(), nccl_sends_.data());
    describe(plan_->receives, incoming_.data(), nccl_receives_.data());
    nccl_->start(device_, nccl_sends_, nccl_receives_);
}

template class HaloExchange<float>;
template class HaloExchange<double>;
template class HaloExchange<Index>;
template class HaloExchange<GlobalIndex>;

}  // namespace krylith
