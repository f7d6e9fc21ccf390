#include "drivers/batch/verdict.hpp"

#include <nlohmann/json.hpp>

#include "drivers/batch/printable.hpp"

namespace krylith::batch {

Verdict verdict_of(const Error& error) {
    const bool input = error.kind() == ErrorKind::input;
    return {.status = input ? "bad_input" : "machine_failed",
            .exit_status = input ? cli::exit_bad_input : cli::exit_machine_failed,
            .message = printable(error.what())};
}

std::string to_line(const Record& record) {
    nlohmann::json json{{"job", record.job}};
    if (const auto& verdict = record.verdict) {
        json["status"] = verdict->status;
        json["exit_status"] = verdict->exit_status;
        if (verdict->iterations) json["iterations"] = *verdict->iterations;
        if (verdict->relative_residual) json["relative_residual"] = *verdict->relative_residual;
        json["seconds"] = verdict->seconds;
        json["message"] = verdict->message;
        json["warnings"] = verdict->warnings;
    }
    return json.dump() + "\n";
}

std::optional<Record> record_from(std::string_view line) try {
    nlohmann::json json = nlohmann::json::parse(line);
    Record record{json.at("job")};
    if (!json.contains("status")) return record;
    Verdict& verdict = record.verdict.emplace();
    verdict.status = json.at("status");
    verdict.exit_status = json.at("exit_status");
    if (json["iterations"].is_number()) verdict.iterations = json["iterations"].get<int>();
    if (json["relative_residual"].is_number())
        verdict.relative_residual = json["relative_residual"].get<double>();
    verdict.seconds = json.at("seconds");
    verdict.message = json.at("message");
    json.at("warnings").get_to(verdict.warnings);
    return record;
} catch (const nlohmann::json::exception&) {
    return {};
}

}  // namespace krylith::batch
