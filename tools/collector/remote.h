/* The process's end of mailbox.h. */
#pragma once

#include "loader/tables/arena.h"
#include "tools/collector/mailbox.h"

/* All that starting a writer takes, made beforehand, since a mark cannot allocate. */
typedef struct CbWriterCommand CbWriterCommand;

/* NULL if no writer may be started. */
CbWriterCommand *cb_writer_command_new(const CbConfig *config, const char *directory,
                                       gboolean checkpoints);
void cb_writer_command_free(CbWriterCommand *command);

/* Starts a writer, and joins the arena that it makes; NULL if that fails for any reason. Safe in a
 * signal handler, with signals blocked. A forked child does not inherit the mailbox. */
CbMailbox *cb_remote_start(const CbWriterCommand *command, CbSerial serial, CbArena *arena);
/* Ends the writer, and unmaps the mailbox. */
void cb_remote_end(CbMailbox *mailbox);

/* Waits for the answer, and allocates nothing. FALSE if the writer has gone. */
gboolean cb_remote_ask(CbMailbox *mailbox, CbWriterRequest request);

/* As in results.h. The first three allocate nothing unless they fail, since a signal handler may
 * call exit. A writer that has gone is taken to have had marks, so that it is missed. */
uint64_t cb_remote_take(CbMailbox *mailbox, uint64_t duration_ns);
gboolean cb_remote_write(CbMailbox *mailbox, GError **error);
void cb_remote_complete_trace(CbMailbox *mailbox);
char *cb_remote_validate(CbMailbox *mailbox);
CbProfile *cb_remote_profile(CbMailbox *mailbox);
gboolean cb_remote_report(CbMailbox *mailbox, guint spec, const char *query, GString *text,
                          GError **error);
GBytes *cb_remote_traced(CbMailbox *mailbox, guint output);
/* Sets the results' CbOutputPart, and gives their stand-ins. The caller frees those. */
GString *cb_remote_set_part(CbMailbox *mailbox, uint32_t part);
