#include <gpuscope/c_api.h>
#include <string.h>

static gpuscope_text Text(const char* text) { return (gpuscope_text){text, strlen(text)}; }

void RecordFromC(void) {
  static gpuscope_site site = {__FILE__, __LINE__, 0};
  const gpuscope_arg argument = {Text("batch"), GPUSCOPE_ARG_INT, {.as_int = 4}};
  const uint64_t outer = gpuscope_site_begin(&site, Text("outer"), &argument, 1);
  const uint64_t inner = gpuscope_scope_begin(Text("inner"), NULL, 0, NULL, 0);
  gpuscope_mark((gpuscope_text){NULL, 0}, NULL, 0);
  gpuscope_scope_end(inner);
  gpuscope_scope_end(outer);
  gpuscope_scope_end(0);
  gpuscope_range_end(0);
}
