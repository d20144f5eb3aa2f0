// The functions of mrc_ctl.h that change and query profiles.

#include <fmt/core.h>

#include <algorithm>

#include "api/ocp/controller.hpp"

using namespace mrc::verbs;
namespace control = mrc::control;

namespace {

// The masks of all three kinds begin and end alike. Vendor settings are accepted, and there are none.
control::StateChange state_change(const auto& attr, int mask, int last_bit) {
  require((mask & ~(INT32_MIN | (2 * last_bit - 1))) == 0, "the mask has an unknown bit");
  const auto state = [](const mrc_ctl_profile_state& value) {
    require(number_in(value) <= MRC_CTL_PROFILE_ONLINE, "a state is not one of INIT, OFFLINE and ONLINE");
    return static_cast<control::ProfileState>(value);
  };
  control::StateChange change;
  if ((mask & MRC_CTL_EV_PROFILE_STATE) != 0) change.to = state(attr.profile_state);
  if ((mask & MRC_CTL_EV_PROFILE_CUR_STATE) != 0) change.expected = state(attr.cur_profile_state);
  return change;
}

void put_state(auto& attr, control::ProfileState state) {
  attr.profile_state = attr.cur_profile_state = static_cast<mrc_ctl_profile_state>(state);
}

// Writes the list, or only its length and then refuses.
template <class Out, class In, class Convert>
void put_list(Out* first, int& count, const std::vector<In>& items, Convert convert) {
  const int room = std::exchange(count, static_cast<int>(items.size()));
  if (room < count) throw Refusal(E2BIG);
  std::transform(items.begin(), items.end(), list_of(first, count).begin(), convert);
}

template <class To, class From>
To copy_nscc(const From& from) {
  To to{};
  to.disable_qa = from.disable_qa != 0;
  to.adjust_bytes_threshold = from.adjust_bytes_threshold;
  to.adjust_period_threshold = from.adjust_period_threshold;
  to.base_rtt = from.base_rtt;
  to.eta = from.eta;
  to.fi = from.fi;
  to.fi_scale = from.fi_scale;
  to.gamma = from.gamma;
  to.max_md_jump = from.max_md_jump;
  to.max_cwnd = from.max_cwnd;
  to.qa_gate = static_cast<uint8_t>(from.qa_gate);
  to.qa_threshold = from.qa_threshold;
  to.target_delay = from.target_delay;
  return to;
}

std::span<mrc_ctl_ev_op_entry> entries_of(const mrc_ctl_ev_profile_attr& attr) {
  if (attr.ev_op.entry_count > static_cast<int>(control::kMaxEvsInProfile))
    throw Refusal(EINVAL, fmt::format("an operation takes at most {} entries", control::kMaxEvsInProfile));
  return list_of(attr.ev_op.entries, attr.ev_op.entry_count);
}

// Returns what is wrong with the first bad entry, if any. Those before it are to apply all the same.
const char* add_entries(const mrc_ctl_ev_profile_attr& attr, control::EvChange& change) {
  const uint32_t op = number_in(attr.ev_op.op);
  require(op <= MRC_CTL_EV_OP_MODIFY_EV_STATE, "ev_op.op is neither REPLACE_EV nor MODIFY_EV_STATE");
  for (const mrc_ctl_ev_op_entry& entry : entries_of(attr)) {
    if (op == MRC_CTL_EV_OP_REPLACE_EV) {
      if (entry.flags > MRC_CTL_EV_OP_F_ALL_COPIES) return "an entry has an unknown flag";
      change.replacements.push_back({from_c(entry.ev), from_c(entry.ev_new), entry.flags != 0});
      continue;
    }
    const uint32_t state = number_in(entry.state);
    if (state != MRC_CTL_EV_GOOD && state != MRC_CTL_EV_DENIED)
      return "an EV can only be set to GOOD or DENIED";
    change.denials.push_back({from_c(entry.ev), state == MRC_CTL_EV_DENIED});
  }
  return nullptr;
}

void require_one_operation(int mask) {
  constexpr int kBoth = MRC_CTL_EV_PROFILE_EV_OP | MRC_CTL_EV_PROFILE_EV_FIELDS_OP;
  require((mask & kBoth) != kBoth, "a call takes an EV operation or a field operation, not both");
}

mrc_ctl_ev_state state_to_c(mrc::engine::EvState state) {
  if (state == mrc::engine::EvState::denied) return MRC_CTL_EV_DENIED;
  return state == mrc::engine::EvState::assumed_bad ? MRC_CTL_EV_ASSUMED_BAD : MRC_CTL_EV_GOOD;
}

void query_entries(const control::Store& store, uint64_t id, mrc_ctl_ev_profile_attr& attr) {
  using UsedEv = control::Snapshot::UsedEv;
  const uint32_t op = number_in(attr.ev_op.op);
  require(op == MRC_CTL_EV_OP_QUERY_EV_ARRAY || op == MRC_CTL_EV_OP_QUERY_EV_STATE,
          "ev_op.op is neither QUERY_EV_STATE nor QUERY_EV_ARRAY");
  const std::vector<UsedEv> evs = control::query_evs(store, id);
  if (op == MRC_CTL_EV_OP_QUERY_EV_ARRAY) {
    return put_list(attr.ev_op.entries, attr.ev_op.entry_count, evs, [](const UsedEv& used) {
      return mrc_ctl_ev_op_entry{.ev = to_c(used.ev), .state = state_to_c(used.state)};
    });
  }
  for (mrc_ctl_ev_op_entry& entry : entries_of(attr)) {
    const auto found =
        std::find_if(evs.begin(), evs.end(), [ev = from_c(entry.ev)](auto& used) { return used.ev == ev; });
    entry.state = found != evs.end() ? state_to_c(found->state) : MRC_CTL_EV_UNKNOWN;
    if (found == evs.end()) throw Refusal(ENOENT);
  }
}

}  // namespace

