// One OpenSSL context serves every site and outlives reloads; each handshake picks its certificate from those in use.
// Sessions resume from tickets alone, so the only state is two ticket keys.
#include "proxy/transport/tls.h"

#include "base/loop.h"
#include "base/mem.h"
#include "base/number.h"
#include "proxy/transport/tls_certificates.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>

#define RECORD_BYTES SSL3_RT_MAX_PLAIN_LENGTH
#define TICKET_LIFE_S (6 * 3600)
// Measured with OpenSSL 3.0.
#define SESSION_BYTES (18 * KIB)
#define HANDSHAKE_BYTES (48 * KIB)

struct tls_session {
    SSL *ssl; // made at the first bytes
    bool established, failed;
};

typedef struct {
    unsigned char name[16], cipher_key[32], mac_key[32];
} ticket_key;

static struct {
    tls_certificates *in_use;
    ticket_key ticket_keys[2]; // the newest first
    uint64_t ticket_key_made_ms;
    // What OpenSSL reads and where it writes, for the length of one call.
    str received;
    buf *wire;
} tls;

// Tickets.

// Keys are replaced so that whoever reads this process's memory cannot decrypt old traffic.
static bool renew_ticket_keys(void)
{
    uint64_t life_ms = TICKET_LIFE_S * UINT64_C(1000), now_ms = loop_now_ms();
    uint64_t age_ms = tls.ticket_key_made_ms ? now_ms - tls.ticket_key_made_ms : UNKNOWN;
    if (age_ms < life_ms)
        return true;
    ticket_key fresh[2];
    if (RAND_priv_bytes((unsigned char *)fresh, sizeof fresh) != 1)
        return false;
    tls.ticket_keys[1] = age_ms < 2 * life_ms ? tls.ticket_keys[0] : fresh[1];
    tls.ticket_keys[0] = fresh[0];
    tls.ticket_key_made_ms = now_ms;
    OPENSSL_cleanse(fresh, sizeof fresh);
    return true;
}

static int on_ticket(SSL *ssl, unsigned char *name, unsigned char *iv, EVP_CIPHER_CTX *cipher, EVP_MAC_CTX *mac,
                     int sealing)
{
    enum { BROKEN = -1, KEY_UNKNOWN, ACCEPTED, ACCEPTED_AND_REPLACED };
    if (!renew_ticket_keys() || (sealing && RAND_bytes(iv, EVP_MAX_IV_LENGTH) != 1))
        return BROKEN;
    const ticket_key *key = tls.ticket_keys;
    if (sealing)
        memcpy(name, key->name, sizeof key->name);
    if (memcmp(name, key->name, sizeof key->name) != 0)
        key++;
    if (memcmp(name, key->name, sizeof key->name) != 0)
        return KEY_UNKNOWN;

    OSSL_PARAM digest[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0), OSSL_PARAM_END};
    if (!EVP_CipherInit_ex(cipher, EVP_aes_256_cbc(), NULL, key->cipher_key, iv, sealing) ||
        !EVP_MAC_init(mac, key->mac_key, sizeof key->mac_key, digest))
        return BROKEN;
    // A TLS 1.3 client uses each ticket once.
    bool is_spent = key != tls.ticket_keys || SSL_version(ssl) >= TLS1_3_VERSION;
    return !sealing && is_spent ? ACCEPTED_AND_REPLACED : ACCEPTED;
}

// Handshakes.

// Accepting the name is what has OpenSSL acknowledge it and keep it with the session.
static int on_server_name(SSL *ssl, int *alert, void *unused)
{
    return SSL_TLSEXT_ERR_OK;
}

static int on_certificate_wanted(SSL *ssl, void *unused)
{
    return tls.in_use && certificates_present(tls.in_use, ssl);
}

static int on_protocols_offered(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_length,
                                const unsigned char *offered, unsigned offered_length, void *unused)
{
    static const unsigned char ours[] = "\2h2\10http/1.1\10http/1.0";
    int result =
        SSL_select_next_proto((unsigned char **)chosen, chosen_length, ours, sizeof ours - 1, offered, offered_length);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *new_context(void)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) ||
        !SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM+AES128:ECDHE+AESGCM:ECDHE+CHACHA20:@SECLEVEL=2") ||
        !SSL_CTX_set_ciphersuites(context,
                                  "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256")) {
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_timeout(context, TICKET_LIFE_S);
    SSL_CTX_set_num_tickets(context, 1);
    SSL_CTX_set_tlsext_ticket_key_evp_cb(context, on_ticket);
    SSL_CTX_set_tlsext_servername_callback(context, on_server_name);
    SSL_CTX_set_cert_cb(context, on_certificate_wanted, NULL);
    SSL_CTX_set_alpn_select_cb(context, on_protocols_offered, NULL);
    return context;
}

// Certificates.

bool tls_load(const config *settings, tls_certificates **loaded, failure *why)
{
    *loaded = NULL;
    if (!settings->server.listen_tls.count)
        return true;
    SSL_CTX *context = tls.in_use ? certificates_context(tls.in_use) : NULL;
    *loaded =
        certificates_load(settings, context && SSL_CTX_up_ref(context) ? context : new_context(), tls.in_use, why);
    return *loaded != NULL;
}

void tls_discard(tls_certificates *loaded)
{
    if (loaded)
        certificates_free(loaded, true);
}

bool tls_has_auto_certificate(str host)
{
    return tls.in_use && certificates_has_auto(tls.in_use, host);
}

