#include "solver/comm/communicator.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <numeric>

#include "kernels/device.hpp"
#include "solver/comm/alarm.hpp"
#include "solver/comm/trials.hpp"
#include "solver/errors.hpp"

namespace krylith {
namespace {

// MPI counts are ints, so longer messages go in pieces.
constexpr std::size_t piece_bytes = std::size_t{1} << 30;

// An error that every rank of one communicator is already throwing. To a wider one it is news.
class AgreedError : public Error {
public:
    AgreedError(ErrorKind kind, const char* message, MPI_Comm comm) : Error(kind, message), among(comm) {}

    MPI_Comm among;
};

class AgreedFault : public DeviceFault {
public:
    AgreedFault(const char* message, MPI_Comm comm) : DeviceFault(message), among(comm) {}

    MPI_Comm among;
};

// Of fixed size, so that telling the others needs no memory.
struct Failure {
    ErrorKind kind = ErrorKind::machine;
    bool is_fault = false;
    std::array<char, 4096> message{};

    Failure() = default;
    Failure(ErrorKind error_kind, const char* text, bool fault = false) : kind(error_kind), is_fault(fault) {
        std::strncpy(message.data(), text, message.size() - 1);
    }
};

// Throws it on if all of `comm` have it already.
Failure describe(const Communicator& comm, const std::exception_ptr& failure) {
    try {
        std::rethrow_exception(failure);
    } catch (const AgreedError& error) {
        if (error.among == comm.handle()) throw;
        return {error.kind(), error.what()};
    } catch (const Error& error) {
        return {error.kind(), error.what()};
    } catch (const AgreedFault& fault) {
        if (fault.among == comm.handle()) throw;
        return {ErrorKind::machine, fault.what(), comm.size() > 1};
    } catch (const DeviceFault& fault) {
        if (comm.size() == 1) return {ErrorKind::machine, fault.what()};
        return {ErrorKind::machine, fmt::format("rank {}: {}", comm.rank(), fault.what()).c_str(), true};
    } catch (const std::bad_alloc&) {
        return {ErrorKind::machine, "host memory ran out; use more nodes, or ask for more memory"};
    } catch (const std::exception& error) {
        return {ErrorKind::machine, error.what()};
    } catch (...) {
        return {ErrorKind::machine, "an unknown exception was thrown"};
    }
}

// In order of precedence.
enum class Health { faulted, failed, well };

// The lowest of the ranks that are worst off, or `size` if all are well.
int first_to_fail(const Communicator& comm, Health mine) {
    int first = static_cast<int>(mine) * comm.size() + comm.rank();
    if (comm.size() > 1) MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, comm.handle());
    return static_cast<Health>(first / comm.size()) == Health::well ? comm.size() : first % comm.size();
}

[[noreturn]] void throw_from(const Communicator& comm, int rank, Failure failure) {
    if (comm.size() > 1) MPI_Bcast(&failure, sizeof failure, MPI_BYTE, rank, comm.handle());
    if (!failure.is_fault) throw AgreedError(failure.kind, failure.message.data(), comm.handle());
    give_up_nccl(comm);
    clear_alarm(comm.handle());
    throw AgreedFault(failure.message.data(), comm.handle());
}

void free_communicator(MPI_Comm* comm) {
    if (mpi_is_running() && *comm != MPI_COMM_NULL) MPI_Comm_free(comm);
    delete comm;
}

}  // namespace

Communicator::Communicator(MPI_Comm comm) : handle_(new MPI_Comm(MPI_COMM_NULL), free_communicator) {
    MPI_Comm_dup(comm, handle_.get());
    MPI_Comm_rank(*handle_, &rank_);
    MPI_Comm_size(*handle_, &size_);
}

Communicator Communicator::node() const {
    if (size_ == 1) return *this;
    const std::shared_ptr<MPI_Comm> shared(new MPI_Comm(MPI_COMM_NULL), free_communicator);
    agree();
    MPI_Comm_split_type(*handle_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, shared.get());
    return Communicator(*shared);
}

