#pragma once

#include <string>
#include <vector>

#include "drivers/batch/verdict.hpp"
#include "io/output_file.hpp"

// What --resume rests on: a version line, and then a record a line. A run replaces the file whole as it
// starts and then only appends, so a kill can damage the last line at most. One rank does all of it.
namespace krylith::batch {

// None if there is no file. Damaged lines are left out. Throws an input error for a foreign file.
std::vector<Record> read_state(const std::string& path);

// Failures are machine errors.
class StateFile {
public:
    StateFile(const std::string& path, const std::vector<Record>& records);

    void append(const Record& record) const;

private:
    io::OutputFile file_;
};

}  // namespace krylith::batch
