#pragma once

// How results travel between ranks. Each list binds every member, so that a new one cannot be forgotten.

#include "ranks/parcel.hpp"
#include "results/results.hpp"

namespace mrc::results {

inline void carry_fields(ranks::Parcel& parcel, Collective& job) {
  auto& [algorithm, members, groups, size, times, stalled, bandwidth, bus_bandwidth, by_group] = job;
  parcel.carry(algorithm, members, groups, size, times, stalled, bandwidth, bus_bandwidth, by_group);
}

inline void carry_fields(ranks::Parcel& parcel, Training::Death& death) {
  auto& [time, nic, cause] = death;
  parcel.carry(time, nic, cause);
}

inline void carry_fields(ranks::Parcel& parcel, Training& job) {
  auto& [members, data, experts, stages, steps, stalled, idle_share, shares, death, cost] = job;
  parcel.carry(members, data, experts, stages, steps, stalled, idle_share, shares, death, cost);
}

inline void carry_fields(ranks::Parcel& parcel, Traffic& traffic) {
  auto& [name, pattern, first_flow, flows, endless, collective, training] = traffic;
  parcel.carry(name, pattern, first_flow, flows, endless, collective, training);
}

inline void carry_fields(ranks::Parcel& parcel, Sample& sample) {
  auto& [bytes, by_plane, by_traffic, retransmitted, trimmed, marked, dropped, pauses, peak_queue,
         evs_retired, evs_restored, planes_suspected, planes_restored] = sample;
  parcel.carry(bytes, by_plane, by_traffic, retransmitted, trimmed, marked, dropped, pauses, peak_queue,
               evs_retired, evs_restored, planes_suspected, planes_restored);
}

inline void carry_fields(ranks::Parcel& parcel, Series& series) {
  auto& [interval, samples] = series;
  parcel.carry(interval, samples);
}

inline void carry_fields(ranks::Parcel& parcel, Mapping& mapping) {
  auto& [suspects, lifted, totals, round_time, busiest_share] = mapping;
  parcel.carry(suspects, lifted, totals, round_time, busiest_share);
}

inline void carry_fields(ranks::Parcel& parcel, Run& run) {
  auto& [wall_s, cpu_s, peak_mib, threads, processes, exchanged_bytes, peak_mib_by_rank] = run;
  parcel.carry(wall_s, cpu_s, peak_mib, threads, processes, exchanged_bytes, peak_mib_by_rank);
}

inline void carry_fields(ranks::Parcel& parcel, Results& results) {
  auto& [complete, interrupted, problems, finish, qps, qps_failed, packets, paths, digest, traffic, flows,
         faults, mapping, series, links, path_events, run] = results;
  parcel.carry(complete, interrupted, problems, finish, qps, qps_failed, packets, paths, digest, traffic,
               flows, faults, mapping, series, links, path_events, run);
}

}  // namespace mrc::results
