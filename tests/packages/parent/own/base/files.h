#error "gpuscope included the parent's base/files.h in place of its own"
