# CTest reads this once it has listed the tests. Beside other tests, llama.cpp's host code slows down
# until its share of a token is large enough for a finding.
set_tests_properties(LlamaFindings.ThereAreNoneOnTwoDevices PROPERTIES RUN_SERIAL ON)
