#include "drivers/cli/outputs.hpp"

#include <filesystem>

#include <sys/stat.h>

#include "drivers/cli/solve.hpp"
#include "io/output_file.hpp"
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

// What of another file an output may take the place of, if that file holds nothing else.
enum class MayReplace { nothing, linked_guess, guess };

// A file of a request. Its links are followed once, and only if some output would replace a file.
struct Other : FileArgument {
    std::optional<std::vector<io::LinkedFile>> linked{};
};

// Throws if the output leads to the other file, or to one that the other draws on, by any path or link.
void require_apart(const std::string& output, Other& other, MayReplace allowed = MayReplace::nothing) {
    const std::string path = io::path_of(output), identity = file_identity(path);
    const auto check = [&](const std::string& file, bool is_guess, const char* relation) {
        if (file_identity(file) != identity || (is_guess && !io::holds_more_than_vectors(path))) return;
        throw input_error("the output {} is {} {}, {}{}; choose another name", output, relation, other.what,
                          *other.name, is_guess ? ", and holds more than the guess" : "");
    };
    check(io::path_of(*other.name), allowed == MayReplace::guess, "the same file as");
    std::error_code ignored;
    if (other.written || !fs::is_regular_file(path, ignored)) return;
    const char* const is_linked = "a file that is linked from";
    bool is_read = file_identity(io::path_of(*other.name)) == identity;
    if (!other.linked) other.linked = io::files_linked_from(*other.name, other.role);
    for (const io::LinkedFile& linked : *other.linked) {
        check(linked.path, allowed != MayReplace::nothing && linked.is_guess, is_linked);
        is_read |= file_identity(linked.path) == identity;
    }
    // What is linked beside the guess is easily taken for the guess's own file.
    if (allowed != MayReplace::guess || is_read) return;
    for (const std::string& file : io::files_linked_beside_guess(*other.name)) check(file, false, is_linked);
}

template <class Read>
auto unless_unreadable(Read read) -> std::optional<decltype(read())> {
    try {
        return read();
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::input) throw;
        return std::nullopt;
    }
}

// From before the job changed its size, or its number of right-hand sides.
bool may_be_earlier_solutions(const io::Contents& held, const Vectors& b) {
    const std::optional<Vectors>& old = held.x ? held.x : held.b;
    if (held.A || !old) return false;
    return old->count == 1 || old->count == b.count || old->partition.total() == b.partition.total();
}

template <class Check>
void on_root(const Communicator& comm, Check check) {
    comm.collectively([&] {
        if (comm.is_root()) check();
    });
}

}  // namespace

std::string file_identity(const std::string& path) {
    struct stat facts {};
    if (stat(path.c_str(), &facts) == 0) return fmt::format("{}:{}", facts.st_dev, facts.st_ino);
    const fs::path place = destination(path);
    return place.empty() ? path : place.string();
}

void check_outputs(const Communicator& comm, SolveRequest request) {
    // The solution may replace the initial guess, so that a solve can be taken further.
    const auto allowed = [&](const FileArgument& output, const FileArgument& other) {
        if (output.name != &request.output) return MayReplace::nothing;
        if (other.name == &request.x0) return MayReplace::guess;
        return other.name == &request.matrix.file ? MayReplace::linked_guess : MayReplace::nothing;
    };
    on_root(comm, [&] {
        std::vector<Other> files;
        for (const FileArgument& file : files_of(request)) files.push_back({file});
        for (auto output = files.begin(); output != files.end(); ++output)
            for (auto other = files.begin(); output->written && other != output; ++other)
                require_apart(*output->name, *other, allowed(*output, *other));
    });
    if (!request.output.empty()) io::require_writable(comm, request.output);
    for (const std::string& path : {request.report, request.checkpoint})
        if (!path.empty()) io::require_writable_path(comm, path);
}

void check_outputs(const Communicator& comm, const ConvertRequest& request) {
    std::string input = request.input;
    Other other{{&input, "the input"}};
    on_root(comm, [&] { require_apart(request.output, other); });
    io::require_writable(comm, request.output);
}

void check_reference_output(const Communicator& comm, SolveRequest request) {
    on_root(comm, [&] {
        for (const FileArgument& file : files_of(request))
            if (Other other{file}; file.name != &request.reference) require_apart(request.reference, other);
        if (io::path_of(request.reference) != request.reference ||
            io::holds_more_than_vectors(request.reference))
            throw input_error("{}: only a whole file can be made; give the reference a file of its own",
                              request.reference);
    });
    io::require_writable(comm, request.reference);
}

void require_only_solutions_in(const Communicator& comm, const std::string& reference, const Vectors& b) {
    std::error_code absent;
    bool is_empty = fs::file_size(reference, absent) == 0 || absent;
    comm.broadcast(is_empty);
    if (is_empty) return;
    const auto own = unless_unreadable(
        [&] { return io::read_vectors(comm, reference, io::Role::solution, b.partition, "--reference"); });
    if (own && own->count == b.count) return;
    const auto held = unless_unreadable([&] { return io::read_contents(comm, reference, {}); });
    if (held && may_be_earlier_solutions(*held, b)) return;
    throw input_error(
        "{}: holds a matrix, or something else than solutions; remove it, or choose another name", reference);
}

}  // namespace krylith::cli
