#include "solver/comm/link.hpp"

#include <utility>

namespace krylith {
namespace {

template <class Work>
void as_reduction(const Communicator& comm, const Work& work) {
    if (comm.size() == 1) return;
    if (Profile* profile = profile_of(comm)) ++profile->spent.reductions;
    in_phase(comm, Phase::reduction, work);
}

void reduce(const Communicator& comm, Reduction::Kind kind, std::span<double> values) {
    // A rank whose GPU has failed will not come, and a wait in a collective call cannot be given up.
    if (comm.link() != nullptr && comm.link()->on_gpus) comm.agree();
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE,
                  kind == Reduction::sum ? MPI_SUM : MPI_MAX, comm.handle());
}

}  // namespace

Reduction::Reduction(Communicator comm, const Device& device, std::size_t most_values)
    : comm_(std::move(comm)), device_(device) {
    if (comm_.size() > 1 && device.is_gpu()) staging_ = Array<double>(device, most_values, Memory::pinned);
}

void Reduction::on_host(const Communicator& comm, Kind kind, std::span<double> values) {
    as_reduction(comm, [&] { reduce(comm, kind, values); });
}

void Reduction::on_device(Kind kind, std::span<double> values) {
    if (!device_.is_gpu()) return on_host(comm_, kind, values);
    as_reduction(comm_, [&] {
        if (transport_of(comm_, device_) == Transport::nccl)
            return comm_.link()->nccl->reduce(device_, values, kind == maximum);
        const auto on_host = std::span<double>(staging_).first(values.size());
        copy(device_, values, on_host);
        device_.wait();
        reduce(comm_, kind, on_host);
        copy(device_, on_host, values);
    });
}

}  // namespace krylith