Communicator Communicator::split(int group) const {
    if (size_ == 1) return *this;
    const std::shared_ptr<MPI_Comm> part(new MPI_Comm(MPI_COMM_NULL), free_communicator);
    agree();
    MPI_Comm_split(*handle_, group, rank_, part.get());
    return Communicator(*part);
}

void Communicator::agree() const {
    const int failed = first_to_fail(*this, Health::well);
    if (failed < size_) throw_from(*this, failed, {});
}

void Communicator::fail_together(const std::exception_ptr& failure) const {
    const Failure mine = describe(*this, failure);
    // A fault that follows another rank's alarm may be no more than its effect.
    const bool is_first_fault = mine.is_fault && !alarm_is_raised(handle());
    if (is_first_fault) raise_alarm(handle());
    throw_from(*this, first_to_fail(*this, is_first_fault ? Health::faulted : Health::failed), mine);
}

void Communicator::reduce(void* values, std::size_t count, MPI_Datatype type, MPI_Op operation) const {
    if (size_ > 1) MPI_Allreduce(MPI_IN_PLACE, values, static_cast<int>(count), type, operation, *handle_);
}

std::int64_t Communicator::sum_before(std::int64_t value) const {
    const auto values = all_gather(value);
    return std::reduce(values.begin(), values.begin() + rank_);
}

void Communicator::all_gather_bytes(const void* mine, void* all, std::size_t bytes) const {
    agree();
    const int count = static_cast<int>(bytes);
    if (size_ > 1)
        MPI_Allgather(mine, count, MPI_BYTE, all, count, MPI_BYTE, *handle_);
    else
        std::memcpy(all, mine, bytes);
}

void Communicator::broadcast_bytes(void* data, std::size_t bytes, int from) const {
    agree();
    for (std::size_t done = 0; size_ > 1 && done < bytes; done += piece_bytes)
        MPI_Bcast(static_cast<char*>(data) + done, static_cast<int>(std::min(piece_bytes, bytes - done)),
                  MPI_BYTE, from, *handle_);
}

std::vector<std::int64_t> Communicator::exchange_counts(std::span<const std::int64_t> counts) const {
    std::vector<std::int64_t> received(counts.begin(), counts.end());
    agree();
    if (size_ > 1) MPI_Alltoall(counts.data(), 1, MPI_INT64_T, received.data(), 1, MPI_INT64_T, *handle_);
    return received;
}

std::int64_t Communicator::total_of(std::span<const std::int64_t> counts) {
    return std::reduce(counts.begin(), counts.end());
}

void Communicator::exchange_bytes(const void* send, std::span<const std::int64_t> send_counts, void* receive,
                                  std::span<const std::int64_t> receive_counts,
                                  std::size_t value_bytes) const {
    if (size_ == 1) {
        if (send_counts[0] > 0) std::memcpy(receive, send, send_counts[0] * value_bytes);
        return;
    }
    const std::size_t values = std::reduce(send_counts.begin(), send_counts.end()) +
                               std::reduce(receive_counts.begin(), receive_counts.end());
    std::vector<MPI_Request> requests;
    requests.reserve(values * value_bytes / piece_bytes + 2 * send_counts.size());
    agree();

    const auto post = [&](auto start, auto* data, std::span<const std::int64_t> counts) {
        for (int rank = 0; rank < size_; ++rank)
            for (std::size_t left = counts[rank] * value_bytes; left > 0;) {
                const std::size_t bytes = std::min(piece_bytes, left);
                start(data, static_cast<int>(bytes), MPI_BYTE, rank, 0, *handle_, &requests.emplace_back());
                data += bytes;
                left -= bytes;
            }
    };
    post(MPI_Irecv, static_cast<char*>(receive), receive_counts);
    post(MPI_Isend, static_cast<const char*>(send), send_counts);
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
}

bool start_mpi(int& argc, char**& argv) {
    int started = 0, provided = 0;
    MPI_Initialized(&started);
    if (started == 0) MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    return started == 0;
}

void end_mpi() {
    if (mpi_is_running()) MPI_Finalize();
}

bool mpi_is_running() {
    int started = 0, ended = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    return started != 0 && ended == 0;
}

}  // namespace krylith
