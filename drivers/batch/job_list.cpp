#include "drivers/batch/job_list.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <iomanip>
#include <map>
#include <memory>
#include <sstream>

#include <iconv.h>

#include "drivers/batch/printable.hpp"
#include "io/text_line.hpp"
#include "solver/errors.hpp"
#include "solver/words.hpp"

namespace krylith::batch {
namespace {

constexpr std::string_view byte_order_mark = "\uFEFF", no_break_space = "\u00A0";
constexpr std::string_view version_word = "krylith_format";

bool is_space(char c) { return std::isspace(static_cast<unsigned char>(c)) != 0; }

std::string from_utf16(const std::string& path, std::string bytes) {
    const char* encoding = bytes[0] == '\xFF' ? "UTF-16LE" : "UTF-16BE";
    iconv_t opened = iconv_open("UTF-8", encoding);
    if (reinterpret_cast<std::intptr_t>(opened) == -1)
        throw machine_error("{}: this system cannot read {}; save the list as UTF-8", path, encoding);
    const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
    std::string text(2 * bytes.size(), '\0');
    char *in = bytes.data(), *out = text.data();
    std::size_t unread = bytes.size(), room = text.size();
    iconv(converter.get(), &in, &unread, &out, &room);
    if (unread > 0) throw input_error("{}: the UTF-16 text is damaged; save the list as UTF-8", path);
    text.resize(text.size() - room);
    return text;
}

std::string decoded(const std::string& path, std::string_view bytes) {
    if (bytes.size() > most_list_bytes)
        throw input_error("{}: a job list holds at most {}; is this one?", path,
                          readable_bytes(most_list_bytes));
    std::string text(bytes);
    if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) text = from_utf16(path, text);
    if (text.find('\0') != std::string::npos)
        throw input_error(
            "{}: holds zero bytes, so it is binary, UTF-32, or UTF-16 with no byte-order mark; a job list is "
            "text, best saved as UTF-8",
            path);
    if (io::lower_case(text.substr(0, 20)).find("%%matrixmarket") != std::string::npos)
        throw input_error("{}: this is a matrix, not a job list; use 'krylith solve'", path);
    if (text.ends_with('\x1A')) text.pop_back();  // DOS's end of file, which `copy` still appends
    return text;
}

// A line ends in LF, CRLF or CR.
std::string_view take_line(std::string_view& text) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
    // On any line, since lists get joined.
    while (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
    return line;
}

// Outside quotes, a no-break space is a space, and a word that starts with '#' starts a comment.
std::string without_comment(std::string_view line) {
    std::string kept;
    char quote = 0;
    for (std::size_t at = 0; at < line.size(); ++at) {
        const char c = line[at];
        if (quote == 0 && c == '#' && (kept.empty() || is_space(kept.back()))) break;
        if (quote == 0 && line.substr(at).starts_with(no_break_space)) {
            kept += ' ';
            at += no_break_space.size() - 1;
            continue;
        }
        kept += c;
        if (quote == 0 && (c == '"' || c == '\''))
            quote = c;
        else if (c == quote)
            quote = 0;
        else if (quote != 0 && c == '\\' && at + 1 < line.size() &&
                 (line[at + 1] == quote || line[at + 1] == '\\'))
            kept += line[++at];
    }
    return kept;
}

// False if the line is not one that gives the version.
bool read_version(const std::string& path, int line, std::string_view text) {
    const auto skip = [&text](std::string_view marks) {
        while (!text.empty() && (is_space(text[0]) || marks.find(text[0]) != std::string_view::npos))
            text.remove_prefix(1);
    };
    skip("");
    if (io::lower_case(text.substr(0, version_word.size())) != version_word) return false;
    text.remove_prefix(version_word.size());
    if (!text.empty() && !is_space(text[0]) && text[0] != '=' && text[0] != ':') return false;
    skip("=:");
    int format = 0;
    text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), format).ptr - text.data());
    skip("");
    if (format > job_list_format)
        throw input_error("{}:{}: the list has {} {}, but this Krylith reads up to {}; use a newer Krylith",
                          path, line, version_word, format, job_list_format);
    if (format < 1 || !text.empty())
        throw input_error("{}:{}: the version line must read '{} {}'", path, line, version_word,
                          job_list_format);
    return true;
}

