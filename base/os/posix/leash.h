// The gate's side of a keeper.
#pragma once

#include "base/os/child.h"
#include "base/os/posix/message.h"

typedef struct {
    const os_account *account;
    int socket; // to the keeper, which sends its news there
    int output; // a non-blocking pipe from the child's stdout and stderr
    int pid;    // of the child and its group; 0 before it has started and after it has ended
    int keeper_pid;
    bool exited; // the child itself, while its descendants run on
    bool ended, succeeded;
    char how[256]; // once it has ended
} leash;

// If the gate dies, the keeper removes `folders`, which has a path on each line.
bool leash_start(leash *self, const os_child_spec *spec, const char *folders, failure *why);
// Takes in whatever the keeper has sent so far.
void leash_listen(leash *self);
// Kills the child's group, waits for at most `patience_ms` until it has gone, and closes both descriptors.
void leash_stop(leash *self, unsigned patience_ms);

// Takes the limit that the gate was started with, from which the children's derives.
void leash_note_descriptor_limit(uint64_t limit);
