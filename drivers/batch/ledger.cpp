#include "drivers/batch/ledger.hpp"

#include <algorithm>
#include <map>

#include "drivers/batch/plan.hpp"
#include "drivers/batch/printable.hpp"
#include "io/output_file.hpp"
#include "solver/errors.hpp"

namespace krylith::batch {

Ledger::Ledger(const cli::Context& context, const cli::BatchRequest& batch)
    : context_(context), batch_(batch) {
    for (Job& job : plan_jobs(batch)) {
        waiting_.push_back(entries_.size());
        entries_.push_back({std::move(job)});
    }
    if (!batch.junit.empty()) io::require_writable_path(Communicator(), batch.junit);
    if (batch.make_references) return;
    // Read even without --resume, so that a foreign file is not replaced.
    std::vector<Record> earlier = read_state(batch.state_path());
    open_state(batch.resume ? take_over(std::move(earlier)) : std::vector<Record>());
    if (batch.resume)
        context.out << fmt::format("resuming from {}: {} of {} jobs are finished\n",
                                   printable(batch.state_path()), ended_, entries_.size())
                    << std::flush;
}

// Returns the records that are still of use.
std::vector<Record> Ledger::take_over(std::vector<Record> earlier) {
    // Each job's last record, and its place in the file from 1.
    std::map<std::string, std::size_t> last;
    for (std::size_t k = 0; k < earlier.size(); ++k) last[earlier[k].job] = k + 1;
    const auto place = [&](std::size_t index) { return last[job(index).name]; };
    // Jobs never tried come first, and then those tried longest ago, so that one that kills the
    // program or outlasts the time limit cannot keep the others from running.
    std::ranges::stable_sort(waiting_, {}, place);

    std::vector<Record> kept;
    for (const std::size_t index : waiting_) {
        Entry& entry = entries_[index];
        if (place(index) == 0 || !entry.job.fault.empty()) continue;
        const Record& record = kept.emplace_back(std::move(earlier[place(index) - 1]));
        if (!record.verdict || !record.verdict->is_final()) continue;
        entry.verdict = *record.verdict;
        entry.from_earlier_run = true;
    }
    ended_ = std::erase_if(waiting_, [&](std::size_t index) { return entries_[index].from_earlier_run; });
    return kept;
}

// A suite in a read-only folder should still run.
void Ledger::open_state(const std::vector<Record>& records) {
    try {
        state_.emplace(batch_.state_path(), records);
    } catch (const Error& error) {
        if (batch_.resume || !batch_.state.empty()) throw;
        context_.err << fmt::format("krylith: warning: {}; name another --state to be able to resume\n",
                                    printable(error.what()));
    }
}

void Ledger::note(const Record& record) {
    try {
        if (state_) state_->append(record);
    } catch (const Error& error) {
        state_.reset();
        state_failed_ = true;
        context_.err << fmt::format("krylith: {}; the batch goes on, but --resume would start from here\n",
                                    printable(error.what()));
    }
}

std::optional<std::size_t> Ledger::start_next() {
    while (!waiting_.empty()) {
        const std::size_t index = waiting_.front();
        waiting_.pop_front();
        if (job(index).fault.empty()) {
            note({job(index).name});
            return index;
        }
        end(index, verdict_of(Error(ErrorKind::input, job(index).fault)));
    }
    return {};
}

void Ledger::end(std::size_t index, Verdict verdict) {
    Entry& entry = entries_[index];
    entry.verdict = std::move(verdict);
    if (entry.verdict.is_final()) note({entry.job.name, entry.verdict});
    if (entry.verdict.status == Verdict().status) return;
    context_.out << progress_line(entry, ++ended_, entries_.size()) << std::flush;
    for (const std::string& warning : entry.verdict.warnings)
        context_.err << fmt::format("krylith: warning: {}:{}: {}\n", printable(batch_.jobs), entry.job.line,
                                    warning);
}

int Ledger::close() const {
    print_table(context_.out, batch_.jobs, entries_);
    if (state_ && std::ranges::any_of(entries_, &Verdict::was_stopped, &Entry::verdict))
        context_.err << "krylith: a signal stopped the batch; run it again with --resume\n" << std::flush;
    if (!batch_.junit.empty()) io::write_text(Communicator(), batch_.junit, to_junit(batch_.jobs, entries_));
    int status = state_failed_ ? cli::exit_machine_failed : cli::exit_success;
    for (const Entry& entry : entries_) status = std::max(status, entry.verdict.exit_status);
    return status;
}

}  // namespace krylith::batch
