#include "tools/report/html/document.h"

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "tools/analysis/abbreviated.h"
#include "tools/report/html/assets.h"

namespace gpuscope::html {
namespace {

constexpr size_t kMaxPlainTextBytes = 24'000;
constexpr size_t kMaxTitleCharacters = 120;

// The content security policy allows only this style sheet and this script, by their hashes. It
// forbids every request, and makes the browser refuse to parse any string as markup.
constexpr absl::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'sha256-$0'; script-src 'sha256-$1'; img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>$2</title>
<style>$3</style>
</head>
<body data-kind="$4">
<div id="text"><p>The charts need JavaScript. This is the report as text.</p><pre>$5</pre></div>
<script type="application/json" id="charts">$6</script>
<script type="application/json" id="figures">)";

std::string Escaped(absl::string_view text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}});
}

std::string HashOf(const Asset& asset) {
  std::string bytes;
  for (size_t i = 0; i < asset.sha256.size(); i += 2) {
    uint32_t byte = 0;
    if (absl::SimpleHexAtoi(asset.sha256.substr(i, 2), &byte)) bytes += static_cast<char>(byte);
  }
  return absl::Base64Escape(bytes);
}

}  // namespace

std::string Document(const Contents& contents) {
  const std::string head = absl::Substitute(
      kHead, HashOf(Style()), HashOf(Script()),
      Escaped(DisplayText(contents.title, kMaxTitleCharacters)), Style().text, contents.kind,
      Escaped(analysis::Abbreviated(contents.plain_text, kMaxPlainTextBytes)),
      ScriptSafeJson(contents.charts));
  const std::string tail =
      absl::StrCat("</script>\n<script>", Script().text, "</script>\n</body>\n</html>\n");
  return absl::StrCat(head, FitFigures(contents.figures, kMaxPageBytes - head.size() - tail.size()),
                      tail);
}

}  // namespace gpuscope::html
