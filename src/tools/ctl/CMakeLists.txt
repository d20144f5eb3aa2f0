# Running devices in a fabric's terms: what `mrc ctl`, `mrc top` and `mrc metrics` do.
mrc_layer(admin
  SOURCES
    drains.cpp edits.cpp event_log.cpp metrics.cpp metrics_server.cpp probes.cpp state_view.cpp targets.cpp top.cpp
  USES mrc_fabric mrc_host)
find_library(CIVETWEB civetweb REQUIRED)
target_link_libraries(mrc_admin PRIVATE ${CIVETWEB})