void tls_use(tls_certificates *loaded)
{
    if (tls.in_use)
        certificates_free(tls.in_use, !loaded);
    tls.in_use = loaded;
    if (loaded)
        certificates_watch(loaded);
}

// Sessions. OpenSSL reads the caller's bytes and writes to the caller's buffer, so a session keeps neither.

static int on_wire_read(BIO *wire, char *space, size_t capacity, size_t *count)
{
    *count = (size_t)least(capacity, tls.received.len);
    if (!*count) {
        BIO_set_retry_read(wire);
        return 0;
    }
    memcpy(space, tls.received.data, *count);
    tls.received = str_skip(tls.received, *count);
    return 1;
}

static int on_wire_write(BIO *wire, const char *bytes, size_t count, size_t *written)
{
    buf_add(tls.wire, (str){bytes, count});
    *written = count;
    return 1;
}

static long on_wire_control(BIO *wire, int command, long number, void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

static BIO *new_wire(void)
{
    static BIO_METHOD *method;
    if (!method) {
        method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "phpgate");
        if (!method)
            return NULL;
        BIO_meth_set_read_ex(method, on_wire_read);
        BIO_meth_set_write_ex(method, on_wire_write);
        BIO_meth_set_ctrl(method, on_wire_control);
    }
    return BIO_new(method);
}

static bool begin_handshake(tls_session *session)
{
    session->ssl = tls.in_use ? SSL_new(certificates_context(tls.in_use)) : NULL;
    BIO *wire = session->ssl ? new_wire() : NULL;
    if (!wire)
        return false;
    SSL_set_bio(session->ssl, wire, wire);
    SSL_set_accept_state(session->ssl);
    return true;
}

tls_session *tls_accept(void)
{
    return tls.in_use ? mem_zeroed(sizeof(tls_session)) : NULL;
}

void tls_free(tls_session *session)
{
    if (session)
        SSL_free(session->ssl);
    free(session);
}

static void explain_wrong_scheme(buf *wire)
{
    str body = STR("This port takes only https:// addresses.\n");
    buf_add_format(wire,
                   "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
                   "Connection: close\r\n\r\n%s",
                   body.len, body.data);
}

static tls_state read_records(SSL *ssl, buf *plain)
{
    while (tls.received.len) {
        size_t count;
        if (SSL_read_ex(ssl, buf_reserve(plain, RECORD_BYTES), RECORD_BYTES, &count)) {
            plain->len += count;
            continue;
        }
        int error = SSL_get_error(ssl, 0);
        if (error == SSL_ERROR_ZERO_RETURN)
            return TLS_ENDED;
        if (error != SSL_ERROR_WANT_READ)
            return TLS_FAILED;
    }
    return TLS_OPEN;
}

tls_state tls_decrypt(tls_session *session, str received, buf *plain, buf *wire)
{
    tls.received = received;
    tls.wire = wire;
    // SSL_get_error would take another session's error for this one's.
    if (ERR_peek_error())
        ERR_clear_error();
    bool ready = !session->failed && (session->ssl || begin_handshake(session));
    tls_state state = ready ? read_records(session->ssl, plain) : TLS_FAILED;
    session->failed = state == TLS_FAILED;
    session->established |= ready && SSL_is_init_finished(session->ssl);
    if (session->failed && ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST)
        explain_wrong_scheme(wire);
    tls.received = (str){0};
    return state;
}

static void seal(tls_session *session, str bytes)
{
    size_t written;
    if (bytes.len && !session->failed)
        session->failed = !SSL_write_ex(session->ssl, bytes.data, bytes.len, &written);
}

// Small parts are gathered, since each record has a fixed cost; the rest is encrypted from where it lies.
bool tls_encrypt(tls_session *session, const str *parts, size_t count, buf *wire)
{
    static char gathered[RECORD_BYTES];
    size_t filled = 0;
    if (!session->established)
        return false;
    tls.wire = wire;
    for (size_t i = 0; i < count; i++) {
        for (str rest = parts[i]; rest.len;) {
            str taken = str_first(rest, RECORD_BYTES - filled);
            rest = str_skip(rest, taken.len);
            if (!filled && (taken.len == RECORD_BYTES || i == count - 1)) {
                seal(session, taken);
                continue;
            }
            memcpy(gathered + filled, taken.data, taken.len);
            filled = (filled + taken.len) % RECORD_BYTES;
            if (!filled)
                seal(session, (str){gathered, RECORD_BYTES});
        }
    }
    seal(session, (str){gathered, filled});
    return !session->failed;
}

void tls_say_goodbye(tls_session *session, buf *wire)
{
    tls.wire = wire;
    if (session->established && !session->failed)
        SSL_shutdown(session->ssl);
    // OpenSSL would keep a 16K buffer more while the connection lingers, and at a stop all of them do.
    SSL_free(session->ssl);
    *session = (tls_session){.failed = true};
}

size_t tls_held_bytes(const tls_session *session)
{
    if (!session->ssl)
        return 0;
    if (SSL_in_init(session->ssl))
        return HANDSHAKE_BYTES;
    bool is_inside_record = SSL_rstate_string(session->ssl)[1] == 'B'; // "RB": reading a body
    return SESSION_BYTES + (is_inside_record ? RECORD_BYTES : 0);
}

const char *tls_version(const tls_session *session)
{
    return SSL_get_version(session->ssl);
}

bool tls_chose_http2(const tls_session *session)
{
    const unsigned char *name;
    unsigned length;
    SSL_get0_alpn_selected(session->ssl, &name, &length);
    return str_equal((str){(const char *)name, length}, STR("h2"));
}
