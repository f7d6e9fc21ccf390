#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include <mpi.h>

namespace krylith {

// Values grouped by the rank that they go to or came from, in rank order.
template <class T>
struct Parcels {
    std::vector<T> values;
    std::vector<std::int64_t> counts;  // one for each rank
};

template <class T>
MPI_Datatype mpi_type() {
    if constexpr (std::is_same_v<T, double>)
        return MPI_DOUBLE;
    else if constexpr (std::is_same_v<T, float>)
        return MPI_FLOAT;
    else if constexpr (std::is_same_v<T, std::int32_t>)
        return MPI_INT32_T;
    else if constexpr (std::is_same_v<T, std::int64_t>)
        return MPI_INT64_T;
    else {
        static_assert(std::is_same_v<T, std::uint64_t>);
        return MPI_UINT64_T;
    }
}

struct Link;

// The ranks of one solve. Copies share one MPI communicator.
//
// Errors are collective. Code inside collectively() may throw on any rank at any point: that rank
// reports to the others, which hear of it in their next collective call, and all throw the same
// Error. With several failures the lowest rank's wins. A DeviceFault may come even within a cycle, and
// goes before other failures. All ranks throw it as a DeviceFault, which no fallback catches: see alarm.hpp.
class Communicator {
public:
    Communicator() = default;              // one rank; makes no MPI calls
    explicit Communicator(MPI_Comm comm);  // works on a duplicate

    int rank() const { return rank_; }
    int size() const { return size_; }
    bool is_root() const { return rank_ == 0; }
    MPI_Comm handle() const { return handle_ ? *handle_ : MPI_COMM_NULL; }
    // The ranks that share this one's node.
    Communicator node() const;
    // The ranks that name the same group, in their order here. Collective.
    Communicator split(int group) const;

    // Null until connect() has made one.
    Link* link() const { return link_.get(); }
    Communicator with_link(std::shared_ptr<Link> link) const {
        Communicator same = *this;
        same.link_ = std::move(link);
        return same;
    }

    template <class Work>
    auto collectively(Work&& work) const -> decltype(work()) {
        try {
            if constexpr (std::is_void_v<decltype(work())>) {
                work();
                agree();
            } else {
                auto result = work();
                agree();
                return result;
            }
        } catch (...) {
            fail_together(std::current_exception());
        }
    }

    // A barrier that throws if another rank has failed. Every collective below starts with it; call
    // it before any other communication, such as a halo exchange or a parallel HDF5 call.
    void agree() const;

    template <class T>
    T sum(T value) const {
        return reduced(value, MPI_SUM);
    }
    template <class T>
    T max(T value) const {
        return reduced(value, MPI_MAX);
    }
    template <class T>
    T min(T value) const {
        return reduced(value, MPI_MIN);
    }
    bool any(bool value) const { return max(value ? 1 : 0) != 0; }

    template <class T>
    void sum_each(std::span<T> values) const {
        agree();
        reduce(values.data(), values.size(), mpi_type<T>(), MPI_SUM);
    }

    // Combines the totals of a reduction, in rank order.
    template <class Total>
    Total merged(const Total& mine) const {
        if (size_ == 1) return mine;
        Total all;
        for (const Total& total : all_gather(mine)) all.merge(total);
        return all;
    }

    // The sum over lower ranks.
    std::int64_t sum_before(std::int64_t value) const;

    template <class T>
    std::vector<T> all_gather(const T& value) const {
        static_assert(std::is_trivially_copyable_v<T>);
        std::vector<T> values(size_);
        all_gather_bytes(&value, values.data(), sizeof(T));
        return values;
    }

    // Takes a plain value, a string or a vector of plain values.
    template <class T>
    void broadcast(T& value, int from = 0) const {
        if constexpr (std::is_trivially_copyable_v<T>) {
            broadcast_bytes(&value, sizeof(T), from);
        } else {
            std::size_t length = value.size();
            broadcast(length, from);
            value.resize(length);
            broadcast_bytes(value.data(), length * sizeof(typename T::value_type), from);
        }
    }

    // Sends the first counts[0] values to rank 0, the next counts[1] to rank 1, and so on.
    template <class T>
    Parcels<T> exchange(std::span<const T> values, std::span<const std::int64_t> counts) const {
        Parcels<T> received{{}, exchange_counts(counts)};
        received.values.resize(total_of(received.counts));
        exchange_bytes(values.data(), counts, received.values.data(), received.counts, sizeof(T));
        return received;
    }
    template <class T>
    Parcels<T> exchange(const Parcels<T>& parcels) const {
        return exchange<T>(parcels.values, parcels.counts);
    }

    // Every rank's values on the root, in rank order; empty elsewhere.
    template <class T>
    std::vector<T> gather(std::span<const T> values) const {
        std::vector<std::int64_t> counts(size_);
        counts[0] = std::ssize(values);
        return exchange<T>(values, counts).values;
    }

private:
    template <class T>
    T reduced(T value, MPI_Op operation) const {
        agree();
        reduce(&value, 1, mpi_type<T>(), operation);
        return value;
    }

    [[noreturn]] void fail_together(const std::exception_ptr& failure) const;
    void reduce(void* values, std::size_t count, MPI_Datatype type, MPI_Op operation) const;
    void all_gather_bytes(const void* mine, void* all, std::size_t bytes) const;
    void broadcast_bytes(void* data, std::size_t bytes, int from) const;
    std::vector<std::int64_t> exchange_counts(std::span<const std::int64_t> counts) const;
    static std::int64_t total_of(std::span<const std::int64_t> counts);
    void exchange_bytes(const void* send, std::span<const std::int64_t> send_counts, void* receive,
                        std::span<const std::int64_t> receive_counts, std::size_t value_bytes) const;

    std::shared_ptr<MPI_Comm> handle_;
    std::shared_ptr<Link> link_;
    int rank_ = 0;
    int size_ = 1;
};

// True if this call started it.
bool start_mpi(int& argc, char**& argv);
void end_mpi();
bool mpi_is_running();

// Starts MPI for a program that has not, and then ends it too.
class MpiSession {
public:
    MpiSession(int& argc, char**& argv) : started_here_(start_mpi(argc, argv)) {}
    ~MpiSession() {
        if (started_here_) end_mpi();
    }
    MpiSession(const MpiSession&) = delete;
    MpiSession& operator=(const MpiSession&) = delete;

private:
    bool started_here_;
};

}  // namespace krylith
