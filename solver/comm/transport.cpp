#include "solver/comm/transport.hpp"

#include <algorithm>
#include <numeric>
#include <thread>

#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

#include "kernels/portable/vectors.hpp"
#include "solver/comm/halo.hpp"
#include "solver/comm/placement.hpp"
#include "solver/errors.hpp"
#include "solver/option_table.hpp"
#include "solver/stopwatch.hpp"

namespace krylith {
namespace {

Communicator linked(const Communicator& comm, Transport transport, std::shared_ptr<const Nccl> nccl = {}) {
    return comm.with_link(std::make_shared<Link>(Link{transport, std::move(nccl)}));
}

Communicator connect_by(const Communicator& comm, const Device& device, Transport transport) {
    return comm.collectively([&] {
        if (const std::string why = why_unavailable(comm, transport); !why.empty())
            throw Error(ErrorKind::machine, why);
        std::shared_ptr<const Nccl> nccl;
        if (transport == Transport::nccl) {
            Nccl::Id id = comm.is_root() ? Nccl::new_id() : Nccl::Id{};
            comm.broadcast(id);
            device.make_current();
            nccl = std::make_shared<const Nccl>(id, comm.rank(), comm.size());
        }
        Communicator connected = linked(comm, transport, std::move(nccl));
        if (transport != Transport::staged) try_exchange(connected, device);
        return connected;
    });
}

}  // namespace

bool mpi_is_cuda_aware() {
#if defined(OMPI_HAVE_MPI_EXT_CUDA) || defined(MPIX_GPU_SUPPORT_CUDA)
    return mpi_is_running() && MPIX_Query_cuda_support() == 1;
#else
    return false;
#endif
}

std::string why_unavailable(const Communicator& comm, Transport transport) {
    if (transport == Transport::mpi && comm.any(!mpi_is_cuda_aware())) return "this MPI is not CUDA-aware";
    if (transport != Transport::nccl) return "";
    std::string why = Nccl::why_absent();
    const int first = comm.min(why.empty() ? comm.size() : comm.rank());
    if (first < comm.size()) comm.broadcast(why, first);
    return why;
}

Communicator connect(const Communicator& comm, const Device& device, Transport transport) {
    if (comm.size() == 1 || !device.is_gpu()) return linked(comm, Transport::staged);
    if (const Link* link = comm.link();
        link != nullptr && (transport == Transport::automatic || transport == link->transport))
        return linked(comm, link->transport, link->nccl);

    // NCCL refuses ranks that share a GPU.
    const bool shared =
        transport == Transport::automatic &&
        std::ranges::any_of(place_ranks(comm), [](const RankPlace& place) { return place.ranks_on_gpu > 1; });
    for (const Transport next : {Transport::nccl, Transport::mpi}) {
        if (transport == Transport::automatic ? next == Transport::nccl && shared : next != transport)
            continue;
        try {
            return connect_by(comm, device, next);
        } catch (const Error& error) {
            if (transport != Transport::automatic)
                throw machine_error("transport {} cannot be used: {}; see 'krylith devices --check'",
                                    name_of(next), error.what());
        }
    }
    return linked(comm, Transport::staged);
}

void try_exchange(const Communicator& comm, const Device& device) {
    constexpr Index share = 1 << 16;  // past the size at which MPIs change their protocol
    constexpr double patience = 60;   // seconds
    const Partition rows = Partition::even(comm, GlobalIndex{share} * comm.size());
    std::vector<GlobalIndex> next(share);
    std::iota(next.begin(), next.end(), rows.end() % rows.total());
    HaloExchange<double> exchange(comm, device, std::make_shared<const HaloPlan>(comm, device, rows, next));
    Reduction reduction(comm, device, 1);
    const Array<double> mine = sequence(device, share, static_cast<double>(rows.first()), 1);
    Array<double> ranks = sequence(device, 1, 1, 0);
    Marker done(device);

    const double* arrived = comm.collectively([&] {
        comm.agree();
        try {
            exchange.start(mine);
            const double* values = exchange.finish();
            reduction.on_device(Reduction::sum, ranks);
            done.place();
            return values;
        } catch (const DeviceFault& fault) {  // NCCL connects on first use, and tells both ends if it cannot
            throw machine_error("{}", fault.what());
        }
    });
    for (const Stopwatch waiting; !done.is_reached(); std::this_thread::yield())
        if (waiting.seconds() > patience)
            throw DeviceFault("no answer came from the other ranks' GPUs; use another --transport");
    const auto equal = [](double value, GlobalIndex row) { return value == static_cast<double>(row); };
    if (comm.any(!std::ranges::equal(to_host(device, std::span(arrived, share)), next, equal) ||
                 value_at(device, ranks.data()) != comm.size()))
        throw machine_error("values were changed on their way between ranks");
}

const char* transport_name(const Communicator& comm, const Device& device) {
    return comm.size() == 1 ? "none" : name_of(transport_of(comm, device));
}

}  // namespace krylith
