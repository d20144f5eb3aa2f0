mrc_layer(verbs
  SOURCES
    adapter.cpp completion_queue.cpp context.cpp event_queue.cpp memory.cpp notifier.cpp ports.cpp
    process.cpp qp_attributes.cpp queue_pair.cpp refusal.cpp work_queues.cpp
    ocp/application.cpp ocp/controller.cpp ocp/ev_events.cpp ocp/profiles.cpp
  USES mrc_host)
target_include_directories(mrc_verbs SYSTEM PUBLIC ${ibverbs_INCLUDE_DIRS})
