#include "solver/comm/gathering.hpp"

#include <chrono>
#include <numeric>
#include <thread>

#include "solver/memory_budget.hpp"

namespace krylith {
namespace {

constexpr int work_is_done = 0;

Communicator consecutive_on_node(const Communicator& comm) {
    const std::vector<int> node = comm.all_gather(comm.node().min(comm.rank()));
    int first = comm.rank();
    while (first > 0 && node[first - 1] == node[first]) --first;
    return comm.split(first);
}

}  // namespace

std::optional<Gathering> Gathering::plan(const Communicator& comm, const std::optional<NodeShare>& share,
                                         const Settings& options, GlobalIndex rows, GlobalIndex entries) {
    const bool is_demanded = options.gather_ranks.value_or(false);
    if (comm.size() == 1 || !options.gather_ranks.value_or(true)) return {};
    const GlobalIndex total = comm.sum(rows);
    const bool may_use_gpu = asks_for_gpu(Communicator(), options, total);
    if (!may_use_gpu && !is_demanded) return {};
    RankPlace place = !may_use_gpu ? RankPlace{} : share ? share->place : place_ranks(comm)[comm.rank()];
    if (comm.any(place.gpu < 0) && !is_demanded) return {};

    Gathering plan;
    plan.everyone_ = comm;
    plan.neighbours_ = consecutive_on_node(comm);
    const std::vector<int> gpus = plan.neighbours_.all_gather(place.first_on_gpu);
    std::vector<int> leaders;
    for (int rank = 0; rank < std::ssize(gpus); ++rank)
        if (std::ranges::find(gpus, gpus[rank]) == gpus.begin() + rank) leaders.push_back(rank);
    const int own = plan.neighbours_.rank(), size = plan.neighbours_.size(),
              teams = static_cast<int>(leaders.size());
    for (int team = 0; team < teams; ++team) {
        const int first = size * team / teams;
        if (first <= own) plan.team_start_ = first;
        if (leaders[team] == own) plan.first_member_ = first, plan.end_member_ = size * (team + 1) / teams;
    }
    const bool leads = plan.end_member_ > 0;
    plan.leader_count_ = comm.sum(leads ? 1 : 0);
    const GlobalIndex led_rows = plan.sum_of_members(rows), led_entries = plan.sum_of_members(entries);
    if (plan.leader_count_ == comm.size() || comm.any(std::max(led_rows, led_entries) > most_per_rank))
        return {};

    plan.leaders_ = comm.split(leads ? 0 : 1);
    const auto threads_of_members = static_cast<int>(plan.sum_of_members(share ? share->threads : 1));
    comm.collectively([&] {
        if (!leads) return;
        plan.leaders_.collectively([&] {
            const int threads = threads_for_rank(plan.leaders_);
            place.ranks_on_gpu = 1;
            plan.device_ =
                choose_device(plan.leaders_, {share ? std::min(threads, threads_of_members) : threads, place},
                              options, {total, gpu_bytes_wanted(led_rows, led_entries, options)});
        });
    });
    if (comm.any(leads && !plan.device().device.is_gpu()) && !is_demanded) return {};
    return plan;
}

GlobalIndex Gathering::sum_of_members(GlobalIndex own) const {
    everyone_.agree();
    const std::vector<GlobalIndex> all = neighbours_.all_gather(own);
    return std::reduce(all.begin() + first_member_, all.begin() + end_member_);
}

GlobalIndex Gathering::sum_before_in_team(GlobalIndex own) const {
    everyone_.agree();
    const std::vector<GlobalIndex> all = neighbours_.all_gather(own);
    return std::reduce(all.begin() + team_start_, all.begin() + neighbours_.rank());
}

// MPI would spin, on cores that the leader's threads want. A short wait still spins, so that a monitor costs
// little.
int Gathering::next_summons(int reason) const {
    if (neighbours_.size() == 1) return reason;
    using namespace std::chrono_literals;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibcast(&reason, 1, MPI_INT, 0, neighbours_.handle(), &request);
    const auto start = std::chrono::steady_clock::now();
    for (int is_done = 0; MPI_Test(&request, &is_done, MPI_STATUS_IGNORE), is_done == 0;)
        if (const auto waited = std::chrono::steady_clock::now() - start; waited > 1ms)
            std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 50, 2ms));
    return reason;  // NOLINT(clang-analyzer-optin.mpi.MPI-Checker): the test completes it
}

void Gathering::on_leaders(const std::function<void()>& work,
                           const std::function<void(int)>& when_summoned) const {
    everyone_.agree();
    std::exception_ptr failure;
    if (is_leader()) {
        try {
            leaders_.collectively(work);
        } catch (...) {
            failure = std::current_exception();
        }
        next_summons(work_is_done);
    }
    for (int reason = 0; !is_leader() && (reason = next_summons(work_is_done)) != work_is_done;) {
        try {
            when_summoned(reason);
        } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the leaders have it too, and end
                                           // their work with it
        }
    }
    everyone_.collectively([&] {
        if (failure) std::rethrow_exception(failure);
    });
}

void broadcast(const Communicator& comm, std::vector<Result>& results) {
    const auto share_length = [&](auto& list) {
        std::size_t length = list.size();
        comm.broadcast(length);
        list.resize(length);
    };
    share_length(results);
    for (Result& result : results) {
        // Named one by one, so that a new member does not compile until it is shared too.
        auto& [status, explanation, warnings, iterations, residual, backward_error, estimate, history,
               preconditioner, choice, reused, fill, levels, partition, imbalance, halo, setup_seconds,
               solve_seconds] = result;
        [&](auto&... members) { (comm.broadcast(members), ...); }(
            status, explanation, iterations, residual, backward_error, estimate, history, preconditioner,
            choice, reused, fill, levels, partition, imbalance, halo, setup_seconds, solve_seconds);
        share_length(warnings);
        for (std::string& warning : warnings) comm.broadcast(warning);
    }
}

}  // namespace krylith