int mrc_ctl_modify_ev_fmt_profile(mrc_context* context, uint64_t id, mrc_ctl_ev_fmt_profile_attr* attr,
                                  int mask) {
  return zero_or_minus_one(__func__, [&] {
    control::FormatChange change{state_change(given(attr), mask, MRC_CTL_EV_FMT_PROFILE_OP)};
    if ((mask & MRC_CTL_EV_FMT_PROFILE_MODE) != 0) change.mode = from_c(attr->ev_fmt_mode);
    if ((mask & MRC_CTL_EV_FMT_PROFILE_OP) != 0) {
      require(number_in(attr->ev_fmt_op.op) == MRC_CTL_EV_FMT_OP_MODIFY_FIELDS,
              "ev_fmt_op.op is not MODIFY_FIELDS");
      change.widths.emplace();
      for (const mrc_ctl_ev_fmt_field& field :
           list_of(attr->ev_fmt_op.fmt_fields, attr->ev_fmt_op.fmt_field_count))
        change.widths->push_back(field.width);
    }
    change_device(device_of(context).store, [&](control::State& state) { modify(state, id, change); });
  });
}

int mrc_ctl_query_ev_fmt_profile(mrc_context* context, uint64_t id, mrc_ctl_ev_fmt_profile_attr* attr,
                                 int mask) {
  return zero_or_minus_one(__func__, [&] {
    const control::FormatProfile profile = format_profile(device_of(context).store.read(), id);
    put_state(given(attr), profile.state);
    attr->ev_fmt_mode =
        to_c(id == control::kDefaultProfile ? device_of(context).formats.front() : profile.layout.format);
    if ((mask & MRC_CTL_EV_FMT_PROFILE_OP) == 0) return;
    require(number_in(attr->ev_fmt_op.op) == MRC_CTL_EV_FMT_OP_QUERY_FIELDS,
            "ev_fmt_op.op is not QUERY_FIELDS");
    put_list(attr->ev_fmt_op.fmt_fields, attr->ev_fmt_op.fmt_field_count, profile.layout.widths,
             [](uint32_t width) { return mrc_ctl_ev_fmt_field{static_cast<uint8_t>(width)}; });
  });
}

