#include "tools/cli/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "absl/strings/string_view.h"
#include "tools/report/text/style.h"

namespace gpuscope::cli {
namespace {

Colour chosen_colour = Colour::kAuto;

void DoNothing(int /*signal*/) {}

}  // namespace

void SetUpText(Colour colour, int text_fd) {
  chosen_colour = colour;
  winsize window{};
  const bool has_width = ioctl(text_fd, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
  report::SetTextStyle({has_width ? window.ws_col : report::kReportColumns, HasColour(text_fd)});
}

bool HasColour(int fd) {
  if (chosen_colour != Colour::kAuto) return chosen_colour == Colour::kAlways;
  return isatty(fd) != 0 && absl::NullSafeStringView(getenv("NO_COLOR")).empty() &&
         absl::NullSafeStringView(getenv("TERM")) != "dumb";
}

void CatchWriteSignals() {
  // An empty handler is used because exec resets it, whereas children would inherit SIG_IGN.
  for (const int signal : {SIGPIPE, SIGXFSZ}) {
    if (std::signal(signal, DoNothing) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

}  // namespace gpuscope::cli
