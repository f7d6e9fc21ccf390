#include <memory>
#include <new>

#include <archive.h>
#include <archive_entry.h>
#include <fmt/compile.h>

#include "io/matrix_market/header.hpp"
#include "io/matrix_market/matrix_market.hpp"
#include "io/output_file.hpp"
#include "solver/errors.hpp"

namespace krylith::io {
namespace {

// The ranks' lines, in rank order. The root writes them, a piece at a time.
class Writer {
public:
    Writer(const Communicator& comm, const std::string& path, bool gzip, std::string_view format,
           bool is_complex, std::string_view size)
        : comm_(comm), path_(path), file_(comm, path), archive_(nullptr, archive_write_free) {
        if (!comm.is_root()) return;
        archive_.reset(archive_write_new());
        const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                             archive_entry_free);
        if (!archive_ || !entry) throw std::bad_alloc();
        archive_entry_set_filetype(entry.get(), AE_IFREG);
        if (gzip) {
            check(archive_write_add_filter_gzip(archive_.get()));
            // Without the time, the same matrix gives the same bytes.
            check(archive_write_set_filter_option(archive_.get(), "gzip", "timestamp", nullptr));
        }
        check(archive_write_set_format_raw(archive_.get()));
        check(archive_write_set_bytes_per_block(archive_.get(), 0));
        check(archive_write_open_fd(archive_.get(), file_.descriptor()));
        check(archive_write_header(archive_.get(), entry.get()));
        write(fmt::format("%%MatrixMarket matrix {} {} general\n% krylith_format {}\n{}\n", format,
                          is_complex ? "complex" : "real", matrix_market_version, size));
    }

    // print(k, text) appends this rank's line k, and is called for each k in order.
    template <class Print>
    void write_lines(Index count, Print print) {
        constexpr std::size_t piece_bytes = std::size_t{1} << 20;
        Index next = 0;
        for (;;) {
            // Ranks that wait for their turn have their first piece ready.
            for (; next < count && text_.size() < piece_bytes; ++next) print(next, text_);
            const int turn = comm_.min(text_.size() > 0 ? comm_.rank() : comm_.size());
            if (turn == comm_.size()) return;
            const bool my_turn = turn == comm_.rank();
            const std::vector<char> piece = comm_.gather<char>({text_.data(), my_turn ? text_.size() : 0});
            if (my_turn) text_.clear();
            if (comm_.is_root()) write({piece.data(), piece.size()});
        }
    }

    void commit() {
        if (comm_.is_root()) check(archive_write_close(archive_.get()));
        file_.commit();
    }

private:
    void write(std::string_view text) { check(archive_write_data(archive_.get(), text.data(), text.size())); }

    void check(la_ssize_t status) const {
        if (status < 0)
            throw machine_error("{}: cannot be written: {}", path_,
                                std::generic_category().message(archive_errno(archive_.get())));
    }

    const Communicator& comm_;
    const std::string& path_;
    OutputFile file_;
    std::unique_ptr<archive, int (*)(archive*)> archive_;
    fmt::memory_buffer text_;
};

}  // namespace

void write_matrix_market(const Communicator& comm, const std::string& path, const RowBlock& A, bool gzip) {
    Writer writer(
        comm, path, gzip, "coordinate", A.is_complex,
        fmt::format("{} {} {}", A.partition.total(), A.columns, comm.sum<GlobalIndex>(A.entries())));
    Index row = 0;
    writer.write_lines(A.entries(), [&](Index p, fmt::memory_buffer& text) {
        while (A.row_start[row + 1] <= p) ++row;
        // The shortest digits that read back exactly.
        fmt::format_to(fmt::appender(text), FMT_COMPILE("{} {} {}"), A.partition.first() + row + 1,
                       A.column[p] + 1, A.at(p).re);
        if (A.is_complex) fmt::format_to(fmt::appender(text), FMT_COMPILE(" {}"), A.at(p).im);
        text.push_back('\n');
    });
    writer.commit();
}

void write_matrix_market(const Communicator& comm, const std::string& path, const Vectors& vectors,
                         bool gzip) {
    Writer writer(comm, path, gzip, "array", vectors.is_complex,
                  fmt::format("{} {}", vectors.partition.total(), vectors.count));
    for (int k = 0; k < vectors.count; ++k)
        writer.write_lines(vectors.partition.count(), [&](Index i, fmt::memory_buffer& text) {
            fmt::format_to(fmt::appender(text), FMT_COMPILE("{:.16e}"), vectors.at(i, k).re);
            if (vectors.is_complex)
                fmt::format_to(fmt::appender(text), FMT_COMPILE(" {:.16e}"), vectors.at(i, k).im);
            text.push_back('\n');
        });
    writer.commit();
}

}  // namespace krylith::io
