#include "drivers/cli/common.hpp"

#include <cstdlib>
#include <filesystem>
#include <iostream>

#include <sys/stat.h>

#include "drivers/problems/problems.hpp"
#include "solver/errors.hpp"

namespace krylith::cli {
namespace {

namespace fs = std::filesystem;

// Where a path leads, even if it is a link to a file that is yet to be written.
fs::path destination(fs::path path) {
    constexpr int most_links = 40;  // as in Linux
    std::error_code ignored;
    for (int links = 0; links < most_links && fs::is_symlink(path, ignored); ++links)
        path = path.parent_path() / fs::read_symlink(path, ignored);
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

}  // namespace

std::string file_identity(const std::string& path) {
    struct stat facts {};
    if (stat(path.c_str(), &facts) == 0) return fmt::format("{}:{}", facts.st_dev, facts.st_ino);
    const fs::path place = destination(path);
    return place.empty() ? path : place.string();
}

System load_system(const Communicator& comm, const MatrixSource& source, int threads) {
    if (source.file.empty()) return generate_problem(comm, source.problem, threads);
    return io::read_system(comm, source.file, {source.layout, threads});
}

void require_different_files(const Communicator& comm, const std::string& output, const std::string& other,
                             const char* what) {
    if (output.empty() || other.empty()) return;
    if (comm.any(comm.is_root() && file_identity(io::path_of(output)) == file_identity(io::path_of(other))))
        throw input_error("the output {} is the same file as {}, {}; choose another name", output, what,
                          other);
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
    if (!complete)
        context.out << fmt::format("note: this format left out the vectors {}; an .h5 file keeps them\n",
                                   left_out);
}

void end_job(const Communicator& comm, const DeviceFault& fault) {
    std::cerr << fmt::format("krylith: rank {}: {}\n", comm.rank(), fault.what()) << std::flush;
    comm.end_job(exit_machine_failed);
    std::_Exit(exit_machine_failed);
}

void print_row(std::ostream& out, std::string_view label, std::string_view text) {
    out << fmt::format("{:<18} {}\n", label, text);
}

std::string counted(GlobalIndex count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace krylith::cli
