#pragma once

#include <array>
#include <string>

#include <krylith/error.hpp>
#include <mpi.h>

namespace krylith::c {

// The ranks that share a C handle. They agree on faults in arguments that the C++ interface never sees, such
// as a negative size. Until join() there is one, and no MPI call is made.
class Ranks {
public:
    Ranks() = default;
    Ranks(const Ranks&) = delete;
    Ranks& operator=(const Ranks&) = delete;
    ~Ranks() { leave(); }

    MPI_Comm comm() const { return comm_; }

    // Why `handle` cannot be joined; empty if it can.
    static std::string fault_of(MPI_Fint handle) {
        if (!mpi_is_running()) return "comm cannot be used before MPI_Init or after MPI_Finalize";
        MPI_Comm comm = MPI_Comm_f2c(handle);
        // Open MPI gives a null pointer for a handle that it does not know.
        if (comm == MPI_COMM_NULL || comm == MPI_Comm{})
            return "comm is " + std::to_string(handle) + ", which is not a communicator's Fortran handle";
        int is_inter = 0;
        MPI_Comm_test_inter(comm, &is_inter);
        return is_inter != 0 ? "comm is an intercommunicator; merge it first" : "";
    }

    void join(MPI_Fint handle) {
        leave();
        MPI_Comm_dup(MPI_Comm_f2c(handle), &comm_);
        MPI_Comm_rank(comm_, &rank_);
        MPI_Comm_size(comm_, &size_);
    }

    // If any rank has a fault, all throw the lowest one's.
    void agree(std::string fault) const {
        if (comm_ != MPI_COMM_NULL && !mpi_is_running())
            throw Error(ErrorKind::input, "a solver with a communicator cannot be used after MPI_Finalize");
        if (size_ > 1) {
            int first = fault.empty() ? size_ : rank_;
            MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, comm_);
            if (first == size_) return;
            int length = static_cast<int>(fault.size());
            MPI_Bcast(&length, 1, MPI_INT, first, comm_);
            fault.resize(length);
            MPI_Bcast(fault.data(), length, MPI_CHAR, first, comm_);
            fault = "rank " + std::to_string(first) + ": " + fault;
        }
        if (!fault.empty()) throw Error(ErrorKind::input, fault);
    }

    void require_same(double value, const char* otherwise) const {
        if (size_ == 1) return;
        std::array extremes{value, -value};
        MPI_Allreduce(MPI_IN_PLACE, extremes.data(), 2, MPI_DOUBLE, MPI_MAX, comm_);
        if (extremes[0] != -extremes[1]) throw Error(ErrorKind::input, otherwise);
    }

private:
    static bool mpi_is_running() {
        int started = 0, ended = 0;
        MPI_Initialized(&started);
        MPI_Finalized(&ended);
        return started != 0 && ended == 0;
    }

    void leave() {
        if (comm_ != MPI_COMM_NULL && mpi_is_running()) MPI_Comm_free(&comm_);
    }

    MPI_Comm comm_ = MPI_COMM_NULL;
    int rank_ = 0, size_ = 1;
};

}  // namespace krylith::c
