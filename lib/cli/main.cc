#include <CLI/CLI.hpp>
#include <iostream>

#include "cli/commands.h"

namespace gpuscope::cli {

namespace {

void AddWindow(CLI::App& command, InputOptions& options) {
  command.add_option("--from", options.from, "Leave out what came before this time, such as 1.5s")
      ->type_name("T");
  command.add_option("--to", options.to, "Leave out what came after this time")->type_name("T");
}

void AddInputs(CLI::App& command, InputOptions& options) {
  command
      .add_option("TRACE", options.traces,
                  "Traces of gpuscope, PyTorch or Nsight Systems, or folders that hold them")
      ->required()
      ->type_name("");
  AddWindow(command, options);
}

void AddStep(CLI::App& command, std::string& step) {
  command.add_option("--step", step, "The scope that is one step (default: found from the trace)")
      ->type_name("SCOPE");
}

void AddHtml(CLI::App& command, std::string& html_file) {
  command.add_option("--html", html_file, "Write one self-contained web page")->type_name("FILE");
}

CLI::App& AddReport(CLI::App& app, ReportOptions& options) {
  CLI::App& report =
      *app.add_subcommand("report", "Say what to fix, and where the time and memory went");
  AddInputs(report, options.inputs);
  AddStep(report, options.step);
  report
      .add_option_function<std::string>(
          "--by", [&](const std::string& name) { options.by = name; },
          "Also give GPU time per value of this scope argument, such as a request's id")
      ->type_name("ARGUMENT");
  report.add_flag("--json", options.json, "Print JSON, with every row");
  AddHtml(report, options.html_file);
  report.footer(
      "Examples:\n  gpuscope report traces\n  gpuscope report torch.json.gz --step decode");
  return report;
}

CLI::App& AddDiff(CLI::App& app, DiffOptions& options) {
  CLI::App& diff = *app.add_subcommand("diff", "Say whether a step got slower, and why");
  diff.add_option("BEFORE", options.before, "A trace, or a folder of runs")
      ->required()
      ->type_name("");
  diff.add_option("AFTER", options.after, "The same, after the change")->required()->type_name("");
  diff.add_option_function<std::string>(
          "--fail-above", [&](const std::string& limit) { options.fail_above = limit; },
          "Exit with 1 if it is slower by more than this, such as 10%")
      ->type_name("PERCENT");
  diff.add_flag("--suite", options.suite, "BEFORE and AFTER each hold a folder for every model");
  AddStep(diff, options.step);
  AddWindow(diff, options.window);
  CLI::Option* const json = diff.add_flag("--json", options.json, "Print JSON, with every row");
  diff.add_flag("--markdown", options.markdown, "Print Markdown")->excludes(json);
  AddHtml(diff, options.html_file);
  diff.footer(
      "Examples:\n  gpuscope diff old new --fail-above 10%\n  gpuscope diff --suite v1 v2 "
      "--markdown");
  return diff;
}

CLI::App& AddExport(CLI::App& app, ExportOptions& options) {
  CLI::App& exporter =
      *app.add_subcommand("export", "Write one or more traces as one file for another tool");
  AddInputs(exporter, options.inputs);
  exporter
      .add_option("--format", options.format,
                  "chrome: JSON (the default); perfetto: its own protobuf; sqlite")
      ->transform(CLI::IsMember({"chrome", "perfetto", "sqlite"}, CLI::ignore_case));
  exporter.add_option("-o,--output", options.output_file, "The file to write, or - for stdout")
      ->required()
      ->type_name("FILE");
  exporter.footer("Example:\n  gpuscope export traces --format chrome -o timeline.json");
  return exporter;
}

CLI::App& AddDoctor(CLI::App& app, DoctorOptions& options) {
  CLI::App& doctor =
      *app.add_subcommand("doctor", "Check this machine, record known work, measure the overhead");
  doctor.add_flag("--overhead", options.overhead, "Also measure what each recording mode costs");
  doctor.add_flag("--json", options.json,
                  "Print JSON, with the overhead and how this driver and CUPTI behave");
  doctor.add_option("-o,--output", options.output_folder, "Keep the traces in this folder")
      ->type_name("DIR");
  const auto add_number = [&](const char* name, int& value, int least, int most, const char* help) {
    doctor.add_option(name, value, help)->check(CLI::Range(least, most))->capture_default_str();
  };
  add_number("--rounds", options.rounds, 0, 1000,
             "Off/on/off rounds; with 0, --json measures none");
  add_number("--loop-ms", options.loop_ms, 1, 10'000, "Length of each timed loop");
  add_number("--timeout", options.timeout_s, 1, 3600, "Seconds after which a step counts as hung");
  doctor.footer("Example:\n  gpuscope doctor --overhead");
  return doctor;
}

int Run(int argc, char** argv) {
  CLI::App app("Records CUDA programs, and says where the GPU's time went.", "gpuscope");
  app.set_version_flag("--version", "gpuscope " GPUSCOPE_VERSION);
  app.require_subcommand(0, 1);

  RecordOptions record_options;
  CLI::App& record =
      *app.add_subcommand("record", "Trace a program that does not link the library");
  record
      .add_option("-o,--output", record_options.output_folder,
                  "Folder for the traces (default: GPUSCOPE_OUTPUT, or the current one)")
      ->type_name("DIR");
  record.footer(
      "The program and its arguments follow the options:\n  gpuscope record -o traces -- "
      "llama-bench -m model.gguf");
  // Everything from the program's name on is the program's, byte for byte.
  if (argc > 1 && argv[1] == std::string("record")) {
    int first = 2;
    for (; first < argc && argv[first][0] == '-' && argv[first] != std::string("--"); ++first) {
      const std::string option = argv[first];
      if ((option == "-o" || option == "--output") && first + 1 < argc) ++first;
    }
    const int skip = first < argc && argv[first] == std::string("--") ? 1 : 0;
    record_options.command.assign(argv + first + skip, argv + argc);
    argc = first;
  }

  ReportOptions report_options;
  const CLI::App& report = AddReport(app, report_options);
  DiffOptions diff_options;
  const CLI::App& diff = AddDiff(app, diff_options);
  ExportOptions export_options;
  const CLI::App& exporter = AddExport(app, export_options);
  DoctorOptions doctor_options;
  const CLI::App& doctor = AddDoctor(app, doctor_options);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& asked_for_help) {
    return app.exit(asked_for_help);
  } catch (const CLI::ParseError& error) {
    return Fail(absl::InvalidArgumentError(std::string(error.what()) + "; see gpuscope --help"));
  }
  if (record.parsed()) return Record(record_options);
  if (report.parsed()) return Report(report_options);
  if (diff.parsed()) return Diff(diff_options);
  if (exporter.parsed()) return Export(export_options);
  if (doctor.parsed()) return Doctor(doctor_options);
  std::cerr << app.help();
  return kExitBadInput;
}

}  // namespace
}  // namespace gpuscope::cli

int main(int argc, char** argv) {
  try {
    return gpuscope::cli::Run(argc, argv);
  } catch (const std::bad_alloc&) {
    return gpuscope::cli::Fail(absl::ResourceExhaustedError("out of memory"));
  }
}
