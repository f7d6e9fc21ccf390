#include "drivers/batch/state_file.hpp"

#include <charconv>
#include <filesystem>
#include <fstream>

#include "solver/errors.hpp"

namespace krylith::batch {
namespace {

constexpr std::string_view signature = "krylith_batch_state ";
constexpr int state_format = 1;

// 0 if the file is something else.
int read_format(std::istream& file) {
    std::string start(signature.size(), '\0'), number;
    file.read(start.data(), std::ssize(start));
    int format = 0;
    if (start == signature && std::getline(file, number))
        std::from_chars(number.data(), number.data() + number.size(), format);
    return format;
}

}  // namespace

std::vector<Record> read_state(const std::string& path) {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored) || std::filesystem::is_empty(path, ignored))
        return {};
    std::ifstream file(path, std::ios::binary);
    if (!file) throw input_error("{}: cannot be read: {}", path, io::system_cause());
    const int format = read_format(file);
    if (format < 1)
        throw input_error("{}: this is not a batch's state file; move it, or name another with --state",
                          path);
    if (format > state_format)
        throw input_error(
            "{}: the state file has format {}, but this Krylith reads up to {}; use a newer Krylith, or "
            "delete it to start again",
            path, format, state_format);
    std::vector<Record> records;
    for (std::string line; std::getline(file, line);)
        if (std::optional<Record> record = record_from(line)) records.push_back(std::move(*record));
    return records;
}

StateFile::StateFile(const std::string& path, const std::vector<Record>& records)
    : file_(Communicator(), path) {
    std::string text = fmt::format("{}{}\n", signature, state_format);
    for (const Record& record : records) text += to_line(record);
    file_.write(text);
    file_.commit();
}

void StateFile::append(const Record& record) const {
    file_.write(to_line(record));
    if (record.verdict) file_.sync();  // A verdict should outlive the node too.
}

}  // namespace krylith::batch
