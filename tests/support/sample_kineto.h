// A small file in PyTorch's layout, with one of everything that the importer reads.
#pragma once

namespace gpuscope::testing {

inline constexpr char kSampleKineto[] = R"json({
"deviceProperties": [{"id": 0, "name": "Idle GPU"}, {"id": 1, "name": "Busy GPU", "numSms": 80}],
"distributedInfo": {"rank": 3, "world_size": 8, "pg_config": [{"rank": 5}]},
"host_name": "node7",
"traceEvents": [
{"ph":"M","name":"process_name","pid":100,"tid":0,"args":{"name":"python3"}},
{"ph":"M","name":"process_name","pid":1,"tid":0,"args":{"name":"python3"}},
{"ph":"M","name":"thread_name","pid":100,"tid":100,"args":{"name":"thread 100 (main)"}},
{"ph":"X","cat":"user_annotation","name":"ProfilerStep#12","pid":100,"tid":100,"ts":7000000000000.001,"dur":100,"args":{"External id":1}},
{"ph":"X","cat":"cpu_op","name":"aten::copy_","pid":100,"tid":100,"ts":7000000000010,"dur":20,"args":{"External id":3,"Input Dims":[[1,2],[]]}},
{"ph":"X","cat":"cpu_op","name":"aten::to","pid":100,"tid":100,"ts":7000000000010,"dur":20,"args":{"External id":2}},
{"ph":"X","cat":"user_annotation","name":"q\"}]\\ é🚀","pid":100,"tid":100,"ts":7000000000040,"dur":20,"args":{"External id":4}},
{"ph":"X","cat":"python_function","name":"train.py(7): main","pid":100,"tid":100,"ts":7000000000000,"dur":200},
{"ph":"X","cat":"python_function","name":"data (old).py(21): upload","pid":100,"tid":100,"ts":7000000000008,"dur":25},
{"ph":"X","cat":"python_function","name":"<built-in method to of Tensor object at 0x7f00>","pid":100,"tid":100,"ts":7000000000009,"dur":22},
{"ph":"i","cat":"cpu_instant_event","name":"[memory]","pid":100,"tid":100,"ts":7000000000011,"args":{"Total Reserved":2097152,"Bytes":4096,"Addr":139000000000000,"Device Id":1,"Device Type":1}},
{"ph":"i","cat":"cpu_instant_event","name":"[memory]","pid":0,"tid":0,"ts":7000000000090,"args":{"Total Reserved":0,"Bytes":-64,"Addr":5000,"Device Id":-1,"Device Type":0}},
{"ph":"X","cat":"cuda_runtime","name":"cudaMemcpyAsync","pid":100,"tid":100,"ts":7000000000012,"dur":5,"args":{"correlation":10}},
{"ph":"X","cat":"gpu_memcpy","name":"Memcpy HtoD (Pageable -> Device)","pid":1,"tid":7,"ts":7000000000014.5,"dur":1.005,"args":{"device":1,"context":2,"stream":7,"correlation":10,"bytes":4096}},
{"ph":"X","cat":"cuda_driver","name":"cuLaunchKernelEx","pid":100,"tid":100,"ts":7000000000042,"dur":3,"args":{"correlation":11}},
{"ph":"s","id":11,"pid":100,"tid":100,"ts":7000000000042,"cat":"ac2g","name":"ac2g"},
{"ph":"X","cat":"kernel","name":"ncclDevKernel_AllReduce","pid":1,"tid":20,"ts":7000000000046.999,"dur":30.001,"args":{"device":1,"context":2,"stream":20,"correlation":11,"grid":[4,2,1],"block":[512,1,1],"registers per thread":96,"Collective name":"allreduce","In msg nelems":1000,"dtype":"BFloat16","Process Group Name":"3"}},
{"ph":"X","cat":"gpu_user_annotation","name":"ProfilerStep#12","pid":1,"tid":7,"ts":7000000000014.5,"dur":62.5},
{"ph":"X","cat":"cuda_runtime","name":"cudaEventRecord","pid":100,"tid":100,"ts":7000000000061,"dur":1,"args":{"correlation":12}},
{"ph":"X","cat":"cuda_runtime","name":"cudaEventSynchronize","pid":100,"tid":100,"ts":7000000000063,"dur":15,"args":{"correlation":13}},
{"ph":"X","cat":"cuda_sync","name":"Event Sync","pid":1,"tid":-1,"ts":7000000000064,"dur":13,"args":{"wait_on_stream":20,"wait_on_cuda_event_record_corr_id":12,"stream":-1,"correlation":13,"device":1,"context":2}},
{"ph":"X","cat":"Trace","name":"PyTorch Profiler (0)","pid":"Spans","tid":"PyTorch Profiler","ts":6999999999000,"dur":5000}
],
"baseTimeNanoseconds": 1700000000000000000
})json";

}  // namespace gpuscope::testing
