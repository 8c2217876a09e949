/* The side of `cali-bpf run` that uses a node recorder (node_recorder.h). */
#pragma once

#include "loader/recorder.h"

/* cb_recorder_start. A rank's command gets a member of the node recorder of its job, user,
 * namespaces and options, which is started if need be. Any other, or one that cannot have that,
 * gets a recorder of its own. */
CbRecorder *cb_recorder_share_or_start(const CbRecordOptions *options, GError **error);