int mrc_ctl_modify_ev_profile(mrc_context* context, uint64_t id, mrc_ctl_ev_profile_attr* attr, int mask) {
  return zero_or_minus_one(__func__, [&] {
    const auto has = [mask](int bit) { return (mask & bit) != 0; };
    require_one_operation(mask);
    control::EvChange change{state_change(given(attr), mask, MRC_CTL_EV_PROFILE_EV_FIELDS_OP)};
    if (has(MRC_CTL_EV_PROFILE_MODE)) {
      const uint32_t mode = number_in(attr->ev_mode);
      require(std::has_single_bit(mode) && mode <= MRC_CTL_EV_MODE_GEN,
              "ev_mode is not one of AUTO, EXP and GEN");
      change.mode = static_cast<control::EvMode>(std::countr_zero(mode));
    }
    if (has(MRC_CTL_EV_PROFILE_FMT_ID)) change.format = attr->ev_fmt_profile_id;
    if (has(MRC_CTL_EV_PROFILE_COUNT)) change.count = attr->ev_count;
    if (has(MRC_CTL_EV_PROFILE_MIN_ACTIVE)) change.min_active = attr->ev_min_active;
    if (has(MRC_CTL_EV_PROFILE_EVENT_MASK)) change.event_mask = attr->ev_event_mask;
    if (has(MRC_CTL_EV_PROFILE_EV_FIELDS_OP)) {
      require(number_in(attr->ev_fields_op.op) == MRC_CTL_EV_FIELDS_OP_MODIFY_FIELDS,
              "ev_fields_op.op is not MODIFY_FIELDS");
      change.fields.emplace();
      for (const mrc_ctl_ev_field& field : list_of(attr->ev_fields_op.fields, attr->ev_fields_op.field_count))
        change.fields->push_back({field.width, field.init_val, field.min_val, field.max_val, field.mask});
    }
    const char* const complaint = has(MRC_CTL_EV_PROFILE_EV_OP) ? add_entries(*attr, change) : nullptr;
    if (complaint != nullptr) change.state.to.reset();
    const mrc::device::DeviceDescription& device = device_of(context);
    change_device(device.store, [&](control::State& state) { modify(state, id, change, device.ports); });
    require(complaint == nullptr, complaint);
  });
}

int mrc_ctl_query_ev_profile(mrc_context* context, uint64_t id, mrc_ctl_ev_profile_attr* attr, int mask) {
  return zero_or_minus_one(__func__, [&] {
    require_one_operation(mask);
    const control::EvProfile profile = ev_profile(device_of(context).store.read(), id);
    put_state(given(attr), profile.state);
    attr->ev_mode = static_cast<mrc_ctl_ev_mode>(1 << static_cast<int>(profile.mode));
    attr->ev_fmt_profile_id = profile.format;
    attr->ev_count = profile.count;
    attr->ev_min_active = profile.min_active;
    attr->ev_event_mask = static_cast<int>(profile.event_mask);
    if ((mask & MRC_CTL_EV_PROFILE_EV_OP) != 0) query_entries(device_of(context).store, id, *attr);
    if ((mask & MRC_CTL_EV_PROFILE_EV_FIELDS_OP) == 0) return;
    require(number_in(attr->ev_fields_op.op) == MRC_CTL_EV_FIELDS_OP_QUERY_FIELDS,
            "ev_fields_op.op is not QUERY_FIELDS");
    put_list(attr->ev_fields_op.fields, attr->ev_fields_op.field_count, profile.fields,
             [](const auto& field) {
               return mrc_ctl_ev_field{field.width, field.initial, field.min, field.max, field.mask};
             });
  });
}

int mrc_ctl_modify_cc_profile(mrc_context* context, uint64_t id, mrc_ctl_cc_profile_attr* attr, int mask) {
  return zero_or_minus_one(__func__, [&] {
    control::CcChange change{state_change(given(attr), mask, MRC_CTL_CC_PROFILE_CONFIG)};
    if ((mask & MRC_CTL_CC_PROFILE_ALGORITHM) != 0)
      change.algorithm = attr->algorithm != nullptr ? attr->algorithm : "";
    if ((mask & MRC_CTL_CC_PROFILE_CONFIG) != 0 && attr->cc_config != nullptr)
      change.config =
          copy_nscc<control::NsccConfig>(*static_cast<const mrc_ctl_cc_nscc_cfg*>(attr->cc_config));
    change_device(device_of(context).store, [&](control::State& state) { modify(state, id, change); });
  });
}

int mrc_ctl_query_cc_profile(mrc_context* context, uint64_t id, mrc_ctl_cc_profile_attr* attr, int /*mask*/) {
  return zero_or_minus_one(__func__, [&] {
    thread_local mrc_ctl_cc_nscc_cfg config;
    const control::CcProfile profile = cc_profile(device_of(context).store.read(), id);
    put_state(given(attr), profile.state);
    attr->algorithm = profile.nscc ? control::kNscc.data() : nullptr;
    if (profile.config) config = copy_nscc<mrc_ctl_cc_nscc_cfg>(*profile.config);
    attr->cc_config = profile.config ? &config : nullptr;
  });
}
