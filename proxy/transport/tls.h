// TLS as a filter on bytes. It touches no socket.
#pragma once

#include "base/buf.h"
#include "conf/config.h"

// Every site's certificate.
typedef struct tls_certificates tls_certificates;

// Gives NULL where the settings have no TLS listener. The failure names the file and what is wrong with it.
// The settings must be held for as long as the certificates are in use.
bool tls_load(const config *settings, tls_certificates **loaded, failure *why);
void tls_discard(tls_certificates *loaded);
// Takes them for new sessions, and discards the ones before. Sessions can be resumed across the change.
// Their files are then watched for renewals. NULL gives back all that TLS holds.
void tls_use(tls_certificates *loaded);

// Whether this very name has a certificate from `certificate = auto` in use.
bool tls_has_auto_certificate(str host);

typedef struct tls_session tls_session;

// NULL if no certificates are in use.
tls_session *tls_accept(void);
void tls_free(tls_session *session);

typedef enum { TLS_OPEN, TLS_ENDED, TLS_FAILED } tls_state;

// Takes all of `received`. Appends what it decrypts to `plain`, and what must be sent back to `wire`.
tls_state tls_decrypt(tls_session *session, str received, buf *plain, buf *wire);
bool tls_encrypt(tls_session *session, const str *parts, size_t count, buf *wire);
// Nothing can be read or written after it.
void tls_say_goodbye(tls_session *session, buf *wire);
// About how much heap OpenSSL holds for it.
size_t tls_held_bytes(const tls_session *session);
// Ask these only once something has been decrypted.
const char *tls_version(const tls_session *session);
bool tls_chose_http2(const tls_session *session);
