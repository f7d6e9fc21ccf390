#pragma once

#include <string>
#include <string_view>

#include "io/assembly.hpp"
#include "io/harwell_boeing/fortran_format.hpp"
#include "io/text_file.hpp"
#include "io/text_line.hpp"

namespace krylith::io {

// The lines of a file that are not blank, one at a time, without blanks at their ends.
class Cards {
public:
    explicit Cards(const Input& input) : name_(input.name), file_(input) {}

    // Empty at the end. Valid until the next call.
    std::string_view next();
    // Whether the file ends in the current line, with no newline.
    bool is_unfinished() const { return file_.ends_without_newline(); }

    std::string place() const { return name_ + ":" + std::to_string(line_); }
    template <class... Args>
    Error error(fmt::format_string<Args...> cause, Args&&... args) const {
        return input_error("{}: {}", place(), fmt::format(cause, std::forward<Args>(args)...));
    }

private:
    const std::string& name_;
    TextFile file_;
    std::string_view lines_;
    std::int64_t line_ = 0;
};

struct HarwellBoeingHeader {
    bool is_pattern = false, is_complex = false;
    Symmetry symmetry = Symmetry::general;
    GlobalIndex rows = 0, columns = 0, entries = 0;
    FortranFormat pointer_format, index_format, value_format, vector_format;

    GlobalIndex right_hand_sides = 0;
    bool has_sparse_rhs = false, has_guess = false, has_solution = false;
    GlobalIndex rhs_entries = 0;  // if they are sparse

    std::string size_line, rhs_line;  // for messages
};

// For an input that is_harwell_boeing(). Leaves `cards` at the header's last line.
HarwellBoeingHeader read_harwell_boeing_header(const Input& input, Cards& cards);

}  // namespace krylith::io
