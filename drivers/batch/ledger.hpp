#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "drivers/batch/results.hpp"
#include "drivers/batch/state_file.hpp"

namespace krylith::batch {

// The root's account of a batch: which job is next, and how each has ended. It prints the progress and
// keeps the state file. Nothing in it is collective.
class Ledger {
public:
    Ledger(const cli::Context& context, const cli::BatchRequest& batch);

    // Nothing once every job has been started.
    std::optional<std::size_t> start_next();
    const Job& job(std::size_t index) const { return entries_[index].job; }
    void end(std::size_t index, Verdict verdict);

    // Gives the table and the JUnit file, and returns the exit status.
    int close() const;

private:
    std::vector<Record> take_over(std::vector<Record> earlier);
    void open_state(const std::vector<Record>& records);
    void note(const Record& record);

    const cli::Context& context_;
    const cli::BatchRequest& batch_;
    std::vector<Entry> entries_;
    std::deque<std::size_t> waiting_;
    std::size_t ended_ = 0;
    std::optional<StateFile> state_;
    bool state_failed_ = false;
};

}  // namespace krylith::batch
