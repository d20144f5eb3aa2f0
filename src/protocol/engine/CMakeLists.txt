mrc_layer(transport
  SOURCES
    arrivals.cpp capacity.cpp config.cpp congestion.cpp endpoint.cpp ev_profile.cpp loss_detector.cpp nic.cpp
    nscc.cpp path_health.cpp path_set.cpp qp.cpp regions.cpp requester.cpp requester_feedback.cpp responder.cpp
    responder_rc.cpp reverse_paths.cpp send_queue.cpp shared_fate.cpp status.cpp
  USES mrc_wire)
# One translation unit lets the per-packet calls between the parts be inlined, and compiles faster.
# Nic's two entry points are flattened, and what they rarely reach is marked noinline.
set_target_properties(mrc_transport PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
