#include "proxy/acme/keys.h"

#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#define NUMBER_BYTES 32 // of a coordinate, and of each half of a signature
#define MAX_DER_SIGNATURE_BYTES 80

static str bytes_of(const unsigned char *data, size_t count)
{
    return (str){(const char *)data, count};
}

EVP_PKEY *keys_new(void)
{
    return EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
}

EVP_PKEY *keys_from_pem(str pem)
{
    BIO *text = BIO_new_mem_buf(pem.data, (int)pem.len);
    // With a passphrase given, OpenSSL does not ask for one on the terminal.
    EVP_PKEY *key = text ? PEM_read_bio_PrivateKey(text, NULL, NULL, (char[]){""}) : NULL;
    BIO_free(text);
    char curve[32] = "";
    if (key && EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL) && strcmp(curve, SN_X9_62_prime256v1) == 0)
        return key;
    EVP_PKEY_free(key);
    return NULL;
}

str keys_to_pem(arena *memory, const EVP_PKEY *key)
{
    BIO *text = BIO_new(BIO_s_mem());
    char *data = NULL;
    bool is_written = text && PEM_write_bio_PrivateKey(text, key, NULL, NULL, 0, NULL, NULL);
    long count = is_written ? BIO_get_mem_data(text, &data) : 0;
    str pem = arena_copy(memory, (str){data, (size_t)count});
    BIO_free(text);
    return pem;
}

str keys_base64(arena *memory, str bytes)
{
    char *text = arena_alloc(memory, bytes.len / 3 * 4 + 5);
    EVP_EncodeBlock((unsigned char *)text, (const unsigned char *)bytes.data, (int)bytes.len);
    text[strcspn(text, "=")] = '\0';
    for (char *at = strpbrk(text, "+/"); at; at = strpbrk(at, "+/"))
        *at = *at == '+' ? '-' : '_';
    return str_from(text);
}

static str coordinate(arena *memory, const EVP_PKEY *key, const char *name)
{
    BIGNUM *number = NULL;
    unsigned char bytes[NUMBER_BYTES];
    bool is_known = EVP_PKEY_get_bn_param(key, name, &number) && BN_bn2binpad(number, bytes, sizeof bytes) > 0;
    BN_free(number);
    return is_known ? keys_base64(memory, bytes_of(bytes, sizeof bytes)) : STR("");
}

str keys_jwk(arena *memory, const EVP_PKEY *key)
{
    return arena_format(memory, "{\"crv\":\"P-256\",\"kty\":\"EC\",\"x\":\"%s\",\"y\":\"%s\"}",
                        coordinate(memory, key, OSSL_PKEY_PARAM_EC_PUB_X).data,
                        coordinate(memory, key, OSSL_PKEY_PARAM_EC_PUB_Y).data);
}

str keys_thumbprint(arena *memory, const EVP_PKEY *key)
{
    str jwk = keys_jwk(memory, key);
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned count = 0;
    EVP_Digest(jwk.data, jwk.len, digest, &count, EVP_sha256(), NULL);
    return keys_base64(memory, bytes_of(digest, count));
}

// OpenSSL signs in DER, but JWS wants the two numbers side by side.
str keys_sign(arena *memory, EVP_PKEY *key, str text)
{
    unsigned char der[MAX_DER_SIGNATURE_BYTES], pair[2 * NUMBER_BYTES];
    size_t der_bytes = sizeof der;
    EVP_MD_CTX *signer = EVP_MD_CTX_new();
    bool is_signed = signer && EVP_DigestSignInit(signer, NULL, EVP_sha256(), NULL, key) == 1 &&
                     EVP_DigestSign(signer, der, &der_bytes, (const unsigned char *)text.data, text.len) == 1;
    EVP_MD_CTX_free(signer);
    ECDSA_SIG *numbers = is_signed ? d2i_ECDSA_SIG(NULL, &(const unsigned char *){der}, (long)der_bytes) : NULL;
    is_signed = numbers && BN_bn2binpad(ECDSA_SIG_get0_r(numbers), pair, NUMBER_BYTES) > 0 &&
                BN_bn2binpad(ECDSA_SIG_get0_s(numbers), pair + NUMBER_BYTES, NUMBER_BYTES) > 0;
    ECDSA_SIG_free(numbers);
    return is_signed ? keys_base64(memory, bytes_of(pair, sizeof pair)) : STR("");
}

// It has no subject, since a common name holds only 64 bytes.
str keys_request_certificate(arena *memory, EVP_PKEY *key, const char *host)
{
    X509_REQ *request = X509_REQ_new();
    X509_EXTENSION *names =
        X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, arena_format(memory, "critical,DNS:%s", host).data);
    STACK_OF(X509_EXTENSION) *extensions = NULL;
    bool is_made = request && names && X509v3_add_ext(&extensions, names, -1) &&
                   X509_REQ_add_extensions(request, extensions) && X509_REQ_set_pubkey(request, key) &&
                   X509_REQ_sign(request, key, EVP_sha256()) > 0;
    unsigned char *der = NULL;
    int count = is_made ? i2d_X509_REQ(request, &der) : 0;
    str text = count > 0 ? keys_base64(memory, bytes_of(der, (size_t)count)) : STR("");
    OPENSSL_free(der);
    sk_X509_EXTENSION_pop_free(extensions, X509_EXTENSION_free);
    X509_EXTENSION_free(names);
    X509_REQ_free(request);
    return text;
}

static str content_of(const ASN1_STRING *value)
{
    return bytes_of(ASN1_STRING_get0_data(value), (size_t)ASN1_STRING_length(value));
}

str keys_certificate_id(arena *memory, X509 *certificate)
{
    const ASN1_OCTET_STRING *issuer_key = X509_get0_authority_key_id(certificate);
    if (!issuer_key)
        return STR("");
    // The serial number counts as DER has it, where a zero byte keeps a high first bit from being a sign.
    str serial = content_of(X509_get0_serialNumber(certificate));
    if (serial.len && (uint8_t)serial.data[0] >= 0x80)
        serial = arena_join(memory, STR("\0"), serial);
    return arena_format(memory, "%s.%s", keys_base64(memory, content_of(issuer_key)).data,
                        keys_base64(memory, serial).data);
}

uint64_t keys_time_s(const ASN1_TIME *time)
{
    ASN1_TIME *epoch = ASN1_TIME_set(NULL, 0);
    int days = 0, seconds = 0;
    bool is_known = epoch && ASN1_TIME_diff(&days, &seconds, epoch, time) && days >= 0 && seconds >= 0;
    ASN1_TIME_free(epoch);
    return is_known ? (uint64_t)days * 24 * 3600 + (uint64_t)seconds : 0;
}
