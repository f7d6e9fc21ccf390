#include "solver/comm/transport.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "kernels/callers_gpu.hpp"
#include "kernels/portable/vectors.hpp"
#include "solver/comm/alarm.hpp"
#include "solver/comm/halo.hpp"
#include "solver/comm/placement.hpp"
#include "solver/comm/trials.hpp"
#include "solver/errors.hpp"
#include "solver/option_table.hpp"

namespace krylith {
namespace {

// In seconds. The root's, since mpirun passes it to other nodes only if told to.
double nccl_time_limit(const Communicator& comm) {
    const char* value = std::getenv("KRYLITH_NCCL_TIMEOUT");
    std::string text = value != nullptr && *value != '\0' ? value : "60";
    comm.broadcast(text);
    char* end = nullptr;
    const double seconds = std::strtod(text.c_str(), &end);
    if (*end != '\0' || !(seconds > 0))
        throw input_error("KRYLITH_NCCL_TIMEOUT takes a number of seconds above 0, not '{}'", text);
    return seconds;
}

Communicator linked(const Communicator& comm, const Device& device, Transport transport,
                    std::shared_ptr<Nccl> nccl = {}) {
    const auto link = std::make_shared<Link>(Link{transport, std::move(nccl), device.is_gpu()});
    const auto watch = [watched = std::weak_ptr(link), handle = comm.handle()] {
        const std::shared_ptr<Link> held = watched.lock();
        if (!held) return;
        if (alarm_is_raised(handle)) held->nccl->give_up(ended_after_fault);
        held->nccl->require_no_failure();
    };
    Nccl::watch_waits(device, link->nccl ? watch : Nccl::Watch());
    return comm.with_link(link);
}

// What `automatic` avoids, though a user who knows better may name it.
std::string why_unwise(const Communicator& comm, const Device& device, Transport transport) {
    if (transport == Transport::nccl)
        return ranks_share_gpu(comm, ordinal_of(device)) ? "ranks share a GPU" : "";
    return comm.any(mpi_may_use_ucx_without_cuda()) ? "UCX has no CUDA support" : "";
}

Trial try_out(const Communicator& comm, const Device& device, Transport transport, bool was_named) {
    Trial trial{transport, ordinal_of(device)};
    if (!was_named) trial.why_failed = why_unwise(comm, device, transport);
    if (trial.why_failed.empty()) trial.why_failed = why_unavailable(comm, transport);
    if (!trial.why_failed.empty()) return trial;
    comm.agree();  // so that no earlier failure is taken for the transport's
    try {
        comm.collectively([&] {
            if (transport == Transport::nccl) trial.nccl = start_nccl(comm, device);
            try_exchange(linked(comm, device, transport, trial.nccl), device);
        });
    } catch (const Error& error) {
        if (error.kind() == ErrorKind::input) throw;
        return {transport, trial.gpu, error.what()};
    } catch (const DeviceFault& fault) {
        return {transport, trial.gpu, fault.what()};
    }
    return trial;
}

}  // namespace

std::shared_ptr<Nccl> start_nccl(const Communicator& comm, const Device& device) {
    return comm.collectively([&] {
        const double limit = nccl_time_limit(comm);
        Nccl::Id id = comm.is_root() ? Nccl::new_id(limit) : Nccl::Id{};
        comm.broadcast(id);
        try {
            return std::make_shared<Nccl>(device, id, comm.rank(), comm.size(), limit, [&] {
                if (alarm_is_raised(comm.handle())) throw DeviceFault("NCCL did not start on another rank");
            });
        } catch (const DeviceError& error) {
            throw DeviceFault(error.what());  // which raises the alarm, since the others are waiting in NCCL
        }
    });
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
    if (comm.size() == 1 || !device.is_gpu()) return linked(comm, device, Transport::staged);
    const bool named = transport != Transport::automatic;
    if (const Link* link = comm.link();
        link != nullptr && !link->nccl && (!named || transport == link->transport))
        return linked(comm, device, link->transport);

    for (const Transport next : {Transport::nccl, Transport::mpi}) {
        if (named && next != transport) continue;
        std::optional<Trial> trial = earlier_trial(comm, next, ordinal_of(device));
        if (!trial || (named && !trial->why_failed.empty())) {
            trial = try_out(comm, device, next, named);
            remember(comm, *trial);
        }
        if (trial->why_failed.empty()) return linked(comm, device, next, trial->nccl);
        if (named)
            throw machine_error("transport {} cannot be used: {}; see 'krylith devices --check'",
                                name_of(next), trial->why_failed);
    }
    return linked(comm, device, Transport::staged);
}

void try_exchange(const Communicator& comm, const Device& device) {
    constexpr Index share = 1 << 16;  // past the size at which MPIs change their protocol
    const Partition rows = Partition::even(comm, GlobalIndex{share} * comm.size());
    std::vector<GlobalIndex> next(share);
    std::iota(next.begin(), next.end(), rows.end() % rows.total());
    HaloExchange<double> exchange(comm, device, std::make_shared<const HaloPlan>(comm, device, rows, next));
    Reduction reduction(comm, device, 1);
    const Array<double> mine = sequence(device, share, static_cast<double>(rows.first()), 1);
    Array<double> ranks = sequence(device, 1, 1, 0);

    // The ranks hear of a failure here, and abort NCCL, before the arrays above are freed.
    const double* arrived = comm.collectively([&] {
        comm.agree();
        exchange.start(mine);
        const double* values = exchange.finish();
        reduction.on_device(Reduction::sum, ranks);
        device.wait();
        return values;
    });
    const auto equal = [](double value, GlobalIndex row) { return value == static_cast<double>(row); };
    if (comm.any(!std::ranges::equal(to_host(device, std::span(arrived, share)), next, equal) ||
                 value_at(device, ranks.data()) != comm.size()))
        throw machine_error("values were changed on their way between ranks");
}

const char* transport_name(const Communicator& comm, const Device& device) {
    return comm.size() == 1 ? "none" : name_of(transport_of(comm, device));
}

}  // namespace krylith
