# Sizing a fabric, exporting its configuration and verifying the export.
mrc_library(USES base/core base/text protocol/wire protocol/engine fabric/model fabric/routes)
