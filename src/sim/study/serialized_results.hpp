#pragma once

// How results travel between ranks. Each list binds every member, so that a new one cannot be forgotten.

#include "base/core/serializer.hpp"
#include "sim/results/results.hpp"

namespace mrc::results {

inline void carry_fields(mpi::Serializer& serializer, Collective& job) {
  auto& [algorithm, members, groups, size, times, stalled, bandwidth, bus_bandwidth, by_group] = job;
  serializer.carry(algorithm, members, groups, size, times, stalled, bandwidth, bus_bandwidth, by_group);
}

inline void carry_fields(mpi::Serializer& serializer, Training::Death& death) {
  auto& [time, nic, cause] = death;
  serializer.carry(time, nic, cause);
}

inline void carry_fields(mpi::Serializer& serializer, Training& job) {
  auto& [members, data, experts, stages, steps, stalled, idle_share, shares, death, cost] = job;
  serializer.carry(members, data, experts, stages, steps, stalled, idle_share, shares, death, cost);
}

inline void carry_fields(mpi::Serializer& serializer, Traffic& traffic) {
  auto& [name, pattern, first_flow, flows, endless, collective, training] = traffic;
  serializer.carry(name, pattern, first_flow, flows, endless, collective, training);
}

inline void carry_fields(mpi::Serializer& serializer, Sample& sample) {
  auto& [bytes, by_plane, by_traffic, retransmitted, trimmed, marked, dropped, pauses, peak_queue,
         evs_retired, evs_restored, planes_suspected, planes_restored] = sample;
  serializer.carry(bytes, by_plane, by_traffic, retransmitted, trimmed, marked, dropped, pauses, peak_queue,
                   evs_retired, evs_restored, planes_suspected, planes_restored);
}

inline void carry_fields(mpi::Serializer& serializer, Series& series) {
  auto& [interval, samples] = series;
  serializer.carry(interval, samples);
}

inline void carry_fields(mpi::Serializer& serializer, Mapping& mapping) {
  auto& [suspects, lifted, totals, round_time, busiest_share] = mapping;
  serializer.carry(suspects, lifted, totals, round_time, busiest_share);
}

inline void carry_fields(mpi::Serializer& serializer, Run& run) {
  auto& [wall_s, cpu_s, peak_mib, threads, processes, exchanged_bytes, peak_mib_by_rank] = run;
  serializer.carry(wall_s, cpu_s, peak_mib, threads, processes, exchanged_bytes, peak_mib_by_rank);
}

inline void carry_fields(mpi::Serializer& serializer, Results& results) {
  auto& [complete, interrupted, problems, finish, qps, qps_failed, packets, paths, digest, traffic, flows,
         faults, mapping, series, links, path_events, run] = results;
  serializer.carry(complete, interrupted, problems, finish, qps, qps_failed, packets, paths, digest, traffic,
                   flows, faults, mapping, series, links, path_events, run);
}

}  // namespace mrc::results
