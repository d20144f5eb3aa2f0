// One TLS 1.3 stream over loopback, with OpenSSL's AES-128-GCM: the peer of an encrypted `mrc perf`.
// Prints Gb/s. Usage: tls_stream SECONDS

#include <netinet/in.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
constexpr int kWriteSize = 1 << 20;

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "tls_stream: %s failed\n", what);
  std::_Exit(1);
}

// The client checks no certificate, so one that signs itself will do.
void certify(SSL* server) {
  EVP_PKEY* key = EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519");
  X509* certificate = X509_new();
  X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
  require(X509_set_pubkey(certificate, key) == 1 && X509_sign(certificate, key, nullptr) > 0 &&
              SSL_use_certificate(server, certificate) == 1 && SSL_use_PrivateKey(server, key) == 1,
          "making a certificate");
}

SSL* over(int socket) {
  SSL* stream = SSL_new(SSL_CTX_new(TLS_method()));
  SSL_set_min_proto_version(stream, TLS1_3_VERSION);
  SSL_set_read_ahead(stream, 1);
  SSL_set_default_read_buffer_len(stream, kWriteSize / 4);
  require(SSL_set_ciphersuites(stream, "TLS_AES_128_GCM_SHA256") == 1 && SSL_set_fd(stream, socket) == 1,
          "setting up");
  return stream;
}

void send_for(std::chrono::duration<double> time, const sockaddr_in& address) {
  const int socket = ::socket(AF_INET, SOCK_STREAM, 0);
  require(connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0, "connecting");
  SSL* stream = over(socket);
  require(SSL_connect(stream) == 1, "the handshake");
  // Records then reach the kernel many at a time.
  BIO* buffer = BIO_new(BIO_f_buffer());
  BIO_set_write_buffer_size(buffer, kWriteSize / 4);
  SSL_set0_wbio(stream, BIO_push(buffer, BIO_new_socket(socket, BIO_NOCLOSE)));
  const std::vector<char> data(kWriteSize, 1);
  for (const auto end = Clock::now() + time; Clock::now() < end;)
    require(SSL_write(stream, data.data(), kWriteSize) == kWriteSize, "writing");
  SSL_shutdown(stream);
}

}  // namespace

int main(int argc, char** argv) {
  require(argc == 2, "reading the argument SECONDS");
  const std::chrono::duration<double> time(std::strtod(argv[1], nullptr));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  require(bind(listener, reinterpret_cast<sockaddr*>(&address), size) == 0 && listen(listener, 1) == 0 &&
              getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size) == 0,
          "listening");
  const std::jthread sender(send_for, time, address);
  SSL* stream = over(accept(listener, nullptr, nullptr));
  certify(stream);
  require(SSL_accept(stream) == 1, "the handshake");

  std::vector<char> data(kWriteSize);
  double bytes = 0;
  const Clock::time_point start = Clock::now();
  for (int count = 0; (count = SSL_read(stream, data.data(), kWriteSize)) > 0;) bytes += count;
  std::printf("%.3f\n", 8 * bytes / std::chrono::duration<double, std::nano>(Clock::now() - start).count());
}
