#include "drivers/cli/common.hpp"

#include <ostream>

#include "drivers/problems/problems.hpp"
#include "solver/errors.hpp"

namespace krylith::cli {

System load_system(const Communicator& comm, const MatrixSource& source, int threads) {
    if (source.file.empty()) return generate_problem(comm, source.problem, threads);
    return io::read_system(comm, source.file, {source.layout, threads});
}

void write_and_tell(const Context& context, const std::string& path, const io::Contents& contents) {
    const bool complete = io::write_contents(context.comm, path, contents);
    std::string held;
    if (const auto& A = contents.A)
        held = fmt::format("a {} by {} matrix with {} entries", A->partition.total(), A->columns,
                           context.comm.sum<GlobalIndex>(A->entries()));
    std::string left_out;
    for (const auto& [name, vectors] :
         {std::pair{"x", &contents.x}, {"b", &contents.b}, {"x0", &contents.x0}}) {
        if (!*vectors) continue;
        // A format that holds one thing takes the first.
        std::string& list = complete || held.empty() ? held : left_out;
        list += fmt::format("{}{} ({} by {})", list.empty() ? "" : ", ", name, (*vectors)->partition.total(),
                            (*vectors)->count);
    }
    context.out << fmt::format("wrote {}: {}\n", path, held);
    if (!contents.note.empty()) context.out << fmt::format("note: read as {}\n", contents.note);
    if (!complete)
        context.out << fmt::format("note: this format left out the vectors {}; an .h5 file keeps them\n",
                                   left_out);
}

void print_row(std::ostream& out, std::string_view label, std::string_view text) {
    out << fmt::format("{:<18} {}\n", label, text);
}

std::string counted(GlobalIndex count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string fields_text(const std::vector<Field>& fields) {
    std::string text;
    for (const Field& field : fields)
        text += fmt::format("{}{}, {}{}{}", text.empty() ? "" : "; ", field.kind, counted(field.rows, "row"),
                            field.method.empty() ? "" : ", by ", field.method);
    return text;
}

}  // namespace krylith::cli
