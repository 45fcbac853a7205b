// Pairs each field of a row with its column in trace.proto, for the encoder and the decoder alike.
#pragma once

#include "core/format/records.h"

namespace gpuscope::format {

// `codec.Table(message, rows)` starts a table and returns an object with the methods
// Plain(column, field) and Delta(column, field). `Rows` is Records or const Records.
template <class Codec, class Rows>
void DescribeColumns(Codec& codec, pb::Records& message, Rows& records) {
  pb::Scopes& scopes = *message.mutable_scopes();
  codec.Table(scopes, records.scopes)
      .Delta(scopes.mutable_start_ns(), &Scope::start_ns)
      .Plain(scopes.mutable_duration_ns(), &Scope::duration_ns)
      .Delta(scopes.mutable_thread(), &Scope::thread)
      .Plain(scopes.mutable_site(), &Scope::site)
      .Plain(scopes.mutable_kind(), &Scope::kind)
      .Plain(scopes.mutable_state(), &Scope::state)
      .Plain(scopes.mutable_end_thread(), &Scope::end_thread)
      .Delta(scopes.mutable_first_argument(), &Scope::first_argument)
      .Plain(scopes.mutable_argument_count(), &Scope::argument_count);

  pb::Arguments& arguments = *message.mutable_arguments();
  codec.Table(arguments, records.arguments)
      .Plain(arguments.mutable_key(), &Argument::key)
      .Plain(arguments.mutable_type(), &Argument::type)
      .Plain(arguments.mutable_value(), &Argument::value);

  pb::Counters& counters = *message.mutable_counters();
  codec.Table(counters, records.counters)
      .Delta(counters.mutable_time_ns(), &Counter::time_ns)
      .Plain(counters.mutable_name(), &Counter::name)
      .Plain(counters.mutable_value_bits(), &Counter::value_bits);

  const auto describe_calls = [&](pb::Calls& calls, auto& rows) {
    codec.Table(calls, rows)
        .Delta(calls.mutable_start_ns(), &Call::start_ns)
        .Plain(calls.mutable_duration_ns(), &Call::duration_ns)
        .Delta(calls.mutable_correlation(), &Call::correlation)
        .Delta(calls.mutable_thread(), &Call::thread)
        .Plain(calls.mutable_name(), &Call::name)
        .Plain(calls.mutable_domain(), &Call::domain)
        .Plain(calls.mutable_result(), &Call::result);
  };
  describe_calls(*message.mutable_calls(), records.calls);
  describe_calls(*message.mutable_open_calls(), records.open_calls);

  const auto describe_operations = [&](pb::Operations& operations, auto& rows) {
    codec.Table(operations, rows)
        .Delta(operations.mutable_start_ns(), &Operation::start_ns)
        .Plain(operations.mutable_duration_ns(), &Operation::duration_ns)
        .Delta(operations.mutable_correlation(), &Operation::correlation)
        .Plain(operations.mutable_shape(), &Operation::shape)
        .Delta(operations.mutable_graph(), &Operation::graph)
        .Delta(operations.mutable_graph_node(), &Operation::graph_node);
  };
  describe_operations(*message.mutable_operations(), records.operations);
  describe_operations(*message.mutable_unfinished(), records.unfinished);

  pb::Syncs& syncs = *message.mutable_syncs();
  codec.Table(syncs, records.syncs)
      .Delta(syncs.mutable_start_ns(), &Sync::start_ns)
      .Plain(syncs.mutable_duration_ns(), &Sync::duration_ns)
      .Delta(syncs.mutable_correlation(), &Sync::correlation)
      .Plain(syncs.mutable_kind(), &Sync::kind)
      .Plain(syncs.mutable_context(), &Sync::context)
      .Plain(syncs.mutable_stream(), &Sync::stream)
      .Plain(syncs.mutable_event(), &Sync::event);

  pb::MemoryEvents& memory = *message.mutable_memory();
  codec.Table(memory, records.memory)
      .Delta(memory.mutable_time_ns(), &MemoryEvent::time_ns)
      .Delta(memory.mutable_correlation(), &MemoryEvent::correlation)
      .Plain(memory.mutable_action(), &MemoryEvent::action)
      .Plain(memory.mutable_kind(), &MemoryEvent::kind)
      .Plain(memory.mutable_device(), &MemoryEvent::device)
      .Delta(memory.mutable_address(), &MemoryEvent::address)
      .Plain(memory.mutable_bytes(), &MemoryEvent::bytes)
      .Delta(memory.mutable_handle(), &MemoryEvent::handle)
      .Plain(memory.mutable_allocator(), &MemoryEvent::allocator)
      .Plain(memory.mutable_pool_bytes(), &MemoryEvent::pool_bytes)
      .Delta(memory.mutable_thread(), &MemoryEvent::thread)
      .Plain(memory.mutable_stack(), &MemoryEvent::stack);

  const auto describe_stacks = [&](pb::CallStacks& stacks, auto& rows) {
    codec.Table(stacks, rows)
        .Delta(stacks.mutable_time_ns(), &CallStack::time_ns)
        .Delta(stacks.mutable_correlation(), &CallStack::correlation)
        .Plain(stacks.mutable_stack(), &CallStack::stack);
  };
  describe_stacks(*message.mutable_call_stacks(), records.call_stacks);
  describe_stacks(*message.mutable_launch_stacks(), records.launch_stacks);

  pb::StackSamples& sampled = *message.mutable_stack_samples();
  codec.Table(sampled, records.stack_samples)
      .Delta(sampled.mutable_time_ns(), &StackSample::time_ns)
      .Delta(sampled.mutable_thread(), &StackSample::thread)
      .Plain(sampled.mutable_stack(), &StackSample::stack)
      .Plain(sampled.mutable_waits_for_gil(), &StackSample::waits_for_gil);

  pb::PollRuns& polls = *message.mutable_poll_runs();
  codec.Table(polls, records.poll_runs)
      .Delta(polls.mutable_start_ns(), &PollRun::start_ns)
      .Plain(polls.mutable_duration_ns(), &PollRun::duration_ns)
      .Plain(polls.mutable_count(), &PollRun::count)
      .Delta(polls.mutable_thread(), &PollRun::thread)
      .Plain(polls.mutable_name(), &PollRun::name)
      .Plain(polls.mutable_stack(), &PollRun::stack);

  pb::OffCpuTimes& off_cpu = *message.mutable_off_cpu();
  codec.Table(off_cpu, records.off_cpu)
      .Delta(off_cpu.mutable_start_ns(), &OffCpu::start_ns)
      .Plain(off_cpu.mutable_duration_ns(), &OffCpu::duration_ns)
      .Plain(off_cpu.mutable_off_ns(), &OffCpu::off_ns)
      .Delta(off_cpu.mutable_thread(), &OffCpu::thread);

  pb::GraphEdges& edges = *message.mutable_graph_edges();
  codec.Table(edges, records.graph_edges)
      .Delta(edges.mutable_node(), &GraphEdge::node)
      .Delta(edges.mutable_predecessor(), &GraphEdge::predecessor);

  pb::MemorySamples& samples = *message.mutable_memory_samples();
  codec.Table(samples, records.memory_samples)
      .Delta(samples.mutable_time_ns(), &MemorySample::time_ns)
      .Plain(samples.mutable_device(), &MemorySample::device)
      .Delta(samples.mutable_used_bytes(), &MemorySample::used_bytes)
      .Plain(samples.mutable_device_wide(), &MemorySample::device_wide);

  pb::Overheads& overheads = *message.mutable_overheads();
  codec.Table(overheads, records.overheads)
      .Delta(overheads.mutable_start_ns(), &Overhead::start_ns)
      .Plain(overheads.mutable_duration_ns(), &Overhead::duration_ns)
      .Plain(overheads.mutable_name(), &Overhead::name)
      .Plain(overheads.mutable_thread(), &Overhead::thread);

  pb::Losses& losses = *message.mutable_losses();
  codec.Table(losses, records.losses)
      .Delta(losses.mutable_start_ns(), &Loss::start_ns)
      .Plain(losses.mutable_duration_ns(), &Loss::duration_ns)
      .Plain(losses.mutable_reason(), &Loss::reason)
      .Plain(losses.mutable_count(), &Loss::count);

  pb::Threads& threads = *message.mutable_threads();
  codec.Table(threads, records.threads)
      .Delta(threads.mutable_thread(), &Thread::thread)
      .Plain(threads.mutable_name(), &Thread::name);

  pb::Streams& streams = *message.mutable_streams();
  codec.Table(streams, records.streams)
      .Plain(streams.mutable_context(), &Stream::context)
      .Plain(streams.mutable_stream(), &Stream::stream)
      .Delta(streams.mutable_priority(), &Stream::priority)
      .Plain(streams.mutable_non_blocking(), &Stream::non_blocking);
}

}  // namespace gpuscope::format