bool names_program(const std::string& word, std::string_view program) {
    const std::string name = io::lower_case(word.substr(word.find_last_of("/\\") + 1));
    return name == program || name == std::string(program) + ".exe";
}

// Lines are often pasted from a shell.
void drop_command(std::vector<std::string>& words) {
    for (const char* launcher : {"mpirun", "mpiexec", "srun"})
        if (names_program(words[0], launcher))
            throw input_error("a job cannot start {0}; run the whole batch under {0}", launcher);
    if (words.size() > 1 && names_program(words[0], "krylith")) {
        if (io::lower_case(words[1]) != "solve")
            throw input_error("a job is one 'solve', not 'krylith {}'; run that by itself", words[1]);
        words.erase(words.begin());
    }
    if (io::lower_case(words[0]) == "solve") words.erase(words.begin());
}

// What a word processor or a shell habit leaves, and would otherwise pass for part of a file's name.
void require_plain(const std::string& word) {
    for (const std::string_view mark : {"\u2018", "\u2019", "\u201C", "\u201D", "\u201E"})
        if (word.starts_with(mark))
            throw input_error("{} starts with a typographic quote; type \" in its place", word);
    for (const std::string_view mark : {"\u2013", "\u2014", "\u2212"})
        if (word.starts_with(mark))
            throw input_error("{} starts with a typographic dash; type - or -- in its place", word);
    if (word.ends_with('\\'))
        throw input_error(
            "a backslash neither continues a line nor escapes a space; keep a job on one line, and put a "
            "name with spaces in quotes");
}

// Different words give different names.
std::string name_of(const std::vector<std::string>& words) {
    std::ostringstream name;
    for (const std::string& word : words) {
        if (name.tellp() > 0) name << ' ';
        if (word.empty() || word.find_first_of(" \"'\\#") != std::string::npos)
            name << std::quoted(word);
        else
            name << word;
    }
    return words.empty() ? "solve" : printable(name.str());
}

Job job_from(int line, std::string text) {
    Job job{line};
    try {
        job.words = split_words(text);
        if (!job.words.empty()) drop_command(job.words);
        std::ranges::for_each(job.words, require_plain);
    } catch (const Error& error) {
        job.fault = error.what();
        // The words of a line with an open quote still tell which files it means.
        std::erase_if(text, [](char c) { return c == '"' || c == '\''; });
        if (job.words.empty()) job.words = split_words(text);
    }
    job.name = name_of(job.words);
    return job;
}

}  // namespace

std::vector<Job> parse_job_list(const std::string& path, std::string_view bytes) {
    const std::string whole = decoded(path, bytes);
    std::vector<Job> jobs;
    std::map<std::string, int> repeats;
    std::string_view rest = whole;
    for (int line = 1; !rest.empty(); ++line) {
        std::string text = without_comment(take_line(rest));
        if (std::ranges::all_of(text, is_space) || read_version(path, line, text)) continue;
        if (text.size() > most_line_bytes)
            throw input_error("{}:{}: a job takes at most {} bytes; put each on a line of its own", path,
                              line, most_line_bytes);
        if (jobs.size() == most_jobs)
            throw input_error("{}:{}: a list holds at most {} jobs; split it", path, line, most_jobs);
        Job& job = jobs.emplace_back(job_from(line, std::move(text)));
        if (const int count = ++repeats[job.name]; count > 1) job.name += fmt::format(" #{}", count);
    }
    if (jobs.empty())
        throw input_error("{}: there is no job in it; give each line the arguments of one 'krylith solve'",
                          path);
    return jobs;
}

}  // namespace krylith::batch
