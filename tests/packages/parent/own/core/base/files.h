#error "gpuscope included the parent's core/base/files.h in place of its own"
