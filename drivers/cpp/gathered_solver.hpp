#pragma once

#include "drivers/cpp/front_end.hpp"
#include "solver/callbacks.hpp"
#include "solver/comm/shared_staging.hpp"

namespace krylith {

// A Solver on the leaders of a Gathering, for host arrays that lie on all the ranks. Its calls are as a
// Solver's, with arguments whose sizes have been checked, and are collective over everyone.
class GatheredSolver {
public:
    // Null if the ranks are not to be gathered.
    static std::unique_ptr<GatheredSolver> if_wanted(const Communicator& comm, const Matrix& A,
                                                     const Settings& options, int parts);
    GatheredSolver(Gathering gathering, const Matrix& A, const Settings& options, int parts);
    GatheredSolver(const GatheredSolver&) = delete;
    GatheredSolver& operator=(const GatheredSolver&) = delete;
    ~GatheredSolver();

    void set_options(const Settings& options);
    void update_values(std::span<const double> values, Reuse reuse);
    void set_fields(std::span<const int> labels);
    void set_coordinates(int dimensions, std::span<const double> points);
    void set_callbacks(const Callbacks& callbacks);
    void precondition(std::span<const double> x, std::span<double> y, bool adjoint);
    std::vector<Result> solve(int count, std::span<const double> b, std::span<double> x,
                              const Tolerance& tolerance, const Monitor& monitor, const FrontEnd& front_end);

private:
    // Why the other ranks are woken.
    enum Summons { to_multiply = 1, to_precondition, to_monitor };

    Device device() const;
    void set_matrix(const Matrix& A);
    // `count` arrays, each with the members' parts in turn, on the leader's device or else its host.
    template <class T>
    Array<T> gathered(std::span<const T> own, int count = 1, bool on_host = false) const;
    void scatter(std::span<const double> whole, std::span<double> own, int count = 1) const;
    void on_leaders(const std::function<void(Solver&)>& work);
    void apply_on_own_rows(int summons, std::span<const double> x, std::span<double> y);
    bool ask_monitors(int column, Progress progress);

    Gathering gathering_;
    SharedStaging staging_{gathering_};
    std::size_t length_, value_count_;  // this rank's, in doubles
    int parts_;
    std::optional<Solver> solver_;  // on a leader
    Callbacks callbacks_;
    std::vector<double> own_x_, own_y_;  // for them
    std::function<bool(int column, const Progress&)> watch_;
};

}  // namespace krylith
