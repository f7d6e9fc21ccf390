#include "drivers/batch/schedule.hpp"

#include <chrono>
#include <future>
#include <thread>
#include <utility>

#include "drivers/batch/job.hpp"
#include "solver/comm/mailbox.hpp"
#include "solver/errors.hpp"

namespace krylith::batch {
namespace {

// An order is a job's words, each ended by a zero byte. An empty one means stop.
std::string order_for(const Job& job) {
    std::string order;
    for (const std::string& word : job.words) order += word + '\0';
    return order;
}

std::vector<std::string> words_in(const std::string& order) {
    std::vector<std::string> words;
    for (std::size_t at = 0; at < order.size(); at += words.back().size() + 1) words.emplace_back(&order[at]);
    return words;
}

// MPI's own waits spin, on a core that a job could use.
void doze() { std::this_thread::sleep_for(std::chrono::milliseconds(1)); }

// The messages between the dispatcher and the ranks. Every rank gets its group's jobs and then one stop. A
// group's first rank replies to each job with its verdict. Every rank also sends one empty reply, when it is
// signalled or has stopped, and the first of those stops all ranks. So every message is received.
struct Post {
    Mailbox orders, replies;
};

// Runs on a thread of its own, because the root has jobs to solve too.
class Dispatcher {
public:
    Dispatcher(const Post& post, Ledger& ledger, int ranks, int ranks_per_job)
        : post_(post),
          ledger_(ledger),
          ranks_(ranks),
          group_size_(ranks_per_job),
          jobs_(ranks / group_size_) {}

    void run() {
        for (int group = 0; group < std::ssize(jobs_); ++group) guarded([&] { assign(group); });
        for (int farewells = 0; farewells < ranks_ || running_ > 0;) {
            if (running_ == 0) stop_all();
            const std::optional<Mailbox::Letter> letter = post_.replies.take();
            if (!letter) {
                doze();
            } else if (letter->text.empty()) {
                ++farewells;
                stop_all();
            } else {
                --running_;
                guarded([&] { take_verdict(letter->from / group_size_, letter->text); });
            }
        }
        stop_all();
        if (failure_) std::rethrow_exception(failure_);
    }

private:
    // The other ranks would wait for ever for a dispatcher that had thrown.
    template <class Work>
    void guarded(Work work) {
        try {
            work();
        } catch (...) {
            failure_ = std::current_exception();
            stop_all();
        }
    }

    void assign(int group) {
        const std::optional<std::size_t> index = stopped_ ? std::nullopt : ledger_.start_next();
        if (!index) return;
        const std::string order = order_for(ledger_.job(*index));
        jobs_[group] = *index;
        ++running_;
        for (int k = 0; k < group_size_; ++k) post_.orders.send(group * group_size_ + k, order);
    }

    void take_verdict(int group, const std::string& line) {
        const Verdict verdict = record_from(line).value_or(Record()).verdict.value_or(Verdict());
        ledger_.end(jobs_[group], verdict);
        if (verdict.was_stopped()) stop_all();
        assign(group);
    }

    void stop_all() {
        if (std::exchange(stopped_, true)) return;
        for (int rank = 0; rank < ranks_; ++rank) post_.orders.send(rank, "");
    }

    const Post& post_;
    Ledger& ledger_;
    int ranks_, group_size_;
    std::vector<std::size_t> jobs_;  // each group's latest
    int running_ = 0;
    bool stopped_ = false;
    std::exception_ptr failure_;
};

// One rank's side of those messages.
class Worker {
public:
    Worker(const Post& post, std::function<bool()> signalled)
        : post_(post), signalled_(std::move(signalled)) {}

    // Receives any waiting orders, and tells the dispatcher if this rank has been signalled.
    bool told_to_stop() {
        if (signalled_()) say_farewell();
        while (std::optional<Mailbox::Letter> letter = post_.orders.take()) {
            if (letter->text.empty())
                stopped_ = true;
            else
                order_ = std::move(letter->text);
        }
        return stopped_ || said_farewell_;
    }

    std::string next_order() {
        for (told_to_stop(); order_.empty() && !stopped_; told_to_stop()) doze();
        if (order_.empty()) say_farewell();
        return std::exchange(order_, {});
    }

private:
    void say_farewell() {
        if (!std::exchange(said_farewell_, true)) post_.replies.send(0, "");
    }

    const Post& post_;
    std::function<bool()> signalled_;
    std::string order_;  // the next one; it can come before this rank is quite done with the last
    bool stopped_ = false, said_farewell_ = false;
};

}  // namespace

void run_in_turn(const cli::Context& context, const cli::BatchRequest& batch, Ledger* ledger) {
    while (!context.comm.any(context.told_to_stop())) {
        const std::optional<std::size_t> index = ledger != nullptr ? ledger->start_next() : std::nullopt;
        std::string order = index ? order_for(ledger->job(*index)) : "";
        context.comm.broadcast(order);
        if (order.empty()) return;
        Verdict verdict = run_job(context, batch, words_in(order));
        if (index) ledger->end(*index, std::move(verdict));
    }
}

void run_side_by_side(const cli::Context& context, const cli::BatchRequest& batch, Ledger* ledger) {
    const Communicator& everyone = context.comm;
    if (everyone.any(!mpi_is_threaded()))
        throw machine_error("this MPI lacks MPI_THREAD_MULTIPLE; leave out --ranks-per-job");
    const Communicator group = everyone.split(everyone.rank() / batch.ranks_per_job);
    const Post post{Mailbox(everyone), Mailbox(everyone)};
    Worker worker(post, context.told_to_stop);
    const cli::Context in_group{group, context.out, context.err, share_of_node(everyone),
                                [&worker] { return worker.told_to_stop(); }};

    std::future<void> dispatching;
    if (ledger != nullptr)
        dispatching = std::async(std::launch::async, &Dispatcher::run,
                                 Dispatcher(post, *ledger, everyone.size(), batch.ranks_per_job));
    everyone.agree();
    for (std::string order; !(order = worker.next_order()).empty();) {
        const Verdict verdict =
            group.any(worker.told_to_stop()) ? Verdict() : run_job(in_group, batch, words_in(order));
        if (group.is_root()) post.replies.send(0, to_line({"", verdict}));
    }
    if (dispatching.valid()) dispatching.get();
}

}  // namespace krylith::batch
