// How a command finds its gate.
//
// The gate listens on an abstract Unix socket, which needs no folder and is the same in every mount namespace.
// Anybody may bind any such name, so each ends in a random number that nobody can take first. Callers read the names
// from the kernel's list, and go by who is behind each.
#pragma once

#include "base/failure.h"

// -1 on failure, which includes that root or this user already runs a gate of that name. Non-blocking.
int rendezvous_listen(const char *instance, failure *why);
// Connects to this user's gate, or else root's. Root may also reach another user's, if there is just one.
// -1 on failure. Non-blocking.
int rendezvous_connect(const char *instance, failure *why);
// Whether the peer is root or this user.
bool rendezvous_trusts(int socket);
